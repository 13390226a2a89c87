"""Expressions on square tensors, many of them constant."""

from __future__ import annotations

from fuzz import indices, scalars
from fuzz.builder import Builder, require
from fuzz.cells import publish
from fuzz.loops import any_bounds, folded
from fuzz.structured import PATTERNS, dense, linalg_op
from fuzz.values import Extent, always

SIDE = 4


def _type(b: Builder, shape: tuple[int, ...] = (SIDE, SIDE)) -> str:
    return f"tensor<{''.join(f'{size}x' for size in shape)}{b.element}>"


def _empty(b: Builder) -> str:
    return b.define(f"tensor.empty() : {_type(b)}")


def _tensor(b: Builder) -> str:
    if b.scope.tensors and b.chance(0.65):
        return b.recent(b.scope.tensors)
    roll, type = b.rng.random(), _type(b)
    if roll < 0.6:
        return b.at_entry(f"arith.constant {dense(b, (SIDE, SIDE))} : {type}")
    if roll < 0.8:
        filler = scalars.atom(b)
        return b.define(
            f"linalg.fill ins({filler} : {b.element}) outs({_empty(b)} : {type}) -> {type}"
        )
    source = b.new_argument([Extent.fixed(SIDE)] * 2, exclusive=True)
    return b.at_entry(f"bufferization.to_tensor {source.name} restrict : {source.type} to {type}")


def _position(b: Builder, width: int = 1) -> str:
    if b.chance(0.5):  # So that inserts and extracts meet.
        return f"[{b.constant(b.pick((0, 0, 1)))}, {b.constant(b.pick((0, 0, 2)))}]"
    forms = (indices.subscript(b, always(SIDE), width) for _ in range(2))
    return f"[{', '.join(indices.materialise(b, form) for form in forms)}]"


def _slice(b: Builder, tensor: str, place: str) -> str:
    return b.define(f"tensor.extract_slice {tensor}{place} : {_type(b)} to {_type(b, (2, 2))}")


def _linalg(b: Builder, output: str) -> str:
    pattern, operands = b.pick(PATTERNS[2]), []
    for subscripts in pattern.split(",")[:-1]:
        name, type = _tensor(b), _type(b, (SIDE,) * len(subscripts))
        if len(subscripts) == 1:
            row = f"[{b.rng.randrange(SIDE)}, 0] [1, {SIDE}] [1, 1]"
            name = b.define(f"tensor.extract_slice {name}{row} : {_type(b)} to {type}")
        operands.append((name, type))
    return linalg_op(b, pattern, [*operands, (output, _type(b))])


def _transposed(b: Builder, tensor: str) -> str:
    sides = f"ins({tensor} : {_type(b)}) outs({_empty(b)} : {_type(b)})"
    return b.define(f"linalg.transpose {sides} permutation = [1, 0]")


def _element_updated(b: Builder, tensor: str) -> str:
    place, element = _position(b), scalars.atom(b)
    if b.chance(0.7):
        old = b.define_data(f"tensor.extract {tensor}{place} : {_type(b)}")
        element = scalars.combine(b, old, element)
    return b.define(f"tensor.insert {element} into {tensor}{place} : {_type(b)}")


def _slice_updated(b: Builder, tensor: str) -> str:
    place, tile = f"{_position(b, 2)} [2, 2] [1, 1]", _type(b, (2, 2))
    operand = _slice(b, _tensor(b), f"{_position(b, 2)} [2, 2] [1, 1]")
    operands = [(operand, tile), (_slice(b, tensor, place), tile)]
    result = linalg_op(b, b.pick(("ij,ij", "ji,ij")), operands)
    return b.define(f"tensor.insert_slice {result} into {tensor}{place} : {tile} into {_type(b)}")


def _vector_updated(b: Builder, tensor: str) -> str:
    place, type, padding = _position(b), "vector<2x" + b.element + ">", scalars.atom(b)
    read = b.define(f"vector.transfer_read {tensor}{place}, {padding} : {_type(b)}, {type}")
    splat = b.define(f"vector.broadcast {scalars.atom(b)} : {b.element} to {type}")
    vector = scalars.combine(b, read, splat, type)
    return b.define(f"vector.transfer_write {vector}, {tensor}{place} : {type}, {_type(b)}")


def _updated_in_loop(b: Builder, tensor: str) -> str:
    def step(carried: str) -> str:
        for _ in range(b.pick((1, 1, 2))):
            carried = b.pick((_element_updated, _slice_updated, _vector_updated))(b, carried)
        return carried

    require(not b.prefers_affine)  # Upstream cannot bufferize affine loops that carry tensors.
    return folded(b, any_bounds(b), tensor, _type(b), step)


def tensor_expression(b: Builder) -> None:
    require(b.scope.work <= 12)
    steps = (_linalg, _linalg, _linalg, _transposed, _element_updated, _slice_updated)
    steps += (_element_updated, _vector_updated)
    tensor = _tensor(b)
    for _ in range(b.pick((1, 2))):
        tensor = b.pick((*steps, _updated_in_loop, _updated_in_loop))(b, tensor)
    b.remember(tensors=tensor)
    if b.chance(0.4):
        publish(b, b.define_data(f"tensor.extract {tensor}{_position(b)} : {_type(b)}"))
        return
    output = b.new_argument([Extent.fixed(SIDE)] * 2, exclusive=True)
    op = f"bufferization.materialize_in_destination {tensor} in writable {output.name}"
    b.emit(f"{op} : ({_type(b)}, {output.type}) -> ()")
