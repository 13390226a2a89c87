"""Edits to whole buffers: filling one, and erasing one that nothing needs."""

from hoistery.analysis.buffers import views_and_users
from hoistery.ir import attributes
from hoistery.ir.mirror import Op, Value
from hoistery.rewrite.builder import Builder
from hoistery.rewrite.context import Context
from hoistery.semantics.structure import Size


def fill(builder: Builder, scalar: Value, target: Value) -> Op:
    editor, held = builder.editor, {"operandSegmentSizes": attributes.segments(1, 1)}
    op = editor.create("linalg.fill", [scalar, target], [], held, builder.origin)
    body = editor.add_region(op, [scalar.type, scalar.type])
    body.link(editor.create("linalg.yield", body.arguments[:1], [], None, builder.origin), None)
    return builder.insert(op)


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
