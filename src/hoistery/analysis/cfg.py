"""Order, dominators and natural loops of a region's blocks. Unreachable blocks are left out."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from hoistery.ir.mirror import Block


@dataclass(eq=False)
class NaturalLoop:
    header: Block
    blocks: list[Block] = field(default_factory=list)
    """Those that lie in no inner loop, in order."""
    parent: NaturalLoop | None = None
    children: list[NaturalLoop] = field(default_factory=list)

    def all_blocks(self) -> list[Block]:
        found, pending = [], [self]
        while pending:
            loop = pending.pop()
            found += loop.blocks
            pending += loop.children
        return found


class FlowGraph:
    def __init__(self, region: list[Block]) -> None:
        self.order = _reverse_postorder(region[0])
        self.rank = {block: rank for rank, block in enumerate(self.order)}
        self.predecessors: dict[Block, list[Block]] = {block: [] for block in self.order}
        for block in self.order:
            for successor in successors(block):
                self.predecessors[successor].append(block)
        self.idom = self._dominators()
        self.children: dict[Block, list[Block]] = {block: [] for block in self.order}
        for block in self.order[1:]:
            self.children[self.idom[block]].append(block)
        self._spans = self._number_tree()
        self.loop_of = self._loops()
        """The innermost natural loop of each block that lies in one."""

    def dominates(self, a: Block, b: Block) -> bool:
        return self._spans[a][0] <= self._spans[b][0] < self._spans[a][1]

    def down_and_up(self) -> Iterator[Block | None]:
        """Each block, then those that it dominates, then a None to say that it is left."""
        pending: list[Block | None] = [self.order[0]]
        while pending:
            if (block := pending.pop()) is not None:
                pending += [None, *reversed(self.children[block])]
            yield block

    def _dominators(self) -> dict[Block, Block]:
        """Cooper, Harvey and Kennedy's iteration, which takes two rounds on a reducible graph."""
        idom, rank, changed = {self.order[0]: self.order[0]}, self.rank, True
        while changed:
            changed = False
            for block in self.order[1:]:
                common, *others = (p for p in self.predecessors[block] if p in idom)
                for other in others:
                    while common is not other:
                        if rank[common] > rank[other]:
                            common = idom[common]
                        else:
                            other = idom[other]
                changed |= idom.get(block) is not common
                idom[block] = common
        return idom

    def _number_tree(self) -> dict[Block, tuple[int, int]]:
        sizes = dict.fromkeys(self.order, 1)
        for block in reversed(self.order[1:]):
            sizes[self.idom[block]] += sizes[block]
        spans = {self.order[0]: (0, len(self.order))}
        for block in self.order:
            start = spans[block][0] + 1
            for child in self.children[block]:
                spans[child] = (start, start + sizes[child])
                start += sizes[child]
        return spans

    def _loops(self) -> dict[Block, NaturalLoop]:
        loop_of: dict[Block, NaturalLoop] = {}
        for header in reversed(self.order):
            pending = [p for p in self.predecessors[header] if self.dominates(header, p)]
            if not pending:
                continue
            loop = loop_of[header] = NaturalLoop(header)
            while pending:
                block = pending.pop()
                if (inner := loop_of.get(block)) is None:
                    loop_of[block] = loop
                    pending += self.predecessors[block]
                    continue
                while inner.parent is not None:
                    inner = inner.parent
                if inner is not loop:
                    inner.parent = loop
                    loop.children.append(inner)
                    pending += self.predecessors[inner.header]
        for block in self.order:
            if block in loop_of:
                loop_of[block].blocks.append(block)
        return loop_of


class FlowGraphs:
    """Keeps the graph of each region for as long as its edges stay the same. Never change one."""

    def __init__(self) -> None:
        self._known: dict[Block, tuple[dict[Block, tuple[Block, ...]], FlowGraph]] = {}

    def of(self, region: list[Block]) -> FlowGraph:
        edges = {block: successors(block) for block in region}
        known = self._known.get(region[0])
        if known is None or known[0] != edges:
            known = self._known[region[0]] = edges, FlowGraph(region)
        return known[1]


def successors(block: Block) -> tuple[Block, ...]:
    return block.last.successors if block.last else ()


def _reverse_postorder(entry: Block) -> list[Block]:
    order, seen, pending = [], {entry}, [(entry, list(successors(entry)))]
    while pending:
        block, remaining = pending[-1]
        if not remaining:
            order.append(block)
            pending.pop()
        elif (successor := remaining.pop()) not in seen:
            seen.add(successor)
            pending.append((successor, list(successors(successor))))
    return order[::-1]
