"""What is done to a buffer, through all its views."""

from __future__ import annotations

from typing import NamedTuple

from hoistery.analysis.facts import Facts
from hoistery.ir.mirror import Op, Value
from hoistery.semantics.description import Kind
from hoistery.semantics.structure import Size


class BufferUses(NamedTuple):
    views: list[Value]
    """The buffer and every view of it, each after its source."""
    writers: list[Op]
    readers: list[Op]
    frees: list[Op]


def uses_of(buffer: Value, facts: Facts) -> BufferUses | None:
    """All that is done to a buffer through this value. None if it escapes."""
    if facts.aliases.escape(buffer) is not None:
        return None
    uses = BufferUses([buffer], [], [], [])
    for view in uses.views:
        for user in view.users:
            described = facts.describe(user)
            kinds = [effect.kind for effect in described.effects if effect.on in (view, None)]
            if described.view and described.view.source is view:
                uses.views.append(user.result)
            if Kind.FREE in kinds:
                uses.frees.append(user)
            elif Kind.WRITE in kinds or Kind.INIT in kinds:
                uses.writers.append(user)
            elif kinds:
                uses.readers.append(user)
    return uses


def views_and_users(buffer: Value, facts: Facts) -> tuple[list[Op], list[Op]]:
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


def accesses_of(buffer: Value, facts: Facts) -> list[Op]:
    """The ops that do more with it than view, measure or free it."""
    _, users = views_and_users(buffer, facts)
    return [op for op in users if op.name != "memref.dim" and not only_frees(op, facts)]


def only_frees(op: Op, facts: Facts) -> bool:
    described = facts.describe(op)
    kinds = [effect.kind for effect in described.effects]
    return kinds == [Kind.FREE] and not (described.pinned or described.callee or op.results)


def is_unused(buffer: Value, facts: Facts) -> bool:
    """Whether a fresh buffer is only viewed, measured and freed."""
    assert buffer.op is not None
    views, others = views_and_users(buffer, facts)
    if any(op.skipped for op in (buffer.op, *views, *others)):
        return False
    return all(only_frees(op, facts) or _measured(op, facts) is buffer for op in others)


def _measured(op: Op, facts: Facts) -> Value | None:
    size = facts.describe(op).linear
    return size.value if isinstance(size, Size) else None
