"""Whether and how often a loop runs, and what stays fixed while it does."""

from collections.abc import Hashable
from math import inf

from hoistery.analysis.facts import Facts
from hoistery.analysis.forms import values_in
from hoistery.domains import comparisons
from hoistery.domains.footprint import Footprint
from hoistery.domains.linear import Linear
from hoistery.ir.mirror import Op, Value
from hoistery.ir.types import INDEX
from hoistery.semantics.structure import Counter, Index

_MAX_TRIPS = 1 << 48
"""By the contract."""
_MAX_COUNTERS = 16


def counters_of(op: Op, facts: Facts) -> tuple[Counter, ...]:
    """Empty for a while loop, and for an op that is no loop."""
    loop = facts.describe(op).loop
    return loop.counters if loop else ()


def known_to_run(loop: Op, facts: Facts) -> bool:
    """Whether the body runs at least once whenever the loop is reached."""
    counters = counters_of(loop, facts)
    return bool(counters) and all(
        known_below(lower, upper, counter, loop, facts)
        for counter in counters
        for lower in counter.lower
        for upper in counter.upper
    )


def known_below(lower: Index, upper: Index, counter: Counter, at: Op, facts: Facts) -> bool:
    if isinstance(lower, Value) and isinstance(upper, Value):
        pair = facts.ranges.of(lower, at), facts.ranges.of(upper, at)
        if comparisons.decide("slt" if counter.signed else "ult", *pair):
            return True
    if not counter.signed or counter.variable.type is not INDEX:
        return False
    low, high = facts.forms.of(lower), facts.forms.of(upper)
    return is_far_from_wrapping(low, facts) and facts.prove_strictly(high - low - 1)


def is_far_from_wrapping(form: Linear, facts: Facts) -> bool:
    """Whether a little can be added to it: `n < n + 1` is false for the largest n."""
    room = 1 << (facts.options.index_bits - 2)
    return facts.prove(-form + min(room, _MAX_TRIPS // 2)) or _reach(form, facts) < room


def _reach(form: Linear, facts: Facts) -> float:
    """How far from zero a sum of counters can get, given that each starts somewhere."""
    reach, pending = 0, [(form, 1)]
    for each, weight in pending:
        reach += weight * abs(each.constant)
        for atom, factor in each.terms:
            counter = facts.counter(atom) if isinstance(atom, Value) else None
            step = counter and facts.forms.of(counter.step).value
            if not counter or not step or len(pending) > _MAX_COUNTERS:
                return inf
            reach += weight * abs(factor * step) * _MAX_TRIPS
            pending += [(facts.forms.of(start), weight * abs(factor)) for start in counter.lower]
    return reach


def trip_count(counter: Counter, facts: Facts) -> int | None:
    """The number of values that a counter takes, if that is a constant."""
    of = facts.forms.of
    if len(counter.lower) != 1 or len(counter.upper) != 1 or not counter.signed:
        return None
    extent, step = (of(counter.upper[0]) - of(counter.lower[0])).value, of(counter.step).value
    return None if extent is None or not step or step < 0 else max(0, -(-extent // step))


def trip_counts(loop: Op, facts: Facts) -> list[int | None]:
    """One for each counter. A loop without counters has one that is unknown."""
    return [trip_count(counter, facts) for counter in counters_of(loop, facts)] or [None]


def controls(op: Op, facts: Facts) -> list[Value]:
    """The operands of a loop or branch that decide which of its regions run, and how often."""
    loop = facts.describe(op).loop
    return op.operands[: len(op.operands) - len((loop and loop.inits) or ())]


def bound_values(loop: Op, facts: Facts) -> list[Value]:
    """The values that decide whether the body of a counted loop runs."""
    bounds = (bound for c in counters_of(loop, facts) for bound in c.lower + c.upper)
    forms = (Linear.of(b) if isinstance(b, Value) else b for b in bounds)
    return [value for form in forms if isinstance(form, Linear) for value in values_in(form)]


def run_key(loop: Op, facts: Facts) -> Hashable:
    """Equal for two counted loops of which either both run or neither does."""
    of = facts.forms.of
    return tuple(
        (tuple(map(of, counter.lower)), tuple(map(of, counter.upper)), counter.signed)
        for counter in counters_of(loop, facts)
    )


def is_fixed_at(footprint: Footprint, place: Op) -> bool:
    """Whether it names the same cells throughout `place`, or the loop that begins there."""
    needed = [value for form in footprint.forms() for value in values_in(form)]
    frame = footprint.frame
    if frame.value is not None and not frame.value.is_visible_at(place):
        if frame.layout is None or frame.value is frame.base:
            return False
        forms = (frame.layout.offset, *frame.layout.strides)
        needed += [value for form in forms for value in values_in(form)]
        needed += [frame.base] if isinstance(frame.base, Value) else []
    return all(value.is_visible_at(place) for value in needed)
