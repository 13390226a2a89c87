"""What is proved of two footprints is checked against a list of their addresses."""

import random
from itertools import product

from hoistery.domains.footprint import (
    Axis,
    Frame,
    Layout,
    cells_key,
    evident,
    known_disjoint,
    known_in_bounds,
    known_to_cover,
    same_cells,
)
from hoistery.domains.footprint_index import FootprintIndex
from hoistery.domains.linear import Linear


def frame(sizes, strides, offset=0):
    layout = Layout(Linear(offset), tuple(map(Linear, strides)))
    return Frame("buffer", tuple(map(Linear, sizes)), layout)


FRAMES = [
    frame((4, 6), (6, 1)),
    frame((24,), (1,)),
    frame((6, 4), (1, 6)),
    frame((3, 2), (-6, 2), 13),
]


def any_box(rng, frames=FRAMES):
    chosen, origin, axes = rng.choice(frames), [], []
    for dim, size in enumerate(size.constant for size in chosen.sizes):
        first, step = rng.randrange(size), rng.choice((1, 1, 2, 3, -1))
        room = first + 1 if step < 0 else (size - 1 - first) // step + 1
        origin.append(Linear(first))
        if rng.random() < 0.7:
            axes.append(Axis(dim, Linear(rng.randint(1, room)), Linear(step)))
    rng.shuffle(axes)
    return chosen.whole().window(origin, axes)


def addresses(box):
    start, strides = box.layout()
    points = product(*(range(size.constant) for size in box.sizes))
    return [
        start.constant + sum(k * s.constant for k, s in zip(p, strides, strict=True))
        for p in points
    ]


def test_what_is_proved_of_two_boxes_is_true():
    rng, proved = random.Random(1), {"disjoint": 0, "cover": 0, "same": 0}
    for _ in range(4000):
        a, b = any_box(rng), any_box(rng)
        x, y = addresses(a), addresses(b)
        for claim, known, true in (
            ("disjoint", known_disjoint(a, b), set(x).isdisjoint(y)),
            ("cover", known_to_cover(a, b), set(x) >= set(y)),
            ("same", same_cells(a, b) or cells_key(a) == cells_key(b), x == y),
        ):
            assert true or not known, (claim, a, b)
            proved[claim] += known
    assert min(proved.values()) > 20


def test_the_index_finds_every_box_that_overlaps():
    rng, index = random.Random(2), FootprintIndex()
    boxes = dict(enumerate(any_box(rng, FRAMES[:2]) for _ in range(60)))
    for number, box in boxes.items():
        index.add(number, box)
    for number in range(0, 60, 3):
        index.remove(number)
        del boxes[number]
    for probe in (any_box(rng) for _ in range(200)):
        meeting = {n for n, box in boxes.items() if set(addresses(box)) & set(addresses(probe))}
        assert meeting <= set(index.overlapping(probe, evident)) <= set(boxes)


def test_bounds():
    whole = FRAMES[1].whole()
    boxes = [whole.window([Linear(first)], [Axis(0, Linear(4))]) for first in (-1, 0, 20, 21)]
    assert [known_in_bounds(box) for box in boxes] == [False, True, True, False]
