"""Affine nests of no particular shape, alone and in pipelines."""

from __future__ import annotations

from collections.abc import Sequence

from fuzz import scalars
from fuzz.branches import store_perhaps
from fuzz.builder import Builder, require
from fuzz.cells import cell_at, holds, load, store
from fuzz.loops import Bounds, counted, folded, over, perfect_nest
from fuzz.structured import allocate, free
from fuzz.values import Cell, Extent, Form, Index


def _bounds(b: Builder) -> Bounds:
    size, roll = b.pick(b.sizes), b.rng.random()
    if b.scope.counters and roll < 0.2:
        outer = Form.of(b.pick(b.scope.counters)) + b.pick((0, 1))
        return Bounds(Form(), outer) if b.chance(0.5) else Bounds(outer, size)
    if roll > 0.8:
        return Bounds(Form(constant=1), size + b.pick((0, -1)), b.pick((1, 1, 1, 1, 2)))
    return Bounds(Form(), size)


def _subscript(b: Builder, counter: Index) -> Form:
    form, roll = Form.of(counter), b.rng.random()
    if roll < 0.15:
        form += b.pick((-1, -1, 1, 2))
    elif roll < 0.19:
        form += Form.of(b.pick(b.scope.counters))
    elif roll < 0.21:
        form = Form.of(counter, 2)
    return form if b.is_natural(form) else Form.of(counter)


def _cell(b: Builder, counters: Sequence[Index], *, write: bool) -> Cell:
    """One or two of the counters in any order, or a cell seen before, perhaps shifted."""
    known = [cell for cell in b.scope.cells if not write or b.may_write(cell.buffer)]
    if known and b.chance(0.2):
        cell = b.recent(known)
        shifted = Cell(cell.buffer, tuple(f + b.pick((-1, 0, 0, 1)) for f in cell.subscripts))
        return shifted if holds(b, shifted) else cell
    chosen = b.rng.sample(counters, min(len(counters), b.pick((1, 2, 2, 2))))
    cell = cell_at(b, [_subscript(b, counter) for counter in chosen], write=write, reuse=0.25)
    b.remember(cells=cell)
    return cell


def _term(b: Builder) -> str:
    term = load(b, _cell(b, b.scope.counters, write=False))
    for _ in range(b.pick((0, 1, 1, 1, 2))):
        is_load = b.chance(0.75)
        factor = load(b, _cell(b, b.scope.counters, write=False)) if is_load else scalars.atom(b)
        term = scalars.combine(b, term, factor)
    return term


def _assign(b: Builder) -> None:
    target = _cell(b, b.scope.counters, write=True)
    if b.chance(0.65):
        store_perhaps(b, lambda: scalars.combine(b, load(b, target), _term(b)), target, 0.15)
    else:
        store_perhaps(b, lambda: _term(b) if b.chance(0.7) else scalars.atom(b), target, 0.2)


def _reduce(b: Builder) -> None:
    """A sum over a further loop, in memory or in an `iter_arg`."""
    target, start = _cell(b, b.scope.counters, write=True), scalars.atom(b)
    if b.chance(0.4):
        total = folded(b, _bounds(b), start, b.element, lambda x: scalars.combine(b, x, _term(b)))
        store(b, total, target)
        return
    if b.chance(0.5):
        b.attempt(lambda b: store(b, start, target))
    with counted(b, _bounds(b)):
        scalars.update(b, target, _term(b))


def nest(b: Builder) -> None:
    """A perfect or imperfect nest, up to three deep."""
    with counted(b, _bounds(b)):
        depth = len(b.scope.counters)
        inner = {1: (nest, nest, nest, nest, _reduce, _assign), 2: (nest, _reduce, _assign)}
        if b.chance(0.15):
            b.attempt(_assign)
        any(b.attempt(b.pick(inner.get(depth, (_assign,)))) for _ in range(4))
        if b.chance(0.25):
            b.attempt(b.pick(inner.get(depth, (_assign,))))


def pipeline(b: Builder) -> None:
    """Sibling nests, each of which reads what the one before wrote."""
    sizes = [b.pick(b.sizes) for _ in range(b.pick((1, 2, 2)))]
    extents = tuple(map(Extent.of, sizes))
    is_private, outer = b.chance(0.6), b.scope
    between = allocate(b, extents, sizes, "alloc") if is_private else b.new_argument(extents)

    def sweep(b: Builder, *, produce: bool) -> None:
        margin = 0 if produce else b.pick((0, 0, 0, 1))
        with perfect_nest(b, over(sizes, margin)) as forms:
            if produce:
                store(b, _term(b), Cell(between, forms))
                return
            cell = Cell(between, tuple(form + b.pick((-margin, 0, margin)) for form in forms))
            require(holds(b, cell))
            element = load(b, cell)
            if b.chance(0.3):
                scalars.update(b, _cell(b, b.scope.counters, write=True), element)
            else:
                result = scalars.combine(b, element, _term(b))
                store(b, result, cell_at(b, forms, write=True, reuse=0.3))

    sweep(b, produce=True)
    if b.chance(0.3):
        b.remember(buffers=between)
    for _ in range(b.pick((1, 1, 2))):
        b.attempt(lambda b: sweep(b, produce=False))
    if is_private:
        free(b, between)
    b.scope = outer
