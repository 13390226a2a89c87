"""Sets of fixed-width integers: signed bounds, unsigned bounds and a congruence.

The two pairs of bounds together say exactly this: the negative members lie in one interval and
the others in a second. Within either interval the signed and the unsigned order agree and nothing
wraps. So operations take a range apart into at most two *spans* of ordinary integers, do ordinary
arithmetic on those, and put the results together with `IntRange.wrapping`.

A range describes a value *where it is not poison*. It never says that a value is not poison.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cache
from math import gcd
from typing import NamedTuple

Span = tuple[int, int, int]
"""`(low, high, step)`: the integers low, low + step, ... up to high. A lone one may have step 0."""


class IntRange(NamedTuple):
    """A non-empty set of integers of `width` >= 1 bits. Build one with the static methods.

    Every member, read as signed, is `residue` plus a multiple of `modulus`; constants have
    modulus 0. All four bounds are members, so equal sets compare equal.
    """

    width: int
    smin: int
    smax: int
    umin: int
    umax: int
    modulus: int
    residue: int

    @staticmethod
    @cache
    def full(width: int) -> IntRange:
        half = 1 << (width - 1)
        return IntRange(width, -half, half - 1, 0, 2 * half - 1, 1, 0)

    @staticmethod
    def constant(width: int, value: int) -> IntRange:
        """Only `value`, given as signed or as unsigned."""
        signed, unsigned = to_signed(width, value), value % (1 << width)
        return IntRange(width, signed, signed, unsigned, unsigned, 0, signed)

    @staticmethod
    def signed(width: int, low: int, high: int, multiple_of: int = 1) -> IntRange:
        """The signed values from `low` to `high` inclusive. ValueError if the type has none."""
        full = IntRange.full(width)
        return _multiples(width, max(low, full.smin), min(high, full.smax), multiple_of)

    @staticmethod
    def unsigned(width: int, low: int, high: int, multiple_of: int = 1) -> IntRange:
        """The unsigned values from `low` to `high` inclusive. ValueError if the type has none."""
        return _multiples(width, max(low, 0), min(high, (1 << width) - 1), multiple_of)

    @staticmethod
    def wrapping(width: int, spans: Iterable[Span]) -> IntRange | None:
        """A range that holds the low `width` bits of all in `spans`; None if there are no spans."""
        half = 1 << (width - 1)
        size = 2 * half
        smin, smax, umin, umax = half, -half, size, 0
        modulus, member = 0, None
        for span in spans:
            for low, high, step in _wrap(span, half):
                if member is None:
                    member = low
                modulus = gcd(modulus, step if low < high else 0, low - member)
                smin, smax = min(smin, low), max(smax, high)
                umin, umax = min(umin, low % size), max(umax, high % size)
        if member is None:
            return None
        residue = member % modulus if modulus else member
        return IntRange(width, smin, smax, umin, umax, modulus, residue)

    @property
    def value(self) -> int | None:
        """The only member, read as signed, or None if there are several."""
        return None if self.modulus else self.smin

    @property
    def is_full(self) -> bool:
        return self == IntRange.full(self.width)

    @property
    def known_nonzero(self) -> bool:
        return self.umin > 0

    @property
    def known_nonnegative(self) -> bool:
        return self.smin >= 0

    @property
    def known_not_minus_one(self) -> bool:
        return self.umax < (1 << self.width) - 1

    def known_multiple_of(self, factor: int) -> bool:
        """Whether `factor`, which is not zero, divides every member read as signed."""
        return self.modulus % factor == 0 and self.residue % factor == 0

    def contains(self, value: int) -> bool:
        """Whether `value`, given as signed or as unsigned, is a member."""
        signed = to_signed(self.width, value)
        return (
            self.smin <= signed <= self.smax
            and self.umin <= value % (1 << self.width) <= self.umax
            and (signed - self.smin) % (self.modulus or 1) == 0
        )

    def spans(self, signed: bool = True) -> tuple[Span, ...]:
        """Exactly the members: a span for each value of the sign bit that occurs."""
        width, smin, smax, umin, umax, step, _ = self
        if smin >= 0 or smax < 0:
            return ((smin, smax, step),) if signed else ((umin, umax, step),)
        size = 1 << width
        negative = (smin, umax - size, step) if signed else (smin + size, umax, step)
        return negative, (umin, smax, step)

    def meet(self, other: IntRange) -> IntRange | None:
        """Exactly the members of both, or None if there are none."""
        if self == other or other.is_full:
            return self
        if self.is_full:
            return other
        common = (_intersect(a, b) for a in self.spans() for b in other.spans())
        return IntRange.wrapping(self.width, filter(None, common))

    def clamp(self, low: int, high: int, signed: bool = True) -> IntRange | None:
        """The members from `low` to `high` inclusive, or None if there are none."""
        inside = (clip(span, low, high) for span in self.spans(signed))
        return IntRange.wrapping(self.width, filter(None, inside))

    def join(self, other: IntRange) -> IntRange:
        """The smallest range that holds the members of both."""
        if self == other or self.is_full:
            return self
        return covering(self.width, self.spans() + other.spans())

    def widen(self, newer: IntRange) -> IntRange:
        """A join in which each bound that moved jumps to 1, or to the limit of its sign.

        So a loop-carried value settles in a few rounds, and keeps its sign where it can.
        """
        joined = self.join(newer)
        if joined == self:
            return self
        half = 1 << (self.width - 1)
        old_lows, old_highs, _ = zip(*self.spans(), strict=True)
        spans = []
        for low, high, step in joined.spans():
            floor, ceiling = (-half, -1) if low < 0 else (min(low, 1), half - 1)
            if low not in old_lows:
                low -= (low - floor) // step * step
            spans.append((low, high if high in old_highs else ceiling, step))
        return covering(self.width, spans)


def to_signed(width: int, value: int) -> int:
    """The low `width` bits of `value`, read as two's complement."""
    half = 1 << (width - 1)
    return (value + half) % (2 * half) - half


