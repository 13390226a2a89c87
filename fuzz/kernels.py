"""The shapes of numerical kernels, each with a random twist that may make a rewrite illegal."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial

from fuzz import scalars, structured
from fuzz.branches import store_perhaps
from fuzz.builder import Builder
from fuzz.cells import cell_at, load, own_cell, store
from fuzz.loops import Bounds, counted, folded, over, perfect_nest
from fuzz.scalars import mostly
from fuzz.values import Cell, Extent, Form

# The subscripts of the output and the inputs. `w` counts over a small window; `i+w` is a sum.
CONTRACTIONS = (
    *("j j+j+w w", "i,j i+w,j+j+v w,v", "j k,j+j+j k", "b,i,j b,i,k b,j,k"),
    *["i,j i,k k,j"] * 3,
    *("i,j i,k j,k", "i,j k,i k,j", "i i,k k", "j k,j k", "i i,k", "j k,j"),
    *("w,i,j w,i,k k,j", "i,j i+w,j+v w,v", "i,j i+w,j+v", "i i+k k", "i,j i+w,k k,j"),
)


def contraction(b: Builder) -> None:
    """A product or a convolution in any loop order, perhaps triangular, parallel or in place."""
    b.begin(40)
    output, *inputs = operands = b.pick(CONTRACTIONS).split()
    names = list(dict.fromkeys(name for name in "".join(operands) if name.isalpha()))
    if b.chance(0.35):
        b.rng.shuffle(names)
    counters: dict[str, Form] = {}
    is_parallel = b.chance(0.2)

    def bounds(name: str) -> Bounds:
        if name in "wv":
            return Bounds(Form(), Form(constant=b.pick((2, 3))))
        size = b.pick(b.sizes)
        if counters and b.chance(0.15):
            outer = b.pick(list(counters.values())) + b.pick((0, 1))
            return b.pick((Bounds(Form(), outer), Bounds(outer, size)))
        return Bounds(Form(constant=int(b.chance(0.08))), size, 2 if b.chance(0.04) else 1)

    def cell(operand: str, *, write: bool = False) -> Cell:
        sums = (subscript.split("+") for subscript in operand.split(","))
        forms = [sum((counters[name] for name in terms), Form()) for terms in sums]
        if write and is_parallel:
            return own_cell(b, forms)
        return cell_at(b, forms, write=write, reuse=0.2)

    def term() -> str:
        first, *others = (load(b, cell(operand)) for operand in inputs)
        if b.chance(0.25):
            first = mostly(b, "mul", b.scope.data[0], first)
        return mostly(b, "mul", first, others[0]) if others else first

    def carry(total: str) -> str:
        counters[names[-1]] = Form.of(b.scope.counters[-1])
        return mostly(b, "add", total, term())

    def reduce(target: Cell, rest: Sequence[str]) -> None:
        if len(rest) == 1 and b.chance(0.3):
            start = load(b, target) if b.chance(0.5) else scalars.atom(b)
            store(b, folded(b, bounds(rest[0]), start, b.element, carry), target)
        elif rest:
            with counted(b, bounds(rest[0])) as counter:
                counters[rest[0]] = Form.of(counter)
                reduce(target, rest[1:])
        else:
            store_perhaps(b, lambda: mostly(b, "add", load(b, target), term()), target, 0.15)

    outer = 1 + max(at for at, name in enumerate(names) if name in output)
    rest = names[outer:]
    with ExitStack() as nest:
        if is_parallel:
            parallel = [name in output and b.chance(0.85) for name in names[:outer]]
            loops = perfect_nest(b, [bounds(name) for name in names[:outer]], parallel)
            counters.update(zip(names, nest.enter_context(loops), strict=False))
        for name in names[len(counters) : outer]:
            counters[name] = Form.of(nest.enter_context(counted(b, bounds(name))))
        target = cell(output, write=True)
        if rest and b.chance(0.3):
            b.attempt(lambda b: store(b, scalars.atom(b), target))
        elif rest and b.chance(0.25):
            b.attempt(lambda b: scalars.update(b, target, scalars.atom(b)))
        reduce(target, rest)
        if rest and b.chance(0.25):
            b.attempt(lambda b: scalars.update(b, target, scalars.atom(b)))


def solver(b: Builder) -> None:
    """An elimination, in which each cell is updated from others of the same matrix."""
    b.begin(40)
    size = b.pick(b.sizes)
    matrix = structured.shaped(b, (Extent.of(size),) * 2, write=True)
    other = matrix if b.chance(0.6) else b.new_argument(matrix.extents)

    def span(outer: Form) -> Bounds:
        lower = (Bounds(Form(), outer), Bounds(Form(), outer + 1))
        return b.pick((*lower, Bounds(outer, size), Bounds(outer + 1, size), Bounds(Form(), size)))

    with counted(b, Bounds(Form(), size)) as first:
        for _ in range(b.pick((1, 1, 2))):
            with counted(b, span(Form.of(first))) as second:
                with counted(b, span(Form.of(b.pick((first, second))))) as third:
                    counters = [Form.of(counter) for counter in (first, second, third)]
                    i, j, k = b.rng.sample(counters, 3) if b.chance(0.35) else counters
                    if b.chance(0.15):
                        i = size + -1 + i * -1
                    left = Cell(other, b.pick(((i, k), (i, k), (k, i))))
                    right = Cell(matrix, b.pick(((k, j), (k, j), (j, k))))
                    target = Cell(matrix, (i, j))
                    product = mostly(b, "mul", load(b, left), load(b, right))
                    if b.is_float:  # Keeps the values finite.
                        product = mostly(b, "mul", product, b.constant(0.03, b.element))
                    updated = partial(mostly, b, "sub", load(b, target), product)
                    store_perhaps(b, updated, target, 0.15)
                if b.chance(0.4):
                    row, column = Form.of(first), Form.of(second)
                    pivot = load(b, Cell(other, (column, column)))
                    scalars.update(b, Cell(matrix, (row, column)), pivot)


def shortest_paths(b: Builder) -> None:
    """A cell is replaced where a detour compares better, in any order of the loops."""
    b.begin(20)
    size = b.pick(b.sizes)
    matrix = structured.shaped(b, (Extent.of(size),) * 2, write=True)
    left, right = (matrix if b.chance(0.6) else b.new_argument(matrix.extents) for _ in range(2))
    with perfect_nest(b, over([size] * 3)) as counters:
        k, i, j = counters if b.chance(0.6) else b.rng.sample(counters, 3)
        detour = partial(
            mostly, b, "add", load(b, Cell(left, (i, k))), load(b, Cell(right, (k, j)))
        )
        store_perhaps(b, detour, Cell(matrix, (i, j)), 0.9)
