"""Pass `copies`: a private temporary gives way to the other side of its copy.

One that is filled and then copied out is computed in place. One that is copied into and then only
read is replaced by its source. `legality.copies` argues for both.
"""

from __future__ import annotations

from collections import Counter

from hoistery.analysis import bulk
from hoistery.analysis.buffers import accesses_of
from hoistery.analysis.bulk import Temporary
from hoistery.ir.mirror import Op, Value
from hoistery.legality.copies import may_share, stretch_of
from hoistery.legality.verdict import No, Reason, Verdict
from hoistery.policy.memory import reason_to_keep
from hoistery.rewrite import sharing, substitution
from hoistery.rewrite.context import Context

_COPIES = ("memref.copy", "linalg.copy", "linalg.generic")
_MAX_TRIES_PER_BUFFER = 4
_USES_PER_OP = 8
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
    if blocker := sharing.in_the_way(temporary, facts):
        return No(Reason.UNSUPPORTED, blocker)
    if reason := reason_to_keep(temporary, facts, needs_guard=bool(verdict.guards)):
        return No(Reason.UNPROFITABLE, None, reason)
    if not (verdict := sharing.secure_widely(verdict, stretch, context)):
        return verdict
    rule, message = _RULES[side]
    if context.apply(rule, copy, message):
        sharing.share(temporary, context)
    return verdict
