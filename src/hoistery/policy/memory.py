"""Whether removing a load, a store or a copy pays for what it costs."""

from math import prod

from hoistery.analysis.bulk import Temporary
from hoistery.analysis.facts import Facts
from hoistery.analysis.loops import trip_counts
from hoistery.ir.mirror import Op, Value
from hoistery.ir.types import Type
from hoistery.options import Options
from hoistery.semantics.description import OPEN

_RUNS_PER_GUARD = 16
"""A test of two buffers costs about as much as this many loads that hit the cache."""
_SMALL = 64
"""A compiler may keep a buffer of so many cells in registers, and copies it in a few steps."""


def loop_to_guard(op: Op, sides: list[Value], tests: int, facts: Facts) -> Op | None:
    """The innermost loop around `op`, if `op` runs enough for each run of some tests of `sides`."""
    innermost, runs = None, 1
    for around in op.ancestors():
        described = facts.describe(around)
        if described.regions not in OPEN or any(side.is_inside(around) for side in sides):
            break
        if described.loop:
            innermost = innermost or around
            for count in trip_counts(around, facts):
                if count is None:
                    return innermost
                runs *= count
    return innermost if runs >= _RUNS_PER_GUARD * tests else None


def reason_to_keep(temporary: Temporary, facts: Facts, *, needs_guard: bool) -> str | None:
    """Why a temporary that could give way to the other side of its copy is better kept."""
    buffer, other = temporary.buffer, temporary.other.type
    assert buffer.op is not None
    cells = prod(_SMALL + 1 if size is None else size for size in buffer.type.shape)
    is_free = facts.describe(buffer.op).on_stack or buffer.block is not temporary.copy.block
    if needs_guard and is_free and cells <= _SMALL:
        return "a test for overlap would cost as much as the copy"
    if is_contiguous(other) or not any(_revisits(op, temporary, facts) for op in temporary.users):
        return None
    in_loop = any(facts.describe(around).loop for around in temporary.copy.ancestors())
    if in_loop or other.strides[-1:] != (1,):
        return "it packs cells that are used many times"
    return None


def _revisits(op: Op, temporary: Temporary, facts: Facts) -> bool:
    """Whether more loops run around or in `op` than the temporary has dimensions."""
    structured = facts.describe(op).structured
    loops = structured.maps[0].dimensions if structured else 0
    while op.block is not temporary.copy.block:
        op = op.parent
        if loop := facts.describe(op).loop:
            loops += len(loop.counters) or 1
    return loops > len(temporary.buffer.type.shape)


def is_worth_trimming(whole: Type, pieces: list[list[int]], options: Options) -> bool:
    """Whether to fill `pieces` takes far fewer vector stores than to fill the whole."""
    lanes = max(1, options.vector_bits // (whole.scalar.width or options.index_bits))

    def stores(sizes: list[int]) -> int:
        return prod(sizes[:-1]) * -(-sizes[-1] // lanes) if sizes else 1

    before = stores([size or 0 for size in whole.shape])
    return before > _SMALL and 3 * sum(map(stores, pieces)) <= 2 * before


def is_contiguous(of: Type) -> bool:
    """Whether the type alone shows that its cells follow each other."""
    if of.layout != "strided":
        return of.layout == "identity"
    run: int | None = 1
    for size, stride in zip(of.shape[::-1], of.strides[::-1], strict=True):
        if size != 1 and (run is None or stride != run):
            return False
        run = None if run is None or size is None else run * size
    return True