def covering(width: int, spans: Iterable[Span]) -> IntRange:
    """`IntRange.wrapping`, but full if there are no spans: no fact is drawn from certain poison."""
    return IntRange.wrapping(width, spans) or IntRange.full(width)


def clip(span: Span, floor: int, ceiling: int) -> Span | None:
    """The part of `span` from `floor` to `ceiling` inclusive, or None if there is none."""
    low, high, step = span
    step = step or 1
    if low < floor:
        low = floor + (low - floor) % step
    high = min(high, ceiling)
    high -= (high - low) % step
    if low > high:
        return None
    return low, high, step if low < high else 0


def _multiples(width: int, low: int, high: int, factor: int) -> IntRange:
    first = low + -low % factor
    if first > high:
        raise ValueError(f"no i{width} from {low} to {high} is a multiple of {factor}")
    return covering(width, [(first, high, factor)])


def _intersect(a: Span, b: Span) -> Span | None:
    """The common members, by the Chinese remainder theorem."""
    a_step, b_step = a[2] or 1, b[2] or 1
    shared = gcd(a_step, b_step)
    distance, misfit = divmod(b[0] - a[0], shared)
    if misfit:
        return None
    period = b_step // shared
    steps = distance * pow(a_step // shared, -1, period) % period
    return clip((a[0] + steps * a_step, a[1], a_step * period), b[0], b[1])


def _wrap(span: Span, half: int) -> Iterator[Span]:
    """Signed spans, each of one sign and ending on a member, that hold `span` modulo 2 * half."""
    low, high, step = span
    size = 2 * half
    step = step or 1
    if high - low >= size + step:
        # It laps the type, so only the low bits that the step leaves alone are known.
        step = gcd(step, size)
        low %= step
        high = low + size - 1
    while low <= high:
        last = min(high, low | (half - 1))
        last -= (last - low) % step
        laps = (low + half) // size * size
        yield low - laps, last - laps, step
        low = last + step
