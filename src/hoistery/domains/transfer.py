"""From the ranges of an integer op's operands to the ranges of its results.

A result range holds every result that is defined and not poison. Operands that would overflow
against a flag, shift too far or divide by zero contribute nothing, so a caller that drops a flag
or speculates an op must not rely on the range for those. If no operands are left, the range is
full.

Ops go by arith's mnemonics (math's for `absi` and the bit counts); an index op is its arith twin at
the width of `index`. Affine's `floordiv`, `ceildiv` and `mod` are defined for positive divisors.
"""

from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from math import gcd

from hoistery.domains import bitwise
from hoistery.domains.ranges import IntRange, Span, clip, covering

SpanOp = Callable[[Span, Span], Span]
Rounding = Callable[[int, int], int]


def _sum(x: Span, y: Span) -> Span:
    return x[0] + y[0], x[1] + y[1], gcd(x[2], y[2])


def _difference(x: Span, y: Span) -> Span:
    return x[0] - y[1], x[1] - y[0], gcd(x[2], y[2])


def _product(x: Span, y: Span) -> Span:
    corners = x[0] * y[0], x[0] * y[1], x[1] * y[0], x[1] * y[1]
    return min(corners), max(corners), gcd(x[0] * y[2], y[0] * x[2], x[2] * y[2])


def _floor(n: int, d: int) -> int:
    return n // d


