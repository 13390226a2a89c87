"""What a user could change so that a refused edit goes ahead."""

from __future__ import annotations

from itertools import islice, product
from typing import NamedTuple

from hoistery.analysis.accesses import Access
from hoistery.analysis.aliases import Base
from hoistery.analysis.facts import Facts
from hoistery.ir.mirror import Op, Value
from hoistery.ir.names import Names
from hoistery.legality.verdict import No, Reason
from hoistery.semantics.description import ANYTHING, Safety

_ACCESSES_COMPARED = 24
_CALLS_FOLLOWED = 8
_ON_MEMORY = (
    Reason.MAY_OVERLAP,
    Reason.MAY_BE_OVERWRITTEN,
    Reason.MAY_BE_READ,
    Reason.DEPENDENCE,
)
_ON_SAFETY = (Reason.CONDITIONAL, Reason.MAY_NOT_RUN, Reason.MAY_STOP)


class Hint(NamedTuple):
    words: str = ""
    unknown_op: str = ""


def is_undeclared(op: Op, facts: Facts) -> bool:
    """Whether a declaration of its effects would tell more than is known."""
    return facts.descriptions.describe(op).effects == ANYTHING


class Hints:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._names = Names(facts.program)
        self._culprits: dict[Op, Op] = {}

    def for_refusal(self, op: Op, refusal: No) -> Hint:
        reason, blocker = refusal.reason, refusal.blocker
        if reason is Reason.VARIES:
            return Hint()
        if blocker and (hint := self._about_unknown(blocker)):
            return hint
        if blocker and reason in _ON_MEMORY:
            return Hint(self._about_overlap(op, blocker))
        if blocker and reason is Reason.ESCAPES and self._is_declared(blocker):
            return self._amend(blocker, "captures = false", "keeps no buffer")
        if blocker and reason is Reason.MAY_STOP and self._is_declared(blocker):
            return self._amend(blocker, "terminates = true", "always returns")
        is_unsafe = self._facts.describe(op).safety is not Safety.ALWAYS
        if reason in _ON_SAFETY and is_unsafe and self._is_declared(op):
            return self._amend(op, "speculatable = true", "cannot trap")
        if reason is Reason.MAY_NOT_RUN:
            return Hint("give the loop bounds from which it follows that it runs")
        if reason is Reason.OVER_BUDGET and not refusal.detail:
            return Hint("if code size is the limit, raise --max-growth")
        return Hint()

    def _is_declared(self, op: Op) -> bool:
        return self._facts.descriptions.is_declared(op.name)

    def _amend(self, op: Op, key: str, promise: str) -> Hint:
        return Hint(f"declare {self._facts.program.name_of(op)} with {key}, if it {promise}")

    def _about_unknown(self, blocker: Op) -> Hint | None:
        facts, culprit = self._facts, self._culprit(blocker)
        name, callee = facts.program.name_of(culprit), facts.describe(culprit).callee
        if is_undeclared(culprit, facts):
            if self._is_declared(culprit):
                return Hint(f"declare {name} with its effects", name)
            return Hint(f"declare {name}: 'hoistery declare' prints a file for --declare", name)
        if callee and facts.calls.callee(culprit) is None:
            return Hint(f"put the body of @{callee.path[-1]} in this module")
        return None

    def _culprit(self, op: Op) -> Op:
        """`op`, or the op that makes a function which it calls unknown."""
        facts = self._facts
        for _ in range(_CALLS_FOLLOWED):
            if (function := facts.calls.callee(op)) is None:
                break
            if function not in self._culprits:
                unknown = (inner for inner in function.inside() if self._touches_anything(inner))
                self._culprits[function] = next(unknown, op)
            op = self._culprits[function]
        return op

    def _touches_anything(self, op: Op) -> bool:
        return any(effect.on is None for effect in self._facts.describe(op).effects)

    def _about_overlap(self, op: Op, blocker: Op) -> str:
        aliases, options = self._facts.aliases, self._facts.options
        for mine, theirs in product(self._accesses(op), self._accesses(blocker)):
            bases = mine.base, theirs.base
            if not (mine.modifies or theirs.modifies) or mine.base == theirs.base:
                continue
            origins = [origin for base in bases for origin in aliases.origins(base) or [None]]
            if not aliases.may_alias(*bases) or not all(map(self._comes_from_outside, origins)):
                continue
            for first, other in (bases, bases[::-1]):
                if aliases.is_argument(first) and first not in (aliases.origins(other) or ()):
                    words = (
                        f"mark {self._name(first)} noalias with {{llvm.noalias}}, "
                        f"if it never overlaps {self._name(other)} or any other buffer"
                    )
                    tests = options.guards and options.level > 1
                    return words if tests else f"{words}; or use -O2 with guards"
        return ""

    def _comes_from_outside(self, base: Base) -> bool:
        return isinstance(base, Op) or self._facts.aliases.is_argument(base)

    def _accesses(self, op: Op) -> list[Access]:
        effects = self._facts.effects
        inside = islice(effects.inside(op), _ACCESSES_COMPARED) if op.regions else ()
        return [*effects.own(op), *inside]

    def _name(self, base: Base) -> str:
        if isinstance(base, Value):
            return self._names.of(base)
        return f"@{base.attr('sym_name')}" if isinstance(base, Op) else "another buffer"
