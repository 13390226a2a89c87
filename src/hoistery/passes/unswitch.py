"""Pass `unswitch`: a branch on an invariant condition goes around its loop, which is copied.

The test now runs even where the loop would not have reached it, so it must not be poison. It pays
if the branch holds an access or a loop, which other passes can then move, merge or reorder.
"""

from __future__ import annotations

from collections import Counter
from itertools import islice

from hoistery.analysis.facts import Facts
from hoistery.analysis.forms import values_in
from hoistery.analysis.loops import trip_counts
from hoistery.analysis.poison import known_not_poison
from hoistery.ir.mirror import Op, Value
from hoistery.legality.verdict import No, Reason
from hoistery.rewrite.context import Context
from hoistery.rewrite.pieces import BORDER, fork
from hoistery.rewrite.settling import inline
from hoistery.semantics.description import OPEN, Safety

_BRANCHES = ("scf.if", "affine.if")
_MAX_OPS = 150
_MAX_LEVELS = 8
_MAX_COPIES = 3
_SHORT_LOOP = 8
_STAYS = "stays in the loop"


def run(function: Op, context: Context) -> None:
    if context.program.names.isdisjoint(_BRANCHES):
        return
    copies: Counter[Op] = Counter()
    for first in [op for op in context.walk(function) if op.name in _BRANCHES]:
        if not first.erased and (loop := _loop_to_fork(first, context)):
            _unswitch_nest(loop, first, copies, context)


def _unswitch_nest(loop: Op, first: Op, copies: Counter[Op], context: Context) -> None:
    """Both copies are unswitched again, within one allowance."""
    pending, nest = [(loop, first)], loop
    for loop, branch in pending:
        if copies[nest] == _MAX_COPIES or not context.grow(loop, len(loop.walk())):
            context.missed(branch, _STAYS, No(Reason.OVER_BUDGET), loop)
            return
        if not context.apply("invariant", branch, "now chooses between two loops", loop):
            return
        copies[nest] += 1
        for each in _unswitch(loop, branch, context):
            inner = (op for op in context.walk(each) if op.name in _BRANCHES)
            if again := next((op for op in inner if _loop_to_fork(op, context) is each), None):
                pending.append((each, again))


def _loop_to_fork(branch: Op, context: Context) -> Op | None:
    facts, described = context.facts, context.facts.describe(branch)
    if (test := described.test) is None:  # A declaration has replaced what we know of it.
        return None
    needed = [test] if isinstance(test, Value) else [v for f in test.forms for v in values_in(f)]
    loop = _outermost_without(needed, branch, facts)
    if loop is None or described.safety is not Safety.ALWAYS or facts.on_accelerator(loop):
        return None
    if isinstance(test, Value) and facts.ranges.of(test, loop).value is not None:
        return None  # It is for `ranges` to fold.
    if not any(op.regions or facts.describe(op).effects for op in branch.inside()):
        refusal = No(Reason.UNPROFITABLE)
    elif not all(known_not_poison(value, facts, loop) for value in needed):
        refusal = No(Reason.CONDITIONAL, None, "its condition may be poison")
    else:
        return loop
    context.missed(branch, _STAYS, refusal, loop)
    return None


def _outermost_without(values: list[Value], branch: Op, facts: Facts) -> Op | None:
    """The outermost loop around `branch` that defines none of `values`, and is fit to be copied."""
    found = None
    for around in islice(branch.ancestors(), _MAX_LEVELS):
        described = facts.describe(around)
        if described.regions not in OPEN or not all(v.is_visible_at(around) for v in values):
            break
        if described.loop is None:
            continue
        body = list(islice(around.inside(), _MAX_OPS))
        can_copy = all(facts.describe(op).copyable and not op.skipped for op in (around, *body))
        if len(body) == _MAX_OPS or not can_copy or BORDER in around.attributes:
            break
        if any(count is None or count >= _SHORT_LOOP for count in trip_counts(around, facts)):
            found = around
    return found


def _unswitch(loop: Op, branch: Op, context: Context) -> list[Op]:
    describe = context.facts.describe
    test = describe(branch).test
    assert test is not None
    versions = [loop, fork(loop, context.before(loop, branch).holds(test), context)]
    for way, version in enumerate(versions):
        for op in context.walk(version):
            if op.name in _BRANCHES and not op.erased and describe(op).test == test:
                inline(op, way, context)
    return versions
