"""Dense runs of accesses to a few cells, which forwarding and dead-store removal feed on."""

from __future__ import annotations

from dataclasses import replace

from fuzz import branches, scalars, structured, vectors, views
from fuzz.builder import Builder, require
from fuzz.cells import cell_at, load, publish, store
from fuzz.loops import Bounds, blocks, counted, long_size
from fuzz.values import Buffer, Cell, Extent, Form, Transfer

SHAPES = ((2,), (4,), (2, 2), (2, 3), (3, 4))


def _corner(b: Builder, buffer: Buffer) -> Cell:
    return Cell(buffer, tuple(Form(constant=b.rng.randrange(e.known or 1)) for e in buffer.extents))


def _tile(b: Builder, buffer: Buffer) -> Transfer:
    require(buffer.rank)
    dims = tuple(b.rng.sample(range(buffer.rank), b.pick((1, min(2, buffer.rank)))))
    cell = _corner(b, buffer)
    if b.chance(0.5):
        cell = Cell(buffer, (Form(),) * buffer.rank)
    room = [(buffer.extents[d].known or 1) - cell.subscripts[d].constant for d in dims]
    shape = tuple(b.pick((n, n, 1 + b.rng.randrange(n))) for n in room)
    return Transfer(cell, shape, dims, (True,) * len(dims), None)


def _touch(b: Builder, buffers: list[Buffer], *, has_vectors: bool) -> None:
    buffer, roll = b.pick(buffers), b.rng.random()
    require(all(min(extent.sizes) for extent in buffer.extents))
    if has_vectors and roll < 0.45:
        tile = _tile(b, buffer)
        type = vectors.type_of(tile, b.element)
        if b.chance(0.6):
            vector = vectors.read(b, tile)
            lane = [b.rng.randrange(size) for size in tile.shape]
            publish(b, b.define_data(f"vector.extract {vector}{lane} : {b.element} from {type}"))
        else:
            vector = b.at_entry(f"arith.constant {structured.dense(b, tile.shape)} : {type}")
            vectors.write(b, vector, tile)
    elif roll < 0.55:
        store(b, scalars.atom(b), _corner(b, buffer))
    elif roll < 0.7:
        publish(b, load(b, _corner(b, buffer)))
    elif roll < 0.76:
        structured.fill_whole(b, buffer)
    elif roll < 0.82:
        structured.tabulate(b, buffer)
    else:
        _under_control(b, buffers, has_vectors=has_vectors)


def _under_control(b: Builder, buffers: list[Buffer], *, has_vectors: bool) -> None:
    cell = _corner(b, buffers[0])

    def arm() -> None:
        if b.chance(0.4):
            b.attempt(lambda b: _touch(b, buffers, has_vectors=has_vectors))
        if b.chance(0.4):
            scalars.update(b, cell, scalars.atom(b))
        else:
            store(b, scalars.atom(b), cell)

    if b.chance(0.25):
        with counted(b, Bounds(Form(), b.pick(b.sizes))):
            arm()
    elif b.chance(0.3):
        with blocks(b):
            taken, join = b.fresh("^bb"), b.fresh("^bb")
            b.emit(f"cf.cond_br {scalars.test(b)}, {taken}, {join}", f"{taken}:")
            with b.region():
                arm()
            b.emit(f"cf.br {join}", f"{join}:")
    else:
        branches.if_else(b, branches.if_header(b), *[arm] * b.pick((1, 2)))
    if b.chance(0.6):
        publish(b, load(b, cell))


def flurry(b: Builder) -> None:
    """A small buffer and views of it, perhaps copied in or out."""
    b.begin(40)
    extents, outer = tuple(map(Extent.fixed, b.pick(SHAPES))), b.scope
    other = structured.shaped(b, extents, write=True)
    if b.chance(0.3):
        larger = tuple(Extent.fixed((extent.known or 0) + 2) for extent in extents)
        other = views.subview(b, structured.shaped(b, larger, write=True))
        extents = other.extents
        require(all(extent.known for extent in extents))
    is_private = b.chance(0.6)
    buffer = structured.allocate(b, extents, [], "alloc") if is_private else other
    if is_private and b.chance(0.5):
        structured.copy_whole(b, other, buffer)
    elif is_private:
        structured.fill_whole(b, buffer)
    buffers, has_vectors = [buffer, buffer], b.chance(0.5)
    for _ in range(b.pick((0, 0, 1, 2))):
        make = b.pick((views.subview, views.subview, views.reshape, views.transpose, views.cast))
        b.attempt(lambda b: buffers.append(make(b, b.pick(buffers))))  # noqa: B023
    for _ in range(b.pick((2, 4, 6))):
        b.attempt(lambda b: _touch(b, buffers, has_vectors=has_vectors))
    if is_private and b.chance(0.5):
        b.attempt(lambda b: structured.copy_whole(b, buffer, other))
        b.attempt(lambda b: publish(b, load(b, _corner(b, buffer))))
    if is_private:
        structured.free(b, buffer)
    b.scope = replace(outer, data=b.scope.data)


def recurrence(b: Builder) -> None:
    """A loop that loads what an earlier iteration stored, with other statements around that."""
    b.begin(15)
    size, step = b.pick(b.sizes), b.pick((1, 1, 1, 2))
    with counted(b, Bounds(Form(constant=2), size, step)) as counter:
        target = cell_at(b, [Form.of(counter)], write=True)
        earlier = Cell(target.buffer, (Form.of(counter) + b.pick((-step, -step, -1, -2)),))
        b.remember(cells=target)
        b.remember(cells=earlier)
        if b.chance(0.3):
            b.attempt(scalars.assign)
        store(b, scalars.combine(b, load(b, earlier), scalars.value(b)), target)
        if b.chance(0.5):
            b.attempt(scalars.assign)


def sandwich(b: Builder) -> None:
    """Two accesses to a cell in a long loop, and between them some to buffers that may overlap."""
    b.begin(25)
    with counted(b, Bounds(Form(), b.pick((long_size(b), b.pick(b.sizes))))) as counter:
        here = Form.of(counter)
        cell = cell_at(b, [here], write=True, reuse=0.2)
        between = [
            cell_at(b, [b.pick((here, here, here + 1, Form()))], write=True, reuse=0.2)
            for _ in range(b.pick((1, 1, 2)))
        ]
        for touched in (cell, *between, cell):
            if b.chance(0.5):
                b.remember(data=scalars.combine(b, load(b, touched), b.scope.data[-1]))
            else:
                store(b, b.scope.data[-1], touched)
        store(b, b.scope.data[-1], b.pick((cell, *between)))
