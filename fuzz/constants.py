"""Buffers and tensors that are computed from constants, and near misses."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from fuzz import scalars
from fuzz.builder import Builder, require
from fuzz.cells import publish
from fuzz.structured import (
    allocate,
    compute_into,
    copy_whole,
    elementwise,
    free,
    linalg_on,
    linalg_op,
    new_global,
    shaped,
)
from fuzz.tensors import SIDE, SQUARE, export, literal_tensor, square_type
from fuzz.values import Buffer, Extent, Form
from fuzz.views import window

_BINARY = ("ij,ij,ij", "ji,ij,ij", "ik,kj,ij", "ik,jk,ij")


def _weights(b: Builder, shape: Sequence[int] = (SIDE, SIDE)) -> Buffer:
    return new_global(b, shape, is_constant=b.chance(0.8))


def _costly(b: Builder, inputs: list[str]) -> list[str]:
    """A body that may call libm, and of which a part may read only the last input."""
    if b.chance(0.35):
        return inputs
    unary = b.pick(("sqrt", "rsqrt", "sin") if b.is_float else ("ctlz", "ctpop"))
    return [*inputs[:-1], b.define(f"math.{unary} {inputs[-1]} : {b.element}")]


def _rows(b: Builder, buffer: Buffer) -> Buffer:
    return window(b, buffer, [Form(constant=b.rng.randrange(SIDE - 1)), Form()], [2, SIDE], [1, 1])


def _update(b: Builder, buffer: Buffer, sources: list[Buffer]) -> None:
    roll, source = b.rng.random(), b.pick(sources)
    if roll < 0.5:
        other = b.pick([*sources, buffer]) if b.chance(0.7) else _weights(b)
        linalg_on(b, b.pick(_BINARY), (source, other, buffer), _costly)
    elif roll < 0.7:
        elementwise(b, _rows(b, source), _rows(b, buffer))
    elif roll < 0.8:
        b.attempt(lambda b: compute_into(b, buffer))
    else:
        at = b.define(f"arith.constant {b.rng.randrange(SIDE)} : index")
        read = b.pick((source, buffer))
        loaded = b.define(f"memref.load {read.name}[{at}, {at}] : {read.type}")
        b.emit(f"memref.store {loaded}, {buffer.name}[{at}, {at}] : {buffer.type}")


def constant_buffers(b: Builder) -> None:
    b.require_room()
    require(b.scope.work <= 12)
    outer, sources, heap = b.scope, [_weights(b)], []
    for _ in range(b.pick((1, 2, 3))):
        on_stack = b.chance(0.3)
        buffer = allocate(b, SQUARE, [], "alloca" if on_stack else "alloc")
        copy_whole(b, b.pick(sources), buffer)
        for _ in range(b.pick((0, 1, 1, 2))):
            _update(b, buffer, sources)
        sources.append(buffer)
        heap += [buffer] * (not on_stack)
    if b.chance(0.15):
        _update(b, sources[1], [sources[0], *sources[2:]])
    output = b.new_argument(SQUARE, exclusive=True)
    linalg_on(b, b.pick(_BINARY), (b.new_argument(SQUARE), b.pick(sources), output), _costly)
    b.remember(buffers=replace(sources[-1], writable=b.chance(0.3)))
    b.attempt(scalars.accumulate)
    for buffer in heap:
        free(b, buffer)
    b.scope = replace(outer, data=b.scope.data)


def dense_layer(b: Builder) -> None:
    """A product with weights that lie either way round, and that others may read too."""
    b.begin(12)
    require(b.scope.work <= 12)
    pattern = b.pick(("ik,jk,ij", "ik,jk,ij", "ik,kj,ij", "ki,jk,ij", "k,jk,j", "ik,j,ij"))
    fixed = {"j": b.pick((2, 3, 4, 8)), "k": b.pick((2, 3, 4, 5))}
    extents = {"i": Extent.of(b.pick(b.sizes))} | {x: Extent.fixed(n) for x, n in fixed.items()}
    data, weight, result = pattern.split(",")
    weights = _weights(b, [fixed[loop] for loop in weight])
    source = shaped(b, tuple(extents[loop] for loop in data))
    output = shaped(b, tuple(extents[loop] for loop in result), write=True)
    linalg_on(b, pattern, (source, weights, output), b.pick((None, _costly, _costly)))
    if b.chance(0.25):
        b.remember(buffers=weights)
        b.attempt(scalars.accumulate)


def constant_tensors(b: Builder) -> None:
    require(b.scope.work <= 12)
    type, known = square_type(b), [literal_tensor(b), literal_tensor(b)]
    for _ in range(b.pick((1, 2, 3))):
        operands = [(b.pick(known), type) for _ in range(3)]
        known.append(linalg_op(b, b.pick(_BINARY), operands, _costly))
        b.remember(tensors=known[-1])
    row, column = (b.define(f"arith.constant {b.rng.randrange(SIDE)} : index") for _ in range(2))
    publish(b, b.define_data(f"tensor.extract {b.pick(known)}[{row}, {column}] : {type}"))
    export(b, known[-1], SQUARE)
