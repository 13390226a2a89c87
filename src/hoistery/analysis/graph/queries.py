"""The questions that the dependence graph answers."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from functools import cached_property

from hoistery.analysis.accesses import Access, may_overlap
from hoistery.analysis.aliases import Base
from hoistery.analysis.facts import Facts
from hoistery.analysis.graph.edges import CONFLICTS, EVERY_KIND, Edge, EdgeKind
from hoistery.analysis.graph.order import Order
from hoistery.analysis.graph.pairs import Pairs
from hoistery.analysis.graph.sweep import Sweep
from hoistery.analysis.graph.tensors import TensorFlow
from hoistery.analysis.graph.vectors import Vectors
from hoistery.errors import StaleHandleError, UsageError
from hoistery.ir.mirror import Op, Value
from hoistery.semantics.description import Kind

Kinds = Collection[EdgeKind]


class DependenceGraph:
    """The dependences of one function as it is now: make a new graph after an edit.

    `edges` is sparse, and costs near-linear time. The methods consider every pair, direct or not,
    when they are called. To them an op with regions stands for all that it holds.
    """

    def __init__(self, function: Op, facts: Facts) -> None:
        self.function, self._facts = function, facts
        self._order = Order(function, facts)
        self._pairs = Pairs(self._order, facts)
        self._tensors = TensorFlow(self._order, facts)

    @property
    def edges(self) -> list[Edge]:
        """The direct edges. A path of them leads along every other RAW, WAR and WAW edge."""
        return self._direct[0]

    @property
    def complete(self) -> bool:
        """False if there are too many direct edges to list in linear time, and some are missing."""
        return self._direct[1]

    @cached_property
    def _direct(self) -> tuple[list[Edge], bool]:
        sweep = Sweep(self._pairs)
        edges = self._sorted([*sweep.edges, *self._tensors.direct_edges()])
        return edges, sweep.complete and self._tensors.budget.was_enough

    @cached_property
    def ops(self) -> list[Op]:
        """Those that touch memory, other state or a tensor, in the order of execution."""
        return [
            op
            for op in self._order.number
            if self._pairs.accesses(op)
            or self._tensors.uses(op)
            or any(result.type.kind == "tensor" for result in op.results)
        ]

    @cached_property
    def inner_edges(self) -> list[Edge]:
        """Conflicts between the iterations of single linalg ops, with a vector over their loops."""
        vectors = Vectors(self._order, self._facts)
        return list(dict.fromkeys(edge for op in self.ops for edge in vectors.inside(op)))

    def all_edges(self) -> list[Edge]:
        """Direct or not. Quadratic."""
        return self._edges(self.ops, self.ops, EVERY_KIND)

    def root(self, view: Value) -> Base:
        """The buffer that `view` is a view of: a value, or the op that defines a global."""
        return self._facts.aliases.base(view)

    def between(self, source: Op, target: Op, kinds: Kinds = EVERY_KIND) -> list[Edge]:
        return self._edges(self._parts(source), self._parts(target), kinds)

    def depends(self, op: Op, on: Op, kinds: Kinds = CONFLICTS) -> bool:
        return bool(self.between(on, op, kinds))

    def edges_from(self, op: Op, kinds: Kinds = EVERY_KIND) -> list[Edge]:
        return self._edges(self._parts(op), self.ops, kinds)

    def edges_into(self, op: Op, kinds: Kinds = EVERY_KIND) -> list[Edge]:
        return self._edges(self.ops, self._parts(op), kinds)

    def dependents(self, op: Op, kinds: Kinds = CONFLICTS) -> list[Op]:
        """The ops that depend on `op`."""
        return list(dict.fromkeys(edge.target for edge in self.edges_from(op, kinds)))

    def prerequisites(self, op: Op, kinds: Kinds = CONFLICTS) -> list[Op]:
        """The ops that `op` depends on."""
        return list(dict.fromkeys(edge.source for edge in self.edges_into(op, kinds)))

    def covering_dependences(self, source: Op, target: Op) -> list[Op]:
        """The ops that depend on `source`, and can run between it and `target`."""
        return self._covering(source, target, CONFLICTS, None)

    def covering_writes(self, source: Op, target: Op, view: Value | None = None) -> list[Op]:
        """The ops between the two that write what `source` touches, within `view` if given."""
        return self._covering(source, target, (EdgeKind.WAW, EdgeKind.WAR), view)

    def covering_reads(self, source: Op, target: Op, view: Value | None = None) -> list[Op]:
        """The ops between the two that read what `source` touches, within `view` if given."""
        return self._covering(source, target, (EdgeKind.RAW, EdgeKind.RAR), view)

    def _covering(self, source: Op, target: Op, kinds: Kinds, view: Value | None) -> list[Op]:
        ends = {*self._parts(source), *self._parts(target)}
        found = (
            edge.target
            for edge in self.edges_from(source, kinds)
            if edge.target not in ends
            and self._lies_between(source, edge.target, target)
            and (view is None or self._touches(edge, view))
        )
        return list(dict.fromkeys(found))

    def _lies_between(self, source: Op, op: Op, target: Op) -> bool:
        order = self._order
        if source not in order.number or target not in order.number:
            return False
        shared = order.common_cycles(source, target)
        # Every op of a loop that holds just one of the two can run on either side of that one.
        after = order.may_precede(source, op) or len(order.common_cycles(source, op)) > len(shared)
        before = order.may_precede(op, target) or len(order.common_cycles(op, target)) > len(shared)
        if order.may_precede(source, target):
            return after and before
        return bool(shared) and order.holds(shared[0], op.block) and (after or before)

    def _touches(self, edge: Edge, view: Value) -> bool:
        if edge.accesses is None or view.type.kind != "memref":
            return view in (edge.source_operand, edge.target_operand)
        cells = self._facts.views.of(view) if view.type.ranked else None
        whole = Access(Kind.READ, edge.source, self.root(view), cells, False, view)
        access = edge.accesses[1]
        for cycle in self._order.common_cycles(edge.source, edge.target):
            if cycle.op is edge.carrier:
                access = self._pairs.widened(access, cycle)
        return may_overlap(whole, access, self._facts)

    def _parts(self, op: Op) -> list[Op]:
        self._facts.program.tables.require_fresh()
        if op.erased:
            raise StaleHandleError(f"this '{op.name}' has been erased")
        if not self.function.contains(op):
            raise UsageError(f"this '{op.name}' is not in the function of the graph")
        return [part for part in op.walk() if part in self._order.number]

    def _edges(self, sources: list[Op], targets: list[Op], kinds: Kinds) -> list[Edge]:
        return self._sorted([edge for edge in self._search(sources, targets) if edge.kind in kinds])

    def _search(self, sources: list[Op], targets: list[Op]) -> Iterator[Edge]:
        pairs, tensors, wanted = self._pairs, self._tensors, set(sources)
        earlier = [access for op in sources for access in pairs.accesses(op)]
        readers = [op for op in sources if tensors.uses(op)]
        for op in targets:
            for later in pairs.accesses(op):
                for access in earlier:
                    yield from pairs.edges(access, later)
            if tensors.uses(op):
                yield from (edge for edge in tensors.from_producers(op) if edge.source in wanted)
                for reader in readers:
                    yield from tensors.after_reads(reader, op)

    def _sorted(self, edges: list[Edge]) -> list[Edge]:
        number = self._order.number
        distinct = {(*edge[:5], edge.carrier): edge for edge in edges}
        kept = filter(None, map(Vectors(self._order, self._facts).refined, distinct.values()))
        return sorted(kept, key=lambda e: (number[e.target], number[e.source]))
