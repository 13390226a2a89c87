"""The dependences between two accesses, within an iteration and across iterations.

A footprint is in terms of values, and a value in a cycle stands for another number in each
iteration. So before footprints of different iterations are compared, whatever varies is widened to
all of its dimension. What is left of a dependence after that is tested against each counter.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from hoistery.analysis.accesses import Access, may_overlap
from hoistery.analysis.facts import Facts
from hoistery.analysis.forms import values_in
from hoistery.analysis.graph.edges import Edge, edge_of
from hoistery.analysis.graph.order import Cycle, Order
from hoistery.analysis.loops import trip_count
from hoistery.domains.footprint import Axis, Footprint, Span, known_to_cover
from hoistery.domains.linear import ONE, ZERO, Linear
from hoistery.ir.mirror import Op, Value
from hoistery.semantics.description import Kind


class Pairs:
    def __init__(self, order: Order, facts: Facts) -> None:
        self.order, self.facts = order, facts
        self._accesses: dict[Op, list[Access]] = {}
        self._widened: dict[tuple[Access, Cycle], Access] = {}
        self._has_block_cycles = any(cycle.of_blocks for cycle in order.cycles)

    def accesses(self, op: Op) -> list[Access]:
        """Those of `op` itself that can be an end of an edge, reads first."""
        if not (own := self.facts.effects.own(op)):
            return []
        if op not in self._accesses:
            frees_too = any(access.kind is Kind.WRITE and not access.operand for access in own)
            kept = [
                self._settled(access)
                for access in own
                if access.kind is not Kind.ALLOCATE
                and not (frees_too and access.kind is Kind.FREE and not access.operand)
            ]
            self._accesses[op] = sorted(kept, key=lambda access: access.modifies)
        return self._accesses[op]

    def _settled(self, access: Access) -> Access:
        # A value of a cycle of blocks can be used after it, where it names the last iteration.
        for cycle in self.order.cycles_around(access.op.block) if self._has_block_cycles else ():
            if cycle.of_blocks:
                access = self.widened(access, cycle)
        if access.must or not self._touches_all(access):
            return access
        sure = all(v.type.is_static and 0 not in v.type.shape for v in access.op.operands)
        return replace(access, must=True) if sure else access

    def _touches_all(self, access: Access) -> bool:
        """Whether a linalg op touches all of an operand, if it runs its body at all."""
        structured = self.facts.describe(access.op).structured
        if structured is None or access.operand is None:
            return False
        if access.footprint != self.facts.views.of(access.operand):
            return False
        pairs = zip(access.op.operands, structured.maps, strict=True)
        chosen = [held.selection for operand, held in pairs if operand is access.operand]
        return all(None not in dims and len(set(dims)) == len(dims) for dims in chosen)

    def edges(self, earlier: Access, later: Access) -> Iterator[Edge]:
        """Every dependence of `later` on `earlier`."""
        if edge := self.within_iteration(earlier, later):
            yield edge
        for cycle in self.order.common_cycles(earlier.op, later.op):
            if edge := self.across(earlier, later, cycle):
                yield edge

    def within_iteration(self, earlier: Access, later: Access) -> Edge | None:
        if self.order.may_precede(earlier.op, later.op) and may_overlap(earlier, later, self.facts):
            return edge_of(earlier, later, self.known_to_meet(earlier, later))
        return None

    def across(self, earlier: Access, later: Access, cycle: Cycle) -> Edge | None:
        """The dependence that `cycle` carries, in one iteration of the cycles around it."""
        if cycle.counters and all(trip_count(c, self.facts) in (0, 1) for c in cycle.counters):
            return None
        if earlier.base == later.base and self.is_local(earlier, cycle):
            return None
        first, second = self.widened(earlier, cycle), self.widened(later, cycle)
        if not may_overlap(first, second, self.facts) or self._outruns(earlier, later, cycle):
            return None
        fixed = first is earlier and second is later
        return edge_of(earlier, later, fixed and self.known_to_meet(earlier, later), cycle.op)

    def is_local(self, access: Access, cycle: Cycle) -> bool:
        """Whether each iteration has a new buffer for it."""
        base = access.base
        inside = isinstance(base, Value) and self.order.holds(cycle, base.block)
        return inside and not cycle.of_blocks and self.facts.aliases.is_fresh(base)

    def covers(self, outer: Access, inner: Access) -> bool:
        """Whether `outer` is sure to touch all that `inner` may."""
        if not outer.must or outer.base != inner.base:
            return False
        if outer.footprint is None or inner.footprint is None:
            return outer.footprint is None
        same = outer.footprint == inner.footprint
        return same or known_to_cover(outer.footprint, inner.footprint, self.facts.prove)

    def known_to_meet(self, a: Access, b: Access) -> bool:
        if a.base != b.base or not all(x.must or self._touches_all(x) for x in (a, b)):
            return False
        x, y, prove = a.footprint, b.footprint, self.facts.prove
        if x is None or y is None or x == y:
            return True
        if known_to_cover(x, y, prove) or known_to_cover(y, x, prove):
            return True
        return x.frame is y.frame and all(
            p == q
            or (p.step == q.step == ONE and prove(p.last - q.first) and prove(q.last - p.first))
            for p, q in zip(x.spans(), y.spans(), strict=True)
        )

    def widened(self, access: Access, cycle: Cycle) -> Access:
        """What `access` may touch in any iteration. The same object if that does not vary."""
        if (known := self._widened.get((access, cycle))) is None:
            known = self._widened[access, cycle] = self._widen(access, cycle)
        return known

    def _widen(self, access: Access, cycle: Cycle) -> Access:
        footprint = access.footprint
        if footprint is None:
            return access
        if self._frame_varies(footprint, cycle):
            return access.whole()
        spans = footprint.spans()
        varying = [dim for dim, span in enumerate(spans) if self._varies(span, cycle)]
        if not varying:
            return access
        origin = tuple([ZERO if k in varying else x for k, x in enumerate(footprint.origin)])
        axes = [axis for axis in footprint.axes if axis.dim is not None and axis.dim not in varying]
        axes += [Axis(dim, footprint.frame.sizes[dim]) for dim in varying]
        whole = Footprint(footprint.frame, origin, tuple(axes))
        return replace(access, footprint=whole, must=False)

    def _frame_varies(self, footprint: Footprint, cycle: Cycle) -> bool:
        value = footprint.frame.value
        return value is not None and self.order.holds(cycle, value.block)

    def _varies(self, forms: tuple[Linear, ...], cycle: Cycle) -> bool:
        return any(self.order.holds(cycle, v.block) for form in forms for v in values_in(form))

    def _outruns(self, earlier: Access, later: Access, cycle: Cycle) -> bool:
        """Whether one step of any counter takes `later` past `earlier` in some dimension."""
        x, y = earlier.footprint, later.footprint
        if not (cycle.counters and x and y and x.frame is y.frame and x.frame.distinct_cells):
            return False
        if self._frame_varies(x, cycle):
            return False
        spans = list(zip(x.spans(), y.spans(), strict=True))
        return all(
            any(self._passes(old, new, cycle, index) for old, new in spans)
            for index in range(len(cycle.counters))
        )

    def _passes(self, old: Span, new: Span, cycle: Cycle, index: int) -> bool:
        prove, counter = self.facts.prove, cycle.counters[index]
        slope = new.first.coefficient(counter.variable)
        if not (slope and prove(old.step) and prove(new.step)):
            return False
        rear = new.first if slope > 0 else new.last
        rest = rear - Linear.of(counter.variable) * slope
        equal = [outer.variable for outer in cycle.counters[:index]]
        if any(v not in equal and self.order.holds(cycle, v.block) for v in values_in(rest)):
            return False
        rear += self.facts.forms.of(counter.step) * slope
        return prove(rear - old.last - 1 if slope > 0 else old.first - rear - 1)
