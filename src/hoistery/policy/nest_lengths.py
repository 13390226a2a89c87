"""How long a nest must be at run time for its new arrangement to pay."""

from collections.abc import Sequence

from hoistery.analysis.nests import Node, Var, deepest
from hoistery.domains.linear import ONE, Linear
from hoistery.policy.nest_cost import NestCost

_MIN_ITERATIONS = 128
_SHORT = (15, 7, 3, 1)
"""Each is one less than a usual width of a strip."""
_NO_GAIN = 1.3
"""Short loops cost more than the estimate says."""
_AS_USUAL = 0.9


def margins(before: Sequence[Node], after: Sequence[Node], cost: NestCost) -> list[Linear]:
    """Forms of which one is negative where the nest is better as it was."""
    _, around = deepest(before)
    extents = [loop.gaps[0] for loop in around]
    if any(len(loop.gaps) > 1 for loop in around) or any(
        isinstance(leaf, Var) for extent in extents for leaf in extent.leaves()
    ):
        return []
    iterations = ONE
    for extent in extents:
        iterations *= extent
    found = [iterations - _MIN_ITERATIONS] if iterations.terms else []
    usual = cost.cycles(before) / max(1.0, cost.cycles(after)) * _AS_USUAL
    for size in dict.fromkeys(extent.atom for extent in extents if extent.atom):
        short = (n for n in _SHORT if cost.gain_if(size, n, before, after) < min(_NO_GAIN, usual))
        if longest := next(short, 0):
            found.append(Linear.of(size) - (longest + 1))
    return found
