"""Which ops of a function can run before which, and in which cycles of control they lie.

Ops are numbered so that control only goes to higher numbers, except round a cycle. The ops of a
cycle have consecutive numbers.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from hoistery.analysis.cfg import FlowGraph, successors
from hoistery.analysis.facts import Facts
from hoistery.ir.mirror import Block, Op
from hoistery.semantics.structure import Counter


@dataclass(eq=False)
class Cycle:
    """What may repeat: a loop, the body of a linalg or unknown op, or blocks that branch back."""

    op: Op
    """The op with the regions, or the last op of the first of the blocks."""
    parent: Cycle | None
    start: int
    end: int = 0
    counters: tuple[Counter, ...] = ()
    of_blocks: bool = False

    def outwards(self) -> Iterator[Cycle]:
        cycle: Cycle | None = self
        while cycle is not None:
            yield cycle
            cycle = cycle.parent


class Order:
    """Blocks that nothing branches to are left out."""

    def __init__(self, function: Op, facts: Facts) -> None:
        self._facts = facts
        self.number: dict[Op, int] = {}
        self.cycles: list[Cycle] = []
        self._cycle_of: dict[Block, Cycle | None] = {}
        self._first: dict[Block, int] = {}
        self._flow: dict[Block, FlowGraph] = {}
        self._visit_regions(function, None)

    def _visit_regions(self, op: Op, around: Cycle | None) -> None:
        for region in op.regions:
            if len(region) == 1:
                self._visit_block(region[0], around)
            elif region:
                self._visit_graph(FlowGraph(region), around)

    def _visit_graph(self, flow: FlowGraph, around: Cycle | None) -> None:
        self._flow.update(dict.fromkeys(flow.order, flow))
        for blocks in _components(flow):
            if len(blocks) == 1 and blocks[0] not in successors(blocks[0]):
                self._visit_block(blocks[0], around)
                continue
            cycle = Cycle(blocks[0].terminator, around, len(self.number), of_blocks=True)
            for block in blocks:
                self._visit_block(block, cycle)
            self._close(cycle)

    def _visit_block(self, block: Block, around: Cycle | None) -> None:
        self._cycle_of[block], self._first[block] = around, len(self.number)
        for op in block.ops:
            self.number[op] = len(self.number)
            if not op.regions:
                continue
            described = self._facts.describe(op)
            if described.regions in ("once", "branch"):
                self._visit_regions(op, around)
            elif described.regions not in ("function", "module"):
                counters = described.loop.counters if described.loop else ()
                cycle = Cycle(op, around, len(self.number), counters=counters)
                self._visit_regions(op, cycle)
                self._close(cycle)

    def _close(self, cycle: Cycle) -> None:
        cycle.end = len(self.number)
        self.cycles.append(cycle)

    def holds(self, cycle: Cycle, block: Block) -> bool:
        return cycle.start <= self._first.get(block, -1) < cycle.end

    def cycles_around(self, block: Block) -> list[Cycle]:
        """Innermost first."""
        cycle = self._cycle_of.get(block)
        return list(cycle.outwards()) if cycle else []

    def common_cycles(self, a: Op, b: Op) -> list[Cycle]:
        return [cycle for cycle in self.cycles_around(a.block) if self.holds(cycle, b.block)]

    def may_precede(self, a: Op, b: Op) -> bool:
        """Whether `b` can run after `a` in one iteration of every cycle that holds both."""
        if self.number[a] >= self.number[b]:
            return False
        if a.block is b.block or (sides := _parting(a, b)) is None:
            return True
        first, second = sides
        if first.region is not second.region:
            return self._facts.describe(first.parent).regions != "branch"
        return self._reaches(first, second)

    def dominates(self, a: Op, b: Op) -> bool:
        """Whether `a` has run, in the same iteration, whenever `b` is reached."""
        if self.number[a] >= self.number[b]:
            return False
        if a.block is b.block or b.ancestor_in(a.block) is not None:
            return True
        sides = _parting(a, b)
        if sides is None or sides[0] is not a.block or a.block.region is not sides[1].region:
            return False
        return self._flow[a.block].dominates(*sides)

    def _reaches(self, start: Block, goal: Block) -> bool:
        flow, limit = self._flow[start], self._first[goal]
        pending, seen = [start], {start}
        while pending:
            block = pending.pop()
            cycle = self._cycle_of[block]
            if flow.dominates(block, goal):
                return True
            for successor in successors(block):
                in_same_cycle = cycle and cycle.of_blocks and self._cycle_of[successor] is cycle
                if successor not in seen and (self._first[successor] <= limit or in_same_cycle):
                    seen.add(successor)
                    pending.append(successor)
        return False


def _parting(a: Op, b: Op) -> tuple[Block, Block] | None:
    """The two blocks of one op that hold `a` and `b`. None if they part within one block."""
    around_b = {op.parent: op.block for op in (b, *b.ancestors()) if hasattr(op, "block")}
    while a.parent not in around_b:
        a = a.parent
    other = around_b[a.parent]
    return None if other is a.block else (a.block, other)


def _components(flow: FlowGraph) -> Iterator[list[Block]]:
    """The strongly connected components, in topological order (Kosaraju)."""
    seen: set[Block] = set()
    for root in flow.order:
        if root in seen:
            continue
        seen.add(root)
        found = [root]
        for block in found:
            fresh = [p for p in dict.fromkeys(flow.predecessors[block]) if p not in seen]
            seen.update(fresh)
            found += fresh
        yield sorted(found, key=flow.rank.__getitem__)
