"""What ranges say about a comparison, and what a comparison or a loop's bounds say about ranges.

Predicates have the names that `arith.cmpi` prints.
"""

from functools import lru_cache
from math import gcd

from hoistery.domains.ranges import IntRange, clip

PREDICATES = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")
"""In the order of the numbers that `arith.cmpi` stores."""

_NEGATIONS = ("ne", "eq", "sge", "sgt", "sle", "slt", "uge", "ugt", "ule", "ult")
NEGATED = dict(zip(PREDICATES, _NEGATIONS, strict=True))
SWAPPED = {name: name.translate(str.maketrans("lg", "gl")) for name in PREDICATES}


def decide(predicate: str, a: IntRange, b: IntRange) -> bool | None:
    """The outcome if it is the same for all members, else None."""
    if assume(predicate, a, b) is None:
        return False
    if assume(NEGATED[predicate], a, b) is None:
        return True
    return None


@lru_cache(maxsize=4096)
def assume(predicate: str, a: IntRange, b: IntRange) -> tuple[IntRange, IntRange] | None:
    """The tightest ranges of the operands where the comparison holds; None if it never does."""
    signed = predicate.startswith("s")
    if predicate == "eq":
        left = right = a.meet(b)
    elif predicate == "ne":
        left, right = _without(a, b.value), _without(b, a.value)
    elif predicate[1] == "l":
        left, right = _ordered(a, b, signed, gap=int(predicate[2] == "t"))
    else:
        right, left = _ordered(b, a, signed, gap=int(predicate[2] == "t"))
    return (left, right) if left and right else None


def unchanged_operand(mnemonic: str, left: IntRange, right: IntRange) -> int | None:
    """The position of the operand that the result of a binary op always equals, if one does."""
    if mnemonic in ("remsi", "remui"):
        is_natural = mnemonic == "remui" or (left.known_nonnegative and right.known_nonnegative)
        return 0 if is_natural and left.umax < right.umin else None
    for position, (kept, other) in enumerate(((left, right), (right, left))):
        if mnemonic.startswith(("min", "max")):
            predicate = mnemonic[3] + ("le" if mnemonic.startswith("min") else "ge")
            if decide(predicate, kept, other):
                return position
        elif mnemonic == "andi" and not other.modulus:
            if ((1 << kept.umax.bit_length()) - 1) & ~other.umax == 0:
                return position
        elif mnemonic in ("ori", "xori") and other.value == 0:
            return position
    return None


def induction_variable(
    lower: IntRange, upper: IntRange, step: IntRange, signed: bool = True
) -> IntRange | None:
    """The values lower, lower + step, ... below `upper`; None if the loop never runs.

    With a constant lower bound and step, the range ends at the last value that can be reached.
    Loops require a positive step: others are ignored, and if there are only others the range is
    full.
    """
    first, _ = _ordered(lower, upper, signed, gap=1)
    if first is None:
        return None
    positive = step.clamp(1, step.umax, signed)
    if positive is None:
        return IntRange.full(lower.width)
    stride = gcd(*(n for low, _, gap in positive.spans(signed) for n in (low, gap)))
    last = (upper.smax if signed else upper.umax) - 1
    spans = [
        (low, last, gcd(stride, gap if low < high else 0)) for low, high, gap in first.spans(signed)
    ]
    return IntRange.wrapping(lower.width, spans)


def _ordered(
    small: IntRange, large: IntRange, signed: bool, gap: int
) -> tuple[IntRange | None, IntRange | None]:
    """The members of each for which small + gap <= large can hold."""
    low, high = (small.smin, large.smax) if signed else (small.umin, large.umax)
    return small.clamp(low, high - gap, signed), large.clamp(low + gap, high, signed)


def _without(a: IntRange, value: int | None) -> IntRange | None:
    if value is None:
        return a
    sides = ((a.smin, value - 1), (value + 1, a.smax))
    spans = (clip(span, *side) for span in a.spans() for side in sides)
    return IntRange.wrapping(a.width, filter(None, spans))
