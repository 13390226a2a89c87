"""Scalar accesses, which keep coming back to the same cells and their neighbours."""

from __future__ import annotations

from collections.abc import Sequence

from fuzz.builder import Builder, require
from fuzz.indices import any_form, materialise, subscript
from fuzz.values import Cell, Form


def holds(b: Builder, cell: Cell) -> bool:
    extents = cell.buffer.extents
    return len(extents) == len(cell.subscripts) and all(
        b.fits(form, extent.sizes) for form, extent in zip(cell.subscripts, extents, strict=True)
    )


def cell_at(b: Builder, subscripts: Sequence[Form], *, write: bool, reuse: float = 0.7) -> Cell:
    """These subscripts in a buffer that is large enough, which may be a new argument."""
    candidates = (Cell(buffer, tuple(subscripts)) for buffer in b.buffers(write=write))
    fitting = [cell for cell in candidates if holds(b, cell)]
    if (not fitting or not b.chance(reuse)) and b.may_add_argument(write=write):
        buffer = b.new_argument([b.extent_for(form) for form in subscripts])
        return Cell(buffer, tuple(subscripts))
    return b.recent(fitting)


def own_cell(b: Builder, subscripts: Sequence[Form]) -> Cell:
    """These subscripts in a new argument that overlaps no other, for a parallel loop to write."""
    buffer = b.new_argument([b.extent_for(form) for form in subscripts], exclusive=True)
    b.own(buffer)
    return Cell(buffer, tuple(subscripts))


def any_cell(b: Builder, *, write: bool) -> Cell:
    known = [cell for cell in b.scope.cells if not write or b.may_write(cell.buffer)]
    buffers = b.buffers(write=write)
    if known and b.chance(0.45):
        cell = _near(b, b.recent(known), write=write)
    elif buffers and b.chance(0.85 if b.scope.buffers else 0.5):
        buffer = b.recent(buffers)
        cell = Cell(buffer, tuple(subscript(b, extent.sizes) for extent in buffer.extents))
    else:
        forms = (any_form(b) for _ in range(b.pick((1, 1, 2))))
        cell = cell_at(b, [form if b.is_natural(form) else Form() for form in forms], write=write)
    b.remember(cells=cell)
    return cell


def _near(b: Builder, cell: Cell, *, write: bool) -> Cell:
    """The cell itself, a neighbour, or the same subscripts in another buffer."""
    if not cell.subscripts or b.chance(0.6):
        return cell
    if b.chance(0.4):
        return cell_at(b, cell.subscripts, write=write)
    moved = list(cell.subscripts)
    moved[b.rng.randrange(len(moved))] += b.pick((-1, 1))
    neighbour = Cell(cell.buffer, tuple(moved))
    return neighbour if holds(b, neighbour) else cell


def address(b: Builder, cell: Cell) -> str:
    return f"{cell.buffer.name}[{', '.join(materialise(b, form) for form in cell.subscripts)}]"


def _access(b: Builder, cell: Cell) -> tuple[str, str]:
    """The dialect of a load or store, and the end of its line."""
    if b.prefers_affine and all(form.is_affine for form in cell.subscripts):
        subscripts = ", ".join(form.subscript() for form in cell.subscripts)
        return "affine", f"{cell.buffer.name}[{subscripts}] : {cell.buffer.type}"
    return "memref", f"{address(b, cell)} : {cell.buffer.type}"


def load(b: Builder, cell: Cell) -> str:
    dialect, place = _access(b, cell)
    return b.define_data(f"{dialect}.load {place}")


def store(b: Builder, value: str, cell: Cell) -> None:
    require(b.may_write(cell.buffer))
    dialect, place = _access(b, cell)
    b.emit(f"{dialect}.store {value}, {place}")


def publish(b: Builder, value: str) -> None:
    """Let later statements use a value, and store it so that a wrong one shows."""
    b.remember(data=value)
    b.attempt(lambda b: store(b, value, any_cell(b, write=True)))
