"""Pass `reorder`: arrange each loop nest for the registers, vector lanes and caches of a CPU.

A nest is read into a tree, in which loops are distributed, interchanged, tiled, and cut into
strips whose iterations run side by side: unrolled and jammed, or in the lanes of a vector. Each
step keeps the order of any two accesses to one cell (`legality.schedules`), and each value is
computed by the same ops as before, so the bits are the same. One guard covers the nest.

The tree is written back only if the cost model expects a clear gain. Accumulators are left in
memory, for `promote`. Single loops are left to clang, and code for a GPU is left alone.
"""

from hoistery.analysis.facts import Facts
from hoistery.analysis.forms import values_in
from hoistery.analysis.nest_reading import is_root, read_nest
from hoistery.analysis.nests import Nest, NotANestError, height
from hoistery.analysis.poison import known_not_poison
from hoistery.domains.linear import Linear
from hoistery.ir.mirror import Op
from hoistery.legality.schedules import assumptions, unit_strides
from hoistery.legality.verdict import AtLeastZero, No, Reason, Verdict, Yes
from hoistery.passes.reorder_search import Search
from hoistery.policy.nest_cost import NestCost
from hoistery.policy.nest_lengths import margins
from hoistery.rewrite.context import Context
from hoistery.rewrite.nest_writing import replace_nest, size_of

_MIN_CYCLES = 200
_MIN_GAIN = 1.15
_MAX_FRUITLESS = 200


def run(function: Op, context: Context) -> None:
    facts, fruitless = context.facts, 0
    for root in context.walk(function):
        if not root.regions or root.erased or not _may_be_a_nest(root, context):
            continue
        try:
            nest = read_nest([root], facts)
        except NotANestError as error:
            context.missed(root, "keeps its loop order", No(Reason.NOT_AFFINE, error.op), root)
            continue
        verdict = _reorder(nest, context)
        if not verdict:
            context.missed(root, "keeps its loop order", verdict, root)
            fruitless += _MAX_FRUITLESS // 10 if verdict.reason is Reason.OVER_BUDGET else 1
            if fruitless > _MAX_FRUITLESS:
                return


def _may_be_a_nest(op: Op, context: Context) -> bool:
    facts = context.facts
    if not is_root(op, facts):
        return False
    described = facts.describe(op)
    if described.structured:
        is_deep = described.structured.maps[0].dimensions > 1
    else:
        assert described.loop is not None
        is_deep = len(described.loop.counters) > 1 or any(inner.regions for inner in op.body.ops)
    return is_deep and not facts.on_accelerator(op)


def _reorder(nest: Nest, context: Context) -> Verdict:
    facts, (root,) = context.facts, nest.ops
    cost = NestCost(facts, nest.nodes)
    before = cost.cycles(nest.nodes)
    if height(nest.nodes) < 2 or before < _MIN_CYCLES:
        return No(Reason.UNPROFITABLE, None, "it is too small to gain")
    if not (verdict := assumptions(nest, facts)):
        return verdict
    search = Search(cost)
    nodes = search.best(nest.nodes)
    gain = before / max(1.0, cost.cycles(nodes))
    if gain < _MIN_GAIN:
        return (
            No(Reason.UNPROFITABLE, None, "its order is good")
            if search.refusal is None
            else search.refusal
        )
    # A short nest takes its fallback, unless that would take code around it along.
    if verdict.guards and root.parent is facts.scope(root):
        verdict &= _not_negative(margins(nest.nodes, nodes, cost), facts)
    verdict &= unit_strides(nodes)
    if not context.grow(root, size_of(nodes)):
        return No(Reason.OVER_BUDGET)
    message = f"is rearranged, for an estimated gain of {gain:.1f}x"
    if (verdict := context.secure(verdict, root)) and context.apply("reorder", root, message, root):
        replace_nest(nest, nodes, context)
    return verdict


def _not_negative(forms: list[Linear], facts: Facts) -> Yes:
    """Guards for those that can be tested."""
    defined = (f for f in forms if all(known_not_poison(value, facts) for value in values_in(f)))
    return Yes(tuple(map(AtLeastZero, defined)))
