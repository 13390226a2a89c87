"""Edits to whole buffers: filling one, and erasing one that nothing needs."""

from hoistery.analysis.facts import Facts
from hoistery.ir import attributes
from hoistery.ir.mirror import Op, Value
from hoistery.rewrite.builder import Builder
from hoistery.rewrite.context import Context
from hoistery.semantics.description import Kind
from hoistery.semantics.structure import Size


def fill(builder: Builder, scalar: Value, target: Value) -> Op:
    editor, held = builder.editor, {"operandSegmentSizes": attributes.segments(1, 1)}
    op = editor.create("linalg.fill", [scalar, target], [], held, builder.origin)
    body = editor.add_region(op, [scalar.type, scalar.type])
    body.link(editor.create("linalg.yield", body.arguments[:1], [], None, builder.origin), None)
    return builder.insert(op)


def uses(buffer: Value, facts: Facts) -> tuple[list[Op], list[Op]]:
    """The views of `buffer`, each after its source, and the other ops that use any of them."""
    views: list[Op] = []
    others: dict[Op, None] = {}
    pending = [buffer]
    while pending:
        value = pending.pop()
        for user in value.users:
            described = facts.describe(user)
            is_view = described.view is not None and described.view.source is value
            if is_view and len(user.results) == 1 and not described.effects:
                views.append(user)
                pending.append(user.result)
            else:
                others[user] = None
    return views, list(others)


def is_free(op: Op, facts: Facts) -> bool:
    """Whether `op` frees a buffer and does nothing else."""
    described = facts.describe(op)
    kinds = [effect.kind for effect in described.effects]
    return kinds == [Kind.FREE] and not (described.pinned or described.callee or op.results)


def is_unused(buffer: Value, facts: Facts) -> bool:
    """Whether a fresh buffer is only viewed, measured and freed."""
    assert buffer.op is not None
    views, others = uses(buffer, facts)
    if any(op.skipped for op in (buffer.op, *views, *others)):
        return False
    return all(is_free(op, facts) or _measured(op, facts) is buffer for op in others)


def _measured(op: Op, facts: Facts) -> Value | None:
    size = facts.describe(op).linear
    return size.value if isinstance(size, Size) else None


def erase(buffer: Value, context: Context) -> None:
    """Erase a buffer that `is_unused`."""
    assert buffer.op is not None
    facts = context.facts
    views, others = uses(buffer, facts)
    sizes = facts.describe(buffer.op).allocation or ()
    for op in others:
        size = facts.describe(op).linear
        known = [context.before(op).index(sizes[size.dim])] if isinstance(size, Size) else []
        context.editor.replace(op, known)
    for op in reversed(views):
        context.editor.erase(op)
    context.discard(buffer.op)
