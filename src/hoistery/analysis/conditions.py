"""The tests that are known to have passed or failed at a point: those of branches and asserts.

Only the nearest few count, so a question costs the same however deep the point lies.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from hoistery.analysis.cfg import FlowGraph
from hoistery.domains.comparisons import NEGATED, SWAPPED
from hoistery.ir.mirror import Block, Op, Value
from hoistery.semantics import integers
from hoistery.semantics.description import OPEN
from hoistery.semantics.structure import Test

if TYPE_CHECKING:
    from hoistery.analysis.facts import Facts

Outcome = tuple[Value | Test, bool]
_MAX_BLOCKS = 12
_MAX_ASSERTS = 16
_MAX_TERMS = 48


class Known:
    """What follows from some outcomes. None of the values in it is poison."""

    def __init__(self, outcomes: Iterable[Outcome], facts: Facts) -> None:
        self.truths: dict[Value, bool] = {}
        self.comparisons: dict[Value, list[tuple[str, Value]]] = {}
        """For a value, each predicate that holds between it and another."""
        self.tests: list[Test] = []
        pending = list(outcomes)[::-1]
        while pending and len(self.truths) < _MAX_TERMS:
            test, holds = pending.pop()
            if isinstance(test, Value):
                self.truths[test] = holds
                pending += implied(test, holds, facts)
                if test.op and integers.MNEMONICS.get(test.op.name) == "cmpi":
                    self._compare(test.op, holds)
            elif holds:
                self.tests.append(test)
            elif test.equalities == (False,):
                self.tests.append(Test((-test.forms[0] - 1,), (False,)))

    def _compare(self, comparison: Op, holds: bool) -> None:
        predicate, (left, right) = integers.predicate(comparison), comparison.operands
        predicate = predicate if holds else NEGATED[predicate]
        self.comparisons.setdefault(left, []).append((predicate, right))
        self.comparisons.setdefault(right, []).append((SWAPPED[predicate], left))


def implied(condition: Value, holds: bool, facts: Facts) -> list[tuple[Value, bool]]:
    """The outcomes of the operands of a logical op that follow from its own."""
    if (op := condition.op) is None:
        return []
    if op.name == ("arith.andi" if holds else "arith.ori"):
        return [(operand, holds) for operand in op.operands]
    if op.name == "arith.xori" and facts.constant(op.operands[1]) == -1:
        return [(op.operands[0], not holds)]
    if op.name == "arith.select":
        for arm, other in ((1, 2), (2, 1)):
            if facts.constant(op.operands[other]) == (0 if holds else -1):
                return [(op.operands[0], arm == 1), (op.operands[arm], holds)]
    return []


class Conditions:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._graphs: dict[Block, FlowGraph] = {}
        self._successors: dict[Op, tuple[Block, ...]] = {}
        self._asserts: dict[Block, list[Op]] = {}
        self._known: dict[tuple[Block, int], Known | None] = {}

    def at(self, op: Op) -> Known | None:
        """What holds just before `op`, or None if nothing does."""
        key = op.block, sum(each.is_before(op) for each in self._asserts_in(op.block))
        if key not in self._known:
            self._known[key] = self.given(self._outcomes(op, None))
        return self._known[key]

    def given(self, outcomes: list[Outcome]) -> Known | None:
        return Known(outcomes, self._facts) if outcomes else None

    def leaving(self, end: Op, successor: int = 0) -> Known | None:
        """What holds as a terminator hands on its operands, wherever its parent may be moved."""
        test = end.operands[0] if end.name == "scf.condition" else self._facts.describe(end).test
        own = [] if test is None else [(test, successor == 0)]
        return self.given([*own, *self._outcomes(end, end.parent)])

    def _outcomes(self, op: Op, within: Op | None) -> list[Outcome]:
        found: list[Outcome] = []
        describe = self._facts.describe
        for _ in range(_MAX_BLOCKS):
            block = op.block
            described = describe(block.parent)
            if described.regions in ("unknown", "module"):  # Order may mean nothing there.
                break
            found += [(a.operands[0], True) for a in self._asserts_in(block) if a.is_before(op)]
            if block is not block.region[0]:
                graph = self._graph(block.region)
                if block not in graph.rank:
                    break
                op = graph.idom[block].terminator
                test = describe(op).test
                if test is not None and len(graph.predecessors[block]) == 1:
                    found.append((test, op.successors[0] is block))
                continue
            op = block.parent
            if described.test is not None:
                found.append((described.test, block.region is op.regions[0]))
            if op is within or described.regions not in (*OPEN, "sealed"):
                break
        return found

    def _asserts_in(self, block: Block) -> list[Op]:
        if "cf.assert" not in self._facts.program.names:
            return []
        if block not in self._asserts:
            self._asserts[block] = [op for op in block.ops if op.name == "cf.assert"][:_MAX_ASSERTS]
        return [op for op in self._asserts[block] if not op.erased and op.block is block]

    def _graph(self, region: list[Block]) -> FlowGraph:
        if region[0] not in self._graphs:
            self._graphs[region[0]] = self._facts.graphs.of(region)
            self._successors.update((b.terminator, b.terminator.successors) for b in region)
        return self._graphs[region[0]]

    def forget(self, op: Op) -> None:
        if self._known:
            self._known = {}
        if op.successors and self._successors.get(op) != op.successors:
            self._graphs.pop(op.block.region[0], None)
