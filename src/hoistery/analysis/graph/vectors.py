"""Distance and direction vectors, from `dependences.Meeting`, which may also refute an edge.

Each end of an edge becomes a site of the nest model: the counted loops around it, and one more
loop for each axis of its footprint. A value that varies and is no counter constrains nothing.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

from hoistery.analysis import nests
from hoistery.analysis.facts import Facts
from hoistery.analysis.forms import values_in
from hoistery.analysis.graph.edges import Edge, Offset, kind_of
from hoistery.analysis.graph.order import Cycle, Order
from hoistery.analysis.meetings import Meeting, Relation, Site
from hoistery.analysis.nests import Array, Ref, Statement, Step, Var
from hoistery.domains.footprint import Footprint
from hoistery.domains.linear import ONE, ZERO, Linear
from hoistery.ir.mirror import Op, Value
from hoistery.ir.types import INDEX
from hoistery.semantics.structure import Counter

_EDGES_REFINED = 2000
_MAX_DEPTH = 12
_SAME, _ANY = Offset("=", 0), Offset("*", None)
_DIRECTIONS = {"<=>": "*", "=>": ">="}


class Vectors:
    """Each instance has a budget, past which it gives what follows from the carrier alone."""

    def __init__(self, order: Order, facts: Facts) -> None:
        self._order, self._facts = order, facts
        self._left = _EDGES_REFINED
        self._loops: dict[Cycle, list[nests.Loop]] = {}
        self._counters: dict[Any, Linear] = {}
        self._uneven: set[Var] = set()
        """Those whose step is not known, so that they do not count iterations."""

    def refined(self, edge: Edge) -> Edge | None:
        """With its vector, or None if the two ends never meet in that order."""
        if edge.accesses is None:
            return edge
        around = [self._order.cycles_around(op.block)[::-1] for op in (edge.source, edge.target)]
        common = [a for a, b in zip(*around, strict=False) if a is b]
        if not any(around) or max(map(len, around)) > _MAX_DEPTH:
            return edge
        split = next((k for k, c in enumerate(common) if c.op is edge.carrier), len(common))
        vector = [_SAME if k < split else _ANY for k, c in enumerate(common) for _ in _slots(c)]
        outer = sum(len(_slots(cycle)) for cycle in common[:split])
        if edge.carrier and len(common[split].counters) < 2:
            vector[outer] = Offset("<", None)
        x, y = (access.footprint for access in edge.accesses)
        is_open = self._left > 0 and (edge.carrier or not edge.must)
        if is_open and x and y and x.frame is y.frame and x.frame.distinct_cells:
            self._left -= 1
            own = [cycles[split:] for cycles in around]
            if not any(self._holds_frame(cycles, x) for cycles in own):
                meeting = self._meeting(edge, (x, y), common[:split], own)
                if (inner := self._offsets(meeting, common[split:], vector[outer:])) is None:
                    return None
                vector[outer:] = inner
        return edge._replace(vector=tuple(vector))

    def inside(self, op: Op) -> Iterator[Edge]:
        """The conflicts between different iterations of one linalg op."""
        structured = self._facts.describe(op).structured
        if structured is None or self._left <= 0 or any(held.symbols for held in structured.maps):
            return
        self._left -= 1
        variables = [Var(op) for _ in range(structured.maps[0].dimensions)]
        uses, sizes = [], dict[int | None, Linear]()
        for index, (operand, held) in enumerate(zip(op.operands, structured.maps, strict=True)):
            if operand.type.kind in ("memref", "tensor"):
                view = self._facts.views.of(operand)
                sizes = dict(zip(held.selection, view.sizes, strict=True)) | sizes
                cell = view.window(held.apply(variables))
                is_output = index >= len(structured.inputs)
                space = cell.frame if operand.type.kind == "memref" else index
                modes = [False] * bool(op.body.arguments[index].users) + [True] * is_output
                uses += [(operand, space, cell, writes) for writes in modes]
        loops = tuple(
            nests.Loop(var, (ZERO,), (sizes[dim],) if dim in sizes else (), ())
            for dim, var in enumerate(variables)
        )
        for (a, first, x, wrote), (b, second, y, writes) in product(uses, repeat=2):
            if first == second and (wrote or writes) and loops and x.frame.distinct_cells:
                array = Array(None, INDEX, ())
                early, late = (_site(op, Ref(array, cell.origin), loops, ()) for cell in (x, y))
                meeting = Meeting(early, late)
                if vector := _compare(meeting, variables, len(variables), self._uneven):
                    yield Edge(kind_of(wrote, writes), op, op, a, b, False, op, None, tuple(vector))

    def _holds_frame(self, cycles: list[Cycle], footprint: Footprint) -> bool:
        value = footprint.frame.value
        return bool(cycles) and value is not None and self._order.holds(cycles[0], value.block)

    def _meeting(
        self, edge: Edge, cells: Sequence[Footprint], shared: list[Cycle], own: list[list[Cycle]]
    ) -> Meeting:
        context = [loop for cycle in shared for loop in self._loops_of(cycle)]
        array, sites = Array(None, INDEX, ()), []
        for op, footprint, cycles in zip((edge.source, edge.target), cells, own, strict=True):
            loops = [loop for cycle in cycles for loop in self._loops_of(cycle)]
            subscripts = list(map(self._form, footprint.origin))
            for dim, count, step in footprint.axes:
                if dim is not None and count != ONE:
                    loops.append(nests.Loop(Var(op), (ZERO,), (self._form(count),), ()))
                    subscripts[dim] += loops[-1].var.form * self._form(step)
            forms = [*subscripts, *(bound for loop in loops for bound in loop.lower + loop.upper)]
            varying = [
                leaf
                for form in (forms if cycles else ())
                for leaf in form.leaves()
                if any(self._order.holds(cycles[0], v.block) for v in values_in(Linear.of(leaf)))
            ]
            sites.append(_site(op, Ref(array, tuple(subscripts)), tuple(loops), varying))
        return Meeting(sites[0], sites[1], context)

    def _offsets(
        self, meeting: Meeting, cycles: list[Cycle], rough: list[Offset]
    ) -> list[Offset] | None:
        """For the carrier, which is the first of `cycles`, and those within it."""
        variables = [loop.var for cycle in cycles for loop in self._loops_of(cycle)]
        leading = len(self._loops_of(cycles[0])) if cycles else 0
        if (found := _compare(meeting, variables, leading, self._uneven)) is None:
            return None
        known = iter(found)
        counted = [bool(self._loops_of(cycle)) for cycle in cycles for _ in _slots(cycle)]
        pairs = zip(counted, rough, strict=True)
        return [next(known) if is_counted else old for is_counted, old in pairs]

    def _form(self, form: Linear) -> Linear:
        return form.substitute(self._counters.get)

    def _loops_of(self, cycle: Cycle) -> list[nests.Loop]:
        """Ask from the outside in."""
        if cycle not in self._loops:
            plain = all(c.signed and c.variable.type is INDEX for c in cycle.counters)
            self._loops[cycle] = [self._loop(cycle.op, c) for c in cycle.counters if plain]
        return self._loops[cycle]

    def _loop(self, op: Op, counter: Counter) -> nests.Loop:
        of, var = self._facts.forms.of, Var(op)
        lower = tuple(self._form(of(bound)) for bound in counter.lower)
        upper = tuple(self._form(of(part)) for b in counter.upper for part in self._least_of(b))
        step = of(counter.step).value
        if step is not None and step > 1 and len(lower) == 1:
            self._counters[counter.variable] = lower[0] + var.form * step
            counts = tuple((bound - lower[0] + step - 1) // step for bound in upper)
            return nests.Loop(var, (ZERO,), counts, ())
        if step != 1:
            self._uneven.add(var)
        self._counters[counter.variable] = var.form
        return nests.Loop(var, lower, upper, ())

    def _least_of(self, bound: Any) -> Sequence[Any]:
        source = bound.op if isinstance(bound, Value) else None
        return (source and self._facts.describe(source).least_of) or [bound]


def _slots(cycle: Cycle) -> range:
    return range(len(cycle.counters) or 1)


def _site(op: Op, ref: Ref, loops: tuple[nests.Loop, ...], varying: Sequence[Any]) -> Site:
    return Site(Statement((Step("load", op, tuple(varying), ref=ref),)), 0, loops)


def _compare(
    meeting: Meeting, variables: list[Var], leading: int, uneven: set[Var]
) -> list[Offset] | None:
    """Given that the first `leading` variables are lexicographically later in the second site."""
    later: list[list[Relation]] = [
        [*((equal, "=") for equal in variables[:k]), (variables[k], "<")] for k in range(leading)
    ] or [[]]
    if not meeting.is_possible(later):
        return None
    offsets = []
    for var in variables:
        if (distance := meeting.distances.get(var)) is not None:
            signs = "<" if distance > 0 else ">" if distance else "="
        else:
            tests = {sign: [[*each, (var, sign)] for each in later] for sign in "<=>"}
            signs = "".join(sign for sign, test in tests.items() if meeting.is_possible(test))
        distance = 0 if signs == "=" else None if var in uneven else distance
        offsets.append(Offset(_DIRECTIONS.get(signs, signs or "*"), distance))
    return offsets
