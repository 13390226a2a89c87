"""Division by a run-time invariant as a multiplication and shifts.

`prepare` runs once for a divisor and `Divider.apply` once for each dividend. Neither branches,
traps or makes poison, whatever the operands, so long as the divisor is not poison itself. Where
the original division is undefined the result is arbitrary.

With l = ceil(log2 d) and m = floor(2^(N+l) / d) + 1, the product m * d exceeds 2^(N+l) by at most
2^l. So for 0 <= n < 2^N, n * m / 2^(N+l) exceeds n / d by less than 1 / d, and both round down to
the same integer (the method of Granlund and Montgomery). m has N + 1 bits: one too many for an
unsigned dividend, which costs a correction, and just right for a dividend with a sign bit.

The recipes are written against `Arithmetic`, so the code that emits IR is the code that is tested
on numbers.
"""

from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

V = TypeVar("V")


class Arithmetic(Protocol[V]):
    """Fixed-width integer operations on values of type `V`, without overflow flags."""

    def const(self, value: int, width: int) -> V:
        """`value` is in the signed range of `width` bits."""

    def op(self, mnemonic: str, *operands: V) -> V:
        """An arith op, or math's `ctlz`, whose result has the type of its last operand."""

    def compare(self, predicate: str, a: V, b: V) -> V:
        """`arith.cmpi`."""

    def cast(self, mnemonic: str, value: V, width: int) -> V:
        """`arith.extui` or `arith.trunci`."""

    def high_product(self, mnemonic: str, a: V, b: V) -> V:
        """The second result of `arith.mului_extended` or `arith.mulsi_extended`."""


@dataclass(frozen=True)
class Divider(Generic[V]):
    """What `prepare` computed. One serves all divisions of its signedness by its divisor."""

    width: int
    signed: bool
    dividend_nonnegative: bool
    magnitude: V
    """The absolute value of the divisor, and 1 for 0."""
    sign: V | None
    """-1 for a negative divisor and else 0; None if it cannot be negative."""
    multiplier: V
    shifts: tuple[V, ...]

    def apply(self, arith: Arithmetic[V], division: str, dividend: V) -> V:
        """The result of `division`, one of `transfer.DIVISIONS`. Affine's count as signed."""
        quotient = self._over_magnitude(arith, dividend)
        if division in ("divui", "divsi"):
            return self._with_sign(arith, quotient)
        remainder = arith.op("subi", dividend, arith.op("muli", quotient, self.magnitude))
        if division in ("remui", "remsi"):
            return remainder
        zero = arith.const(0, self.width)
        if division == "mod":
            raised = arith.op("addi", remainder, self.magnitude)
            return arith.op("select", arith.compare("slt", remainder, zero), raised, remainder)
        # The quotient was rounded toward zero, and the lost fraction is remainder / divisor.
        predicate, correction = _ROUNDING[division]
        inexact = arith.compare(predicate, self._with_sign(arith, remainder), zero)
        one = arith.cast("extui", inexact, self.width)
        return arith.op(correction, self._with_sign(arith, quotient), one)

    def _over_magnitude(self, arith: Arithmetic[V], n: V) -> V:
        """n / magnitude, rounded toward zero."""
        op = arith.op
        if self.dividend_nonnegative:
            high = arith.high_product("mului_extended", op("addi", n, n), self.multiplier)
            return op("shrui", high, self.shifts[0])
        if self.signed:
            # Read as signed, the multiplier is 2^width too small. Adding n makes up for that.
            high = op("addi", arith.high_product("mulsi_extended", n, self.multiplier), n)
            return op("subi", op("shrsi", high, self.shifts[0]), _sign(arith, n, self.width))
        # The multiplier lacks its top bit, so n is added here too: halved, lest the sum overflow.
        high = arith.high_product("mului_extended", n, self.multiplier)
        halved = op("addi", op("shrui", op("subi", n, high), self.shifts[0]), high)
        return op("shrui", halved, self.shifts[1])

    def _with_sign(self, arith: Arithmetic[V], value: V) -> V:
        return value if self.sign is None else _negate_if(arith, self.sign, value)


# How the lost fraction compares with zero when the quotient is off by one, and the cure.
_ROUNDING = {
    "ceildivui": ("ne", "addi"),
    "ceildivsi": ("sgt", "addi"),
    "ceildiv": ("sgt", "addi"),
    "floordivsi": ("slt", "subi"),
    "floordiv": ("slt", "subi"),
}


