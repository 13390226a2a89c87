"""Edits to buffers: filling one, viewing a part of one, and erasing one that nothing needs."""

from hoistery.analysis.buffers import views_and_users
from hoistery.domains.footprint_parts import Box
from hoistery.ir import attributes
from hoistery.ir.mirror import Op, Value
from hoistery.rewrite.builder import Builder
from hoistery.rewrite.context import Context
from hoistery.rewrite.substitution import may_take_subview, subview_type
from hoistery.semantics.structure import Size, Window


def fill(builder: Builder, scalar: Value, target: Value) -> Op:
    editor, held = builder.editor, {"operandSegmentSizes": attributes.segments(1, 1)}
    op = editor.create("linalg.fill", [scalar, target], [], held, builder.origin)
    body = editor.add_region(op, [scalar.type, scalar.type])
    body.link(editor.create("linalg.yield", body.arguments[:1], [], None, builder.origin), None)
    return builder.insert(op)


def can_take_boxes(memref: Value) -> bool:
    of = memref.type
    is_plain = of.is_static and of.layout != "other" and not of.memory_space
    return is_plain and may_take_subview(memref)


def subview(builder: Builder, memref: Value, box: Box) -> Value:
    (offsets, sizes), steps = box, [1] * len(box.sizes)
    window = Window(memref, offsets, sizes, steps, range(len(sizes)))
    return builder.value(
        "memref.subview",
        [memref],
        subview_type(memref.type, window, tuple(sizes)),
        static_offsets=attributes.array(offsets),
        static_sizes=attributes.array(sizes),
        static_strides=attributes.array(steps),
        operandSegmentSizes=attributes.segments(1, 0, 0, 0),
    )


def erase(buffer: Value, context: Context) -> None:
    """Erase a buffer that `is_unused`."""
    assert buffer.op is not None
    facts = context.facts
    views, others = views_and_users(buffer, facts)
    sizes = facts.describe(buffer.op).allocation or ()
    for op in others:
        size = facts.describe(op).linear
        known = [context.before(op).index(sizes[size.dim])] if isinstance(size, Size) else []
        context.editor.replace(op, known)
    for op in reversed(views):
        context.editor.erase(op)
    context.discard(buffer.op)
