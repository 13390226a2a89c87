"""When a private temporary and the other side of a copy may be one buffer.

The temporary's accesses lie in one stretch of the copy's block, and see nothing from an earlier
run of it. If it is copied out, nothing else may touch the target from the first access to the
copy, and the copy must be reached. After the copy, both only stand for the same content: so
neither may be written until the last access.
"""

from __future__ import annotations

from hoistery.analysis import bulk
from hoistery.analysis.accesses import Access
from hoistery.analysis.bulk import Temporary
from hoistery.analysis.facts import Facts
from hoistery.domains.footprint import known_to_cover
from hoistery.ir.mirror import Op
from hoistery.legality import overlap
from hoistery.legality.verdict import YES, No, Reason, Verdict

_MAX_STRETCH = 512


def stretch_of(users: list[Op], copy: Op) -> list[Op] | No:
    holders = {copy: None}
    for user in users:
        if (holder := user.ancestor_in(copy.block)) is None:
            return No(Reason.MAY_BE_READ, user, "this op uses the temporary from another block")
        holders[holder] = None
    ordered = copy.block.in_order(holders)
    stretch = ordered[:1]
    while stretch[-1] is not ordered[-1]:
        if len(stretch) == _MAX_STRETCH:
            return No(Reason.OVER_BUDGET)
        assert stretch[-1].next is not None
        stretch.append(stretch[-1].next)
    return stretch


def may_share(temporary: Temporary, facts: Facts) -> Verdict:
    buffer, copy, side, _, stretch = temporary
    own, other = (facts.effects.own(copy)[k] for k in (side, 1 - side))
    assert other.footprint is not None
    if other.base is buffer or not other.footprint.frame.distinct_cells:
        return No(Reason.UNSUPPORTED, copy)
    position = stretch.index(copy)
    before, after = stretch[:position], facts.effects.summarise(stretch[position + 1 :])
    if (write := next(after.writes.on_same_base(own), None)) is not None:
        return overlap.refusal(write)
    verdict = overlap.clear_of(other, after.writes)
    if not verdict or not before:
        return verdict
    if side == 1:
        return No(Reason.MAY_BE_OVERWRITTEN, before[0], "this op uses the temporary first")
    return verdict & _may_write_early(temporary, before, other, facts)


def _may_write_early(temporary: Temporary, ops: list[Op], target: Access, facts: Facts) -> Verdict:
    summary = facts.effects.summarise(ops)
    if stopper := next(iter(summary.stoppers), None):
        return No(Reason.MAY_STOP, stopper)
    if reader := _tensor_user(ops, facts):
        return No(Reason.MAY_BE_READ, reader, "this op uses a tensor that may be the target")
    if not (verdict := _starts_afresh(temporary, facts)):
        return verdict
    verdict = overlap.clear_of(target, summary.writes)
    return verdict & overlap.clear_of(
        target, summary.reads, lambda read: _is_updated_in_place(read, temporary, facts)
    )


def _tensor_user(ops: list[Op], facts: Facts) -> Op | None:
    """Once it is bufferized, the result of `to_tensor` is its buffer, though no effect says so."""
    for op in ops if "bufferization.to_tensor" in facts.program.names else ():
        for inner in op.walk():
            if any(operand.type.kind == "tensor" for operand in inner.operands):
                return inner
    return None


def _starts_afresh(temporary: Temporary, facts: Facts) -> Verdict:
    """Whether nothing that an earlier run of the stretch left in the buffer can be read."""
    buffer, block, first = temporary.buffer, temporary.copy.block, temporary.stretch[0]
    while block is not buffer.block:
        if len(block.region) > 1 or facts.describe(block.parent).regions not in ("branch", "once"):
            break
        block = block.parent.block
    else:
        return YES
    whole = facts.views.of(buffer)
    accesses = [access for access in facts.effects.of(first) if access.base is buffer]
    if all(
        a.op is first
        and a.modifies
        and a.must
        and a.footprint
        and known_to_cover(a.footprint, whole)
        for a in accesses
    ):
        return YES
    return No(Reason.MAY_BE_READ, first, "this op may read what an earlier iteration left")


def _is_updated_in_place(read: Access, temporary: Temporary, facts: Facts) -> bool:
    """Whether the first access computes each cell from the one that it will be copied to."""
    op, views = temporary.stretch[0], facts.views
    own, other = (views.of(operand) for operand in temporary.copy.operands)
    if read.op is not op or read.footprint != other or views.of(op.operands[-1]) != own:
        return False
    if bulk.copied(op, facts):
        return True
    structured = facts.describe(op).structured
    on_buffer = [access for access in facts.effects.of(op) if access.base is temporary.buffer]
    if structured is None or len(on_buffer) != 1 or not on_buffer[0].must:
        return False
    pairs = zip(op.operands, structured.maps, strict=True)
    return all(m.results == structured.maps[-1].results for v, m in pairs if v is read.operand)
