"""Sweeps over grids of one to three dimensions, in which a cell comes from its neighbours."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from contextlib import nullcontext

from fuzz import scalars, structured
from fuzz.branches import store_perhaps
from fuzz.builder import Builder
from fuzz.cells import load
from fuzz.loops import Bounds, counted, over, perfect_nest
from fuzz.values import Buffer, Cell, Extent, Form

Offset = tuple[int, ...]


def stencil(b: Builder) -> None:
    """To and fro between two grids, or in place, perhaps in a time loop."""
    b.begin(90)
    rank, is_parallel = b.pick((1, 2, 2, 2, 2, 3, 3)), b.chance(0.25)
    sizes = [b.pick(b.sizes)] * rank if b.chance(0.5) else [b.pick(b.sizes) for _ in range(rank)]
    if rank == 3 and b.chance(0.8):
        sizes[b.pick((0, 0, 1))] = Form(constant=b.rng.randrange(4, 12))
    extents = tuple(map(Extent.of, sizes))
    if is_parallel:  # Grids that overlap would race.
        source = b.new_argument(extents, exclusive=True)
    else:
        source = structured.shaped(b, extents, write=True)
    target = source if b.chance(0.25) else b.new_argument(extents, exclusive=is_parallel)
    steps = b.pick((Form(constant=2), Form(constant=3), Form.of(b.scope.indices[0]) + 1))
    with counted(b, Bounds(Form(), steps)) if b.chance(0.65) else nullcontext():
        _sweep(b, sizes, source, target, is_parallel=is_parallel)
        if b.chance(0.35):
            _sweep(b, sizes, target, source, is_parallel=is_parallel)
        elif target is not source and b.chance(0.3):
            with perfect_nest(b, over(sizes, b.pick((0, 1)))) as point:
                store_perhaps(b, lambda: load(b, Cell(target, point)), Cell(source, point), 0.1)


def _offsets(b: Builder, rank: int, radius: int) -> list[Offset]:
    """A star, or some cells of a box, or of its half."""
    box = list(itertools.product(range(-radius, radius + 1), repeat=rank))
    if b.chance(0.4):
        box = [offset for offset in box if offset.count(0) >= rank - 1]
        if radius == 1 and b.chance(0.6):
            return box
    elif b.chance(0.3):
        box = b.pick((box[: len(box) // 2 + 1], box[len(box) // 2 :]))
    return b.rng.sample(box, min(len(box), b.pick((1, 2, 2, 3, 4))))


def _sweep(
    b: Builder, sizes: Sequence[Form], source: Buffer, target: Buffer, *, is_parallel: bool
) -> None:
    rank, radius = len(sizes), b.pick((1, 1, 1, 2))
    reads = [(source, offset) for offset in _offsets(b, rank, radius)]
    if b.chance(0.3):
        reads.append((target, (0,) * rank if b.chance(0.6) else _offsets(b, rank, radius)[0]))
    order = b.rng.sample(range(rank), rank) if b.chance(0.25) else list(range(rank))
    # A dependence is carried by the outermost loop in which its two cells differ.
    in_place = [offset for buffer, offset in reads if buffer is target and any(offset)]
    carriers = [next(dim for dim in order if offset[dim]) for offset in in_place]
    parallel = [is_parallel and dim not in carriers and b.chance(0.85) for dim in order]
    bounds = [
        Bounds(Form(constant=radius), sizes[dim] + -radius, 2 if b.chance(0.04) else 1)
        for dim in order
    ]
    with perfect_nest(b, bounds, parallel) as counters:
        b.own(target)
        point = [counters[order.index(dim)] for dim in range(rank)]
        if b.chance(0.15):
            backward = b.rng.randrange(rank)
            point[backward] = sizes[backward] + -1 + point[backward] * -1

        def cell(buffer: Buffer, offset: Offset) -> Cell:
            return Cell(buffer, tuple(x + d for x, d in zip(point, offset, strict=True)))

        def average() -> str:
            total, *others = (load(b, cell(*read)) for read in reads)
            for other in others:
                total = scalars.mostly(b, b.pick(("add", "add", "sub")), total, other)
            return scalars.mostly(b, "mul", total, b.constant(0.3 if b.is_float else 3, b.element))

        store_perhaps(b, average, cell(target, (0,) * rank), 0.15)
        if not is_parallel and b.chance(0.08):
            scalars.update(b, cell(b.pick((source, target)), reads[0][1]), scalars.atom(b))
