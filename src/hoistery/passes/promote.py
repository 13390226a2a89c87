"""Pass `promote`: a cell or vector tile that a loop stores to becomes an `iter_arg`.

`legality.promotion` argues for it. Loops are visited outermost first, and the value is threaded
through the loops and branches inside, so a cell leaves a whole nest in one step.
`promote_tensors` does the like for tensors.
"""

from __future__ import annotations

from hoistery.analysis.accesses import Access
from hoistery.ir.mirror import Op, Value
from hoistery.ir.types import I1, INDEX
from hoistery.legality.promotion import cells_stored_in, may_promote
from hoistery.legality.verdict import No, Reason, Verdict
from hoistery.passes.promote_tensors import promote_parts
from hoistery.policy.hoisting import HoistingPolicy
from hoistery.rewrite import carrying, lifting, masks
from hoistery.rewrite.builder import has_zero
from hoistery.rewrite.context import Context
from hoistery.rewrite.threader import Threader
from hoistery.rewrite.transfers import can_pad, load_ahead, recipe
from hoistery.semantics.structure import Loop, Transfer

_MAX_PER_LOOP = 64


def run(function: Op, context: Context) -> None:
    policy = context.hoisting_policy()
    if "vector.mask" in context.program.names:
        _unwrap_masks(function, context)
    for loop in context.walk(function):
        if loop.name not in carrying.LOOPS or loop.erased:
            continue
        if loop.results and loop.name != "scf.while":
            promote_parts(loop, context, policy)
        for found in cells_stored_in(loop, context.facts)[:_MAX_PER_LOOP]:
            # An earlier promotion may have replaced an operand, and so the access.
            group = [context.facts.effects.own(a.op)[0] for a in found if not a.op.erased]
            verdict = _promote(group, loop, context, policy)
            if not verdict:
                context.missed(group[0].op, "stores to memory in each iteration", verdict, loop)


def _unwrap_masks(function: Op, context: Context) -> None:
    """Only directly in a loop, and with a mask from outside it, can that lead to a promotion."""
    for op in context.walk(function):
        transfer, loop = masks.masked_transfer(op), op.parent
        if transfer is None or loop.name not in carrying.LOOPS:
            continue
        is_fixed = not any(v.is_inside(loop) for v in op.captured() if v.type.scalar in (I1, INDEX))
        if is_fixed and context.apply("mask", transfer, "takes its mask as an operand", loop):
            masks.unwrap(op, transfer, context)


def _promote(group: list[Access], loop: Op, context: Context, policy: HoistingPolicy) -> Verdict:
    facts = context.facts
    transfers = {a.op: transfer for a in group if (transfer := facts.describe(a.op).transfer)}
    store = group[0].op
    load = next((access.op for access in group if not access.modifies), None)
    stored = transfers[store].stored
    assert stored is not None
    held, position = stored.type, store.operands.index(stored)
    verdict, only_if = may_promote(group, loop, facts)
    if not verdict:
        return verdict
    if blocker := _in_the_way(transfers, loop):
        is_parallel = (facts.describe(blocker).loop or Loop()).parallel
        return No(Reason.PARALLEL if is_parallel else Reason.UNSUPPORTED, blocker)
    if not has_zero(held):
        return No(Reason.UNSUPPORTED, store, "only numbers and vectors are kept in values")
    if objection := policy.objection_to_carrying(held, list(transfers)):
        return No(Reason.UNPROFITABLE, None, objection)
    needed = [v for k, v in enumerate(store.operands) if k != position]
    if (setup := recipe(needed + (load.operands if load else []), loop, facts)) is None:
        return No(Reason.UNSUPPORTED, store)
    if not (verdict := context.secure(verdict, loop)):
        return verdict
    if not context.apply("promote", store, "is kept in a value while the loop runs", loop):
        return verdict
    before = context.before(loop, store)
    mapping: dict[Value, Value] = {}
    for op in setup:
        before.clone(op, mapping)
    touched = lifting.all_run(only_if, before)
    # Without a load, nothing looks at the first value.
    first = load_ahead(load, touched, before, mapping) if load else before.constant(0, held)
    final = Threader(transfers, loop, context).through(loop, first)
    after = context.after(loop, store)
    after = after.arm(after.branch(touched)) if touched else after
    context.editor.set_operand(after.clone(store, mapping), position, final)
    for op in transfers:
        if not op.erased:
            context.discard(op)
    return verdict


def _in_the_way(transfers: dict[Op, Transfer], loop: Op) -> Op | None:
    """An op that a value cannot be threaded through or to."""
    for op, transfer in transfers.items():
        if op.skipped or not can_pad(transfer):
            return op
        for around in op.ancestors():
            if around is loop:
                break
            if around.skipped or around.name not in carrying.LOOPS + carrying.BRANCHES:
                return around
    return None
