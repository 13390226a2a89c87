"""What integer ops compute, from their definitions. None stands for poison or undefined."""

import math
import operator
from fractions import Fraction
from functools import cache

from hoistery.domains.ranges import to_signed

QUOTIENTS = {
    "divui": math.floor,
    "divsi": math.trunc,
    "ceildivui": math.ceil,
    "ceildivsi": math.ceil,
    "floordivsi": math.floor,
    "floordiv": math.floor,
    "ceildiv": math.ceil,
}
REMAINDERS = {"remui": math.floor, "remsi": math.trunc, "mod": math.floor}
TOTAL = {
    "addi": operator.add,
    "subi": operator.sub,
    "muli": operator.mul,
    "andi": operator.and_,
    "ori": operator.or_,
    "xori": operator.xor,
    "minsi": min,
    "minui": min,
    "maxsi": max,
    "maxui": max,
}
SHIFTS = {"shli": operator.lshift, "shrui": operator.rshift, "shrsi": operator.rshift}
BINARY = [*QUOTIENTS, *REMAINDERS, *TOTAL, *SHIFTS]


def read(width, value, signed):
    return to_signed(width, value) if signed else value % 2**width


def exact(name, width, a, b, signed):
    """The result before it wraps."""
    if name in SHIFTS:
        amount = b % 2**width
        return SHIFTS[name](read(width, a, signed), amount) if amount < width else None
    a, b = read(width, a, signed), read(width, b, signed)
    if name in TOTAL:
        return TOTAL[name](a, b)
    if b == 0 or (a, b) == (-(2 ** (width - 1)), -1) or (b < 0 and not name.endswith("si")):
        return None
    if name in QUOTIENTS:
        return QUOTIENTS[name](Fraction(a, b))
    return a - b * REMAINDERS[name](Fraction(a, b))


@cache
def evaluate(name, width, a, b, nsw=False, nuw=False):
    """The result, read as signed."""
    result = exact(name, width, a, b, signed=not name.endswith("ui"))
    if result is None:
        return None
    for flag, signed in ((nsw, True), (nuw, False)):
        if flag and exact(name, width, a, b, signed) != read(width, result, signed):
            return None
    return to_signed(width, result)


def holds(predicate, width, a, b):
    signed = predicate.startswith("s")
    return getattr(operator, predicate[-2:])(read(width, a, signed), read(width, b, signed))
