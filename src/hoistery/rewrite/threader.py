"""Following the content of some cells through regions and blocks, as a value."""

from __future__ import annotations

from collections.abc import Iterable

from hoistery.analysis import bulk
from hoistery.analysis.cfg import FlowGraph
from hoistery.ir import attributes
from hoistery.ir.mirror import Block, Op, Value
from hoistery.rewrite import carrying, lanes
from hoistery.rewrite.context import Context
from hoistery.rewrite.transfers import padded


class Threader:
    """Gives each load the value last stored. It visits only the ops that hold an access.

    The caller erases the accesses, and has seen that every op around a store can carry a value.
    """

    def __init__(self, accesses: Iterable[Op], root: Op, context: Context) -> None:
        """`accesses` are loads, stores and fills of just those cells, all inside `root`."""
        self.context = context
        self.accesses = dict.fromkeys(accesses)
        self.holders: dict[Block, dict[Op, None]] = {}
        self.storing: set[Op] = set()
        for op in self.accesses:
            holder = op
            while holder is not root:
                self.holders.setdefault(holder.block, {})[holder] = None
                if not op.results:
                    self.storing.update((holder, holder.parent))
                holder = holder.parent

    def through(self, op: Op, content: Value) -> Value:
        """The content after `op`."""
        context = self.context
        if op in self.accesses:
            return self._access(op, content)
        if op not in self.storing:
            for block in op.blocks():
                self.along(block, content)
            return content
        if op.name in carrying.BRANCHES:
            ends = [self.along(region[0], content) if region else content for region in op.regions]
            return carrying.merge(op, ends, context)
        if op.name in carrying.LOOPS:
            arguments, result = carrying.carry(op, content, context)
            for index, argument in enumerate(arguments):
                carrying.hand_on(op, index, self.along(argument.block, argument), context)
            return result
        for block, last in self.across(FlowGraph(op.regions[0]), op.body, content).items():
            if not (end := block.terminator).successors:
                context.editor.set_operands(end, [*end.operands, last])
        return context.editor.add_result(op, content.type)

    def _access(self, op: Op, content: Value) -> Value:
        builder, facts = self.context.before(op), self.context.facts
        if (transfer := facts.describe(op).transfer) is None:
            fill = bulk.filled(op, facts)
            assert fill is not None
            return lanes.take(builder, fill[0], lanes.spread(fill[0].type, content.type) or [])
        if transfer.stored is None:
            builder.editor.replace_uses(op.result, padded(builder, transfer, content))
        return transfer.stored or content

    def along(self, block: Block, content: Value) -> Value:
        for op in block.in_order(self.holders.get(block, ())):
            content = self.through(op, content)
        return content

    def across(self, graph: FlowGraph, start: Block, content: Value) -> dict[Block, Value]:
        """The content at the end of each block that `start` dominates."""
        editor = self.context.editor
        ends: dict[Block, Value] = {}
        blocks = [block for block in graph.order if graph.dominates(start, block)]
        joins = self._joins(graph, blocks)
        for block in blocks:
            if block in joins:
                content = editor.add_argument(block, content.type)
            elif block is not start:
                content = ends[graph.idom[block]]
            ends[block] = self.along(block, content)
        for block in joins:
            for before in dict.fromkeys(graph.predecessors[block]):
                self._hand_to(block, before.terminator, ends[before])
        return ends

    def _joins(self, graph: FlowGraph, blocks: list[Block]) -> dict[Block, None]:
        """The blocks where different contents meet: the iterated dominance frontier."""
        frontier: dict[Block, dict[Block, None]] = {}
        for block in blocks[1:]:
            for runner in graph.predecessors[block]:
                while runner is not graph.idom[block] and block not in frontier.get(runner, ()):
                    frontier.setdefault(runner, {})[block] = None
                    runner = graph.idom[runner]
        joins: dict[Block, None] = {}
        pending = [b for b in blocks if not self.storing.isdisjoint(self.holders.get(b, ()))]
        while pending:
            fresh = [block for block in frontier.get(pending.pop(), ()) if block not in joins]
            joins.update(dict.fromkeys(fresh))
            pending += fresh
        return joins

    def _hand_to(self, block: Block, branch: Op, value: Value) -> None:
        editor = self.context.editor
        if branch.name == "cf.br":
            editor.set_operands(branch, [*branch.operands, value])
            return
        groups = branch.operand_groups()
        for group, successor in zip(groups[1:], branch.successors, strict=True):
            if successor is block:
                group.append(value)
        with editor.as_one_change(branch):
            editor.set_operands(branch, [operand for group in groups for operand in group])
            editor.set_attribute(
                branch, "operandSegmentSizes", attributes.segments(*map(len, groups))
            )
