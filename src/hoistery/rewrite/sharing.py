"""Putting the other side of a copy in the place of a temporary."""

from __future__ import annotations

from itertools import islice

from hoistery.analysis import bulk
from hoistery.analysis.buffers import is_unused, views_and_users
from hoistery.analysis.bulk import Temporary
from hoistery.analysis.facts import Facts
from hoistery.ir.mirror import Op, Value
from hoistery.legality.verdict import Verdict, Yes, tested_values
from hoistery.rewrite import buffers, substitution
from hoistery.rewrite.context import Context
from hoistery.rewrite.transfers import recipe

_MAX_WIDENING = 300


def in_the_way(temporary: Temporary, facts: Facts) -> Op | None:
    """An op that keeps `share` from being carried out."""
    _, copy, side, users, _ = temporary
    if _setup(temporary, facts) is None:
        return temporary.other.op or copy
    for user in users:
        if facts.describe(user).view or any(
            not a.enclosure for a in facts.effects.own(user) if a.base is temporary.buffer
        ):
            return user
    views, _ = views_and_users(temporary.buffer, facts)
    return substitution.objector(copy.operands[side], temporary.other, views, users, facts)


def _setup(temporary: Temporary, facts: Facts) -> tuple[Op | None, list[Op]] | None:
    """The allocation to move and the ops to copy, to have the other side at the first access."""
    first, other = temporary.stretch[0], temporary.other
    if first is temporary.copy:
        return None, []
    base, late = facts.aliases.base(other), None
    made = base.op if isinstance(base, Value) else None
    if made and made.block is first.block and not made.is_before(first):
        late, described = made, facts.describe(made)
        if described.allocation is None or described.pinned or late.skipped:
            return None
    needed = [*(late.operands if late else ()), other]
    ops = recipe(needed, first, facts, late.result if late else None)
    return None if ops is None else (late, ops)


def secure_widely(verdict: Yes, stretch: list[Op], context: Context) -> Verdict:
    """One guard for the work around the stretch too, which later guards can then join."""
    if not verdict.guards:
        return verdict
    sides = set(tested_values(verdict.guards))
    ends, room = [stretch[0], stretch[-1]], _MAX_WIDENING
    for end, step in enumerate(("previous", "next")):
        op = getattr(ends[end], step)
        while room > 0 and op and op.next and sides.isdisjoint(op.results):
            room -= 1 + len(list(islice(op.inside(), room)))
            if room < 0 or not _may_wrap(op, context.facts):
                break
            if op.regions or context.facts.describe(op).effects:
                ends[end] = op
            op = getattr(op, step)
    return context.secure(verdict, *ends) or context.secure(verdict, stretch[0], stretch[-1])


def _may_wrap(op: Op, facts: Facts) -> bool:
    described = facts.describe(op)
    if op.skipped or described.on_stack or not described.copyable or facts.effects.may_stop(op):
        return False
    return all(result.type.kind != "tensor" for result in op.results)


def share(temporary: Temporary, context: Context) -> None:
    facts, (buffer, copy, side, users, stretch) = context.facts, temporary
    # A guard may have moved the pure ops at the start of the stretch, but not its first access.
    setup = _setup(temporary, facts)
    assert setup is not None
    (late, ops), builder = setup, context.before(stretch[0], copy)
    mapping: dict[Value, Value] = {}
    if late is not None:
        for op in recipe(late.operands, stretch[0], facts) or ():
            builder.clone(op, mapping)
        context.editor.set_operands(late, [mapping.get(v, v) for v in late.operands])
        context.editor.move_before(late, stretch[0])
    views, _ = views_and_users(buffer, facts)
    for op in ops:
        builder.clone(op, mapping)
    other = mapping.get(temporary.other, temporary.other)
    substitution.substitute(builder, copy.operands[side], other, views, users)
    context.editor.erase(copy)
    for user in users:
        pair = bulk.copied(user, facts)
        if pair and facts.views.of(pair[0]) == facts.views.of(pair[1]):
            context.editor.erase(user)
    if is_unused(buffer, facts):
        buffers.erase(buffer, context)
