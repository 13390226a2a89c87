"""The ops that take, from a value that some cells hold, what a load of some of them would give."""

from __future__ import annotations

from math import prod
from typing import NamedTuple

from hoistery.domains.footprint import Axis, Footprint
from hoistery.domains.footprint_parts import Position, position_in
from hoistery.domains.linear import ONE
from hoistery.ir import attributes, types
from hoistery.ir.attributes import Attribute
from hoistery.ir.mirror import Value
from hoistery.ir.types import Type
from hoistery.rewrite.builder import Builder


class Step(NamedTuple):
    name: str
    result: Type
    held: tuple[tuple[str, Attribute], ...] = ()


def take(builder: Builder, value: Value, steps: list[Step]) -> Value:
    for name, result, held in steps:
        if result is not value.type or name == "vector.transpose":
            value = builder.value(name, [value], result, **dict(held))
    return value


def spread(held: Type, wanted: Type) -> list[Step] | None:
    """From a scalar that every cell holds."""
    is_splat = wanted.kind == "vector" and wanted.element is held
    return [Step("vector.broadcast", wanted)] if is_splat or held is wanted else None


def reshape(held: Type, wanted: Type) -> list[Step] | None:
    """From a value that the same cells hold in the same order."""
    if held is wanted:
        return []
    if held.kind != "vector":
        return spread(held, wanted)
    if not (held.is_static and wanted.is_static and held.scalar is wanted.scalar):
        return None
    if wanted is held.element:
        return [_extract([0] * len(held.shape), wanted)]
    return [Step("vector.shape_cast", wanted)] if held.shape and wanted.shape else None


def part(held: Type, outer: Footprint, wanted: Type, inner: Footprint) -> list[Step] | None:
    """From a vector in the cells `outer`, which cover `inner`."""
    if held.kind != "vector" or not held.is_static or len(held.shape) != len(outer.axes):
        return None
    if not held.shape or wanted.kind == "tensor" or wanted.scalar is not held.element:
        return None
    steps, position = [], position_in(outer, inner)
    if position is None and (position := _by_address(outer, inner)):
        held = _vector([prod(n or 1 for n in held.shape)], held)
        steps.append(Step("vector.shape_cast", held))
    if position is None or any(index.terms for index in position.indices):
        return None
    offsets, sizes = [index.constant for index in position.indices], [1] * len(held.shape)
    for dim, count, step in position.axes:
        if count.terms or step != ONE:
            return None
        if dim is not None:
            sizes[dim] = count.constant
    if any(
        o < 0 or o + n > (size or 0) for o, n, size in zip(offsets, sizes, held.shape, strict=True)
    ):
        return None
    order = [axis.dim for axis in position.axes if axis.dim is not None]
    if not order:
        return [*steps, _extract(offsets, held.scalar), Step("vector.broadcast", wanted)]
    box = zip(("offsets", "sizes", "strides"), (offsets, sizes, [1] * len(sizes)), strict=True)
    held_box = tuple((name, attributes.literal(str(row), tuple(row))) for name, row in box)
    steps.append(Step("vector.extract_strided_slice", _vector(sizes, held), held_box))
    if order != (ascending := sorted(order)):
        permutation = (("permutation", attributes.array(map(ascending.index, order))),)
        steps.append(Step("vector.shape_cast", _vector([sizes[k] for k in ascending], held)))
        steps.append(
            Step("vector.transpose", _vector([sizes[k] for k in order], held), permutation)
        )
    unrepeated = [1 if axis.dim is None else sizes[axis.dim] for axis in position.axes]
    steps.append(Step("vector.shape_cast", _vector(unrepeated, held)))
    return [*steps, Step("vector.broadcast", wanted)]


def _by_address(outer: Footprint, inner: Footprint) -> Position | None:
    """The position in a flattened `outer`, if that and `inner` are both contiguous."""
    starts = []
    for footprint in (outer, inner):
        if (layout := footprint.layout()) is None:
            return None
        run = ONE
        for count, stride in zip(footprint.sizes[::-1], layout.strides[::-1], strict=True):
            if count != ONE and stride != run:
                return None
            run *= count
        starts.append(layout.offset)
    if sum(count != ONE for count in inner.sizes) > 1:
        return None
    axes = [Axis(None if count == ONE else 0, count) for count in inner.sizes]
    return Position([starts[1] - starts[0]], axes)


def _vector(shape: list[int], model: Type) -> Type:
    return types.shaped("vector", tuple(shape), model.scalar)


def _extract(position: list[int], element: Type) -> Step:
    return Step("vector.extract", element, (("static_position", attributes.array(position)),))
