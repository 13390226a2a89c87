"""Scalar expressions, and the statements that store them."""

from __future__ import annotations

from fuzz import indices
from fuzz.builder import Builder, require
from fuzz.cells import address, any_cell, load, store
from fuzz.program import RUNS
from fuzz.values import Cell, Form, Index, always

FLOAT_OPS = ("addf", "addf", "addf", "subf", "subf", "mulf", "mulf")
INTEGER_OPS = ("addi", "addi", "addi", "subi", "subi", "muli", "xori")
RARE_FLOAT_OPS = ("divf", "maximumf", "minimumf")
RARE_INTEGER_OPS = ("andi", "ori", "maxsi", "minsi", "maxui", "minui")


def bits(element: str) -> int:
    return int(element[1:])


def number(b: Builder) -> float:
    """A constant of the element type, as often as not from the edge of its range."""
    if b.is_float:
        return b.pick((0.0, -0.0, 1.0, -1.0, 0.5, 2.0, 3.0, 0.1, -1.75, 1e7))
    top = 2 ** (bits(b.element) - 1)
    if b.chance(0.6):
        return b.pick((0, 1, -1, 2, 3, 5, 7, 8, 10, -3, -4, 100))
    return b.pick((top - 1, -top, 1 - top, top // 2, top // 2 + 1, b.rng.randrange(-top, top)))


def combine(b: Builder, left: str, right: str, type: str | None = None) -> str:
    """An operation that is defined on all operands, and seldom hides a wrong one."""
    common, rare = (FLOAT_OPS, RARE_FLOAT_OPS) if b.is_float else (INTEGER_OPS, RARE_INTEGER_OPS)
    op = f"arith.{b.pick(rare if b.chance(0.15) else common)} {left}, {right}"
    return b.define(f"{op} : {type}") if type else b.define_data(f"{op} : {b.element}")


def mostly(b: Builder, usual: str, left: str, right: str) -> str:
    """Mostly the `usual` one of add, sub and mul."""
    if b.chance(0.1):
        return combine(b, left, right)
    return b.define_data(f"arith.{usual}{b.element[0]} {left}, {right} : {b.element}")


def unary(b: Builder, operand: str) -> str:
    op = b.pick(("arith.negf", "math.absf", "math.tanh", "math.sin", "math.exp", "math.sqrt"))
    if op == "math.sqrt":
        operand = b.define_data(f"math.absf {operand} : {b.element}")
    return b.define_data(f"{op} {operand} : {b.element}")


def atom(b: Builder) -> str:
    return b.recent(b.scope.data) if b.chance(0.7) else b.constant(number(b), b.element)


def from_index(b: Builder, index: str) -> str:
    if not b.is_float:
        return b.define_data(f"arith.index_cast {index} : index to {b.element}")
    integer = b.define(f"arith.index_cast {index} : index to i32")
    return b.define_data(f"arith.sitofp {integer} : i32 to {b.element}")


def value(b: Builder, depth: int = 1) -> str:
    roll = b.rng.random()
    if depth and roll < 0.45:
        return combine(b, value(b, depth - 1), value(b, 0))
    if depth and b.is_float and roll > 0.93:
        return unary(b, value(b, depth - 1))
    if depth and roll < 0.52:
        return b.define_data(f"arith.select {test(b)}, {value(b, 0)}, {atom(b)} : {b.element}")
    roll = b.rng.random()
    if roll < 0.55:
        return load(b, any_cell(b, write=False))
    if roll < 0.68:
        return from_index(b, indices.materialise(b, indices.any_form(b)))
    return atom(b)


def compare(b: Builder, left: str, right: str) -> str:
    float_predicates = ("olt", "oge", "une", "ugt")
    op = f"cmpf {b.pick(float_predicates)}" if b.is_float else f"cmpi {b.pick(indices.PREDICATES)}"
    return b.define(f"arith.{op}, {left}, {right} : {b.element}")


def test(b: Builder) -> str:
    return indices.condition(b) if b.chance(0.65) else compare(b, value(b, 0), atom(b))


def assign(b: Builder) -> None:
    stored = value(b)
    store(b, stored, any_cell(b, write=True))
    b.remember(data=stored)


def update(b: Builder, cell: Cell, operand: str) -> None:
    store(b, combine(b, load(b, cell), operand), cell)


def accumulate(b: Builder) -> None:
    operand = value(b)
    update(b, any_cell(b, write=True), operand)


def assign_invariant(b: Builder) -> None:
    """Store a value from the function's entry at constant subscripts."""
    buffer = b.recent(b.buffers(write=True))
    require(all(b.fits(Form(), extent.sizes) for extent in buffer.extents))
    cell = Cell(buffer, (Form(),) * buffer.rank)
    store(b, b.pick(b.scope.data[:2]), cell)
    b.remember(cells=cell)


def atomic(b: Builder) -> None:
    operand, cell = atom(b), any_cell(b, write=True)
    op = f"memref.atomic_rmw {'addf' if b.is_float else 'addi'} {operand}, {address(b, cell)}"
    b.remember(data=b.define_data(f"{op} : ({b.element}, {cell.buffer.type}) -> {b.element}"))


def indirect_index(b: Builder) -> None:
    """An index that comes from memory, so that no analysis can know it."""
    require(not b.is_float)
    size = b.pick(b.sizes)
    require(b.is_natural(size + -1))
    raw = b.define(f"arith.index_cast {value(b, 0)} : {b.element} to index")
    name = b.define(f"arith.remui {raw}, {indices.materialise(b, size)} : index")
    b.remember(indices=Index(name, always(0), tuple(size.high(run) - 1 for run in RUNS)))
