"""Buffers as bufferization and tiling leave them: chained, padded, copied, or of varying size."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from fuzz import branches, indices, scalars, structured, views
from fuzz.builder import Builder, require
from fuzz.cells import cell_at, load, publish, store
from fuzz.loops import Bounds, counted, over, perfect_nest
from fuzz.structured import allocate, copy_whole, elementwise, fill_whole, free
from fuzz.values import Buffer, Cell, Extent, Form


def _stage(
    b: Builder, sizes: list[Form], source: Buffer, target: Buffer, *, parallel: bool = False
) -> None:
    """Gives every cell of `target` a value, without reading it."""
    roll, are_apart = b.rng.random(), source.roots.isdisjoint(target.roots)
    if roll < 0.15 and are_apart:
        copy_whole(b, source, target)
    elif roll < 0.4:
        elementwise(b, source, target, may_update=False)
    else:
        kinds = [parallel and are_apart and b.chance(0.85) for _ in sizes]
        with perfect_nest(b, over(sizes), kinds) as point:
            b.own(target)
            origin = point
            if b.chance(0.12):
                origin = (*point[:-1], sizes[-1] + -1 + point[-1] * -1)
            element = scalars.combine(b, load(b, Cell(source, origin)), scalars.atom(b))
            store(b, element, Cell(target, point))


def chain(b: Builder) -> None:
    """Stages that hand temporaries on, each allocated and freed early or late."""
    b.begin(60)
    require(b.scope.work == 1)
    sizes = [b.pick(b.sizes) for _ in range(b.pick((1, 2, 2)))]
    extents, outer, count = tuple(map(Extent.of, sizes)), b.scope, b.pick((1, 1, 2, 2, 3))
    ready = [allocate(b, extents, sizes, "alloc") for _ in range(count * b.chance(0.6))]
    source = structured.shaped(b, extents)
    held: list[Buffer] = []
    stage = partial(_stage, b, sizes, parallel=b.chance(0.3))
    for _ in range(count):
        target = ready.pop() if ready else allocate(b, extents, sizes, "alloc")
        if b.chance(0.35):
            fill_whole(b, target)
            b.attempt(partial(structured.compute_into, output=target))
            if held or b.chance(0.3):
                elementwise(b, source, target)
        else:
            stage(b.pick(held) if held and b.chance(0.15) else source, target)
        if held and b.chance(0.7):
            free(b, held.pop())
        held.append(source := target)
        if b.chance(0.15):
            b.remember(buffers=target)
            b.attempt(partial(structured.compute_into, output=target))
            b.scope = outer
    stage(source, b.new_argument(extents))
    for buffer in held:
        free(b, buffer)
    b.scope = outer


def padded(b: Builder) -> None:
    """A fill, most of which is then overwritten, unless something gets in the way."""
    b.begin(30)
    require(b.scope.work <= 12)
    shape = b.pick(((600,), (12, 64), (24, 30), (40, 17), (3, 14, 24)))
    shape = tuple(size + b.rng.randrange(4) for size in shape)
    extents, outer, is_private = tuple(map(Extent.fixed, shape)), b.scope, b.chance(0.4)
    whole = allocate(b, extents, [], "alloc") if is_private else b.new_argument(extents)
    steps = [2 if b.chance(0.06) else 1 for _ in shape]
    offsets = [b.pick((0, 1, 1, 2)) * (size > 8) for size in shape]
    ends = [size - b.pick((0, 1, 1, 2)) * (size > 8) for size in shape]
    inner = [len(range(*span)) for span in zip(offsets, ends, steps, strict=True)]
    source = b.new_argument(tuple(map(Extent.fixed, inner)), exclusive=b.chance(0.5))
    fill_whole(b, whole)
    if b.chance(0.15):
        publish(b, load(b, Cell(whole, tuple(Form(constant=b.rng.randrange(n)) for n in shape))))

    def overwrite() -> None:
        interior = views.window(b, whole, [Form(constant=n) for n in offsets], inner, steps)
        if b.chance(0.15):
            fill_whole(b, interior)
        elif b.chance(0.15):
            elementwise(b, source, interior)
        else:
            _stage(b, [Form(constant=size) for size in inner], source, interior)

    if b.chance(0.1):
        branches.if_else(b, branches.if_header(b), overwrite)
    else:
        overwrite()
    if is_private:
        _stage(b, [Form(constant=size) for size in shape], whole, b.new_argument(extents))
        free(b, whole)
    b.scope = replace(outer, data=b.scope.data)


def copy_of_view(b: Builder) -> None:
    """A copy to or from a view, which is seldom contiguous."""
    require(b.scope.private_roots is None)
    if not b.buffers():
        b.new_argument([structured.any_extent(b) for _ in range(b.pick((1, 2, 2)))])
    view = views.any_view(b)
    other = b.new_argument(view.extents, exclusive=True)
    if other.rank and b.chance(0.3):
        other = views.cast(b, other)
    copy_whole(b, *b.rng.sample((view, other), 2))


def tile_buffer(b: Builder) -> None:
    """Scratch whose size varies with the iteration, mostly up to a constant."""
    b.begin(35)
    size, step = b.pick(b.sizes), b.pick((1, 2, 3, 4, 8))
    with counted(b, Bounds(Form(), size, step)) as counter:
        start = Form.of(counter)
        length = size + start * -1 if b.chance(0.7) else start + b.pick((0, 1))
        if b.chance(0.8):
            length = Form.of(indices.extreme(b, length, Form(constant=step), is_min=True))
        sizes = [length, *b.pick(([], [], [Form(constant=2)], [length]))]
        b.rng.shuffle(sizes)
        # These extents are only the largest, so the buffer stays out of scope.
        op = b.pick(("alloc", "alloc", "alloca"))
        scratch = allocate(b, tuple(map(Extent.of, sizes)), sizes, op)
        if is_filled := b.chance(0.4):
            fill_whole(b, scratch)
        if not is_filled or b.chance(0.5):
            with perfect_nest(b, over(sizes)) as point:
                element = load(b, cell_at(b, [start + point[0], *point[1:]], write=False))
                store(b, element, Cell(scratch, point))
        if b.chance(0.3):
            rows = b.define(f"memref.dim {scratch.name}, {b.constant(0)} : {scratch.type}")
            publish(b, scalars.from_index(b, rows))
        with perfect_nest(b, over(sizes)) as point:
            total = cell_at(b, b.pick((point, [start], point[-1:])), write=True)
            scalars.update(b, total, load(b, Cell(scratch, point)))
        if op == "alloc":
            free(b, scratch)
