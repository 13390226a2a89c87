"""A walk in the order of execution that knows the loops around each op, and what precedes it."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

from hoistery.analysis.cfg import FlowGraph, NaturalLoop
from hoistery.analysis.effects import Summary
from hoistery.analysis.facts import Facts
from hoistery.analysis.loops import known_to_run, run_key
from hoistery.ir.mirror import Block, Op, Value, text_order
from hoistery.semantics.description import OPEN, Safety
from hoistery.semantics.structure import Loop

_MAX_REGION_OPS = 512


@dataclass(eq=False)
class Level:
    """A loop around the current op, and what lies between its start and that op."""

    op: Op
    """Hoisted ops go before it: the loop, or the branch that leads to a natural loop."""
    facts: Facts
    natural: NaturalLoop | None = None
    is_adjacent: bool = True
    """No block runs between `op` and the loop."""
    outer: Level | None = None
    condition: Op | None = None
    passed: deque[Op] = field(default_factory=deque)
    """The ops before the current one, less those found to return."""

    @property
    def stopper(self) -> Op | None:
        """The first op before the current one that may end the program or never return."""
        while self.passed:
            if not self.passed[0].erased and self.facts.effects.may_stop(self.passed[0]):
                return self.passed[0]
            self.passed.popleft()
        return None

    @cached_property
    def loop(self) -> Loop:
        return self.facts.describe(self.op).loop or Loop()

    @cached_property
    def runs(self) -> bool:
        """Whether its first block is sure to run. Ask before putting a test around it."""
        if self.natural:
            return self.op.successors == (self.natural.header,)
        if self.outer and self._run_key and self._run_key == self.outer._run_key:
            return True
        return self.loop.enters or known_to_run(self.op, self.facts)

    @cached_property
    def _run_key(self) -> Hashable:
        return self.loop.counters and run_key(self.op, self.facts)

    @property
    def can_be_tested(self) -> bool:
        """Whether a branch around it can tell if it runs, and give its results if not."""
        is_counted = bool(self.loop.counters) and self.loop.inits is not None
        return is_counted and self.facts.describe(self.op).safety is Safety.ALWAYS

    @property
    def summary(self) -> Summary:
        return self._natural_summary if self.natural else self.facts.effects.inside(self.op)

    @cached_property
    def _natural_summary(self) -> Summary:
        """Ops only ever leave, so it stays on the safe side."""
        assert self.natural is not None
        return self.facts.effects.summarise(op for b in self.natural.all_blocks() for op in b.ops)

    def follows(self, later: Op, earlier: Op) -> bool:
        """Whether `later` cannot run in an iteration before `earlier`, which is certain to run."""
        if self.natural and later.ancestor_in(self.natural.header) is None:
            return True
        return text_order(earlier, later)


class LoopWalk:
    """Calls `visit` for each op in a loop of one scope. An op comes after those inside it.

    `visit` may move the op outwards, and wrap the loops around it in branches.
    """

    def __init__(self, facts: Facts, visit: Callable[[Op, LoopWalk], None]) -> None:
        self.facts = facts
        self.levels: list[Level] = []
        """Outermost first."""
        self._visit = visit
        self._depths: dict[Block, int] = {}

    def depth(self, value: Value) -> int:
        """The number of loops around the definition of `value`."""
        block = value.block
        return self._depths[block] if block in self._depths else self._depth_of_new(block)

    def outermost(self, op: Op) -> int | None:
        """How many loops hold the values that `op` uses. None if the innermost does."""
        deepest, innermost = 0, len(self.levels)
        for value in _inputs(op) if op.regions else op.operands:
            depth = innermost if value is None else self.depth(value)
            if depth >= innermost:
                return None
            if depth > deepest:
                deepest = depth
        return deepest

    def varying(self, op: Op) -> Value | None:
        """The first value that `op` uses from within the innermost loop."""
        return next((v for v in _inputs(op) if v and self.depth(v) >= len(self.levels)), None)

    def _depth_of_new(self, block: Block) -> int:
        """A block that the walk has not met is one of a new branch, or lies outside the scope."""
        outer = getattr(block.parent, "block", None)
        if outer is not None and outer not in self._depths:
            self._depth_of_new(outer)
        depth = self._depths[block] = 0 if outer is None else self._depths[outer]
        return depth

    def through(self, op: Op) -> None:
        level = self.levels[-1] if self.levels else Level(op, self.facts)
        outer = level.condition
        for index, region in enumerate(op.regions):
            if index or self.facts.describe(op).regions == "branch":
                level.condition = op
            if len(region) > 1:
                self._walk_graph(region, level)
            elif region:
                self._walk_block(region[0])
            level.condition = outer

    def _walk_block(self, block: Block) -> None:
        levels, visit = self.levels, self._visit
        self._depths[block] = len(levels)
        level = levels[-1] if levels else None
        for op in block.ops:
            if op.regions and not op.skipped:
                self._enter(op)
            if level is None:
                continue
            # A loop may be in a branch by now, and a deallocation may have left.
            whole = op if op.block is block else op.ancestor_in(block)
            if whole is not None and not whole.skipped:
                visit(whole, self)
            level.passed.append(op)

    def _enter(self, op: Op) -> None:
        described = self.facts.describe(op)
        if described.regions not in OPEN:
            if described.structured is None:
                LoopWalk(self.facts, self._visit).through(op)
        elif described.loop:
            self.levels.append(
                Level(op, self.facts, outer=self.levels[-1] if self.levels else None)
            )
            self.through(op)
            self.levels.pop()
        else:
            self.through(op)

    def _walk_graph(self, region: list[Block], around: Level) -> None:
        graph, base = self.facts.graphs.of(region), len(self.levels)
        is_understood = all(
            self.facts.describe(block.terminator).branch_operands is not None
            for block in graph.order
            if block.terminator.successors
        )
        natural: dict[NaturalLoop, Level] = {}
        for block in graph.order:
            chain, loop = [], graph.loop_of.get(block) if is_understood else None
            while loop is not None:
                if loop not in natural:
                    natural[loop] = self._natural_level(loop, graph)
                natural[loop].condition = None if block is loop.header else loop.header.terminator
                chain.append(natural[loop])
                loop = loop.parent
            self.levels[base:] = reversed(chain)
            self._walk_block(block)
            around.condition = around.condition or block.terminator
        del self.levels[base:]

    def _natural_level(self, loop: NaturalLoop, graph: FlowGraph) -> Level:
        """Ops go to the nearest block that precedes the loop on every path, in no other loop."""
        header = loop.header
        block = graph.idom[header]
        while (other := graph.loop_of.get(block)) is not loop.parent and other is not None:
            block = graph.idom[other.header]
        entries = (p for p in graph.predecessors[header] if not graph.dominates(header, p))
        return Level(block.terminator, self.facts, loop, all(p is block for p in entries))


def _inputs(op: Op) -> Iterator[Value | None]:
    """The values from outside that an op uses, lazily. None if it is too large."""
    yield from op.operands
    own, inside = set(op.blocks()), op.inside()
    for inner in islice(inside, _MAX_REGION_OPS):
        if inner.regions:
            own.update(inner.blocks())
        for value in inner.operands:
            if value.block not in own and not value.is_inside(op):
                yield value
    if next(inside, None) is not None:
        yield None
