"""Runs ops on known arrays, giving the bits that the target would or else no answer.

A linalg body is run once on whole arrays for all its parallel points, and once for each point of
its reductions, in the order of the loops.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np

from hoistery.domains.affine import AffineMap
from hoistery.ir.arrays import Array, Literals, dtype_of, shape_of
from hoistery.ir.mirror import Block, Op, Value
from hoistery.semantics.arithmetic import NotEvaluatedError, compute, require
from hoistery.semantics.spreading import at_point, cut_view, loop_sizes, over_loops, written_loops
from hoistery.semantics.structure import Index, Permuted, Structured, Transfer, Window
from hoistery.semantics.tensors import SCANS

if TYPE_CHECKING:
    from hoistery.analysis.constants import ConstantExpressions, Expression

_MAX_ELEMENTS = 1 << 28
_MAX_ELEMENT_STEPS = 1 << 32
_MAX_SEQUENTIAL_STEPS = 1 << 15
_KEPT_BYTES = 1 << 12
_RESHAPES = frozenset(
    """tensor.collapse_shape tensor.expand_shape tensor.cast tosa.reshape tosa.identity
    stablehlo.reshape memref.collapse_shape memref.expand_shape""".split()  # noqa: SIM905
)
_TRANSPOSES = {"tosa.transpose": "perms", "stablehlo.transpose": "permutation"}


class Evaluator:
    """The contents of constant expressions, on demand."""

    def __init__(self, analysis: ConstantExpressions) -> None:
        self._analysis = analysis
        self._facts = analysis.facts
        self.literals = Literals(self._facts.program)
        self._known: dict[Value, Array] = {}
        self._failed: dict[Expression, None] = {}
        self._inputs: Sequence[Value] = ()

    def value(self, value: Value) -> Array | None:
        """Not to be written. None if the bits are not certain, or too costly to find."""
        expression = self._analysis.expressions[value]
        return self._known[value] if self.runs(expression) else None

    def runs(self, wanted: Expression) -> bool:
        """Whether it evaluates, which also proves that it does not trap."""
        known, failed, expressions = self._known, self._failed, self._analysis.expressions
        pending = [wanted]
        with np.errstate(all="ignore"):
            while pending:
                expression = pending[-1]
                if expression.values[0] in known or expression in failed:
                    pending.pop()
                    continue
                missing = [expressions[v] for v in expression.inputs if v not in known]
                if not missing:
                    self._evaluate(expression)
                elif any(producer in failed for producer in missing):
                    failed[expression] = None
                else:
                    pending += missing
        return wanted not in failed

    def forget(self, value: Value) -> None:
        """Let go of an array that nothing else will need, if it is large."""
        if value in self._known and self._known[value].nbytes > _KEPT_BYTES:
            for sibling in self._analysis.expressions[value].values:
                del self._known[sibling]

    def _evaluate(self, expression: Expression) -> None:
        values = {value: self._known[value] for value in expression.inputs}
        self._inputs = expression.inputs
        try:
            for op in expression.ops:
                self._run(op, values)
        except NotEvaluatedError:
            self._failed[expression] = None
            return
        for value in expression.values:
            self._known[value] = values[value]
        for value in expression.inputs:
            if len(value.users) == 1 and value.op and len(value.op.results) == 1:
                self.forget(value)

    def _run(self, op: Op, values: dict[Value, Array]) -> None:
        for result in op.results:
            require(dtype_of(result.type) is not None and result.type.kind != "vector")
            require(prod(shape_of(result.type)) <= _MAX_ELEMENTS)
        described = self._facts.describe(op)
        if described.structured:
            self._structured(op, described.structured, values)
        elif described.transfer:
            self._transfer(op, described.transfer, values)
        elif op.name == "cf.assert":
            require(values[op.operands[0]].all())
        elif op.name in SCANS:
            self._scan(op, values)
        elif op.name == "memref.copy":
            source, target = (values[operand] for operand in op.operands)
            require(target.flags.writeable and not np.may_share_memory(source, target))
            target[...] = source
        else:
            require(len(op.results) == 1)
            values[op.result] = self._result(op, values)

    def _result(self, op: Op, values: dict[Value, Array]) -> Array:
        described, name, of = self._facts.describe(op), op.name, op.result.type
        operands, shape = [values[operand] for operand in op.operands], shape_of(of)
        if described.allocation is not None:
            return np.zeros(shape, dtype_of(of))
        if not operands and not op.regions:
            literal = self._analysis.globals.literal(op)
            held = None if literal is None else self.literals.read(literal, of)
            if held is None:
                raise NotEvaluatedError
            return self._as_index(held) if of.scalar.kind == "index" else held
        if name.startswith(("arith.", "math.")) or name == "tensor.bitcast":
            return compute(op, operands, self._facts.options.index_bits)
        match described.view:
            case Window(_, offsets, sizes, strides, _):
                box = _box(operands[0], zip(offsets, sizes, strides, strict=True), values)
                return box.reshape(shape)
            case Permuted(_, order):
                return operands[0] if order is None else operands[0].transpose(order)
        if name in _RESHAPES:
            require(operands[0].size == prod(shape))
            reshaped = operands[0].reshape(shape)
            if not np.may_share_memory(reshaped, operands[0]):
                reshaped.flags.writeable = False  # It is a copy, so a write would be lost.
            return reshaped
        if name in _TRANSPOSES:
            return operands[0].transpose(op.attr(_TRANSPOSES[name]))
        if name == "tensor.splat":
            return np.broadcast_to(operands[0], shape)
        if name == "tensor.from_elements":
            return np.array(operands, dtype_of(of)).reshape(shape)
        if name == "tensor.concat":
            return np.concatenate(operands, op.attr("dim"))
        require(name == "tensor.generate" or (name == "tensor.pad" and len(operands) == 1))
        (everywhere,) = self._body(op.body, np.indices(shape, sparse=True), values)
        filled = np.array(np.broadcast_to(everywhere, shape))
        if name == "tensor.pad":
            steps = zip(op.attr("static_low"), operands[0].shape, [1] * len(shape), strict=True)
            _box(filled, steps, values)[...] = operands[0]
        return filled

    def _scan(self, op: Op, values: dict[Value, Array]) -> None:
        dimension, source = op.attr("dimension"), values[op.operands[0]]
        require(op.attr("inclusive") and 1 < source.shape[dimension] <= _MAX_SEQUENTIAL_STEPS)
        running = np.array(source)
        rows = np.moveaxis(running, dimension, 0)
        for k in range(1, len(rows)):
            (rows[k],) = self._body(op.body, [rows[k - 1, ...], rows[k, ...]], values)
        values.update(zip(op.results, (running, rows[-1, ...]), strict=True))

    def _as_index(self, held: Array) -> Array:
        if self._facts.options.index_bits == 64:
            return held
        return held.astype(np.int32).astype(np.int64)

    def _transfer(self, op: Op, transfer: Transfer, values: dict[Value, Array]) -> None:
        require(op.name.startswith(("tensor.", "memref.")))
        whole, stored = values[transfer.buffer], transfer.stored
        if stored is not None and op.results:
            whole = values[op.result] = np.array(whole)
        require(stored is None or whole.flags.writeable)
        if (stored or op.result).type.kind == "tensor":
            along = {dim: (count, step) for dim, count, step in transfer.axes}
            steps = ((at, *along.get(dim, (1, 1))) for dim, at in enumerate(transfer.indices))
            box = _box(whole, steps, values)
            if stored is None:
                values[op.result] = box.reshape(shape_of(op.result.type))
            else:
                box[...] = values[stored].reshape(box.shape)
            return
        place = tuple(values[index] for index in transfer.indices)  # type: ignore[index]
        for index, size in zip(place, whole.shape, strict=True):
            require(((index >= 0) & (index < size)).all())
        if stored is None:
            values[op.result] = np.asarray(whole[place])
        else:
            whole[place] = values[stored]

    def _body(
        self,
        body: Block,
        arguments: Sequence[Array],
        values: dict[Value, Array],
        point: Sequence[Array] = (),
    ) -> list[Array]:
        """What a body yields, for many points at once."""
        values.update(zip(body.arguments, arguments, strict=True))
        for op in body.ops[:-1]:
            if op.name == "linalg.index":
                require(point)
                values[op.result] = point[op.attr("dim")]
                continue
            is_lookup = op.name in ("tensor.extract", "memref.load")
            # A lookup in the buffer that is being filled would depend on the order of the points.
            require(not is_lookup or op.operands[0] in self._inputs)
            shaped = [v for v in (*op.operands[is_lookup:], *op.results) if v.type.element]
            require(not shaped and not op.regions)
            self._run(op, values)
        return [values[value] for value in body.terminator.operands]

    def _structured(self, op: Op, structured: Structured, values: dict[Value, Array]) -> None:
        maps, split = structured.maps, len(structured.inputs)
        operands = [values[operand] for operand in op.operands]
        sizes = loop_sizes(maps, operands)
        parallel = written_loops(maps[split])
        require(all(written_loops(held) == parallel for held in maps[split:]))
        sequential = [loop for loop in range(len(sizes)) if loop not in parallel]
        steps = len(op.body.ops)
        require(steps * prod(sizes[loop] for loop in sequential) <= _MAX_SEQUENTIAL_STEPS)
        require(steps * prod(sizes[loop] for loop in parallel) <= _MAX_ELEMENTS)
        require(steps * prod(sizes) <= _MAX_ELEMENT_STEPS)
        for k in range(split, len(operands)):
            require(op.results or _is_apart(op, k, operands, maps, in_place=not sequential))
        if op.results and (moved := _as_view(op, structured, operands, sizes)) is not None:
            values[op.result] = moved
            return
        if op.results:
            require(len(op.results) == len(structured.outputs))
            operands[split:] = [np.array(output) for output in operands[split:]]
            values.update(zip(op.results, operands[split:], strict=True))
        if 0 in sizes:
            return
        spread = [
            over_loops(array, held, sizes) for array, held in zip(operands, maps, strict=True)
        ]
        counters = np.indices(sizes, sparse=True)
        for position in product(*(range(sizes[loop]) for loop in sequential)):
            fixed = dict(zip(sequential, position, strict=True))
            point = [at_point(counter, fixed) for counter in counters]
            yielded = self._body(op.body, [at_point(each, fixed) for each in spread], values, point)
            if len(yielded) > 1:  # One may be a view of another's output.
                yielded = [np.array(each) for each in yielded]
            for output, result in zip(spread[split:], yielded, strict=True):
                output[...] = result


def _box(whole: Array, steps: Any, values: dict[Value, Array]) -> Array:
    """A view, from the offset, size and stride of each dimension."""

    def number(index: Index) -> int:
        require(isinstance(index, int | Value))
        return int(values[index] if isinstance(index, Value) else index)  # type: ignore[arg-type]

    cuts: list[Any] = []
    for row, extent in zip(steps, whole.shape, strict=True):
        offset, size, stride = map(number, row)
        require(min(offset, size - 1, stride - 1) >= 0 and offset + (size - 1) * stride < extent)
        cuts.append(slice(offset, offset + (size - 1) * stride + 1, stride))
    return cut_view(whole, cuts)


def _is_apart(
    op: Op, output: int, operands: Sequence[Array], maps: Sequence[AffineMap], *, in_place: bool
) -> bool:
    """Whether a buffer can be written for all points at once."""
    return operands[output].flags.writeable and all(
        not np.may_share_memory(other, operands[output])
        or (in_place and op.operands[k] is op.operands[output] and maps[k] == maps[output])
        for k, other in enumerate(operands)
        if k != output
    )


def _as_view(
    op: Op, structured: Structured, operands: Sequence[Array], sizes: Sequence[int]
) -> Array | None:
    """The result of a transpose, broadcast or fill, without a copy."""
    end, order = op.body.terminator, structured.maps[-1].selection
    if op.body.first is not end or len(end.operands) != 1 or 0 in sizes:
        return None
    (source,) = end.operands
    if source.owner is not op.body or None in order or sorted(order) != [*range(len(sizes))]:  # type: ignore[type-var]
        return None
    if op.operands[source.index].type.kind == "memref":
        return None
    spread = over_loops(operands[source.index], structured.maps[source.index], sizes)
    return np.broadcast_to(spread, sizes).transpose(order)  # type: ignore[arg-type]
