from itertools import product

import pytest
from domains.integer_ops import holds, read
from domains.small_ranges import cases, pairs_of_cases, smallest_range

from hoistery.domains.comparisons import PREDICATES, SWAPPED, assume, decide, induction_variable
from hoistery.domains.ranges import IntRange


@pytest.mark.parametrize("predicate", PREDICATES)
def test_assume_and_decide_are_sound_and_at_small_widths_exact(predicate):
    for (a, xs), (b, ys) in pairs_of_cases():
        true = [(x, y) for x in xs for y in ys if holds(predicate, a.width, x, y)]
        outcome = None if 0 < len(true) < len(xs) * len(ys) else bool(true)
        narrowed = assume(predicate, a, b)
        if a.width > 4:
            assert all(narrowed[0].contains(x) and narrowed[1].contains(y) for x, y in true)
            assert decide(predicate, a, b) in (None, outcome)
        else:
            best = tuple(smallest_range(a.width, side) for side in zip(*true, strict=True))
            assert narrowed == (best or None)
            assert decide(predicate, a, b) == outcome


def test_swapped_predicates():
    for predicate, x, y in product(PREDICATES, range(4), range(4)):
        assert holds(predicate, 2, x, y) == holds(SWAPPED[predicate], 2, y, x)


@pytest.mark.parametrize("signed", [True, False])
def test_induction_variable_holds_every_iteration(signed):
    # The upper bound matters only through its maximum, so constants stand for all ranges.
    for (lower, starts), (step, strides), end in product(cases(3), cases(3), range(8)):
        found = induction_variable(lower, IntRange.constant(3, end), step, signed)
        starts, strides = ([read(3, v, signed) for v in values] for values in (starts, strides))
        end = read(3, end, signed)
        reached = {i for x in starts for by in strides if by > 0 for i in range(x, end, by)}
        assert (found is None) == (min(starts) >= end)
        assert all(found.contains(i) for i in reached)
        if reached and len(starts) == len(strides) == 1:
            assert found == smallest_range(3, reached)


def test_induction_variable_of_a_loop_to_an_unknown_bound():
    zero, eight, unknown = IntRange.constant(64, 0), IntRange.constant(64, 8), IntRange.full(64)
    assert induction_variable(zero, unknown, eight) == IntRange.signed(64, 0, 2**63 - 8, 8)
    assert induction_variable(zero, unknown, unknown) == IntRange.signed(64, 0, 2**63 - 2)
    assert induction_variable(zero, unknown, eight, signed=False) == IntRange.unsigned(
        64, 0, 2**64 - 8, 8
    )
