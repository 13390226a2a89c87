"""Pass `dse`: erase the writes that nothing can observe, and the buffers that are then unused.

A write goes if its cells hold that value already, if every path overwrites or frees them before it
may read them or stop, or if they are private and no later op reads them. Reads through buffers
that may overlap are ruled out by a guard, where the write runs often enough to pay for one.
An insert into a tensor goes if no user can tell: see `analysis.inserts`.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable

from hoistery.analysis import bulk
from hoistery.analysis.accesses import Access
from hoistery.analysis.aliases import Base
from hoistery.analysis.buffers import is_unused
from hoistery.analysis.contents import Contents, Uniform
from hoistery.analysis.facts import Facts
from hoistery.analysis.inserts import INSERTS, never_shows
from hoistery.analysis.overwrites import Overwrites
from hoistery.analysis.repeats import rewritten_alike
from hoistery.ir.mirror import Op
from hoistery.legality.overlap import unthreatened
from hoistery.legality.verdict import YES, Verdict
from hoistery.policy.memory import is_worth_trimming
from hoistery.rewrite import buffers
from hoistery.rewrite.context import Context
from hoistery.rewrite.guarding import secure_if_it_pays
from hoistery.semantics.description import Kind


def run(function: Op, context: Context) -> None:
    _run(function, context, may_guard=True)


def run_without_guards(function: Op, context: Context) -> None:
    _run(function, context, may_guard=False)


def _run(function: Op, context: Context, *, may_guard: bool) -> None:
    facts = context.facts
    _erase_dead_inserts(function, context)
    acting = [op for op in context.walk(function) if facts.describe(op).effects]
    if not acting:
        return
    writes = Counter(a.base for op in acting for a in facts.effects.own(op) if a.modifies)
    rewritten = {base for base, count in writes.items() if count > 1}
    if rewritten or any(map(facts.aliases.is_private, writes)):
        _DeadWrites(context, rewritten, may_guard=may_guard).overwrites.walk(function)
    if repeating := rewritten_alike([op for op in acting if not op.erased], facts):
        _IdleWrites(context, repeating).contents.walk(function)
    for op in reversed(acting):
        if op.erased or facts.describe(op).allocation is None or facts.describe(op).pinned:
            continue
        unused = facts.aliases.is_fresh(op.result) and is_unused(op.result, facts)
        if unused and context.apply("buffer", op, "is never read or written"):
            buffers.erase(op.result, context)


def _erase_dead_inserts(function: Op, context: Context) -> None:
    if context.program.names.isdisjoint(INSERTS):
        return
    for op in context.walk(function):
        if op.name not in INSERTS or not op.results or op.erased:
            continue
        write = context.facts.describe(op).transfer
        if write is None or not never_shows(op, write, context.facts):
            continue
        if context.apply("tensor", op, "inserts nothing that shows"):
            context.discard(op, [write.buffer])


class _DeadWrites:
    def __init__(self, context: Context, bases: set[Base], *, may_guard: bool) -> None:
        self.context, self.facts = context, context.facts
        self.may_guard = may_guard
        self.overwrites = Overwrites(context.facts, self.visit, bases)

    def visit(self, op: Op) -> bool:
        context, described = self.context, self.facts.describe(op)
        if described.pinned or described.may_stop or any(r.users for r in op.results):
            return False
        writes = [access for access in self.facts.effects.own(op) if access.modifies]
        if not writes:
            # An unused load would keep the stores before it.
            return context.is_dead(op) and self._erase(op, "unused", "does nothing")
        if op.regions and not (described.structured and _only_reads_inside(op, self.facts)):
            return False
        verdict: Verdict = YES
        rule, message = "unread", "writes what is never read"
        for write in writes:
            if write.kind is Kind.FREE:
                return False
            if self.overwrites.is_never_read(write):
                continue
            if (claims := self.overwrites.covering(write)) is None:
                return context.options.level > 1 and self._trim(write)
            rule, message = "overwritten", "is overwritten before anything reads it"
            for claim in claims:
                verdict &= unthreatened(write, self.overwrites.state.threats(claim), op)
        if not (verdict := secure_if_it_pays(verdict, op, context, may_guard=self.may_guard)):
            context.missed(op, "stays, though it is overwritten", verdict)
            return False
        return self._erase(op, rule, message)

    def _trim(self, write: Access) -> bool:
        """Shrink a fill to the cells that are not overwritten, as in padding."""
        op, context = write.op, self.context
        if write.footprint is None or (fill := bulk.filled(op, self.facts)) is None:
            return False
        scalar, target = fill
        if not target.type.scalar.is_number or not buffers.can_take_boxes(target):
            return False
        if (boxes := self.overwrites.spared(write.footprint)) is None:
            return False
        if not is_worth_trimming(target.type, [box.sizes for box in boxes], context.options):
            return False
        if context.apply("border", op, "fills only the cells that are not overwritten"):
            builder = context.before(op)
            for box in boxes:
                buffers.fill(builder, scalar, buffers.subview(builder, target, box))
            context.discard(op)
        return op.erased

    def _erase(self, op: Op, rule: str, message: str) -> bool:
        if self.context.apply(rule, op, message):
            self.context.discard(op)
        return op.erased


def _only_reads_inside(op: Op, facts: Facts) -> bool:
    for inner in op.inside():
        if inner.skipped or facts.describe(inner).may_stop or facts.is_anchored(inner):
            return False
        if any(access.modifies for access in facts.effects.own(inner)):
            return False
    return True


class _IdleWrites:
    def __init__(self, context: Context, bases: set[Base]) -> None:
        self.context = context
        self.contents = Contents(context.facts, self.visit, bases)

    def visit(self, access: Access, key: Hashable) -> bool:
        op, context = access.op, self.context
        if (value := bulk.written(op, context.facts)) is None or access.footprint is None:
            return False
        is_scalar = context.facts.describe(op).transfer is not None and not access.footprint.axes
        is_uniform = is_scalar or bool(op.regions)
        for claim, _, is_exact, through in self.contents.find(access.footprint, key):
            note = claim.note
            if isinstance(note, Uniform):
                same = note.value is value and is_uniform
            else:
                same = note is value and is_exact
            if not same or through:
                continue
            verdict = unthreatened(access, self.contents.state.threats(claim), claim.access.op)
            verdict = secure_if_it_pays(verdict, op, context, may_guard=False)
            if verdict and context.apply("idle", op, "writes what is there already"):
                context.editor.erase(op)
                return True
        return False