def _ceiling(n: int, d: int) -> int:
    return -(-n // d)


def _toward_zero(n: int, d: int) -> int:
    return _floor(n, d) if (n < 0) == (d < 0) else _ceiling(n, d)


def _quotient(rounding: Rounding, x: Span, y: Span) -> Span:
    """Each span has one sign and `y` lacks zero, so the extremes lie at the corners."""
    corners = [rounding(n, d) for n in x[:2] for d in y[:2]]
    low, high = min(corners), max(corners)
    if low == high:
        return low, high, 0
    keeps_step = y[0] == y[1] and x[2] % y[0] == 0
    return low, high, x[2] // abs(y[0]) if keeps_step else 1


def _remainder(rounding: Rounding, x: Span, y: Span) -> Span | None:
    """x - (x / y) * y, which is smaller than y. Rounding down needs a positive `y`."""
    rest = _difference(x, _product(_quotient(rounding, x, y), y))
    limit = max(-y[0], y[1]) - 1
    if x[0] >= 0:
        return clip(rest, 0, min(limit, x[1]))
    return clip(rest, 0, limit) if rounding is _floor else clip(rest, max(-limit, x[0]), 0)


def _within(spans: Iterable[Span], low: int, high: int) -> list[Span]:
    return [inside for span in spans if (inside := clip(span, low, high))]


def _powers_of_two(amount: IntRange) -> list[Span]:
    """The factors that a shift by `amount` stands for."""
    amounts = _within(amount.spans(signed=False), 0, amount.width - 1)
    return [
        (1 << low, 1 << high, ((1 << step) - 1) << low if low < high else 0)
        for low, high, step in amounts
    ]


def _wrapped(width: int, exact: Callable[[bool], list[Span]], nsw: bool, nuw: bool) -> IntRange:
    """The low bits of a result, given its `exact` values for signed and for unsigned operands."""
    full = IntRange.full(width)
    signed, unsigned = exact(True), exact(False)
    if signed == unsigned and not (nsw or nuw):
        return covering(width, signed)
    as_signed = covering(width, _within(signed, full.smin, full.smax) if nsw else signed)
    as_unsigned = covering(width, _within(unsigned, 0, full.umax) if nuw else unsigned)
    return as_signed.meet(as_unsigned) or full


def _pairs(op: SpanOp, a: IntRange, b: IntRange, signed: bool) -> list[Span]:
    return [op(x, y) for x in a.spans(signed) for y in b.spans(signed)]


def addi(a: IntRange, b: IntRange, nsw: bool = False, nuw: bool = False) -> IntRange:
    if not (nsw or nuw) and (a.is_full or b.is_full):
        return IntRange.full(a.width)
    return _wrapped(a.width, partial(_pairs, _sum, a, b), nsw, nuw)


def subi(a: IntRange, b: IntRange, nsw: bool = False, nuw: bool = False) -> IntRange:
    return _wrapped(a.width, partial(_pairs, _difference, a, b), nsw, nuw)


def muli(a: IntRange, b: IntRange, nsw: bool = False, nuw: bool = False) -> IntRange:
    return _wrapped(a.width, partial(_pairs, _product, a, b), nsw, nuw)


def shli(a: IntRange, b: IntRange, nsw: bool = False, nuw: bool = False) -> IntRange:
    def exact(signed: bool) -> list[Span]:
        return [_product(x, y) for x in a.spans(signed) for y in _powers_of_two(b)]

    return _wrapped(a.width, exact, nsw, nuw)


def trunci(a: IntRange, width: int, nsw: bool = False, nuw: bool = False) -> IntRange:
    return _wrapped(width, lambda signed: list(a.spans(signed)), nsw, nuw)


def resize(a: IntRange, width: int, signed: bool) -> IntRange:
    """Extension or truncation, whichever leads to `width`."""
    return covering(width, a.spans(signed))


def _shift_right(a: IntRange, b: IntRange, signed: bool) -> IntRange:
    factors = _powers_of_two(b)
    return covering(a.width, [_quotient(_floor, x, y) for x in a.spans(signed) for y in factors])


def _divisors(b: IntRange, signed: bool) -> list[Span]:
    spans = b.spans(signed)
    return _within(spans, b.smin, -1) + _within(spans, 1, b.umax)


def _divide(rounding: Rounding, a: IntRange, b: IntRange, signed: bool) -> IntRange:
    spans = [_quotient(rounding, x, y) for x in a.spans(signed) for y in _divisors(b, signed)]
    full = IntRange.full(a.width)
    # Only the minimum over -1 leaves the type, and that is undefined.
    return covering(a.width, _within(spans, full.smin, full.smax) if signed else spans)


def _rest(rounding: Rounding, a: IntRange, b: IntRange, signed: bool) -> IntRange:
    spans = (_remainder(rounding, x, y) for x in a.spans(signed) for y in _divisors(b, signed))
    return covering(a.width, filter(None, spans))


def _affine(
    op: Callable[[Rounding, IntRange, IntRange, bool], IntRange],
    rounding: Rounding,
    a: IntRange,
    b: IntRange,
) -> IntRange:
    positive = b.clamp(1, b.smax)
    return op(rounding, a, positive, True) if positive else IntRange.full(a.width)


def _minimum(a: IntRange, b: IntRange, signed: bool) -> IntRange:
    ceiling = min(a.smax, b.smax) if signed else min(a.umax, b.umax)
    spans = a.spans(signed) + b.spans(signed)
    return covering(a.width, _within(spans, min(a.smin, b.smin), ceiling))


def _maximum(a: IntRange, b: IntRange, signed: bool) -> IntRange:
    return bitwise.invert(_minimum(bitwise.invert(a), bitwise.invert(b), signed))


def _high_half(op: SpanOp, a: IntRange, b: IntRange, width: int, signed: bool) -> IntRange:
    """The `width` bits above the ordinary result."""
    exact = _pairs(op, a, b, signed)
    return covering(width, [(low >> a.width, high >> a.width, 1) for low, high, _ in exact])


def absi(a: IntRange) -> IntRange:
    """The minimum stays itself."""
    spans = [(-high, -low, step) if low < 0 else (low, high, step) for low, high, step in a.spans()]
    return covering(a.width, spans)


def select(condition: IntRange, a: IntRange, b: IntRange) -> IntRange:
    if condition.value is None:
        return a.join(b)
    return a if condition.value else b


OVERFLOWING = {"addi": addi, "subi": subi, "muli": muli, "shli": shli}

TRANSFER: dict[str, Callable[..., IntRange]] = {
    **OVERFLOWING,
    "divui": partial(_divide, _floor, signed=False),
    "divsi": partial(_divide, _toward_zero, signed=True),
    "ceildivui": partial(_divide, _ceiling, signed=False),
    "ceildivsi": partial(_divide, _ceiling, signed=True),
    "floordivsi": partial(_divide, _floor, signed=True),
    "remui": partial(_rest, _floor, signed=False),
    "remsi": partial(_rest, _toward_zero, signed=True),
    "floordiv": partial(_affine, _divide, _floor),
    "ceildiv": partial(_affine, _divide, _ceiling),
    "mod": partial(_affine, _rest, _floor),
    "shrui": partial(_shift_right, signed=False),
    "shrsi": partial(_shift_right, signed=True),
    "minui": partial(_minimum, signed=False),
    "minsi": partial(_minimum, signed=True),
    "maxui": partial(_maximum, signed=False),
    "maxsi": partial(_maximum, signed=True),
    "andi": bitwise.andi,
    "ori": bitwise.ori,
    "xori": bitwise.xori,
    "ctlz": bitwise.ctlz,
    "cttz": bitwise.cttz,
    "ctpop": bitwise.ctpop,
    "absi": absi,
    "select": select,
}
"""Ops with one result, as wide as their last operand: functions of the operands' ranges."""

CASTS: dict[str, Callable[[IntRange, int], IntRange]] = {
    "trunci": trunci,
    "extsi": partial(resize, signed=True),
    "extui": partial(resize, signed=False),
    "index_cast": partial(resize, signed=True),
    "index_castui": partial(resize, signed=False),
}
"""Functions of the operand's range and the result's width."""

EXTENDED: dict[str, Callable[[IntRange, IntRange], tuple[IntRange, IntRange]]] = {
    "addui_extended": lambda a, b: (addi(a, b), _high_half(_sum, a, b, 1, signed=False)),
    "mului_extended": lambda a, b: (muli(a, b), _high_half(_product, a, b, a.width, signed=False)),
    "mulsi_extended": lambda a, b: (muli(a, b), _high_half(_product, a, b, a.width, signed=True)),
}
"""Ops with a low and a high result."""

MNEMONICS = frozenset({*TRANSFER, *CASTS, *EXTENDED})


@lru_cache(maxsize=4096)
def infer(
    mnemonic: str, operands: tuple[IntRange, ...], width: int, nsw: bool = False, nuw: bool = False
) -> tuple[IntRange, ...]:
    """The result ranges of any op in `MNEMONICS` whose first result has `width` bits.

    Cached, because a large program asks the same few questions again and again.
    """
    if mnemonic in OVERFLOWING:
        return (OVERFLOWING[mnemonic](operands[0], operands[1], nsw, nuw),)
    if mnemonic == "trunci":
        return (trunci(operands[0], width, nsw, nuw),)
    if mnemonic in CASTS:
        return (CASTS[mnemonic](operands[0], width),)
    if mnemonic in EXTENDED:
        return EXTENDED[mnemonic](*operands)
    return (TRANSFER[mnemonic](*operands),)


UNSIGNED_DIVISIONS = ("divui", "remui", "ceildivui")
SIGNED_DIVISIONS = ("divsi", "remsi", "ceildivsi", "floordivsi")
AFFINE_DIVISIONS = ("floordiv", "ceildiv", "mod")
DIVISIONS = UNSIGNED_DIVISIONS + SIGNED_DIVISIONS + AFFINE_DIVISIONS


def may_trap(division: str, dividend: IntRange, divisor: IntRange) -> bool:
    """Whether one of `DIVISIONS` is undefined for some members of the ranges.

    The caller must rule out a poison divisor. A dividend that may be poison counts as full.
    """
    if division in AFFINE_DIVISIONS:
        return divisor.smin <= 0
    if not divisor.known_nonzero:
        return True
    if division in UNSIGNED_DIVISIONS or divisor.known_not_minus_one:
        return False
    return dividend.smin == IntRange.full(dividend.width).smin


def may_overflow(mnemonic: str, a: IntRange, b: IntRange, nsw: bool, nuw: bool) -> bool:
    """Whether `addi`, `subi` or `muli` breaks one of its flags for some members of the ranges."""
    op = {"addi": _sum, "subi": _difference, "muli": _product}[mnemonic]
    full = IntRange.full(a.width)
    limits = [(True, full.smin, full.smax)] * nsw + [(False, 0, full.umax)] * nuw
    return any(
        low < least or high > most
        for signed, least, most in limits
        for low, high, _ in _pairs(op, a, b, signed)
    )
