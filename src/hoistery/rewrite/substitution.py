"""Making the users of one buffer use another of the same shape, whose layout may differ."""

from __future__ import annotations

from hoistery.analysis.facts import Facts
from hoistery.ir import attributes, types
from hoistery.ir.mirror import Op, Value
from hoistery.ir.types import Shape, Type
from hoistery.rewrite.builder import Builder
from hoistery.semantics.structure import Index, Opaque, Window

_RESHAPES = ("memref.collapse_shape", "memref.expand_shape")


def renamed(memref: Value) -> tuple[Value, Op | None]:
    """The memref that this is all of, behind casts and at most one static reshape; and that op."""
    while memref.op and memref.op.name == "memref.cast" and memref.op.operands[0].type.ranked:
        memref = memref.op.operands[0]
    op = memref.op
    if op and op.name in _RESHAPES and memref.type.is_static and op.operands[0].type.is_static:
        return op.operands[0], op
    return memref, None


def objector(
    view: Value, memref: Value, views: list[Op], users: list[Op], facts: Facts
) -> Op | None:
    """An op that could not take `memref` in the place of `view`."""
    (buffer, reshape), other = renamed(view), memref.type
    assert buffer.op is not None
    for op in (*views, *users):
        promises = "alignment" in op.attributes or op.name == "memref.assume_alignment"
        promises |= isinstance(facts.describe(op).view, Opaque)  # It may need the alignment too.
        if promises or facts.opted_out(op):
            return op
    plain = buffer.type.layout == "identity" and buffer.type.memory_space == other.memory_space
    sizes = zip((reshape.result if reshape else buffer).type.shape, other.shape, strict=True)
    if not plain or any(None not in pair and pair[0] != pair[1] for pair in sizes):
        return buffer.op
    if other.layout == "identity":
        return None
    if reshape or other.layout != "strided" or other.memory_space:
        return reshape or buffer.op
    for op in views:
        is_cast = op.name == "memref.cast" and op.result.type.ranked
        is_window = isinstance(facts.describe(op).view, Window)
        if not (is_cast or (is_window and may_take_subview(memref))):
            return op
    return next((op for op in users if not _takes_any_layout(op, other, facts)), None)


def _takes_any_layout(op: Op, other: Type, facts: Facts) -> bool:
    described = facts.describe(op)
    if described.transfer:
        is_scalar = op.name in ("memref.load", "memref.store", "affine.load", "affine.store")
        return is_scalar or other.strides[-1:] == (1,)
    return described.structured is not None or op.name == "memref.copy"


def substitute(
    builder: Builder, view: Value, other: Value, views: list[Op], users: list[Op]
) -> None:
    """Put `other` for `view` in `users`, which all come after the place of `builder`."""
    buffer, reshape = renamed(view)
    other = _cast(builder, other, (reshape.result if reshape else buffer).type)
    if reshape is not None:
        other = _reshaped_back(builder, other, reshape)
    needed = {operand for user in users for operand in user.operands}
    for op in reversed(views):
        if op.result in needed:
            needed.add(op.operands[0])
    mapping = {buffer: other}
    for op in views:
        if op.result in needed:
            holder = op.ancestor_in(builder.anchor.block)
            is_later = holder is not None and not holder.is_before(builder.anchor)
            here = builder.context.before(op) if is_later else builder
            mapping[op.result] = _view_again(here, op, mapping[op.operands[0]])
    for user in users:
        builder.editor.set_operands(user, [mapping.get(value, value) for value in user.operands])


def _cast(builder: Builder, memref: Value, model: Type) -> Value:
    """With the sizes that `model` states, and its own layout."""
    of = memref.type
    if of.shape == model.shape:
        return memref
    if of.layout == "strided":
        model = types.strided(model.shape, of.scalar, of.strides, of.offset)
    elif model.layout != "identity":
        model = types.shaped("memref", model.shape, of.scalar)
    return builder.value("memref.cast", [memref], model)


def _reshaped_back(builder: Builder, memref: Value, reshape: Op) -> Value:
    of, held = reshape.operands[0].type, {"reassociation": reshape.attributes["reassociation"]}
    if reshape.name == "memref.expand_shape":
        return builder.value("memref.collapse_shape", [memref], of, **held)
    held["static_output_shape"] = attributes.array(size or 0 for size in of.shape)
    return builder.value("memref.expand_shape", [memref], of, **held)


def _view_again(builder: Builder, op: Op, source: Value) -> Value:
    if source.type is op.operands[0].type:
        return builder.clone(op, {op.operands[0]: source}).result
    window = builder.context.facts.describe(op).view
    if not isinstance(window, Window):
        return _cast(builder, source, op.result.type)
    result = subview_type(source.type, window, op.result.type.shape)
    return builder.value(op.name, [source, *op.operands[1:]], result, **op.attributes)


def may_take_subview(memref: Value) -> bool:
    """MLIR 22 cannot lower a subview of a view whose offset depends on an affine loop."""
    if memref.op is None or memref.type.offset is not None:
        return True
    return not any(op.name in ("affine.for", "affine.parallel") for op in memref.op.ancestors())


def subview_type(source: Type, window: Window, shape: Shape) -> Type:
    offset, strides = source.offset, source.strides
    if source.layout == "identity":
        run: int | None = 1
        for size in reversed(source.shape):
            strides, run = (run, *strides), _times(size, run)
    for start, stride in zip(window.offsets, strides, strict=True):
        term = _times(start, stride)
        offset = None if offset is None or term is None else offset + term
    kept = tuple(_times(window.strides[dim], strides[dim]) for dim in window.kept)
    return types.strided(shape, source.scalar, kept, offset)


def _times(index: Index | None, stride: int | None) -> int | None:
    """As MLIR infers the type of a subview: zero times anything is known."""
    if index == 0 or stride == 0:
        return 0
    return index * stride if isinstance(index, int) and stride is not None else None
