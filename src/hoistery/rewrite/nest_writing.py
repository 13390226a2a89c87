"""Writes the tree of a nest as scf, memref and vector ops, in place of the ops it was read from."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product
from math import prod
from typing import Any

from hoistery.analysis.nests import Loop, Nest, Node, Ref, Statement, parallel_band, statements
from hoistery.domains.linear import Linear
from hoistery.ir.mirror import Block, Op, Value
from hoistery.ir.types import Type
from hoistery.rewrite.builder import Builder
from hoistery.rewrite.context import Context
from hoistery.rewrite.pieces import parallel_loop
from hoistery.rewrite.statement_writing import Lanes, Place, Square, StatementWriter
from hoistery.semantics.description import OPEN

_MAX_STACK_CELLS = 4096


def replace_nest(
    nest: Nest, nodes: Sequence[Node], context: Context, *, rows_stay_local: bool = False
) -> None:
    """The new code stands where the last of the old ops did.

    Local arrays are allocated before it or, so that it can be read again, in their own loops.
    """
    writer = _Writer(context, nest.ops[-1], rows_stay_local)
    place = Place(context.before(nest.ops[-1]), {})
    for node in nodes:
        if headers := parallel_band(node):
            writer.parallel(headers, place)
        else:
            writer.nodes([node], place)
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

    def nodes(self, nodes: Sequence[Node], place: Place) -> None:
        for node in nodes:
            if isinstance(node, Statement):
                StatementWriter(self.cell, place).write(node)
            elif node.mode == "serial":
                self.loop(node, place)
            else:
                first = node.lower[0].substitute(place.values.get)
                lanes = Lanes(node.var, node.width)
                columns: dict[Ref, list[Value]] = {}
                for lane in range(1 if node.mode == "vector" else node.width):
                    inner = place._replace(values={**place.values, node.var: first + lane})
                    if node.mode == "vector":
                        self.nodes(node.body, inner._replace(lanes=lanes))
                    else:
                        self.nodes(node.body, inner._replace(square=Square(lanes, lane, columns)))

    def loop(self, loop: Loop, place: Place) -> None:
        builder = Builder(self.context, place.builder.anchor, loop.var.origin)
        for piece, start, end in self.stretches(loop, builder, place):
            op, inside = builder.loop(start, end, piece.step)
            self.nodes(piece.body, _entered(place, [piece], op.body, inside))

    def parallel(self, headers: list[Loop], place: Place) -> None:
        """One parallel loop for each piece of the last header. The others are in one piece."""
        builder = Builder(self.context, place.builder.anchor, headers[0].var.origin)
        for box in product(*(self.stretches(header, builder, place) for header in headers)):
            pieces = [piece for piece, _, _ in box]
            op, inside = parallel_loop(
                builder, [(start, end, piece.step) for piece, start, end in box]
            )
            inner = _entered(place, pieces, op.body, inside)
            self.nodes(pieces[-1].body, inner._replace(thread=op.body))

    def stretches(
        self, loop: Loop, builder: Builder, place: Place
    ) -> Iterator[tuple[Loop, Value, Value]]:
        """Each piece that may run, with its bounds."""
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
                yield piece, start, end
            if left is not None and covered is not None:
                start, left = end, left - covered
            elif whole:
                start = builder.arith("maxsi", first, end)  # Lets analyses see the lower bound.

    def cell(self, ref: Ref, place: Place) -> tuple[Value, list[Value]]:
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
        thread = place.thread if any(form.terms for form in ref.home) else None
        if (key := (array, thread, *sizes)) not in self.buffers:
            self.buffers[key] = self.allocate(ref, sizes, place._replace(thread=thread))
        return self.buffers[key], [place.computed(form) for form in subscripts]

    def at_start(self) -> Builder:
        first = self.start.next if self.start else self.anchor.block.first
        assert first is not None
        return self.context.before(first, self.anchor)

    def allocate(self, ref: Ref, sizes: list[Linear], place: Place) -> Value:
        element, own = ref.array.element, place.thread
        if ref.array.sizes and ref.home and self.rows_stay_local:
            variable = place.values[ref.home[-1].atom].atom
            assert isinstance(variable, Value)
            own = variable.block
        if own is not None:
            assert own.first is not None
            return self.on_heap(
                sizes, element, self.context.before(own.first, self.anchor), own.terminator
            )
        is_large = any(s.terms for s in sizes) or prod(s.constant for s in sizes) > _MAX_STACK_CELLS
        if is_large or (top := self.top_of_frame()) is None:
            assert self.anchor.next is not None
            return self.on_heap(sizes, element, self.at_start(), self.anchor.next)
        return self.context.before(top, self.anchor).allocate(sizes, element, on_stack=True)

    def top_of_frame(self) -> Op | None:
        """Where the stack grows only once. In a parallel loop, it would in every iteration."""
        op, describe = self.anchor, self.context.facts.describe
        while (around := describe(op.parent)).regions in OPEN:
            if around.loop and around.loop.parallel:
                return None
            op = op.parent
        return op.block.region[0].first

    def on_heap(self, sizes: list[Linear], element: Type, builder: Builder, end: Op) -> Value:
        """A program with tensors and no deallocation has yet to be given them all."""
        clamped = [Linear.of(builder.greatest([size, 0])) if size.terms else size for size in sizes]
        buffer, program = builder.allocate(clamped, element), self.context.program
        if "memref.dealloc" in program.names or not program.has_tensors:
            self.frees.append((buffer, end))
        return buffer


def _entered(place: Place, loops: list[Loop], body: Block, inside: Builder) -> Place:
    values = {loop.var: Linear.of(v) for loop, v in zip(loops, body.arguments, strict=True)}
    strips = (loop for loop in loops if loop.strips and loop.strips.mode != "serial")
    return place._replace(
        builder=inside, values={**place.values, **values}, strips=(*place.strips, *strips)
    )


def _tightest(bounds: list[Linear], sign: int) -> list[Linear]:
    """Of bounds that differ by a constant, only the greatest (or with `sign` -1 the least)."""
    best: dict[Any, Linear] = {}
    for bound in bounds:
        if sign * bound.constant >= sign * best.get(bound.terms, bound).constant:
            best[bound.terms] = bound
    return list(best.values())
