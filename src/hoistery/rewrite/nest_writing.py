"""Writes the tree of a nest as scf, memref and vector ops, in place of the ops it was read from."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

from hoistery.analysis.nests import Loop, Nest, Node, Ref, Statement, Step, Var, statements
from hoistery.domains.linear import Linear
from hoistery.ir import attributes, types
from hoistery.ir.mirror import Op, Value
from hoistery.ir.types import INDEX, Type
from hoistery.rewrite.builder import Builder
from hoistery.rewrite.context import Context
from hoistery.semantics.description import OPEN

_MAX_STACK_CELLS = 4096


class _Lanes(NamedTuple):
    var: Var
    width: int


class _Square(NamedTuple):
    """One of the unrolled copies of a statement, which may share what the first of them loads."""

    along: _Lanes
    copy: int
    columns: dict[Ref, list[Value]]


class _Place(NamedTuple):
    builder: Builder
    values: dict[Any, Linear]
    """The value of each variable. For a vector, that in its first lane."""
    strips: tuple[Loop, ...] = ()
    lanes: _Lanes | None = None
    square: _Square | None = None

    def computed(self, form: Linear) -> Value:
        return self.builder.index(form.substitute(self.values.get))


def replace_nest(
    nest: Nest, nodes: Sequence[Node], context: Context, *, rows_stay_local: bool = False
) -> None:
    """The new code stands where the last of the old ops did.

    Local arrays are allocated before it or, so that it can be read again, in their own loops.
    """
    writer = _Writer(context, nest.ops[-1], rows_stay_local)
    place = _Place(context.before(nest.ops[-1]), {})
    writer.nodes(nodes, place)
    for result, ref in nest.results:
        context.editor.replace_uses(result, place.builder.load(*writer.cell(ref, place)))
    for buffer, end in writer.frees:
        context.before(end, nest.ops[-1]).op("memref.dealloc", [buffer])
    for op in reversed(nest.ops):
        context.discard(op)


def size_of(nodes: Sequence[Node]) -> int:
    """About how many ops `replace_nest` would make."""
    total = 0
    for statement, around in statements(nodes):
        copies = prod(loop.width for loop in around if loop.mode == "unrolled")
        total += copies * len(statement.steps) + 4
    return total


class _Writer:
    def __init__(self, context: Context, anchor: Op, rows_stay_local: bool) -> None:
        self.context = context
        self.rows_stay_local = rows_stay_local
        self.start = anchor.previous
        self.anchor = anchor
        self.buffers: dict[Any, Value] = {}
        self.frees: list[tuple[Value, Op]] = []
        """Each buffer to free, and the op before which to do so once all else is written."""

    def nodes(self, nodes: Sequence[Node], place: _Place) -> None:
        for node in nodes:
            if isinstance(node, Statement):
                _StatementWriter(self, place).write(node)
            elif node.mode == "serial":
                self.loop(node, place)
            else:
                first = node.lower[0].substitute(place.values.get)
                lanes = _Lanes(node.var, node.width)
                columns: dict[Ref, list[Value]] = {}
                for lane in range(1 if node.mode == "vector" else node.width):
                    inner = place._replace(values={**place.values, node.var: first + lane})
                    if node.mode == "vector":
                        self.nodes(node.body, inner._replace(lanes=lanes))
                    else:
                        self.nodes(node.body, inner._replace(square=_Square(lanes, lane, columns)))

    def loop(self, loop: Loop, place: _Place) -> None:
        builder = Builder(self.context, place.builder.anchor, loop.var.origin)
        lower, upper = (
            _tightest([b.substitute(place.values.get) for b in side], sign)
            for side, sign in ((loop.lower, 1), (loop.upper, -1))
        )
        start, stop = builder.greatest(lower), builder.least(upper)
        left = (upper[0] - lower[0]).value if len(lower) == len(upper) == 1 else None
        first, done = start, 0
        for piece in loop.pieces():
            end, whole = stop, piece.strips is not None and piece.strips.rest is not None
            covered = left if left is None or not whole else left - left % piece.step
            if covered is not None:
                done += covered
                end = builder.index(lower[0] + done)
            elif whole:
                extent = builder.arith("subi", builder.arith("maxsi", stop, start), start)
                over = builder.arith("remui", extent, builder.constant(piece.step))
                end = builder.arith("addi", start, builder.arith("subi", extent, over))
            if covered is None or covered > 0:
                _, inside = builder.loop(start, end, piece.step)
                self.nodes(piece.body, self.enter(piece, inside, place))
            if left is not None and covered is not None:
                start, left = end, left - covered
            elif whole:
                start = builder.arith("maxsi", first, end)  # Lets analyses see the lower bound.

    def enter(self, loop: Loop, inside: Builder, place: _Place) -> _Place:
        variable = inside.anchor.block.arguments[0]
        place = place._replace(
            builder=inside, values={**place.values, loop.var: Linear.of(variable)}
        )
        if loop.strips is None or loop.strips.mode == "serial":
            return place
        return place._replace(strips=(*place.strips, loop))

    def cell(self, ref: Ref, place: _Place) -> tuple[Value, list[Value]]:
        """The buffer and indices of `ref`."""
        array, subscripts = ref.array, list(ref.subscripts)
        if array.frame is not None:
            if array not in self.buffers:
                self.buffers[array] = array.frame.value or self.at_start().buffer(
                    array.frame.enclosure
                )
            return self.buffers[array], [place.computed(form) for form in subscripts]
        sizes = list(array.sizes)
        for loop in place.strips:
            assert loop.strips is not None
            if ref.is_local_to(loop.strips.lane):
                at = len(sizes) if loop.strips.mode == "vector" and not array.sizes else 0
                sizes.insert(at, Linear(loop.step))
                subscripts.insert(at, loop.strips.lane.form - loop.var.form)
        if (key := (array, *sizes)) not in self.buffers:
            self.buffers[key] = self.allocate(ref, sizes, place)
        return self.buffers[key], [place.computed(form) for form in subscripts]

    def at_start(self) -> Builder:
        first = self.start.next if self.start else self.anchor.block.first
        assert first is not None
        return self.context.before(first, self.anchor)

    def allocate(self, ref: Ref, sizes: list[Linear], place: _Place) -> Value:
        array = ref.array
        if array.sizes and ref.home and self.rows_stay_local:
            variable = place.values[ref.home[-1].atom].atom
            assert isinstance(variable, Value) and variable.block.first is not None
            builder = self.context.before(variable.block.first, self.anchor)
            return self.on_heap(sizes, array.element, builder, variable.block.terminator)
        if any(size.terms for size in sizes) or prod(s.constant for s in sizes) > _MAX_STACK_CELLS:
            assert self.anchor.next is not None
            return self.on_heap(sizes, array.element, self.at_start(), self.anchor.next)
        # Once for each thread, and not once for each iteration of a loop around the nest.
        op, describe = self.anchor, self.context.facts.describe
        while (around := describe(op.parent)).regions in OPEN and not (
            around.loop and around.loop.parallel
        ):
            op = op.parent
        top = op.block.region[0].first
        assert top is not None
        return self.context.before(top, self.anchor).allocate(sizes, array.element, on_stack=True)

    def on_heap(self, sizes: list[Linear], element: Type, builder: Builder, end: Op) -> Value:
        """A program with tensors and no deallocation has yet to be given them all."""
        clamped = [Linear.of(builder.greatest([size, 0])) if size.terms else size for size in sizes]
        buffer, program = builder.allocate(clamped, element), self.context.program
        if "memref.dealloc" in program.names or not program.has_tensors:
            self.frees.append((buffer, end))
        return buffer


def _tightest(bounds: list[Linear], sign: int) -> list[Linear]:
    """Of bounds that differ by a constant, only the greatest (or with `sign` -1 the least)."""
    best: dict[Any, Linear] = {}
    for bound in bounds:
        if sign * bound.constant >= sign * best.get(bound.terms, bound).constant:
            best[bound.terms] = bound
    return list(best.values())


class _StatementWriter:
    def __init__(self, writer: _Writer, place: _Place) -> None:
        self.writer, self.lanes = writer, place.lanes
        self.place = place._replace(values=dict(place.values))
        self.builder = place.builder
        self.known: dict[Value, Value] = {}

    def write(self, statement: Statement) -> None:
        outer = self.builder.origin
        for step, used in zip(statement.steps, statement.variables, strict=True):
            self.builder.origin = step.op
            operands = [self.known.get(operand, operand) for operand in step.operands]
            if self.lanes and (
                self.lanes.var in used or any(v.type.kind == "vector" for v in operands)
            ):
                results = self.from_square(step, statement, self.lanes) or self.wide(
                    step, [self.widened(v) for v in operands], self.lanes
                )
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
        buffer, indices = self.writer.cell(step.ref, self.place)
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

    def wide(self, step: Step, operands: list[Value], lanes: _Lanes) -> list[Value]:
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
        if not step.ref.is_contiguous_in(lanes.var):
            return self.lane_by_lane(step.ref, operands, lanes)
        buffer, indices = self.writer.cell(step.ref, self.place)
        of = buffer.type
        if of.strides[-1:] == (None,):
            unit = types.strided(of.shape, of.scalar, (*of.strides[:-1], 1), of.offset)
            cast = builder.value("memref.cast", [buffer], unit)
            # This promises nothing, and keeps MLIR from folding the cast into an invalid access.
            buffer = builder.value(
                "memref.assume_alignment", [cast], unit, alignment=attributes.number(1, types.I32)
            )
        if step.kind == "load":
            return [
                builder.value(
                    "vector.load", [buffer, *indices], self.vector(step.ref.array.element)
                )
            ]
        builder.op("vector.store", [*operands, buffer, *indices])
        return []

    def from_square(self, step: Step, statement: Statement, lanes: _Lanes) -> list[Value]:
        """A column of cells, if all that the copies load can be had by transposing rows."""
        square, ref, values = self.place.square, step.ref, self.place.values
        if square is None or ref is None or square.along.width != lanes.width:
            return []
        if not statement.transposable(ref, lanes.var, square.along.var):
            return []
        if ref not in square.columns:
            rows = []
            for lane in range(lanes.width):
                place = self.place._replace(values={**values, lanes.var: values[lanes.var] + lane})
                buffer, indices = self.writer.cell(ref, place)
                rows.append(
                    self.builder.value(
                        "vector.load", [buffer, *indices], self.vector(ref.array.element)
                    )
                )
            square.columns[ref] = _transposed(rows, self.builder)
        return [square.columns[ref][square.copy]]

    def lane_by_lane(self, ref: Ref, stored: list[Value], lanes: _Lanes) -> list[Value]:
        builder, values, loaded = self.builder, self.place.values, []
        for lane in range(lanes.width):
            place = self.place._replace(values={**values, lanes.var: values[lanes.var] + lane})
            buffer, indices = self.writer.cell(ref, place)
            if stored:
                position = attributes.array([lane])
                part = builder.value(
                    "vector.extract", stored, ref.array.element, static_position=position
                )
                builder.store(part, buffer, indices)
            else:
                loaded.append(builder.load(buffer, indices))
        return (
            [builder.value("vector.from_elements", loaded, self.vector(ref.array.element))]
            if loaded
            else []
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
