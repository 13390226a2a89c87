"""Pass `split`: cut a loop where its tests flip, so that the interior has none.

The iterations keep their order. Only the interior is changed, and `legality.splitting` argues that
its tests are settled there. The loops before and after it keep their tests, so they are right for
any cut. A whole copy runs instead in a row at the edge, or if a number is too large.
A nest is split once, at its innermost long loop that has something to gain.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice
from math import prod

from hoistery.analysis.choices import CLAMPS, REMAINDERS, TRANSFERS, Choice, choices, clamped
from hoistery.analysis.conditions import implied
from hoistery.analysis.expansion import Expansion
from hoistery.analysis.facts import Facts
from hoistery.analysis.forms import values_in
from hoistery.analysis.loops import trip_count
from hoistery.domains.linear import Linear
from hoistery.ir.attributes import UNIT
from hoistery.ir.mirror import Op, Value
from hoistery.ir.types import I1
from hoistery.legality.lengths import runs_at_least
from hoistery.legality.splitting import Interior
from hoistery.legality.verdict import No, Reason
from hoistery.policy.splitting import Bulk
from hoistery.rewrite import pieces
from hoistery.rewrite.context import Context
from hoistery.rewrite.settling import settle
from hoistery.semantics import integers
from hoistery.semantics.structure import Counter

_LOOPS = ("scf.for", "affine.for", "scf.parallel", "affine.parallel")
_CHOOSERS = {
    *(name for name, twin in integers.MNEMONICS.items() if twin in (*CLAMPS, *REMAINDERS)),
    *("affine.if", "affine.min", "affine.max", "vector.create_mask", *TRANSFERS),
}
_BRANCHES = ("scf.if", "arith.select")
_MAX_OPS = 400
_MAX_WINDOW = 11
_MAX_LEVELS = 6
_HEAVY = 100
_LONG = 24
_MAX_STEP = 1 << 12
_STAYS = "stays in the interior of the loop"


def run(function: Op, context: Context) -> None:
    wanted = {*_CHOOSERS, *_BRANCHES}
    if context.program.names.isdisjoint(wanted) or context.program.names.isdisjoint(_LOOPS):
        return
    ops, near = context.walk(function), {}
    for op in ops:
        if op.name in wanted or pieces.BORDER in (op.attributes if op.name in _LOOPS else ()):
            near.update(dict.fromkeys(islice(op.ancestors(), 2 * _MAX_LEVELS)))
    done: set[Op] = set()
    for loop in reversed([op for op in ops if op.name in _LOOPS and op in near]):
        if loop not in done and not loop.erased and _Splitter(loop, context).run():
            done.update(loop.ancestors())


def _counters(op: Op, facts: Facts) -> tuple[Counter, ...]:
    loop = facts.describe(op).loop
    return loop.counters if loop else ()


class _Splitter:
    def __init__(self, loop: Op, context: Context) -> None:
        self.loop, self.context, self.facts = loop, context, context.facts
        self.body = list(islice(loop.inside(), _MAX_OPS))
        self.decided: dict[Op, Choice] = {}
        self.opposites: dict[Op, Choice] = {}
        self.hoisted: list[Op] = []
        """The logical ops before the loop that combine its tests, users first."""

    def run(self) -> bool:
        loop, context = self.loop, self.context
        if not self._is_candidate() or (interior := self._plan()) is None:
            return False
        if not context.grow(loop, 3 * len(self.body)):
            context.missed(next(iter(self.decided)), _STAYS, No(Reason.OVER_BUDGET), loop)
            return False
        if self._may_be_brief():  # If that cannot be tested, it is more often long than not.
            # Tests become masks in vector code, but clamps and remainders become gathers.
            gathers = any(
                integers.MNEMONICS.get(op.name) in (*CLAMPS, *REMAINDERS) for op in self.decided
            )
            enough = _MAX_WINDOW + 1 if gathers else _LONG
            context.secure(runs_at_least(interior.counter, enough, self.facts), loop)
        if not context.apply("interior", loop, "split, so that its interior has fewer tests"):
            return False
        self._split(interior)
        return True

    def _may_be_brief(self) -> bool:
        """Whether it is entered often, perhaps with too little work to repay three loops."""
        facts = self.facts
        inner = [
            trip_count(c, facts) for op in self.body if op.regions for c in _counters(op, facts)
        ]
        if None in inner or prod(count or 1 for count in inner) > _HEAVY:
            return False
        *siblings, counter = _counters(self.loop, facts)
        around = islice(self.loop.ancestors(), _MAX_LEVELS)
        is_repeated = bool(siblings) or any(op.name in _LOOPS for op in around)
        return is_repeated and trip_count(counter, facts) is None

    def _is_candidate(self) -> bool:
        loop, facts = self.loop, self.facts
        if len(self.body) == _MAX_OPS or not (counters := _counters(loop, facts)):
            return False
        counter = counters[-1]
        step = facts.forms.of(counter.step).value
        if not counter.signed or not step or not 0 < step <= _MAX_STEP:
            return False
        if counter.variable.type.width not in (0, 32, facts.options.index_bits):
            return False
        if (len(counters) > 1 or loop.name == "affine.parallel") and loop.results:
            return False
        around = [op for op in islice(loop.ancestors(), _MAX_LEVELS) if op.name in _LOOPS]
        nest = [op for op in (*around, loop, *self.body) if op.name in _LOOPS]
        if any(pieces.BORDER in op.attributes for op in nest) or facts.on_accelerator(loop):
            return False
        if not all(facts.describe(op).copyable and not op.skipped for op in self.body):
            return False
        trips = trip_count(counter, facts)
        return trips is None or trips > _MAX_WINDOW

    def _is_window(self, loop: Op, counter: Counter) -> bool:
        """Whether it is short, or looks like the sum over a filter of a size given at run time."""
        if (trips := trip_count(counter, self.facts)) is not None:
            return counter.signed and trips <= _MAX_WINDOW
        forms = (
            self.facts.forms.of(index)
            for op in islice(loop.inside(), _MAX_OPS)
            if (moved := self.facts.describe(op).transfer) and moved.stored
            for index in moved.indices
        )
        return counter.signed and all(counter.variable not in values_in(form) for form in forms)

    def _plan(self) -> Interior | None:
        loop, facts = self.loop, self.facts
        counter = _counters(loop, facts)[-1]
        windows = {
            inner.variable: inner
            for op in self.body
            if op.regions
            for inner in _counters(op, facts)
            if self._is_window(op, inner)
        }
        around = [
            (op, each)
            for op in (loop, *islice(loop.ancestors(), 2 * _MAX_LEVELS))
            for each in _counters(op, facts)
        ]
        variables = [each.variable for _, each in around if each is not counter]
        slides = self._is_window(loop, counter)
        limit = 1 << (facts.options.index_bits - 4)
        interior = Interior(loop, counter, windows, facts, limit)
        bulk = Bulk([each for _, each in around], facts)
        known: dict[Value, Linear] = {}
        for op, hint in self._candidates():
            expansion = Expansion(facts, known)
            found = choices(op, expansion, facts)
            choice = bulk.choice(op, found, hint, counter.variable) if found else None
            if choice is None:
                continue
            atoms = {atom: k for form in choice.constraints for atom, k in form.terms}
            follows_outer = any(variable in atoms for variable in variables)
            if counter.variable not in atoms:
                if not follows_outer:
                    continue
            elif slides and follows_outer and self._is_offset(choice, counter, variables):
                return None  # The loop around it is the one to split.
            elif self._is_tile_end(op, counter, atoms[counter.variable]):
                continue
            parts = clamped(op, facts)
            result = expansion.of(parts[choice.pick]) if parts else None
            if not (verdict := interior.narrow(choice.constraints, expansion)):
                if counter.variable in atoms:
                    self.context.missed(op, _STAYS, verdict, loop)
                continue
            self.decided[op] = choice
            if result is not None:
                known[op.result] = result
            # What is known of the clamps holds only in the interior.
            if integers.MNEMONICS.get(op.name) == "cmpi" and len(found) == 2 and not known:
                other = found[1] if choice is found[0] else found[0]
                if len(other.constraints) == 1:
                    self.opposites[op] = other
        flips = any(form.coefficient(counter.variable) for form in interior.constraints)
        return self._facing_up(interior) if flips else None

    def _is_offset(self, choice: Choice, counter: Counter, variables: list[Value]) -> bool:
        """Whether a test is on the sum of the variable and an outer one."""
        return any(
            form.coefficient(counter.variable) * form.coefficient(outer) > 0
            for form in choice.constraints
            for outer in variables
        )

    def _is_tile_end(self, op: Op, counter: Counter, factor: int) -> bool:
        """A tiled nest is better left in one piece."""
        stride = abs(factor) * self.facts.forms.of(counter.step).constant
        is_clamp = bool(clamped(op, self.facts))
        tiles = (each.name in _LOOPS or self.facts.describe(each).structured for each in self.body)
        return is_clamp and stride > 4 and any(tiles)

    def _facing_up(self, interior: Interior) -> Interior:
        """A lone test is settled on both sides of the cut, if the interior is the later side."""
        if len(self.decided) == 1 and self.opposites:
            ((op, choice),), (other,) = self.decided.items(), self.opposites.values()
            is_sharp = tuple(interior.constraints) == choice.constraints
            if is_sharp and other.constraints[0].coefficient(interior.counter.variable) > 0:
                self.decided[op], self.opposites[op] = other, choice
                interior.constraints = dict.fromkeys(other.constraints)
        return interior

    def _candidates(self) -> Iterator[tuple[Op, bool | None]]:
        """The ops that choose, in order, each with the outcome that its use suggests."""
        seen: set[Op] = set()
        for op in self.body:
            if op.name in _BRANCHES and op.operands[0].type is I1:
                found = list(self._comparisons(op.operands[0]))
            else:
                found = [(op, None)] if op.name in _CHOOSERS else []
            for each, hint in found:
                is_open = each.regions or not each.results or not each.result.type.is_integer
                if each not in seen and (is_open or self.facts.ranges.of(each.result).modulus):
                    seen.add(each)
                    yield each, hint

    def _comparisons(self, condition: Value) -> Iterator[tuple[Op, bool | None]]:
        """In the bulk, all the terms of a conjunction hold, and none of a disjunction."""
        pending: list[tuple[Value, bool | None]] = [(condition, None)]
        for value, hint in islice(pending, _MAX_OPS):
            if value.op and integers.MNEMONICS.get(value.op.name) == "cmpi":
                yield value.op, hint
                continue
            terms: Sequence[tuple[Value, bool | None]] = implied(
                value, hint is not False, self.facts
            )
            if value.op and value.op.name == "arith.xori" and hint is None:
                terms = [(value.op.operands[0], None)]
            elif not terms and hint is None:
                terms = implied(value, False, self.facts)
            pending += terms
            if terms and value.op and not value.is_inside(self.loop):
                self.hoisted.append(value.op)

    def _split(self, interior: Interior) -> None:
        loop, context, variable = self.loop, self.context, interior.counter.variable
        siblings = loop.body.arguments[:-1] if loop.name.endswith("parallel") else []
        pieces.make_plain(loop, context)
        renamed = dict(zip(siblings, map(Linear.of, loop.block.arguments), strict=False))
        forms = [form.substitute(renamed.get) for form in interior.constraints]
        atoms = [Linear.of(atom).substitute(renamed.get) for atom in interior.atoms]
        borders = []
        if test := pieces.has_interior(context.before(loop), loop, forms, atoms, interior.limit):
            borders.append(pieces.fork(loop, test, context))
        start, end = pieces.interior_cuts(context.before(loop), loop, forms)
        if not self._known_equal(end, loop.operands[1]):
            borders.append(pieces.cut_back(loop, end, context))
        if not self._known_equal(start, loop.operands[0]):
            front, mapping = pieces.cut_front(loop, start, context)
            rising = [form for form in interior.constraints if form.coefficient(variable) > 0]
            for op, other in self.opposites.items():
                if rising == [-other.constraints[0] - 1]:
                    copy = mapping[op.result].op
                    assert copy is not None
                    settle(copy, other.pick, context)
            # A border that is rid of its only test may well be the bulk.
            borders += [front] * (len(self.decided) > 1 or not self.opposites)
        for border in borders:
            context.editor.set_attribute(border, pieces.BORDER, UNIT)
        for op in self.hoisted:
            users = [user for user in op.result.users if loop.contains(user.parent)]
            if users:
                sunk = context.before(loop.body.ops[0]).clone(op, {})
                context.editor.replace_uses(op.result, sunk.result, users)
        for op, choice in self.decided.items():
            if not op.erased:
                settle(op, choice.pick, context, loop)

    def _known_equal(self, a: Value, b: Value) -> bool:
        number = self.facts.ranges.of(a).value
        return a is b or (number is not None and number == self.facts.ranges.of(b).value)
