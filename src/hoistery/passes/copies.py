"""Pass `copies`: a private temporary gives way to the other side of its copy.

One that is filled and then copied out is computed in place. One that is copied into and then only
read is replaced by its source. `legality.copies` argues for both.
"""

from __future__ import annotations

from collections import Counter
from itertools import islice

from hoistery.analysis import bulk
from hoistery.analysis.buffers import accesses_of, is_unused, views_and_users
from hoistery.analysis.bulk import Temporary
from hoistery.analysis.facts import Facts
from hoistery.ir.mirror import Op, Value
from hoistery.legality.copies import may_share, stretch_of
from hoistery.legality.verdict import Disjoint, No, Reason, Verdict, Yes
from hoistery.policy.memory import reason_to_keep
from hoistery.rewrite import buffers, substitution
from hoistery.rewrite.context import Context
from hoistery.rewrite.transfers import recipe

_COPIES = ("memref.copy", "linalg.copy", "linalg.generic")
_MAX_TRIES_PER_BUFFER = 4
_USES_PER_OP = 8
_MAX_WIDENING = 300
_RULES = (
    ("in-place", "goes: its source is computed where it was copied to"),
    ("source", "goes: its source is read instead"),
)


def run(function: Op, context: Context) -> None:
    names, facts = context.program.names, context.facts
    if names.isdisjoint(_COPIES) or names.isdisjoint(("memref.alloc", "memref.alloca")):
        return
    tries: Counter[Value] = Counter()
    ops = context.walk(function)
    budget = _USES_PER_OP * len(ops)  # Along a chain of copies, each buffer inherits the uses.
    for op in ops:
        if op.name not in _COPIES or op.erased or not bulk.copied(op, facts):
            continue
        refusal = None
        for side in (1, 0):
            buffer, _ = substitution.renamed(op.operands[side])
            if buffer.op is None or facts.describe(buffer.op).allocation is None:
                continue
            tries[buffer] += 1
            budget -= len(buffer.users)
            if tries[buffer] > _MAX_TRIES_PER_BUFFER or budget < 0:
                refusal = No(Reason.OVER_BUDGET)
                continue
            if verdict := _remove(op, side, buffer, context):
                break
            refusal = verdict
        else:
            if refusal is not None:
                context.missed(op, "stays", refusal)


def _remove(copy: Op, side: int, buffer: Value, context: Context) -> Verdict:
    facts = context.facts
    if not facts.aliases.is_private(buffer):
        return No(Reason.ESCAPES, facts.aliases.escape(buffer))
    if facts.describe(copy.parent).regions in ("unknown", "module") or facts.on_accelerator(copy):
        return No(Reason.UNSUPPORTED, copy.parent)
    users = [op for op in accesses_of(buffer, facts) if op is not copy]
    if isinstance(stretch := stretch_of(users, copy), No):
        return stretch
    temporary = Temporary(buffer, copy, side, users, stretch)
    if not (verdict := may_share(temporary, facts)):
        return verdict
    if blocker := _in_the_way(temporary, facts):
        return No(Reason.UNSUPPORTED, blocker)
    if reason := reason_to_keep(temporary, facts, needs_guard=bool(verdict.guards)):
        return No(Reason.UNPROFITABLE, None, reason)
    if not (verdict := _secure(verdict, stretch, context)):
        return verdict
    if context.apply(_RULES[side][0], copy, _RULES[side][1]):
        _share(temporary, context)
    return verdict


def _in_the_way(temporary: Temporary, facts: Facts) -> Op | None:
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
    if isinstance(base, Value) and base.op and not base.is_visible_at(first):
        late, described = base.op, facts.describe(base.op)
        movable = described.allocation is not None and not (described.pinned or late.skipped)
        if not movable or late.block is not first.block:
            return None
    needed = [*(late.operands if late else ()), other]
    ops = recipe(needed, first, facts, late.result if late else None)
    return None if ops is None else (late, ops)


def _secure(verdict: Yes, stretch: list[Op], context: Context) -> Verdict:
    """One guard for the work around the stretch too, which later guards can then join."""
    if not verdict.guards:
        return verdict
    sides = {s for guard in verdict.guards if isinstance(guard, Disjoint) for s in guard}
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


def _share(temporary: Temporary, context: Context) -> None:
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
