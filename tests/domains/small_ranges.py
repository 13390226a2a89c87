"""Every range of a small width, and ranges around the edge values of a large one."""

import random
from functools import cache
from itertools import product

from hoistery.domains.ranges import IntRange, to_signed


def smallest_range(width, values):
    return IntRange.wrapping(width, [(v, v, 0) for v in values])


@cache
def members(r):
    """The signed members, from the meaning of the fields alone."""
    return frozenset(
        v
        for v in range(r.smin, r.smax + 1)
        if r.umin <= v % 2**r.width <= r.umax and (v - r.residue) % (r.modulus or 1) == 0
    )


@cache
def all_ranges(width):
    found = {IntRange.constant(width, v) for v in range(2**width)}
    frontier = found
    while frontier:
        grown = {smallest_range(width, [*members(r), v]) for r in frontier for v in range(2**width)}
        frontier = grown - found
        found = found | grown
    return sorted(found)


def edge_values(width):
    anchors = [0, 3, 7, width, 2 ** (width // 2), 2 ** (width - 2), 2**width // 3, 2 ** (width - 1)]
    near = {sign * anchor + d for anchor in anchors for sign in (1, -1) for d in (-1, 0, 1)}
    return sorted({to_signed(width, v) for v in near})


def sampled_ranges(width, count, seed):
    """Ranges with some of their members: edge values, arbitrary values and progressions."""
    rng, edges = random.Random(seed), edge_values(width)
    for _ in range(count):
        start, step = rng.choice(edges), rng.choice([1, 2, 3, 4, 6, 16])
        values = rng.choice(
            [
                rng.choices(edges, k=rng.randint(1, 3)),
                [rng.getrandbits(rng.randint(1, width)) for _ in range(3)],
                [start + step * k for k in range(-2, 3)],
            ]
        )
        yield smallest_range(width, values), [to_signed(width, v) for v in values]


@cache
def cases(width):
    """Ranges with members: all of both up to 4 bits, samples beyond."""
    if width <= 4:
        return [(r, members(r)) for r in all_ranges(width)]
    return list(sampled_ranges(width, 600, seed=width))


@cache
def pairs_of_cases():
    """Every pair of ranges up to 3 bits, and samples of wider ones."""
    rng = random.Random(0)
    every = [pair for width in (1, 2, 3) for pair in product(cases(width), repeat=2)]
    return every + [rng.sample(cases(width), 2) for width in (4, 8, 64) for _ in range(400)]
