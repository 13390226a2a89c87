"""How deep two nests should be fused, of the depths at which they may be.

Fusing saves a trip to memory for the arrays that the nests share, and pays unless it stands in the
way of what `reorder` would do for each alone.
"""

from collections.abc import Callable
from math import prod

from hoistery.analysis.facts import Facts
from hoistery.analysis.nests import SLOW, Array, Loop, Var, height, parallel_band, refs, statements
from hoistery.policy.nest_trips import Typical

_MIN_CELLS = 1024
_MIN_CELLS_WITHOUT_TEMPORARY = 8192


def may_be_large(shape: tuple[int | None, ...]) -> bool:
    return prod(_MIN_CELLS if size is None else size for size in shape) >= _MIN_CELLS


def depth_to_fuse(
    first: Loop, second: Loop, legal: int, is_temporary: Callable[[Array], bool], facts: Facts
) -> int:
    """0 if they are better apart. A parallel loop gives up at most its last dimension."""
    depth = _best_depth(first, second, legal, is_temporary, facts)
    return depth if depth + 1 >= max(len(parallel_band(first)), len(parallel_band(second))) else 0


def _best_depth(
    first: Loop, second: Loop, legal: int, is_temporary: Callable[[Array], bool], facts: Facts
) -> int:
    shared = _shared_in_step(first, second)
    typical = Typical.around([first, second])
    if not any(
        is_temporary(array) or prod(map(typical.value, array.sizes)) >= _MIN_CELLS_WITHOUT_TEMPORARY
        for array in shared
    ):
        return 0
    contractions = [_is_contraction(first), _is_contraction(second)]
    if any(contractions):
        # Only as the start or the end of each result, which the register tile then holds.
        other = second if contractions[0] else first
        fits = not all(contractions) and height([other]) == legal and not _is_slow(other, facts)
        return legal if fits else 0
    reduces = [_reduces(first, legal, last=True), _reduces(second, legal, last=False)]
    if reduces[0] == reduces[1]:
        return legal
    # A reduction runs one cell at a time, and so would whatever shared its loop.
    other = second if reduces[0] else first
    vanishes = all(is_temporary(ref.array) for ref, stores in refs([other]) if stores)
    return legal if vanishes and not _is_slow(other, facts) and reduces[1] else legal - 1


def _spine(loop: Loop, depth: int, *, last: bool) -> list[Loop]:
    """The loops that are fused: each the last, or the first, in the one before."""
    found = [loop]
    while len(found) < depth and isinstance(inner := found[-1].body[-last], Loop):
        found.append(inner)
    return found


def _shared_in_step(first: Loop, second: Loop) -> list[Array]:
    """The arrays of which both walk the same dimension in their outermost loop."""
    walked = [
        {
            (ref.array, dim): None
            for ref, _ in refs([loop])
            for dim, form in enumerate(ref.subscripts)
            if form.coefficient(loop.var)
        }
        for loop in (first, second)
    ]
    return [array for array, dim in walked[0] if (array, dim) in walked[1]]


def _is_contraction(loop: Loop) -> bool:
    """Whether a reduction uses each cell of its largest input many times."""
    for statement, around in statements([loop]):
        variables: set[Var] = {each.var for each in around}
        if len(around) > 2 and not any(variables <= ref.variables for ref, _ in statement.refs):
            return True
    return False


def _reduces(loop: Loop, depth: int, *, last: bool) -> bool:
    """Whether the deepest loop to be fused is innermost, and stores to one cell throughout."""
    deepest = _spine(loop, depth, last=last)[-1]
    stores = (ref for ref, is_store in refs([deepest]) if is_store)
    return not height(deepest.body) and any(deepest.var not in ref.variables for ref in stores)


def _is_slow(loop: Loop, facts: Facts) -> bool:
    steps = (step for statement, _ in statements([loop]) for step in statement.steps)
    return any(step.kind == "compute" and facts.describe(step.op).cost >= SLOW for step in steps)