def prepare(
    arith: Arithmetic[V],
    divisor: V,
    width: int,
    *,
    signed: bool,
    dividend_nonnegative: bool = False,
    divisor_nonnegative: bool = False,
    widest_division: int = 64,
) -> Divider[V]:
    """Compute the constants for dividing by `divisor`, which has an even `width` of 4 or more.

    The two `nonnegative` promises, that a sign bit is clear, each make `apply` cheaper. No
    division is wider than `width` or `widest_division`: a wider one would be a library call.
    """
    op, one = arith.op, arith.const(1, width)
    sign = _sign(arith, divisor, width) if signed and not divisor_nonnegative else None
    magnitude = op("maxui", divisor if sign is None else _negate_if(arith, sign, divisor), one)
    if not (signed or dividend_nonnegative):
        log, fraction = _reciprocal(arith, magnitude, width, widest_division)
        halve = op("minui", log, one)
        shifts = halve, op("subi", log, halve)
        return Divider(width, False, False, magnitude, None, op("addi", fraction, one), shifts)

    # Any larger divisor gives the same quotient, 0, and would need a shift by the whole width.
    top_bit = arith.const(-(1 << (width - 1)), width)
    log, fraction = _reciprocal(arith, op("minui", magnitude, top_bit), width, widest_division)
    multiplier = op("addi", op("ori", op("shrui", fraction, one), top_bit), one)
    if dividend_nonnegative:
        return Divider(width, signed, True, magnitude, sign, multiplier, (log,))
    # The signed form shifts by l - 1, so a divisor of 1 takes l = 1 and m = 2^width + 1.
    multiplier = op("select", arith.compare("eq", magnitude, one), one, multiplier)
    shift = op("subi", op("maxui", log, one), one)
    return Divider(width, True, False, magnitude, sign, multiplier, (shift,))


def _sign(arith: Arithmetic[V], value: V, width: int) -> V:
    return arith.op("shrsi", value, arith.const(width - 1, width))


def _negate_if(arith: Arithmetic[V], sign: V, value: V) -> V:
    return arith.op("subi", arith.op("xori", value, sign), sign)


def _reciprocal(arith: Arithmetic[V], d: V, width: int, widest_division: int) -> tuple[V, V]:
    """l = ceil(log2 d), and the first `width` bits after the point of 2^l / d, for d >= 1."""
    op, one = arith.op, arith.const(1, width)
    below = op("subi", d, one)
    log = op("subi", arith.const(width, width), op("ctlz", below))
    # 2^l - d is the complement of d - 1 in l bits. Unlike a shift by l, this works for l = width.
    ones = op("shrui", arith.const(-1, width), op("ctlz", op("ori", below, one)))
    excess = op("andi", op("xori", below, ones), op("shrui", ones, one))
    if 2 * width > widest_division:
        return log, _long_fraction(arith, excess, d, width)
    wide_excess, wide_d = (arith.cast("extui", value, 2 * width) for value in (excess, d))
    scaled = op("shli", wide_excess, arith.const(width, 2 * width))
    return log, arith.cast("trunci", op("divui", scaled, wide_d), width)


def _long_fraction(arith: Arithmetic[V], n: V, d: V, width: int) -> V:
    """floor(n * 2^width / d) for n < d, by long division in two digits of half the width."""
    op, half = arith.op, arith.const(width // 2, width)
    # With the top bit of d set, a digit guessed from its upper half is at most two too large.
    spare = op("ctlz", d)
    n, d = op("shli", n, spare), op("shli", d, spare)
    d_high = op("shrui", d, half)
    d_low = op("subi", d, op("shli", d_high, half))

    def digit(rest: V) -> V:
        guess = op("divui", rest, d_high)
        available = op("shli", op("remui", rest, d_high), half)
        needed = op("muli", guess, d_low)
        shortfall = op("subi", op("maxui", needed, available), available)
        for covered in (arith.const(0, width), d):
            too_large = arith.compare("ugt", shortfall, covered)
            guess = op("subi", guess, arith.cast("extui", too_large, width))
        return guess

    high = digit(n)
    low = digit(op("subi", op("shli", n, half), op("muli", high, d)))
    return op("ori", op("shli", high, half), low)
