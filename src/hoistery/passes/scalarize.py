"""Pass `scalarize`: a small private buffer with constant subscripts becomes values.

Nothing else can see the buffer, and its loads and stores split it into parts that do not overlap,
so each part is a variable. It is threaded through loops, branches and blocks. What is read before
any write is undefined, and becomes zero.
"""

from __future__ import annotations

from math import prod

from hoistery.analysis.buffers import accesses_of, is_unused
from hoistery.analysis.cfg import FlowGraph
from hoistery.analysis.parts import parts_of
from hoistery.ir.mirror import Block, Op, Value
from hoistery.legality.verdict import No, Reason
from hoistery.rewrite import buffers, carrying, lanes
from hoistery.rewrite.builder import has_zero
from hoistery.rewrite.context import Context
from hoistery.rewrite.threader import Threader
from hoistery.semantics.description import OPEN

_ALLOCATIONS = ("memref.alloc", "memref.alloca")
_MAX_CARRIED = 64
_MAX_CELLS = 1024
_MAX_BLOCK_VISITS = 200_000


def run(function: Op, context: Context) -> None:
    if context.program.names.isdisjoint(_ALLOCATIONS):
        return
    scalarizer = _Scalarizer(context)
    for op in context.walk(function):
        if op.name in _ALLOCATIONS and not op.erased and op.result.type.is_static:
            scalarizer.visit(op.result)


class _Scalarizer:
    def __init__(self, context: Context) -> None:
        self.context, self.facts = context, context.facts
        self._graphs: dict[Block, FlowGraph | None] = {}
        self._visits = 0

    def visit(self, buffer: Value) -> None:
        context, facts, allocation = self.context, self.facts, buffer.op
        assert allocation is not None
        if prod(size or 0 for size in buffer.type.shape) > _MAX_CELLS:
            return
        if not facts.aliases.is_private(buffer):
            return
        users = accesses_of(buffer, facts)
        if not (parts := parts_of(buffer, users, facts)):
            return
        if not all(has_zero(held) and lanes.spread(buffer.type.scalar, held) for _, held in parts):
            return
        if (refusal := self._in_the_way(buffer, users, len(parts))) is not None:
            context.missed(allocation, "stays in memory", refusal)
            return
        if not context.apply("values", allocation, "is kept in values"):
            return
        for (_, held), accesses in parts.items():
            threader = Threader(accesses, allocation.parent, context)
            zero = context.before(allocation).constant(0, held)
            in_region = (b for b in threader.holders if b.region is buffer.block.region)
            if all(block is buffer.block for block in in_region):
                threader.along(buffer.block, zero)
            else:
                graph = self._graph(buffer.block.region)
                assert graph is not None
                threader.across(graph, buffer.block, zero)
        for op in users:
            context.editor.erase(op)
        if is_unused(buffer, facts):
            buffers.erase(buffer, context)

    def _graph(self, region: list[Block]) -> FlowGraph | None:
        """None unless every block can be reached, by branches that can take one more operand."""
        if region[0] not in self._graphs:
            graph, ends = self.facts.graphs.of(region), (block.terminator for block in region)
            plain = all(
                not end.successors or (end.name in ("cf.br", "cf.cond_br") and not end.skipped)
                for end in ends
            )
            self._graphs[region[0]] = graph if plain and len(graph.order) == len(region) else None
        return self._graphs[region[0]]

    def _in_the_way(self, buffer: Value, users: list[Op], parts: int) -> No | None:
        home, regions = buffer.block, {}
        if self.facts.describe(home.parent).regions not in (*OPEN, "function"):
            return No(Reason.UNSUPPORTED, home.parent)
        for user in users:
            op = user
            while not op.skipped and op.block.region is not home.region:
                op = op.parent
                if not user.results and len(op.results) + parts > _MAX_CARRIED:
                    return No(Reason.OVER_BUDGET, op, "this op would carry too many values")
                if not user.results and op.name not in carrying.LOOPS + carrying.BRANCHES:
                    if self.facts.describe(op).regions != "once":
                        is_parallel = self.facts.describe(op).loop is not None
                        return No(Reason.PARALLEL if is_parallel else Reason.UNSUPPORTED, op)
                    regions[op.body] = op.regions[0]
            if op.skipped:
                return No(Reason.PINNED, op)
            if op.block is not home:
                regions[home.region[0]] = home.region
        for region in regions.values():
            if self._graph(region) is None:
                return No(Reason.UNSUPPORTED, region[0].parent)
        visits = self._visits + parts * sum(map(len, regions.values()))
        if visits > _MAX_BLOCK_VISITS:
            return No(Reason.OVER_BUDGET)
        self._visits = visits
        return None
