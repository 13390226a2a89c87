"""Transfer functions that reason about single bits.

In an unsigned span, the bits above the highest one in which the bounds differ are known, and so
are those below the lowest bit of the step.
"""

from hoistery.domains.ranges import IntRange, Span, clip, covering


def invert(a: IntRange) -> IntRange:
    """Exactly the complements."""
    width, smin, smax, umin, umax, modulus, residue = a
    ones = (1 << width) - 1
    residue = ~residue % modulus if modulus else ~residue
    return IntRange(width, ~smax, ~smin, ones - umax, ones - umin, modulus, residue)


def andi(a: IntRange, b: IntRange) -> IntRange:
    spans = (_and(x, y, a.width) for x in a.spans(signed=False) for y in b.spans(signed=False))
    return covering(a.width, filter(None, spans))


def ori(a: IntRange, b: IntRange) -> IntRange:
    return invert(andi(invert(a), invert(b)))


def xori(a: IntRange, b: IntRange) -> IntRange:
    if a.value == -1 or b.value == -1:
        return invert(b if a.value == -1 else a)
    spans = [
        _span_of_bits(x[0] ^ y[0], _unknown_bits(x) | _unknown_bits(y))
        for x in a.spans(signed=False)
        for y in b.spans(signed=False)
    ]
    return covering(a.width, spans)


def ctlz(a: IntRange) -> IntRange:
    fewest, most = a.width - a.umax.bit_length(), a.width - a.umin.bit_length()
    return IntRange.unsigned(a.width, fewest, most)


def cttz(a: IntRange) -> IntRange:
    spans = []
    for span in a.spans(signed=False):
        unknown = _unknown_bits(span)
        known_ones = span[0] & ~unknown
        fewest = _trailing_zeros(known_ones | unknown, a.width)
        most = _trailing_zeros(known_ones, a.width)
        spans.append((fewest, min(most, span[1].bit_length() - 1) if span[0] else most, 1))
    return covering(a.width, spans)


def ctpop(a: IntRange) -> IntRange:
    spans = []
    for span in a.spans(signed=False):
        low, unknown = span[0], _unknown_bits(span)
        fewest = max((low & ~unknown).bit_count(), min(low, 1))
        spans.append((fewest, (low | unknown).bit_count(), 1))
    return covering(a.width, spans)


def _trailing_zeros(value: int, width: int) -> int:
    return (value & -value).bit_length() - 1 if value else width


def _unknown_bits(span: Span) -> int:
    low, high, step = span
    return ((1 << (low ^ high).bit_length()) - 1) & -(step & -step)


def _span_of_bits(example: int, unknown: int) -> Span:
    """All values that differ from `example` only in `unknown` bits."""
    return example & ~unknown, example | unknown, unknown & -unknown


def _and(x: Span, y: Span, width: int) -> Span | None:
    for (low, high, step), mask in ((x, y), (y, x)):
        if mask[0] == mask[1] and not _unknown_bits((low, high, step)) & ~mask[0]:
            # The mask clears the same bits of every member.
            return low & mask[0], high & mask[0], step
    x_unknown, y_unknown = _unknown_bits(x), _unknown_bits(y)
    unknown = (x[0] | x_unknown) & (y[0] | y_unknown) & (x_unknown | y_unknown)
    # x & y = x + y - (x | y)
    floor = x[0] + y[0] - ((1 << width) - 1)
    return clip(_span_of_bits(x[0] & y[0], unknown), floor, min(x[1], y[1]))
