import operator
import random
from typing import NamedTuple

import numpy as np
import pytest
from domains.integer_ops import TOTAL, evaluate, read
from domains.small_ranges import edge_values

from hoistery.domains.division import prepare
from hoistery.domains.transfer import DIVISIONS


class Bits(NamedTuple):
    """An array of Python integers, unsigned."""

    values: np.ndarray
    width: int

    def read(self, signed):
        return read(self.width, self.values, signed)


def bits(values, width):
    return Bits(np.array(values, dtype=object, ndmin=2) % 2**width, width)


class Numbers:
    """Runs a recipe on arrays, and fails on any trap, poison or mismatch of types."""

    def __init__(self, widest_division=64):
        self.widest_division = widest_division

    def const(self, value, width):
        assert read(width, value, signed=True) == value
        return bits(value, width)

    def op(self, mnemonic, *operands):
        width = operands[-1].width
        if mnemonic == "ctlz":
            return bits(width - np.frompyfunc(int.bit_length, 1, 1)(operands[0].values), width)
        assert operands[-2].width == width
        if mnemonic == "select":
            assert operands[0].width == 1
            return bits(np.where(*(operand.values for operand in operands)), width)
        a, b = operands[0].read(mnemonic == "shrsi"), operands[1].values
        if mnemonic in ("shli", "shrui", "shrsi"):
            assert (b < width).all()
            return bits(a << b if mnemonic == "shli" else a >> b, width)
        if mnemonic in ("divui", "remui"):
            assert width <= self.widest_division
            return bits(a // b if mnemonic == "divui" else a % b, width)
        return bits({**TOTAL, "minui": np.minimum, "maxui": np.maximum}[mnemonic](a, b), width)

    def compare(self, predicate, a, b):
        assert a.width == b.width
        signed = predicate.startswith("s")
        return bits(getattr(operator, predicate[-2:])(a.read(signed), b.read(signed)), 1)

    def cast(self, mnemonic, value, width):
        assert mnemonic == ("extui" if width > value.width else "trunci")
        return bits(value.values, width)

    def high_product(self, mnemonic, a, b):
        assert a.width == b.width
        signed = mnemonic == "mulsi_extended"
        return bits(a.read(signed) * b.read(signed) >> a.width, a.width)


def check(division, dividends, divisors):
    """Every form of the recipe, on a row of dividends for each divisor in a column."""
    width = divisors.width
    reference = np.frompyfunc(lambda n, d: evaluate.__wrapped__(division, width, n, d), 2, 1)
    expected = reference(dividends.values, divisors.values)
    for n_promise, d_promise in [(False, False), (False, True), (True, False), (True, True)]:
        # Below 64 bits, one of the forms takes the long division that 64 bits need.
        numbers = Numbers(width if n_promise and d_promise else 64)
        divider = prepare(
            numbers,
            divisors,
            width,
            signed=not division.endswith("ui"),
            dividend_nonnegative=n_promise,
            divisor_nonnegative=d_promise,
            widest_division=numbers.widest_division,
        )
        found = divider.apply(numbers, division, dividends).read(signed=True)
        excused = (n_promise & (dividends.read(True) < 0)) | (d_promise & (divisors.read(True) < 0))
        assert ((found == expected) | np.equal(expected, None) | excused).all()


def column(values, width):
    return bits([[value] for value in values], width)


@pytest.mark.parametrize(
    ("division", "width"), [*((name, 6) for name in DIVISIONS), ("divui", 8), ("divsi", 8)]
)
def test_every_dividend_and_divisor(division, width):
    check(division, bits(range(2**width), width), column(range(2**width), width))


@pytest.mark.parametrize("width", [8, 16, 32, 64])
@pytest.mark.parametrize("division", DIVISIONS)
def test_edge_values_and_the_largest_multiples(division, width):
    rng = random.Random(width)
    arbitrary = [rng.getrandbits(rng.randint(1, width)) for _ in range(40)]
    divisors = edge_values(width) + arbitrary
    # The error of the multiplier grows with the dividend, and shows first beside a multiple.
    limits = (2**width - 1, 2 ** (width - 1) - 1, -(2 ** (width - 1)))
    rows = [
        [top - top % (d or 1) + off for top in limits for off in (-1, 0, 1)] + edge_values(width)
        for d in divisors
    ]
    check(division, bits(rows, width), column(divisors, width))


@pytest.mark.parametrize("width", [4, 8, 16, 32, 64])
def test_long_division_finds_the_exact_multiplier(width):
    rng = random.Random(width)
    divisors = range(1, 2**width)
    if width > 16:
        divisors = [rng.getrandbits(rng.randint(1, width)) + 1 for _ in range(5000)]
        divisors = [
            d for d in divisors + [v % 2**width for v in edge_values(width)] if 0 < d < 2**width
        ]
    divider = prepare(
        Numbers(width), column(divisors, width), width, signed=False, widest_division=width
    )
    expected = [2 ** (width + (d - 1).bit_length()) // d + 1 - 2**width for d in divisors]
    assert divider.multiplier.values.ravel().tolist() == expected
