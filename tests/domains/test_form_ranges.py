import random
from itertools import product

from hoistery.domains.form_ranges import range_of_form
from hoistery.domains.linear import Linear, Symbol
from hoistery.domains.ranges import IntRange
from hoistery.domains.transfer import may_overflow

X, Y = Linear.of(Symbol("x")), Linear.of(Symbol("y"))
FORMS = [
    X * 3 - Y + 1,
    X * Y,
    X // 4 + Y,
    X % 4 * 2 + Y,
    X % Y,
    X.ceildiv(3),
    X.ceildiv(Y),
    (X + 1) % 3 - X,
]


def test_forms_hold_every_value():
    rng = random.Random(0)
    for form, _ in product(FORMS, range(20)):
        x, y = (sorted(rng.choices(range(low, 12), k=2)) for low in (-12, 1))
        ranges = {"x": IntRange.signed(8, *x), "y": IntRange.signed(8, *y)}
        found = range_of_form(form, 8, lambda atom, ranges=ranges: ranges[atom.name])
        for a, b in product(range(x[0], x[1] + 1), range(y[0], y[1] + 1)):
            value = form.substitute(lambda atom, a=a, b=b: Linear(a if atom.name == "x" else b))
            assert found.contains(value.constant), (form, a, b)


def test_a_remainder_is_below_its_divisor():
    assert range_of_form(X % 8, 64, lambda _: IntRange.full(64)) == IntRange.signed(64, 0, 7)


def test_overflow_is_found_exactly_at_three_bits():
    ops = {"addi": int.__add__, "subi": int.__sub__, "muli": int.__mul__}
    intervals = [range(low, high + 1) for low in range(-4, 4) for high in range(low, 4)]
    for (name, op), xs, ys in product(ops.items(), intervals, intervals):
        a, b = (IntRange.signed(3, each[0], each[-1]) for each in (xs, ys))
        pairs = list(product(xs, ys))
        assert may_overflow(name, a, b, True, False) == any(
            not -4 <= op(x, y) < 4 for x, y in pairs
        )
        wraps = any(not 0 <= op(x % 8, y % 8) < 8 for x, y in pairs)
        assert may_overflow(name, a, b, False, True) == wraps
