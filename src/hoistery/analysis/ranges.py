"""The values that an integer, or each element of a vector or tensor, can take.

The range that is remembered for a value owes nothing to the branches around its op, so it stays
true wherever the op is moved. A question about a point derives the last few steps again, from the
conditions that hold there.

A value that a loop carries is first assumed to keep its initial range. The assumption is widened
until the loop upholds it, and all that was derived from a failed one is dropped. That work has a
budget which grows with the number of questions, so the whole stays linear.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import reduce
from typing import TYPE_CHECKING

from hoistery.analysis.callers import Callers
from hoistery.analysis.conditions import Conditions, Known
from hoistery.analysis.poison import known_not_poison
from hoistery.analysis.range_rules import Rules
from hoistery.domains import comparisons
from hoistery.domains.ranges import IntRange
from hoistery.ir.mirror import Block, Op, Value
from hoistery.semantics.structure import Index

if TYPE_CHECKING:
    from hoistery.analysis.facts import Facts

_MAX_DEPTH = 48
_REFINED_DEPTH = 4
_MAX_SOURCES = 32
_ROUNDS = 6
_INITIAL_CREDIT, _CREDIT_PER_QUESTION = 4000, 4

_Source = tuple[Value, Known | None]


class Ranges:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._rules = Rules(facts)
        self._callers = Callers(facts)
        self.conditions = Conditions(facts)
        self._memo: dict[Value, IntRange] = {}
        self._readers: dict[Value, dict[Value, None]] = {}
        self._open: list[Value] = []
        self._assumed: dict[Value, IntRange] = {}
        self._relied_on: set[Value] = set()
        self._trail: list[Value] = []
        self._credit = _INITIAL_CREDIT

    def of(self, value: Value, at: Op | None = None) -> IntRange:
        """Where it is not poison: wherever it is defined, or just before `at`."""
        found = self._anywhere(value)
        if at is None or not found.modulus:
            return found
        return self._given(value, self.conditions.at(at))

    def of_index(self, index: Index, at: Op | None = None) -> IntRange:
        return self._rules.of_index(index, lambda value: self.of(value, at))

    def forget(self, op: Op) -> None:
        """`op` has been made, moved or changed."""
        self.conditions.forget(op)
        if not self._memo:
            self._callers.update(op)
            return
        stale = list(op.results)
        owners = [op, *self._callers.update(op)]
        if op.successors:
            stale += [argument for block in op.successors for argument in block.arguments]
        elif op.next is None and self._facts.describe(op.parent).sources:
            owners.append(op.parent)
            stale += op.parent.results
        stale += [a for owner in owners for region in owner.regions for a in _entering(region)]
        while stale:
            value = stale.pop()
            self._memo.pop(value, None)
            stale += self._readers.pop(value, ())

    def _anywhere(self, value: Value) -> IntRange:
        if self._open:
            self._readers.setdefault(value, {})[self._open[-1]] = None
        if (found := self._memo.get(value)) is not None:
            return found
        if value in self._assumed:
            self._relied_on.add(value)
            return self._assumed[value]
        full = IntRange.full(self._rules.width(value))
        too_deep = len(self._open) >= _MAX_DEPTH and self._facts.constant(value) is None
        if too_deep or not _has_range(value):
            return full
        if not self._open:
            self._credit += _CREDIT_PER_QUESTION
        self._open.append(value)
        found = self._memo[value] = self._derive(value, full) or full
        self._open.pop()
        if self._assumed:
            self._trail.append(value)
        elif self._trail:
            self._trail.clear()
        return found

    def _derive(self, value: Value, full: IntRange) -> IntRange | None:
        rules, op = self._rules, value.op
        if op and op.name == "arith.select" and op.operands[0].type.is_integer:
            return self._join(self._arms(op))
        if found := rules.computed(value, self._anywhere) or rules.stated(value, self._anywhere):
            return found
        if not (sources := self._sources(value)):
            return None
        return self._join(sources) if op else self._settle(value, sources, full)

    def _join(self, sources: Iterable[_Source]) -> IntRange | None:
        joined = None
        for source in sources:
            found = self._given(*source)
            joined = joined.join(found) if joined else found
            if joined.is_full:
                break
        return joined

    def _settle(self, value: Value, sources: list[_Source], full: IntRange) -> IntRange:
        """The range of a block argument, which may depend on itself."""
        self._assumed[value] = full
        assumed = self._given(*sources[0])
        for attempt in range(_ROUNDS + 1):
            if attempt == _ROUNDS or self._credit <= 0:
                assumed = full
            self._assumed[value], mark = assumed, len(self._trail)
            self._relied_on.discard(value)
            found = self._join(sources) or full
            if value not in self._relied_on or found == assumed or assumed is full:
                break
            for derived in self._trail[mark:]:
                self._memo.pop(derived, None)
            self._credit -= len(self._trail) - mark + 1
            del self._trail[mark:]
            if assumed.join(found) == assumed:
                break
            wider = assumed.widen(found)
            if attempt == 0:  # Stop short of the limits, where the next addition would wrap.
                wider = (wider.clamp(full.smin // 2, full.smax // 2) or wider).join(found)
            assumed = wider.join(assumed)
        del self._assumed[value]
        return found

    def _arms(self, select: Op) -> Iterator[_Source]:
        condition, *arms = select.operands
        decided = self._anywhere(condition).value
        for arm, holds in zip(arms, (True, False), strict=True):
            if decided is None or bool(decided) == holds:
                yield arm, self.conditions.given([(condition, holds)])

    def _sources(self, value: Value) -> list[_Source] | None:
        """The values that `value` is always one of, each with what holds as it is handed on."""
        facts, block, leaving = self._facts, value.block, self.conditions.leaving
        owner = value.op or block.parent
        if value.op is None and block is not block.region[0]:
            edges = facts.symbols.edges_into(block)
            if len(edges) > _MAX_SOURCES or (handed := facts.sources(value)) is None:
                return None
            return [(v, leaving(*edge)) for v, edge in zip(handed, edges, strict=True)]
        described = facts.descriptions.describe(owner)
        if described.callee is not None or described.regions == "function":
            return self._across_calls(value, owner)
        if (handed := facts.sources(value)) is None or len(handed) > _MAX_SOURCES:
            return None
        if described.test is not None:
            test = described.test
            decided = self._anywhere(test).value if isinstance(test, Value) else None
            arms = [(v, leaving(b.terminator)) for v, b in zip(handed, owner.blocks(), strict=True)]
            return arms if decided is None else [arms[0 if decided else 1]]
        if owner.name == "scf.while" and value.owner is not owner.body:
            return [(handed[0], leaving(owner.body.terminator, 1 if value.op else 0))]
        return [(source, None) for source in handed]

    def _across_calls(self, value: Value, owner: Op) -> list[_Source] | None:
        facts = self._facts
        if value.op is None:
            ends = self._callers.of(owner) or []
        elif callee := facts.calls.callee(owner):
            ends = [block.terminator for block in callee.regions[0][:_MAX_SOURCES]]
            ends = [end for end in ends if not end.successors]
            if len(callee.regions[0]) > _MAX_SOURCES:
                return None
            if not all(facts.describe(end).returns for end in ends):
                return None
        else:
            return None
        if len(ends) > _MAX_SOURCES:
            return None
        handed = [end.operands[value.index] for end in ends]
        # A function takes its arguments not to be poison, and so would trust the range too far.
        if value.op is None and not all(known_not_poison(each, facts) for each in handed):
            return None
        return [(each, None) for each in handed]

    def _given(self, value: Value, known: Known | None) -> IntRange:
        if known is None:
            return self._anywhere(value)
        refined: dict[Value, IntRange] = {}

        def refine(each: Value, depth: int) -> IntRange:
            if each in refined:
                return refined[each]
            found = self._anywhere(each)
            if not found.modulus:
                return found
            if each in known.truths:
                return IntRange.constant(1, known.truths[each])
            if depth and _has_range(each):
                again = self._rules.computed(each, lambda operand: refine(operand, depth - 1))
                found = (again and found.meet(again)) or found
            refined[each] = found
            for predicate, other in known.comparisons.get(each, ()):
                limit = refine(other, max(depth - 1, 0))
                found = (comparisons.assume(predicate, found, limit) or (found,))[0]
            refined[each] = found = reduce(_within, _limits(each, known), found)
            return found

        return refine(value, _REFINED_DEPTH)


def _has_range(value: Value) -> bool:
    return value.type.scalar.is_integer and value.type.kind != "memref"


def _entering(region: list[Block]) -> list[Value]:
    return region[0].arguments if region else []


def _limits(value: Value, known: Known) -> Iterator[tuple[int, int, bool]]:
    """Each (factor, constant, is equality) of a constraint of an `affine.if` on `value` alone."""
    for test in known.tests:
        for form, is_equality in zip(*test, strict=True):
            if len(form.terms) == 1 and form.terms[0][0] is value:
                yield form.terms[0][1], form.constant, is_equality


def _within(found: IntRange, limit: tuple[int, int, bool]) -> IntRange:
    factor, constant, is_equality = limit
    full = IntRange.full(found.width)
    if not all(full.smin <= factor * n + constant <= full.smax for n in (found.smin, found.smax)):
        return found
    edge = -(constant // factor) if factor > 0 else constant // -factor
    low = edge if factor > 0 or is_equality else found.smin
    high = edge if factor < 0 or is_equality else found.smax
    return found.clamp(low, high) or found
