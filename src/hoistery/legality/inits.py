"""When ops that write may run once before a loop instead of in each iteration.

Together they must be an *init*: they leave the same state each time. That is so if their operands
are invariant, their writes are of the kind `INIT`, and whatever they read is either left alone by
the whole loop or was just written by themselves. The state must then last: nothing else in the
loop writes it, and nothing reads it before they have run for the first time.

One other writer is allowed. If a later op overwrites the same part in every iteration, before
anyone looks, then that part of the init is dead. That is the fill of a padded buffer.
"""

from itertools import islice

from hoistery.analysis.accesses import Access
from hoistery.analysis.facts import Facts
from hoistery.analysis.loop_walk import Level
from hoistery.analysis.loops import is_fixed_at
from hoistery.domains.footprint import known_to_cover
from hoistery.ir.mirror import Op, Value
from hoistery.legality import overlap
from hoistery.legality.verdict import YES, No, Reason, Verdict
from hoistery.semantics.description import Kind

_MAX_GROUP = 8
_MAX_LOOKS = 64


def visible_accesses(op: Op, facts: Facts) -> list[Access]:
    """Those of `op` and its regions, without those on buffers that live and die inside it."""
    if not op.regions:
        return list(facts.effects.own(op))
    return [
        access
        for access in facts.effects.of(op)
        if not (
            isinstance(access.base, Value)
            and access.base.is_inside(op)
            and facts.aliases.is_private(access.base)
        )
    ]


def group_ending_in(op: Op, level: Level) -> list[Op]:
    """`op`, after the earlier ops of its block that write the same memory, such as a fill."""
    group = {op: None}
    for access in visible_accesses(op, level.facts):
        others = level.summary.writes.on_same_base(access) if access.modifies else ()
        for other in islice(others, _MAX_GROUP):
            sibling = other.op.ancestor_in(op.block)
            if sibling is not None and sibling is not op and sibling.is_before(op):
                group[sibling] = None
    return op.block.in_order(group) if len(group) > 1 else [op]


def may_run_once(group: list[Op], level: Level) -> Verdict:
    facts = level.facts
    accesses = [access for member in group for access in visible_accesses(member, facts)]
    if len(accesses) > _MAX_LOOKS:
        return No(Reason.OVER_BUDGET, group[-1])
    own, writes = set(accesses), [access for access in accesses if access.modifies]
    verdict: Verdict = YES
    for access in accesses:
        if access.kind is Kind.INIT:
            verdict &= _state_lasts(access, own, group[-1], level)
        elif access.kind is not Kind.READ:
            return No(Reason.NOT_IDEMPOTENT, access.op)
        elif not any(_is_fed_by(access, write, facts) for write in writes):
            verdict &= _input_lasts(access, writes, level)
        if not verdict:
            break
    return verdict


def _input_lasts(read: Access, own_writes: list[Access], level: Level) -> Verdict:
    # Overlap is judged for equal induction variables, which is not enough within an own loop.
    for write in own_writes:
        if write.base == read.base and not _fixed(level.op, read, write):
            return No(Reason.NOT_IDEMPOTENT, write.op)
    return overlap.clear_of(read, level.summary.writes)


def _fixed(loop: Op, *accesses: Access) -> bool:
    return all(a.footprint is None or is_fixed_at(a.footprint, loop) for a in accesses)


def _is_fed_by(read: Access, write: Access, facts: Facts) -> bool:
    if not write.must or write.base != read.base:
        return False
    reader = read.op.ancestor_in(write.op.block)
    if reader is None or not (
        write.op.is_before(reader) or (read.op is write.op and write.stage < read.stage)
    ):
        return False
    if write.footprint is None or read.footprint is None:
        return write.footprint is None
    return known_to_cover(write.footprint, read.footprint, facts.prove)


def _state_lasts(init: Access, own: set[Access], last: Op, level: Level) -> Verdict:
    writes, verdict = level.summary.writes, _unread_until(last, init, own, level)
    for count, write in enumerate(writes.on_same_base(init) if verdict else ()):
        if write in own:
            continue
        is_later = write.op.block is last.block and last.is_before(write.op)
        if count >= _MAX_LOOKS or not (is_later and write.must and _fixed(level.op, write)):
            return overlap.refusal(write)
        if not (unread := _unread_until(write.op, write, own, level)):
            return overlap.refusal(write)
        verdict &= unread
    return verdict and verdict & overlap.clear_of_other_bases(init, writes)


def _unread_until(op: Op, cells: Access, own: set[Access], level: Level) -> Verdict:
    """Whether nothing else in an iteration reads `cells` before `op` has run."""
    reads = level.summary.reads
    for count, read in enumerate(reads.on_same_base(cells)):
        if count == _MAX_LOOKS or not (read in own or level.follows(read.op, op)):
            return overlap.refusal(read)
    others = list(islice(reads.on_other_bases(cells), _MAX_LOOKS))
    if len(others) < _MAX_LOOKS and all(level.follows(read.op, op) for read in others):
        return YES
    return overlap.clear_of_other_bases(cells, reads)
