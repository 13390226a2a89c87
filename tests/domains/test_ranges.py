from itertools import product

import pytest
from domains.small_ranges import all_ranges, members, sampled_ranges, smallest_range

from hoistery.domains.ranges import IntRange, to_signed


@pytest.mark.parametrize("width", [1, 2, 3, 4])
def test_queries_are_exact_and_equal_sets_compare_equal(width):
    ranges = all_ranges(width)
    assert len({members(r) for r in ranges}) == len(ranges)
    for r in ranges:
        signed = members(r)
        unsigned = {v % 2**width for v in signed}
        assert r[1:5] == (min(signed), max(signed), min(unsigned), max(unsigned))
        assert {v for v in range(2**width) if r.contains(v)} == unsigned
        assert r.value == (r.smin if len(signed) == 1 else None)
        assert r.is_full == (len(signed) == 2**width)
        assert r.known_nonzero == (0 not in signed)
        assert r.known_not_minus_one == (-1 not in signed)
        assert r.known_nonnegative == (min(signed) >= 0)
        assert r.known_multiple_of(3) == all(v % 3 == 0 for v in signed)


@pytest.mark.parametrize("width", [1, 2, 3])
def test_meet_is_exact_join_is_least_and_widen_covers(width):
    for a, b in product(all_ranges(width), repeat=2):
        met = a.meet(b)
        assert (members(met) if met else set()) == members(a) & members(b)
        assert a.join(b) == smallest_range(width, members(a) | members(b))
        assert members(a.widen(b)) >= members(a) | members(b)


def test_meet_is_exact_on_wider_congruences():
    ranges = [r for r, _ in sampled_ranges(7, 100, seed=1)]
    for a, b in product(ranges, repeat=2):
        assert a.meet(b) == smallest_range(7, members(a) & members(b))


@pytest.mark.parametrize("width", [1, 3])
def test_wrapping_holds_every_member(width):
    for low, length, step in product(range(-17, 17), range(30), range(1, 19)):
        wrapped = members(IntRange.wrapping(width, [(low, low + length, step)]))
        assert wrapped >= {to_signed(width, v) for v in range(low, low + length + 1, step)}


def test_constructors_keep_to_the_type():
    assert IntRange.signed(8, -1000, 1000) == IntRange.unsigned(8, -1, 1000) == IntRange.full(8)
    assert IntRange.signed(8, -5, 9, multiple_of=4) == smallest_range(8, [-4, 0, 4, 8])
    assert IntRange.unsigned(8, 127, 128) == smallest_range(8, [127, -128])
    assert IntRange.constant(8, 255) == IntRange.signed(8, -1, -1)
    with pytest.raises(ValueError, match="no i8"):
        IntRange.signed(8, 200, 300)


def test_widening_keeps_the_sign_and_the_congruence():
    assert IntRange.constant(64, 4).widen(IntRange.constant(64, 8)) == IntRange.signed(
        64, 4, 2**63, multiple_of=4
    )
    assert IntRange.constant(64, 9).widen(IntRange.constant(64, 8)) == IntRange.signed(64, 1, 9)


@pytest.mark.parametrize("step", [1, -1, 3, -12])
def test_widening_settles_a_counter_in_a_few_rounds(step):
    def advance(r):
        return IntRange.wrapping(64, [(lo + step, hi + step, m) for lo, hi, m in r.spans()])

    r = IntRange.constant(64, 100)
    for _ in range(6):
        r = r.widen(advance(r))
    assert r.join(advance(r)) == r
