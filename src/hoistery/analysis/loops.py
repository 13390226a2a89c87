"""How often a loop runs."""

from collections.abc import Hashable

from hoistery.analysis.facts import Facts
from hoistery.analysis.forms import values_in
from hoistery.domains import comparisons
from hoistery.domains.footprint import Footprint
from hoistery.domains.linear import Linear
from hoistery.ir.mirror import Op, Value
from hoistery.ir.types import INDEX
from hoistery.semantics.structure import Counter, Index


def known_to_run(loop: Op, facts: Facts) -> bool:
    """Whether the body runs at least once whenever the loop is reached."""
    described = facts.describe(loop).loop
    assert described is not None
    return bool(described.counters) and all(
        known_below(lower, upper, counter, loop, facts)
        for counter in described.counters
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
    # `n < n + 1` is false for the largest n, so the lower bound must be known to be small.
    is_small = facts.prove(-low + (1 << 47)) or all(
        isinstance(atom, Value) and facts.counter(atom) for atom, _ in low.terms
    )
    return is_small and facts.prove(high - low - 1)


def trip_count(counter: Counter, facts: Facts) -> int | None:
    """The number of values that a counter takes, if that is a constant."""
    of = facts.forms.of
    if len(counter.lower) != 1 or len(counter.upper) != 1 or not counter.signed:
        return None
    extent, step = (of(counter.upper[0]) - of(counter.lower[0])).value, of(counter.step).value
    return None if extent is None or not step or step < 0 else max(0, -(-extent // step))


def bound_values(loop: Op, facts: Facts) -> list[Value]:
    """The values that decide whether the body of a counted loop runs."""
    described = facts.describe(loop).loop
    assert described is not None
    bounds = (bound for counter in described.counters for bound in counter.lower + counter.upper)
    forms = (Linear.of(b) if isinstance(b, Value) else b for b in bounds)
    return [value for form in forms if isinstance(form, Linear) for value in values_in(form)]


def run_key(loop: Op, facts: Facts) -> Hashable:
    """Equal for two counted loops of which either both run or neither does."""
    described, of = facts.describe(loop).loop, facts.forms.of
    assert described is not None
    return tuple(
        (tuple(map(of, counter.lower)), tuple(map(of, counter.upper)), counter.signed)
        for counter in described.counters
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
