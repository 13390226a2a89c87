"""Writes one statement of a nest's tree, in scalars or in vectors."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from hoistery.analysis.nests import Loop, Ref, Statement, Step, Var
from hoistery.domains.linear import Linear
from hoistery.ir import attributes, types
from hoistery.ir.mirror import Block, Value
from hoistery.ir.types import INDEX, Type
from hoistery.rewrite.builder import Builder


class Lanes(NamedTuple):
    var: Var
    width: int


class Square(NamedTuple):
    """One of the unrolled copies of a statement, which may share what the first of them loads."""

    along: Lanes
    copy: int
    columns: dict[Ref, list[Value]]


class Place(NamedTuple):
    builder: Builder
    values: dict[Any, Linear]
    """The value of each variable. For a vector, that in its first lane."""
    strips: tuple[Loop, ...] = ()
    lanes: Lanes | None = None
    square: Square | None = None
    thread: Block | None = None
    """The body of the parallel loop that has been written around it."""

    def computed(self, form: Linear) -> Value:
        return self.builder.index(form.substitute(self.values.get))

    def in_lane(self, var: Var, lane: int) -> Place:
        return self._replace(values={**self.values, var: self.values[var] + lane})


Locate = Callable[[Ref, Place], tuple[Value, list[Value]]]
"""Gives the buffer and indices of a reference."""


class StatementWriter:
    def __init__(self, cell: Locate, place: Place) -> None:
        self.cell, self.lanes = cell, place.lanes
        self.place = place._replace(values=dict(place.values))
        self.builder = place.builder
        self.known: dict[Value, Value] = {}

    def write(self, statement: Statement) -> None:
        outer, lanes = self.builder.origin, self.lanes
        for step, used in zip(statement.steps, statement.variables, strict=True):
            self.builder.origin = step.op
            operands = [self.known.get(operand, operand) for operand in step.operands]
            varies = lanes and (lanes.var in used or any(v.type.kind == "vector" for v in operands))
            if lanes and varies:
                results = self.from_square(step, statement, lanes)
                results = results or self.wide(step, [self.widened(v) for v in operands], lanes)
            else:
                results = self.narrow(step, operands)
            for old, new in zip(step.results, results, strict=True):
                self.known[old] = new
                self.place.values[old] = Linear.of(new)
        self.builder.origin = outer

    def narrow(self, step: Step, operands: list[Value]) -> list[Value]:
        builder = self.builder
        if step.form is not None:
            return [self.place.computed(step.form)]
        if step.ref is None:
            if step.kind == "select":
                return operands if len(operands) == 1 else [builder.arith("select", *operands)]
            return builder.clone(step.op, dict(zip(step.operands, operands, strict=True))).results
        buffer, indices = self.cell(step.ref, self.place)
        if step.kind == "load":
            return [builder.load(buffer, indices)]
        builder.store(operands[0], buffer, indices)
        return []

    def vector(self, element: Type) -> Type:
        assert self.lanes is not None
        return types.shaped("vector", (self.lanes.width,), element)

    def widened(self, value: Value) -> Value:
        if value.type.kind == "vector":
            return value
        return self.builder.value("vector.broadcast", [value], self.vector(value.type))

    def wide(self, step: Step, operands: list[Value], lanes: Lanes) -> list[Value]:
        builder = self.builder
        if step.form is not None:
            steps = builder.value("vector.step", [], self.vector(INDEX))
            slope = builder.constant(step.form.coefficient(lanes.var), steps.type)
            first = self.widened(self.place.computed(step.form))
            return [builder.arith("addi", first, builder.arith("muli", steps, slope))]
        if step.kind == "select":
            return self.narrow(step, operands)
        if step.ref is None:
            held = [self.vector(result.type) for result in step.results]
            made = builder.editor.create(step.op.name, operands, held, step.op.attributes, step.op)
            return builder.insert(made).results
        if step.kind == "load" and step.ref.is_interleaved_in(lanes.var):
            return [self.every_few(step.ref, lanes)]
        if not step.ref.is_contiguous_in(lanes.var):
            return self.lane_by_lane(step.ref, operands, lanes)
        if step.kind == "load":
            return [self.load(step.ref, self.place)]
        builder.op("vector.store", [*operands, *self.row(step.ref, self.place)])
        return []

    def load(self, ref: Ref, place: Place) -> Value:
        return self.builder.value(
            "vector.load", self.row(ref, place), self.vector(ref.array.element)
        )

    def row(self, ref: Ref, place: Place) -> list[Value]:
        """The buffer and indices of a vector access, whose type must show a unit stride."""
        builder, (buffer, indices) = self.builder, self.cell(ref, place)
        of = buffer.type
        if of.strides[-1:] == (None,):
            unit = types.strided(of.shape, of.scalar, (*of.strides[:-1], 1), of.offset)
            cast = builder.value("memref.cast", [buffer], unit)
            # This promises nothing, and keeps MLIR from folding the cast into an invalid access.
            buffer = builder.value(
                "memref.assume_alignment", [cast], unit, alignment=attributes.number(1, types.I32)
            )
        return [buffer, *indices]

    def from_square(self, step: Step, statement: Statement, lanes: Lanes) -> list[Value]:
        """A column of cells, if all that the copies load can be had by transposing rows."""
        square, ref = self.place.square, step.ref
        if square is None or ref is None or square.along.width != lanes.width:
            return []
        if not statement.transposable(ref, lanes.var, square.along.var):
            return []
        if ref not in square.columns:
            places = (self.place.in_lane(lanes.var, lane) for lane in range(lanes.width))
            rows = [self.load(ref, place) for place in places]
            square.columns[ref] = _transposed(rows, self.builder)
        return [square.columns[ref][square.copy]]

    def every_few(self, ref: Ref, lanes: Lanes) -> Value:
        """Picks the lanes out of whole vectors. None of those goes past the last lane."""
        width, spacing = lanes.width, ref.spacing(lanes.var)
        assert spacing is not None
        cells = [lane * spacing for lane in range(width)]
        *row, first = ref.subscripts

        def from_cell(start: int) -> Value:
            return self.load(replace(ref, subscripts=(*row, first + start)), self.place)

        picked, places = from_cell(0), {cell: cell for cell in cells if cell < width}
        while len(places) < width:
            start = min(cells[len(places)], cells[-1] + 1 - width)
            places |= {c: width + c - start for c in cells[len(places) :] if c < start + width}
            mask = attributes.array(places.get(cell, 0) for cell in cells)
            picked = self.builder.value(
                "vector.shuffle", [picked, from_cell(start)], picked.type, mask=mask
            )
            places = {cell: lane for lane, cell in enumerate(places)}
        return picked

    def lane_by_lane(self, ref: Ref, stored: list[Value], lanes: Lanes) -> list[Value]:
        builder, element, loaded = self.builder, ref.array.element, []
        for lane in range(lanes.width):
            buffer, indices = self.cell(ref, self.place.in_lane(lanes.var, lane))
            if stored:
                position = attributes.array([lane])
                part = builder.value("vector.extract", stored, element, static_position=position)
                builder.store(part, buffer, indices)
            else:
                loaded.append(builder.load(buffer, indices))
        return (
            [builder.value("vector.from_elements", loaded, self.vector(element))] if loaded else []
        )


def _transposed(rows: list[Value], builder: Builder) -> list[Value]:
    """Interleaving the two halves of a square, once for each bit of its side, transposes it."""
    side, half = len(rows), len(rows) // 2
    masks = [
        attributes.array(k // 2 + start + k % 2 * side for k in range(side)) for start in (0, half)
    ]
    for _ in range(side.bit_length() - 1):
        pairs = zip(rows[:half], rows[half:], strict=True)
        rows = [
            builder.value("vector.shuffle", pair, pair[0].type, mask=mask)
            for pair in pairs
            for mask in masks
        ]
    return rows
