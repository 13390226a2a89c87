"""How far out of the loops around it an op may move, given that its operands are invariant.

An op that is safe and writes nothing may run where the original did not. Any other must be certain
to run in the first iteration, before anything that could stop the program; loops that may not run
are then tested. Either way, the loop must leave alone what the op reads. Writes must also pass
`inits.may_run_once`, and never leave a parallel loop, where scratch would become shared.

An allocation may leave if its buffer stays within an iteration, whose first content is undefined
anyway. Its deallocation then moves to after the loop.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from hoistery.analysis.accesses import Access
from hoistery.analysis.facts import Facts
from hoistery.analysis.loop_walk import Level, LoopWalk
from hoistery.analysis.loops import bound_values
from hoistery.ir.mirror import Op
from hoistery.legality import inits, overlap
from hoistery.legality.speculation import known_safe_at
from hoistery.legality.verdict import YES, No, Reason, Verdict
from hoistery.semantics.description import ANYTHING, Description, Kind


class Move(NamedTuple):
    """A place that an op may go to: before `levels[depth]`."""

    depth: int
    verdict: Verdict
    only_if: tuple[Level, ...] = ()
    """The loops, outermost first, that must be tested to run, unless the op may be speculated."""


def moves(group: list[Op], walk: LoopWalk, outermost: int) -> Iterator[Move]:
    """The places for `group`, from the innermost loop outwards. Only the last can be a refusal."""
    accesses = [access for member in group for access in inits.visible_accesses(member, walk.facts)]
    doubt: No | None = None
    untested: tuple[Level, ...] = ()
    bounded_at = 0
    for depth in range(len(walk.levels) - 1, outermost - 1, -1):
        level = walk.levels[depth]
        if doubt is None and (doubt := _doubt(level)) is None:
            if bounded_at > depth:  # The test of an inner loop cannot be made out here.
                doubt = No(Reason.MAY_NOT_RUN, untested[0].op)
            elif not level.runs:
                untested = (level, *untested)
                bounded_at = max([bounded_at, *map(walk.depth, bound_values(level.op, walk.facts))])
        verdict = _memory_allows(group, accesses, level)
        if verdict and doubt is not None and not may_speculate(group, level):
            verdict = doubt
        yield Move(depth, verdict, untested if doubt is None else ())
        if not verdict:
            return


def may_speculate(group: list[Op], level: Level) -> bool:
    """Whether it is harmless to run `group` before `level`, even where the original did not."""
    op, facts = group[-1], level.facts
    if any(access.modifies for access in inits.visible_accesses(op, facts)):
        return False
    return known_safe_at(op, level.op, facts)


def _memory_allows(group: list[Op], accesses: list[Access], level: Level) -> Verdict:
    if not accesses:
        return YES
    if not level.is_adjacent:
        return No(Reason.UNSUPPORTED, level.op, "other blocks lie between this branch and the loop")
    if level.loop.parallel and any(access.kind is not Kind.READ for access in accesses):
        return No(Reason.PARALLEL, level.op)
    if any(access.modifies for access in accesses):
        return inits.may_run_once(group, level)
    verdict: Verdict = YES
    for access in accesses:
        if verdict and access.kind is Kind.READ:
            verdict &= overlap.clear_of(access, level.summary.writes)
    return verdict


def _doubt(level: Level) -> No | None:
    """Why the op might not run first in `level`, even if the loops around it are tested."""
    if level.condition is not None:
        return No(Reason.CONDITIONAL, level.condition)
    if stopper := level.stopper:
        return No(Reason.MAY_STOP, stopper)
    if not (level.runs or level.can_be_tested):
        return No(Reason.MAY_NOT_RUN, level.op)
    return None


def why_pinned(op: Op, facts: Facts) -> No:
    return No(Reason.UNKNOWN_OP if facts.describe(op).effects == ANYTHING else Reason.PINNED, op)


def may_move_at_all(op: Op, facts: Facts) -> Verdict:
    """For an op that is not pinned, and is no plain allocation."""
    if facts.effects.may_stop(op):
        return No(Reason.MAY_STOP, op)
    for inner in op.inside() if op.regions else ():
        if facts.is_anchored(inner):
            return No(Reason.PINNED, inner)
    for access in inits.visible_accesses(op, facts):
        if access.kind is Kind.ALLOCATE:
            return No(Reason.ESCAPES, access.op)
    return YES


def with_earlier_writers(op: Op, depth: int, walk: LoopWalk) -> tuple[list[Op], int]:
    """A fill and the op that adds to it are an init together, though neither is alone.

    Gives the ops to move, and how many loops hold what they use. For `op` alone that is `depth`.
    """
    group, deepest = inits.group_ending_in(op, walk.levels[-1]), depth
    for member in group[:-1]:
        own = None if member.skipped else walk.outermost(member)
        if own is None or walk.facts.describe(member).pinned:
            return [op], depth
        if not may_move_at_all(member, walk.facts):
            return [op], depth
        deepest = max(deepest, own)
    return group, deepest


def only_allocates(described: Description) -> bool:
    return described.allocation is not None and bool(described.effects) and not described.may_stop


def frees_of(allocation: Op, level: Level) -> list[Op]:
    (access,) = level.facts.effects.own(allocation)
    return [free.op for free in level.summary.frees.on_same_base(access.whole())]


def allocation_moves(op: Op, walk: LoopWalk, outermost: int) -> Iterator[Move]:
    """As `moves`, for an op that only allocates."""
    facts, levels = walk.facts, walk.levels
    if not (confined := _stays_in_its_iteration(op, levels[-1])):
        yield Move(len(levels) - 1, confined)
        return
    # The stack is popped where its scope ends, so a buffer that left would pile up.
    scopes = (around for around in op.ancestors() if facts.describe(around).pinned)
    scope = next(scopes, None) if facts.describe(op).on_stack else None
    for move in moves([op], walk, outermost):
        level, verdict = levels[move.depth], move.verdict
        if level.natural:
            verdict &= No(Reason.UNSUPPORTED, level.op, "the loop has no one place where it ends")
        if level.condition:
            verdict &= No(Reason.CONDITIONAL, level.condition)
        if scope is not None and level.op.contains(scope):
            verdict &= No(Reason.PINNED, scope)
        yield move._replace(verdict=verdict)
        if not verdict:
            return


def _stays_in_its_iteration(allocation: Op, level: Level) -> Verdict:
    facts = level.facts
    if escape := facts.aliases.escape(allocation.result):
        return No(Reason.ESCAPES, escape)
    for free in frees_of(allocation, level):
        described = facts.describe(free)
        only_frees = len(described.effects) == 1 and not (described.callee or described.may_stop)
        is_movable = only_frees and not (described.pinned or free.skipped or free.results)
        if not is_movable or free.block is not allocation.block:
            return No(Reason.UNSUPPORTED, free, "this op frees the buffer, and cannot move")
        if free.operands != allocation.results:
            return No(Reason.UNSUPPORTED, free, "this op frees the buffer through a view")
    return YES
