"""How far out of the loops around it an op may move, given that its operands are invariant.

An op that is safe and writes nothing may run where the original did not. Any other must be certain
to run in the first iteration, before anything that could stop the program; loops that may not run
are then tested. Either way, the loop must leave alone what the op reads. Writes must also pass
`inits.may_run_once`, and never leave a parallel loop, where scratch would become shared.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from hoistery.analysis.cfg import NaturalLoop
from hoistery.analysis.effects import Summary
from hoistery.analysis.facts import Facts
from hoistery.analysis.loops import bound_values, known_to_run
from hoistery.ir.mirror import Op, Value, text_order
from hoistery.legality import inits, overlap
from hoistery.legality.speculation import known_safe_at
from hoistery.legality.verdict import YES, No, Reason, Verdict
from hoistery.semantics.description import Kind, Safety
from hoistery.semantics.structure import Loop


@dataclass(eq=False)
class Level:
    """A loop around the op in question, and what lies between its start and that op."""

    op: Op
    """Hoisted ops go before it: the loop, or the branch that leads to a natural loop."""
    facts: Facts
    natural: NaturalLoop | None = None
    condition: Op | None = None
    stopper: Op | None = None

    @cached_property
    def loop(self) -> Loop:
        return self.facts.describe(self.op).loop or Loop()

    @cached_property
    def runs(self) -> bool:
        """Whether its first block is sure to run. Ask before putting a test around it."""
        if self.natural:
            return len(self.op.successors) == 1
        return self.loop.enters or known_to_run(self.op, self.facts)

    @property
    def can_be_tested(self) -> bool:
        return bool(self.loop.counters) and self.facts.describe(self.op).safety is Safety.ALWAYS

    @property
    def summary(self) -> Summary:
        return self._natural_summary if self.natural else self.facts.effects.inside(self.op)

    @cached_property
    def _natural_summary(self) -> Summary:
        """Ops only ever leave, so it stays on the safe side."""
        assert self.natural is not None
        return self.facts.effects.summarise(op for b in self.natural.all_blocks() for op in b.ops)

    def follows(self, later: Op, earlier: Op) -> bool:
        """For an `earlier` op that is certain to run."""
        if not self.natural:
            return text_order(earlier, later)
        header = self.natural.header
        return later.ancestor_in(header) is None or text_order(earlier, later)


class Move(NamedTuple):
    """A place that an op may go to: before `levels[depth]`."""

    depth: int
    verdict: Verdict
    only_if: tuple[Level, ...] = ()
    """The loops, outermost first, that must be tested to run."""
    speculative: bool = False


def moves(group: list[Op], levels: list[Level], outermost: int, facts: Facts) -> Iterator[Move]:
    """The places for `group`, from the innermost loop outwards. Only the last can be a refusal."""
    op = group[-1]
    accesses = [access for member in group for access in inits.visible_accesses(member, facts)]
    writes = any(access.modifies for access in accesses)
    allocates = any(access.kind is Kind.ALLOCATE for access in facts.effects.of(op))
    doubt: No | None = None
    untested: list[Level] = []
    bounds: dict[Value, Op] = {}
    for depth in range(len(levels) - 1, outermost - 1, -1):
        level = levels[depth]
        doubt = _doubt(level, bounds) if doubt is None else doubt
        if doubt is None and not level.runs:
            untested.insert(0, level)
            bounds |= dict.fromkeys(bound_values(level.op, facts), level.op)
        verdict: Verdict = YES
        if (writes or allocates) and level.loop.parallel:
            verdict = No(Reason.PARALLEL, level.op)
        elif writes:
            verdict = inits.may_run_once(group, level.op, level.summary, level.follows, facts)
        else:
            for access in accesses:
                if verdict and access.kind is Kind.READ:
                    verdict &= overlap.clear_of(access, level.summary.writes)
        is_safe = bool(verdict) and not writes and known_safe_at(op, level.op, facts)
        if verdict and not is_safe and doubt is not None:
            verdict = doubt
        yield Move(depth, verdict, () if doubt is not None else tuple(untested), is_safe)
        if not verdict:
            return


def _doubt(level: Level, inner_bounds: dict[Value, Op]) -> No | None:
    """Why the op might not run first in `level`, even if the loops around it are tested."""
    if level.condition is not None:
        return No(Reason.CONDITIONAL, level.condition)
    if level.stopper is not None:
        return No(Reason.MAY_STOP, level.stopper)
    if not level.runs and not (level.can_be_tested and level.loop.inits is not None):
        return No(Reason.MAY_NOT_RUN, level.op)
    for bound, loop in inner_bounds.items():
        if not bound.is_visible_at(level.op):
            return No(Reason.MAY_NOT_RUN, loop)
    return None
