"""Dependences on tensors. A tensor is a value, so they follow its uses, and none is a WAR.

An op that makes a tensor writes it. An op that takes one as its destination writes it again, and
reads it too unless every element is replaced unseen.
"""

from __future__ import annotations

from collections.abc import Iterator

from hoistery.analysis.facts import Facts
from hoistery.analysis.graph.edges import Edge, EdgeKind
from hoistery.analysis.graph.order import Order
from hoistery.analysis.graph.sweep import Budget
from hoistery.ir.mirror import Op, Value

_Use = tuple[EdgeKind, Value]


class TensorFlow:
    def __init__(self, order: Order, facts: Facts) -> None:
        self._order, self._facts = order, facts
        self.budget = Budget(4)

    def uses(self, op: Op) -> list[_Use]:
        """RAW for each tensor that `op` reads, and WAW for each that it writes into."""
        tensors = [(k, value) for k, value in enumerate(op.operands) if value.type.kind == "tensor"]
        if not tensors:
            return []
        described = self._facts.describe(op)
        hands_on = described.sources or (op.next is None and not op.name.endswith("insert_slice"))
        if hands_on or described.linear is not None:
            return []
        structured, transfer = described.structured, described.transfer
        found: list[_Use] = []
        for index, value in tensors:
            reads, writes = True, bool(transfer and transfer.stored and transfer.buffer is value)
            if structured:
                reads = bool(op.body.arguments[index].users)
                writes = index >= len(structured.inputs)
            found += [(EdgeKind.RAW, value)] * reads + [(EdgeKind.WAW, value)] * writes
        return list(dict.fromkeys(found))

    def from_producers(self, op: Op, budget: Budget | None = None) -> Iterator[Edge]:
        for kind, value in self.uses(op):
            steps = self._trace(value)
            if budget:
                budget.begin_search()
            for result, carrier, is_producer in budget.take(steps) if budget else steps:
                if is_producer and result.op in self._order.number:
                    yield Edge(kind, result.op, op, result, value, result is value, carrier)

    def _trace(self, value: Value) -> Iterator[tuple[Value, Op | None, bool]]:
        """Each value that `value` may be, with the loop that carries it, and whether it is made."""
        found: list[tuple[Value, Op | None]] = [(value, None)]
        seen = set(found)
        for each, carrier in found:
            sources = self._facts.sources(each)
            empty = each.op is None or self._facts.describe(each.op).allocation is not None
            yield each, carrier, sources is None and not empty
            for source in sources or ():
                step = source, self._carrier(source, each) or carrier
                if step not in seen:
                    seen.add(step)
                    found.append(step)

    def _carrier(self, source: Value, value: Value) -> Op | None:
        """The loop whose next iteration gets `source` as `value`."""
        cycle = next(iter(self._order.cycles_around(value.block)), None)
        if value.op or cycle is None or not self._order.holds(cycle, source.block):
            return None
        first = cycle.op.block if cycle.of_blocks else cycle.op.body
        return cycle.op if value.block is first else None

    def after_reads(self, earlier: Op, later: Op) -> Iterator[Edge]:
        if self._order.may_precede(earlier, later):
            before = self.uses(earlier)
            for kind, value in self.uses(later):
                if kind is EdgeKind.RAW and (kind, value) in before:
                    yield Edge(EdgeKind.RAR, earlier, later, value, value, True)

    def direct_edges(self) -> Iterator[Edge]:
        """Each reader of a tensor is linked to the reader before it."""
        last_reader: dict[Value, Op] = {}
        for op in self._order.number:
            if not (uses := self.uses(op)):
                continue
            yield from self.from_producers(op, self.budget)
            for value in (value for kind, value in uses if kind is EdgeKind.RAW):
                if (earlier := last_reader.get(value)) and self._order.may_precede(earlier, op):
                    yield Edge(EdgeKind.RAR, earlier, op, value, value, True)
                last_reader[value] = op
