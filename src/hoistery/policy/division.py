"""Whether it pays to turn a division by an invariant into a multiplication."""

from itertools import islice
from math import prod
from typing import NamedTuple

from hoistery.analysis.facts import Facts
from hoistery.analysis.loops import bound_values, counters_of, trip_count, trip_counts
from hoistery.ir.mirror import Op
from hoistery.semantics.structure import Counter

_ENOUGH = 16
"""The number of divisions that repays the constants."""
_MAX_CHAIN = 48


class Length(NamedTuple):
    """It pays where `counter` takes so many values."""

    counter: Counter
    times: int


def is_waited_for(division: Op, loop: Op, facts: Facts) -> bool:
    """Whether each iteration needs the last one's result, which would then come no sooner."""
    pending = [division.operands[0]] if division.result.type.width in (8, 16, 32) else []
    for value in islice(pending, _MAX_CHAIN):
        if value.op is division:
            return True
        if value.is_inside(loop):
            pending += value.op.operands if value.op else facts.sources(value) or []
    return False


def repays_set_up(loops: list[Op], facts: Facts) -> bool | Length:
    """For the loops, innermost first, between a division and its constants."""
    counts = [count for loop in loops for count in _counts(loop, facts)]
    known, unknown = prod(n for n in counts if n is not None), counts.count(None)
    if known >= _ENOUGH or (known and unknown > 1):
        return True
    counters = (counter for loop in loops for counter in counters_of(loop, facts))
    counter = next((each for each in counters if trip_count(each, facts) is None), None)
    if not known or counter is None:
        return False
    if all(v.is_visible_at(loops[-1]) for v in bound_values(counter.variable.block.parent, facts)):
        return Length(counter, -(-_ENOUGH // known))
    return known > 1


def _counts(loop: Op, facts: Facts) -> list[int | None]:
    """A linalg op of unknown size counts as a nest."""
    if not facts.describe(loop).structured:
        return trip_counts(loop, facts)
    shapes = [operand.type.shape for operand in loop.operands]
    if any(None in shape for shape in shapes):
        return [None, None]
    return [max(prod(n or 0 for n in shape) for shape in shapes)]
