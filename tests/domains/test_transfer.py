from itertools import product

import pytest
from domains.integer_ops import BINARY, evaluate, read
from domains.small_ranges import cases, pairs_of_cases, smallest_range

from hoistery.domains.ranges import IntRange, to_signed
from hoistery.domains.transfer import (
    CASTS,
    DIVISIONS,
    EXTENDED,
    MNEMONICS,
    OVERFLOWING,
    infer,
    may_trap,
)

FLAGS = [(True, False), (False, True), (True, True)]
UNARY = {
    "absi": lambda bits: abs(to_signed(len(bits), int(bits, 2))),
    "ctlz": lambda bits: len(bits) - len(bits.lstrip("0")),
    "cttz": lambda bits: len(bits) - len(bits.rstrip("0")),
    "ctpop": lambda bits: bits.count("1"),
}


def check(result, values, *operands):
    """Sound, exact on constants, and reduced."""
    values = set(values) - {None}
    assert all(map(result.contains, values)), operands
    if values and all(r.value is not None for r in operands):
        assert result.value is not None, operands
    assert IntRange.wrapping(result.width, result.spans()) == result, operands


def test_every_op_is_checked():
    assert {*BINARY, *UNARY, *CASTS, *EXTENDED, "select"} == MNEMONICS


@pytest.mark.parametrize(
    ("name", "flags"), [*product(BINARY, [(False, False)]), *product(OVERFLOWING, FLAGS)]
)
def test_binary_ops(name, flags):
    for (a, xs), (b, ys) in pairs_of_cases():
        (result,) = infer(name, (a, b), a.width, *flags)
        check(result, [evaluate(name, a.width, x, y, *flags) for x in xs for y in ys], a, b)


@pytest.mark.parametrize("name", EXTENDED)
def test_extended_ops(name):
    for (a, xs), (b, ys) in pairs_of_cases():
        xs, ys = ([read(a.width, v, "si_" in name) for v in values] for values in (xs, ys))
        exact = {x + y if name.startswith("add") else x * y for x in xs for y in ys}
        low, high = infer(name, (a, b), a.width)
        assert high.width == (1 if name.startswith("add") else a.width)
        check(low, exact, a, b)
        check(high, [v >> a.width for v in exact], a, b)


@pytest.mark.parametrize("name", UNARY)
def test_unary_ops(name):
    for width in (1, 2, 3, 4, 8, 64):
        for a, xs in cases(width):
            (result,) = infer(name, (a,), width)
            check(result, [UNARY[name](f"{x % 2**width:0{width}b}") for x in xs], a)


@pytest.mark.parametrize(("source", "target"), [(1, 4), (4, 1), (4, 3), (4, 6), (32, 64), (64, 32)])
def test_casts(source, target):
    for a, xs in cases(source):
        for name in [
            "index_cast",
            "index_castui",
            *(["trunci"] if target < source else ["extsi", "extui"]),
        ]:
            (result,) = infer(name, (a,), target)
            assert result.width == target
            check(result, [read(source, x, not name.endswith("ui")) for x in xs], a)
        for nsw, nuw in FLAGS if target < source else []:
            kept = [x for x in xs if not nsw or to_signed(target, x) == x]
            kept = [x for x in kept if not nuw or 0 <= x < 2**target]
            check(infer("trunci", (a,), target, nsw, nuw)[0], kept, a)


def test_select():
    a, b = IntRange.constant(8, 2), IntRange.constant(8, 6)
    assert infer("select", (IntRange.constant(1, 1), a, b), 8) == (a,)
    assert infer("select", (IntRange.constant(1, 0), a, b), 8) == (b,)
    assert infer("select", (IntRange.full(1), a, b), 8) == (smallest_range(8, [2, 6]),)


@pytest.mark.parametrize("name", DIVISIONS)
def test_may_trap_exactly_when_some_members_do(name):
    for (a, xs), (b, ys) in pairs_of_cases():
        traps = any(evaluate(name, a.width, x, y) is None for x in xs for y in ys)
        if traps or a.width <= 4:
            assert may_trap(name, a, b) == traps, (a, b)


ANY = range(-128, 128)


@pytest.mark.parametrize(
    ("name", "xs", "ys", "flags"),
    [
        ("addi", range(100, 128), [3], ()),
        ("addi", range(100, 128), [3], (True, False)),
        ("addi", ANY, [1], (False, True)),
        ("subi", range(9), [6], (False, True)),
        ("muli", ANY, [12], ()),
        ("muli", range(9, 30), [6], (True, False)),
        ("muli", range(-5, 4), range(-2, 7), ()),
        ("shli", range(50), [2], ()),
        ("shrsi", ANY, [3], ()),
        ("shrui", range(0, 97, 8), [2], ()),
        ("divui", [9], range(5), ()),
        ("divsi", range(-20, 9), range(-3, 4), ()),
        ("ceildivsi", [-128], [7], ()),
        ("floordiv", range(-9, 30), [4], ()),
        ("remui", ANY, range(6), ()),
        ("remui", range(1, 100, 4), [8], ()),
        ("remsi", range(-13, -10), [-5], ()),
        ("mod", range(-3, 0), [8], ()),
        ("mod", range(21, 24), [10], ()),
        ("andi", ANY, [15], ()),
        ("andi", range(18, 22), [7], ()),
        ("andi", range(40, 100), [-8], ()),
        ("ori", ANY, [1], ()),
        ("xori", range(5, 9), [-1], ()),
        ("maxsi", ANY, [1], ()),
        ("minui", ANY, [100], ()),
    ],
)
def test_common_cases_are_as_tight_as_a_range_can_be(name, xs, ys, flags):
    values = {evaluate(name, 8, x, y, *flags) for x in xs for y in ys} - {None}
    operands = smallest_range(8, xs), smallest_range(8, ys)
    assert infer(name, operands, 8, *flags) == (smallest_range(8, values),)
