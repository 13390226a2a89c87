"""Expressions on tensors: small square ones, many of them constant, and layers of any size."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from math import prod

from fuzz import indices, scalars
from fuzz.builder import MAX_WORK, Builder, require
from fuzz.cells import publish
from fuzz.loops import any_bounds, folded
from fuzz.structured import PATTERNS, Operand, dense, linalg_op
from fuzz.values import Extent, Form, always, shape_of

SIDE = 4
SQUARE = (Extent.fixed(SIDE),) * 2


def _type(b: Builder, extents: Sequence[Extent]) -> str:
    return f"tensor<{shape_of(extents, b.element)}>"


def square_type(b: Builder, side: int = SIDE) -> str:
    return _type(b, (Extent.fixed(side),) * 2)


def literal_tensor(b: Builder) -> str:
    return b.at_entry(f"arith.constant {dense(b, (SIDE, SIDE))} : {square_type(b)}")


def _empty(b: Builder, sizes: Sequence[Form] = (Form(constant=SIDE),) * 2) -> Operand:
    type = _type(b, [Extent.of(size) for size in sizes])
    operands = ", ".join(indices.materialise(b, size) for size in sizes if size.terms)
    return b.define(f"tensor.empty({operands}) : {type}"), type


def _filled(b: Builder, tensor: str, type: str) -> str:
    sides = f"ins({scalars.atom(b)} : {b.element}) outs({tensor} : {type})"
    return b.define(f"linalg.fill {sides} -> {type}")


def _imported(b: Builder, extents: Sequence[Extent]) -> str:
    source = b.new_argument(extents, exclusive=True)
    types = f"{source.type} to {_type(b, extents)}"
    return b.at_entry(f"bufferization.to_tensor {source.name} restrict : {types}")


def export(b: Builder, tensor: str, extents: Sequence[Extent]) -> None:
    output = b.new_argument(extents, exclusive=True)
    op = f"bufferization.materialize_in_destination {tensor} in writable {output.name}"
    b.emit(f"{op} : ({_type(b, extents)}, {output.type}) -> ()")


def _tensor(b: Builder) -> str:
    if b.scope.tensors and b.chance(0.65):
        return b.recent(b.scope.tensors)
    if b.chance(0.6):
        return literal_tensor(b)
    return _filled(b, *_empty(b)) if b.chance(0.5) else _imported(b, SQUARE)


def _position(b: Builder, width: int = 1) -> str:
    if b.chance(0.5):  # So that inserts and extracts meet.
        return f"[{b.constant(b.pick((0, 0, 1)))}, {b.constant(b.pick((0, 0, 2)))}]"
    forms = (indices.subscript(b, always(SIDE), width) for _ in range(2))
    return f"[{', '.join(indices.materialise(b, form) for form in forms)}]"


def _slice(b: Builder, tensor: str, place: str) -> str:
    return b.define(
        f"tensor.extract_slice {tensor}{place} : {square_type(b)} to {square_type(b, 2)}"
    )


def _linalg(b: Builder, output: str) -> str:
    pattern, operands = b.pick(PATTERNS[2]), []
    for subscripts in pattern.split(",")[:-1]:
        name, type = _tensor(b), _type(b, SQUARE[: len(subscripts)])
        if len(subscripts) == 1:
            row = f"[{b.rng.randrange(SIDE)}, 0] [1, {SIDE}] [1, 1]"
            name = b.define(f"tensor.extract_slice {name}{row} : {square_type(b)} to {type}")
        operands.append((name, type))
    return linalg_op(b, pattern, [*operands, (output, square_type(b))])


def _transposed(b: Builder, tensor: str) -> str:
    sides = f"ins({tensor} : {square_type(b)}) outs({_empty(b)[0]} : {square_type(b)})"
    return b.define(f"linalg.transpose {sides} permutation = [1, 0]")


def _element_updated(b: Builder, tensor: str) -> str:
    place, element = _position(b), scalars.atom(b)
    if b.chance(0.7):
        old = b.define_data(f"tensor.extract {tensor}{place} : {square_type(b)}")
        element = scalars.combine(b, old, element)
    return b.define(f"tensor.insert {element} into {tensor}{place} : {square_type(b)}")


def _slice_updated(b: Builder, tensor: str) -> str:
    place, tile = f"{_position(b, 2)} [2, 2] [1, 1]", square_type(b, 2)
    operand = _slice(b, _tensor(b), f"{_position(b, 2)} [2, 2] [1, 1]")
    operands = [(operand, tile), (_slice(b, tensor, place), tile)]
    result = linalg_op(b, b.pick(("ij,ij", "ji,ij")), operands)
    return b.define(
        f"tensor.insert_slice {result} into {tensor}{place} : {tile} into {square_type(b)}"
    )


def _vector_updated(b: Builder, tensor: str) -> str:
    place, type, padding = _position(b), "vector<2x" + b.element + ">", scalars.atom(b)
    read = b.define(f"vector.transfer_read {tensor}{place}, {padding} : {square_type(b)}, {type}")
    splat = b.define(f"vector.broadcast {scalars.atom(b)} : {b.element} to {type}")
    vector = scalars.combine(b, read, splat, type)
    return b.define(f"vector.transfer_write {vector}, {tensor}{place} : {type}, {square_type(b)}")


def _overwritten(b: Builder, tensor: str) -> str:
    """Inserts that hide each other, or nearly, and that may put back what was there."""
    whole, tile, place = square_type(b), square_type(b, 2), _position(b, 2)
    first, kinds = tensor, [b.pick(("element", "slice", "vector")) for _ in range(2)]
    for _ in range(b.pick((1, 2, 2, 3))):
        source, kind = b.pick((tensor, first, _tensor(b), _tensor(b))), b.recent(kinds)
        origin, place = place, _position(b, 2) if b.chance(0.25) else place
        if kind == "element":
            part = b.define_data(f"tensor.extract {source}{origin} : {whole}")
            op = f"tensor.insert {part} into {tensor}{place} : {whole}"
        elif kind == "slice":
            part = _slice(b, source, f"{origin} [2, 2] [1, 1]")
            op = f"tensor.insert_slice {part} into {tensor}{place} [2, 2] [1, 1]"
            op += f" : {tile} into {whole}"
        else:
            type = f"vector<{b.pick(('2', '2', '3', '2x2'))}x{b.element}>"
            read = f"vector.transfer_read {source}{origin}, {scalars.atom(b)} : {whole}, {type}"
            op = f"vector.transfer_write {b.define(read)}, {tensor}{place} : {type}, {whole}"
        tensor = b.define(op)
        if b.chance(0.15):
            b.remember(tensors=tensor)
    return tensor


def _updated_in_loop(b: Builder, tensor: str) -> str:
    def step(carried: str) -> str:
        for _ in range(b.pick((1, 1, 2))):
            carried = b.pick((_element_updated, _slice_updated, _vector_updated))(b, carried)
        return carried

    require(not b.prefers_affine)  # Upstream cannot bufferize affine loops that carry tensors.
    return folded(b, any_bounds(b), tensor, square_type(b), step)


def tensor_expression(b: Builder) -> None:
    require(b.scope.work <= 12)
    steps: tuple[Callable[[Builder, str], str], ...]
    steps = (_linalg, _linalg, _linalg, _transposed, _element_updated, _slice_updated)
    steps += (_element_updated, _vector_updated, _overwritten, _overwritten)
    tensor = _tensor(b)
    for _ in range(b.pick((1, 2))):
        tensor = b.pick((*steps, _updated_in_loop, _updated_in_loop))(b, tensor)
    b.remember(tensors=tensor)
    if b.chance(0.4):
        publish(b, b.define_data(f"tensor.extract {tensor}{_position(b)} : {square_type(b)}"))
        return
    export(b, tensor, SQUARE)


def layers(b: Builder) -> None:
    """Contractions of any size, which may share their inputs and what they start from."""
    b.begin(30)
    require(b.scope.work <= 12)
    choices = [*b.sizes, b.pick(b.sizes) * 3, Form(constant=b.pick((32, 33)))]
    choices = b.rng.sample(choices, b.pick((1, 2)))
    made: list[tuple[list[Form], Operand]] = []

    def operand(sizes: list[Form], *, is_output: bool) -> Operand:
        extents = [Extent.of(size) for size in sizes]
        twins = [tensor for shape, tensor in made if shape == sizes]
        if twins and b.chance(0.35 if is_output else 0.7):
            return b.recent(twins)
        is_filled = b.chance(0.7 if is_output else 0.1) or not b.may_add_argument(write=False)
        name = _filled(b, *_empty(b, sizes)) if is_filled else _imported(b, extents)
        made.append((sizes, (name, _type(b, extents))))
        return made[-1][1]

    for _ in range(b.pick((1, 1, 2, 3))):
        pattern = b.pick(("ik,kj,ij", "ik,kj,ij", "ik,jk,ij", "ik,k,i", "ki,i", "ik,i", "ij,ij"))
        size = {loop: b.pick(choices) for loop in "ijk"}
        *inputs, output = ([size[loop] for loop in loops] for loops in pattern.split(","))
        require(b.scope.work * prod(max(Extent.of(n).sizes) for n in size.values()) <= MAX_WORK)
        operands = [operand(sizes, is_output=False) for sizes in inputs]
        operands.append(operand(output, is_output=True))
        made.append((output, (linalg_op(b, pattern, operands), operands[-1][1])))
    for sizes, (name, _) in [made[-1], *b.rng.sample(made[:-1], b.pick((0, 1)))]:
        b.attempt(partial(export, tensor=name, extents=[Extent.of(size) for size in sizes]))
