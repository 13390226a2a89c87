"""The shapes of numerical kernels, each with a random twist that may make a rewrite illegal."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack

from fuzz import scalars, structured
from fuzz.builder import Builder, require
from fuzz.cells import cell_at, load, store
from fuzz.loops import Bounds, counted, folded
from fuzz.program import RUNS
from fuzz.values import Cell, Extent, Form

# The subscripts of the output and the inputs. `w` counts over a small window; `i+w` is a sum.
CONTRACTIONS = (
    *["i,j i,k k,j"] * 3,
    *("i,j i,k j,k", "i,j k,i k,j", "i i,k k", "j k,j k", "i i,k", "j k,j"),
    *("w,i,j w,i,k k,j", "i,j i+w,j+v w,v", "i,j i+w,j+v", "i i+k k", "i,j i+w,k k,j"),
)
ROOM = 40


def _begin(b: Builder) -> None:
    b.require_room()
    b.grant(ROOM)


def _apply(b: Builder, usual: str, left: str, right: str) -> str:
    """Mostly the `usual` one of add, sub and mul."""
    if b.chance(0.1):
        return scalars.combine(b, left, right)
    return b.define_data(f"arith.{usual}{b.element[0]} {left}, {right} : {b.element}")


def _place(b: Builder, subscripts: Sequence[Form], *, write: bool = False) -> Cell:
    return cell_at(b, subscripts, write=write, reuse=0.2)


def contraction(b: Builder) -> None:
    """A product or a convolution in any loop order, perhaps triangular, perhaps in place."""
    _begin(b)
    output, *inputs = operands = b.pick(CONTRACTIONS).split()
    names = list(dict.fromkeys(name for name in "".join(operands) if name.isalpha()))
    if b.chance(0.35):
        b.rng.shuffle(names)
    counters: dict[str, Form] = {}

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
        return _place(b, forms, write=write)

    def term() -> str:
        first, *others = (load(b, cell(operand)) for operand in inputs)
        if b.chance(0.25):
            first = _apply(b, "mul", b.scope.data[0], first)
        return _apply(b, "mul", first, others[0]) if others else first

    def carry(total: str) -> str:
        counters[names[-1]] = Form.of(b.scope.counters[-1])
        return _apply(b, "add", total, term())

    def reduce(target: Cell, rest: Sequence[str]) -> None:
        if len(rest) == 1 and b.chance(0.3):
            start = load(b, target) if b.chance(0.5) else scalars.atom(b)
            store(b, folded(b, bounds(rest[0]), start, b.element, carry), target)
        elif rest:
            with counted(b, bounds(rest[0])) as counter:
                counters[rest[0]] = Form.of(counter)
                reduce(target, rest[1:])
        else:
            product = term()
            store(b, _apply(b, "add", load(b, target), product), target)

    outer = 1 + max(at for at, name in enumerate(names) if name in output)
    rest = names[outer:]
    with ExitStack() as nest:
        for name in names[:outer]:
            counters[name] = Form.of(nest.enter_context(counted(b, bounds(name))))
        target = cell(output, write=True)
        if rest and b.chance(0.3):
            b.attempt(lambda b: store(b, scalars.atom(b), target))
        elif rest and b.chance(0.25):
            b.attempt(lambda b: scalars.update(b, target, scalars.atom(b)))
        reduce(target, rest)
        if rest and b.chance(0.25):
            b.attempt(lambda b: scalars.update(b, target, scalars.atom(b)))


def _square(b: Builder, size: Form, rank: int) -> tuple[Extent, ...]:
    return (Extent(tuple(map(size.high, RUNS)), static=not size.terms),) * rank


def stencil(b: Builder) -> None:
    """Sweeps over a grid, to and fro between two buffers or in place, perhaps in a time loop."""
    _begin(b)
    size, rank = b.pick(b.sizes), b.pick((1, 2, 2))
    source = structured.shaped(b, _square(b, size, rank), write=True)
    target = source if b.chance(0.3) else b.new_argument(source.extents)
    sweeps = [(source, target), (target, source)][: b.pick((1, 2))]
    with ExitStack() as time:
        if b.chance(0.6):
            time.enter_context(counted(b, Bounds(Form(), b.pick((Form(constant=3), size)))))
        for read, written in sweeps:
            with ExitStack() as nest:
                interior = Bounds(Form(constant=1), size + -1)
                point = [Form.of(nest.enter_context(counted(b, interior))) for _ in range(rank)]
                point = point[::-1] if b.chance(0.25) else point
                near = (tuple(x + b.pick((-1, 0, 1)) for x in point) for _ in range(b.pick((2, 3))))
                total, *others = (load(b, Cell(read, subscripts)) for subscripts in near)
                for other in others:
                    total = _apply(b, "add", total, other)
                store(b, total, Cell(written, tuple(point)))


def solver(b: Builder) -> None:
    """An elimination, in which each cell is updated from others of the same matrix."""
    _begin(b)
    size = b.pick(b.sizes)
    matrix = structured.shaped(b, _square(b, size, 2), write=True)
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
                        i = size + -1 + Form.of(i.terms[0][0], -1)
                    left = Cell(other, b.pick(((i, k), (i, k), (k, i))))
                    right = Cell(matrix, b.pick(((k, j), (k, j), (j, k))))
                    target = Cell(matrix, (i, j))
                    product = _apply(b, "mul", load(b, left), load(b, right))
                    if b.is_float:  # Keeps the values finite.
                        product = _apply(b, "mul", product, b.constant(0.03, b.element))
                    store(b, _apply(b, "sub", load(b, target), product), target)
                if b.chance(0.4):
                    row, column = Form.of(first), Form.of(second)
                    pivot = load(b, Cell(other, (column, column)))
                    scalars.update(b, Cell(matrix, (row, column)), pivot)


def linalg_chain(b: Builder) -> None:
    """Linalg ops that hand a temporary on, as a bufferized layer does."""
    _begin(b)
    require(b.scope.work == 1)
    sizes = [b.pick(b.sizes) for _ in range(b.pick((1, 2, 2)))]
    extents = tuple(_square(b, size, 1)[0] for size in sizes)
    outer, between = b.scope, structured.allocate(b, extents, sizes, "alloc")
    structured.fill_whole(b, between)
    b.attempt(lambda b: structured.compute_into(b, between))
    b.remember(buffers=between)
    if b.chance(0.4):
        b.attempt(lambda b: structured.compute_into(b, between))
    result = b.new_argument(extents)
    if b.chance(0.3):
        structured.copy_whole(b, between, result)
    else:
        operands = [(buffer.name, buffer.type) for buffer in (between, result)]
        structured.linalg_op(b, "i,i" if len(sizes) == 1 else "ij,ij", operands)
    b.emit(f"memref.dealloc {between.name} : {between.type}")
    b.scope = outer
