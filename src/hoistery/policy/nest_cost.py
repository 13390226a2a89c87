"""Estimates the cycles that a nest takes on a wide out-of-order CPU, once clang has had its turn.

The time of an innermost loop is the worst of its ports and of its longest recurrence. Cache misses
are added, from the outermost level at which the data fits. docs/passes/reorder.md has the method.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import ceil, prod
from typing import Any, NamedTuple

from hoistery.analysis.facts import Facts
from hoistery.analysis.nests import Loop, Node, Ref, Statement, Step, Var, refs
from hoistery.domains.linear import Linear, Product, Quotient
from hoistery.ir.types import Type

_UNKNOWN_SIZES = {0: 397, 1: 397, 2: 397, 3: 61}
"""Stand for sizes known only at run time, by rank: past the caches, and multiples of nothing."""
_LINE = 64
_FIRST_CACHE = 32 << 10
_ARITHMETIC, _LOAD, _STORE, _ISSUE = 0.3, 0.5, 0.8, 0.17
_DATA_PATH = 256
"""Wider vectors take several turns on a port."""
_UNALIGNED = 1.2
_LANE_BY_LANE = 0.5
_DIVIDE, _LIBRARY_CALL = 4.0, 16.0
_LOOP_ENTRY, _RUNTIME_CHECKS = 4.0, 14.0
_STORE_TO_LOAD = 7.0
_WINDOW = 120
"""So many ops of later iterations overlap a recurrence."""
_ADDRESS_REGISTERS = 12


class _Miss(NamedTuple):
    capacity: float
    per_line: float
    per_run: float
    """For each stretch of neighbouring lines, which the prefetcher takes time to find."""


class _Place(NamedTuple):
    """What is known around a node."""

    middles: dict[Any, float]
    innermost: Loop | None = None
    trips: float = 1.0
    copies: tuple[tuple[Var, int], ...] = ()
    lanes: tuple[Var, int] | None = None
    left_to_clang: bool = False


class NestCost:
    def __init__(self, facts: Facts, nodes: Sequence[Node]) -> None:
        """For arrangements of `nodes`."""
        rank = max(
            (sum(bool(size.terms) for size in ref.array.sizes) for ref, _ in refs(nodes)), default=0
        )
        self._unknown = _UNKNOWN_SIZES.get(rank, 29)
        self._facts = facts
        options = facts.options
        self._vector_bits = options.vector_bits
        self._registers = 32 if options.vector_bits >= 512 else 16
        self._misses = (_Miss(_FIRST_CACHE, 1.0, 0.5), _Miss(options.cache_bytes * 0.8, 3.0, 8.0))
        self._recurrences: dict[tuple[Statement, Var], float] = {}

    def cycles(self, nodes: Sequence[Node], context: Sequence[Loop] = ()) -> float:
        """For one iteration of `context`."""
        middles = self.middles(context)
        work = self._work(nodes, _Place(middles))
        waits = sum(self._traffic(nodes, middles, miss) for miss in self._misses)
        return max(work, waits) + 0.3 * min(work, waits)

    def lanes(self, nodes: Sequence[Node]) -> int:
        """How many of the widest elements that are stored fill a register."""
        widest = max(
            (self._bits(ref.array.element) for ref, stores in refs(nodes) if stores), default=64
        )
        return max(2, self._vector_bits // max(widest, 16))

    def middles(self, context: Sequence[Loop]) -> dict[Any, float]:
        middles: dict[Any, float] = {None: self._unknown}
        for loop in context:
            middles = self._inside(loop, middles)
        return middles

    def extent(self, loop: Loop, middles: dict[Any, float]) -> float:
        """The distance between the bounds, in a typical run."""
        gaps = [upper - lower for upper in loop.upper for lower in loop.lower]
        sizes = [(_estimate(gap, middles), gap) for gap in gaps]
        # A difference of two unknown sizes says nothing.
        known = [size for size, gap in sizes if size > 0 or not gap.terms]
        return max(0.0, min(known, default=self._unknown / 2 if len(sizes) == 1 else 1.0))

    def _inside(self, loop: Loop, middles: dict[Any, float]) -> dict[Any, float]:
        start = max(_estimate(bound, middles) for bound in loop.lower)
        return {**middles, loop.var: start + max(0.0, self.extent(loop, middles) - loop.step) / 2}

    def _pieces(self, loop: Loop, middles: dict[Any, float]) -> list[tuple[Loop, float]]:
        """Each piece with its trip count. Where the extent varies, remainders are averaged."""
        left, found = self.extent(loop, middles), []
        exact = all(not bound.terms for bound in loop.lower + loop.upper) or loop.mode != "serial"
        for piece in loop.pieces():
            if piece.strips and piece.strips.rest:
                over = left % piece.step if exact else min(left, (piece.step - 1) / 2)
                found.append((piece, (left - over) / piece.step))
                left = over
            elif exact or piece.step == 1:
                found.append((piece, ceil(left / piece.step) if exact else left))
            else:
                found.append((piece, (left + (piece.step - 1) / 2) / piece.step))
        return found

    # Work

    def _work(self, nodes: Sequence[Node], place: _Place) -> float:
        total = 0.0
        for node in nodes:
            if isinstance(node, Statement):
                total += self._statement(node, place)
            elif node.mode != "serial":
                lanes = (node.var, (node.upper[0] - node.lower[0]).constant)
                inner = (
                    place._replace(lanes=lanes)
                    if node.mode == "vector"
                    else place._replace(copies=(*place.copies, lanes))
                )
                total += self._work(node.body, inner)
            else:
                total += self._serial(node, place)
        return total

    def _serial(self, loop: Loop, place: _Place) -> float:
        total, middles = 0.0, self._inside(loop, place.middles)
        for piece, trips in self._pieces(loop, place.middles):
            if trips <= 0:
                continue
            inner = _Place({**middles, piece.var: middles[loop.var]}, piece, trips)
            is_leaf = all(isinstance(n, Statement) or n.mode != "serial" for n in piece.body)
            is_unrolled = (
                trips <= 8 and is_leaf and all(not b.terms for b in loop.lower + loop.upper)
            )
            each = self._work(piece.body, inner)
            cycles = trips * each if is_unrolled else _LOOP_ENTRY + trips * max(each, 1.0)
            if is_leaf and trips >= 16 and self._clang_vectorises(piece):
                width = self.lanes(piece.body)
                wide = self._work(
                    piece.body, inner._replace(lanes=(piece.var, width), left_to_clang=True)
                )
                over = trips % width if not (loop.upper[0] - loop.lower[0]).terms else width / 2
                cycles = min(cycles, _RUNTIME_CHECKS + (trips - over) / width * wide + over * each)
            total += cycles
        return total

    def _clang_vectorises(self, loop: Loop) -> bool:
        if not loop.is_plain or not all(isinstance(node, Statement) for node in loop.body):
            return False
        accesses = refs(loop.body)
        for store in (ref for ref, stores in accesses if stores):
            if loop.var not in store.leaves() and not store.array.element.is_integer:
                return False
            for other, _ in accesses:
                if other.array is store.array and other != store:
                    gaps = [a - b for a, b in zip(other.subscripts, store.subscripts, strict=True)]
                    if not any(gap.value for gap in gaps[:-1]):
                        return False
        return True

    def _statement(self, statement: Statement, place: _Place) -> float:
        loop, lanes = place.innermost, place.lanes
        var = loop and (loop.strips.lane if loop.strips else loop.var)
        stored = {ref for ref, stores in statement.refs if stores}
        arithmetic = loads = stores = slow = held = 0.0
        rows: dict[Any, float] = {}
        carried: set[Any] = set()
        for step, used in zip(statement.steps, statement.variables, strict=True):
            copies = prod(count for copied, count in place.copies if copied in used)
            width = lanes[1] if lanes and lanes[0] in used else 1
            moved = (step.results or step.operands)[0].type
            bits = width * max(self._bits(moved), 16)
            registers, turns = (
                ceil(bits / self._vector_bits),
                ceil(bits / min(_DATA_PATH, self._vector_bits)),
            )
            repeats = (
                var is None
                or var in used
                or step.ref in stored
                or not carried.isdisjoint(step.operands)
            )
            if repeats:
                carried.update(step.results)
                # An accumulator is updated by every copy, even one that it does not depend on.
                copies = (
                    prod(n for v, n in place.copies)
                    if step.kind != "load" and step.ref is None and var not in used
                    else copies
                )
            share = 1.0 if repeats else 1 / max(place.trips, 1)
            if step.ref is None:
                cost = self._slow_cost(step, width, turns)
                slow += share * copies * cost
                arithmetic += (
                    share * copies * turns * (step.kind != "select" or len(step.operands) > 1)
                )
                continue
            copies = prod(n for v, n in place.copies if v in step.ref.leaves())
            in_a_row = width == 1 or (lanes is not None and step.ref.is_contiguous_in(lanes[0]))
            if (
                var is not None
                and var not in step.ref.leaves()
                and statement.defined.isdisjoint(step.ref.leaves())
            ):
                # Cells that are stored one by one are also held one by one.
                share = 1 / max(place.trips, 1) if in_a_row or step.ref not in stored else 1.0
                held += copies * registers * (step.kind == "load")
            if step.ref.array.frame is None and not step.ref.subscripts:
                continue
            slots: float = turns * (_UNALIGNED if width > 1 else 1.0)

            if not in_a_row:
                slow += share * copies * width * _LANE_BY_LANE
                slots = width
            if share == 1.0:
                key = step.ref.array, tuple(s.terms for s in step.ref.subscripts[:-1])
                apart = prod(
                    n
                    for v, n in place.copies
                    if any(s.coefficient(v) for s in step.ref.subscripts[:-1])
                )
                is_static = all(not size.terms for size in step.ref.array.sizes[1:])
                rows[key] = 1 if is_static else apart * (1 if in_a_row else width)
            if step.kind == "load":
                loads += share * copies * slots
            else:
                stores += share * copies * slots
        spilled = (
            max(0.0, held + 6 - self._registers) * 4
            + max(0.0, sum(rows.values()) - _ADDRESS_REGISTERS) * 0.5
        )
        issued = arithmetic + loads + stores + spilled + 2
        ports = max(
            arithmetic * _ARITHMETIC, (loads + spilled) * _LOAD, stores * _STORE, issued * _ISSUE
        )
        busy = max(ports, slow) + 0.25 * min(ports, slow) + 0.02 * issued + 0.3 * spilled
        if loop is None or loop.strips or place.left_to_clang:
            return busy
        overlapped = min(1.0, max(place.trips * issued / _WINDOW, 0.25))
        return max(busy, self._recurrence(statement, loop.var) * overlapped)

    def _slow_cost(self, step: Step, width: int, turns: int) -> float:
        cost = self._facts.describe(step.op).cost if step.kind == "compute" else 0
        if cost >= 40:
            return (_LIBRARY_CALL + 3 * (width > 1)) * width
        return 0.0 if cost < 10 else _DIVIDE * turns

    def _recurrence(self, statement: Statement, var: Var) -> float:
        """The cycles by which each iteration must trail the one before."""
        if (statement, var) not in self._recurrences:
            ready: dict[Any, float] = {}
            ends = []
            for iteration in range(4):
                for step in statement.steps:
                    time = max((ready.get(operand, 0.0) for operand in step.operands), default=0.0)
                    if step.ref is None:
                        ready.update(dict.fromkeys(step.results, time + self._latency(step)))
                        continue
                    forms = step.ref.subscripts + step.ref.home
                    cell = (
                        step.ref.array,
                        *((f.terms, f.constant + iteration * f.coefficient(var)) for f in forms),
                    )
                    if step.kind == "load":
                        ready[step.results[0]] = ready.get(cell, 0.0)
                    else:
                        ready[cell] = time + _STORE_TO_LOAD * any(
                            f.coefficient(var) for f in step.ref.subscripts
                        )
                ends.append(max(ready.values(), default=0.0))
            self._recurrences[statement, var] = (ends[3] - ends[1]) / 2
        return self._recurrences[statement, var]

    def _latency(self, step: Step) -> float:
        cost = self._facts.describe(step.op).cost if step.kind == "compute" else 1
        if cost >= 10:
            return cost
        if step.op.name in ("arith.maximumf", "arith.minimumf", "arith.maxnumf", "arith.minnumf"):
            return 7.0
        return 3.0 if step.results[0].type.kind == "float" else 1.0

    def _bits(self, of: Type) -> int:
        return of.width or self._facts.options.index_bits

    # Memory

    def _traffic(self, nodes: Sequence[Node], middles: dict[Any, float], miss: _Miss) -> float:
        lines, runs = self._touched(nodes, middles)
        if lines * _LINE <= miss.capacity:
            return lines * miss.per_line + runs * miss.per_run
        total = 0.0
        for node in nodes:
            inside = self._inside(node, middles) if isinstance(node, Loop) else middles
            if (
                isinstance(node, Statement)
                or self._touched(node.body, inside)[0] * _LINE <= miss.capacity
            ):
                lines, runs = self._touched([node], middles)
                total += lines * miss.per_line + runs * miss.per_run
                if isinstance(node, Loop):
                    total += self._restarts(node, middles, inside, runs) * miss.per_run
            else:
                trips = self.extent(node, middles) / node.step
                total += trips * self._traffic(node.body, inside, miss)
        return total

    def _restarts(
        self, loop: Loop, middles: dict[Any, float], inside: dict[Any, float], runs: float
    ) -> float:
        """Each iteration that advances along very many rows fetches their lines one by one."""
        fresh = self._touched(loop.body, inside, only=loop.strips.lane if loop.strips else loop.var)
        if fresh[1] <= 24:
            return 0.0
        steps = self.extent(loop, middles) / loop.step
        return max(0.0, min(fresh[1] * steps, self._touched([loop], middles)[0]) - runs)

    def _touched(
        self, nodes: Sequence[Node], middles: dict[Any, float], only: Var | None = None
    ) -> tuple[float, float]:
        """The cache lines that the nodes touch, and the number of stretches that those form."""
        found: dict[Any, tuple[float, float]] = {}
        pending: list[tuple[Node, dict[Any, float], dict[Any, float]]] = [
            (n, {}, middles) for n in nodes
        ]
        while pending:
            node, spans, known = pending.pop()
            if isinstance(node, Loop):
                var = node.strips.lane if node.strips else node.var
                wider = {var: self.extent(node, known), **spans}
                if node.strips and node.strips.lane in spans:
                    wider = spans
                inside = self._inside(node, known)
                pending += [(child, wider, inside) for child in node.body]
                continue
            for ref, _ in node.refs:
                if ref.subscripts and (only is None or only in ref.leaves()):
                    size = self._size(ref, spans, node)
                    found[ref.array] = max(found.get(ref.array, size), size)
        return sum(lines for lines, _ in found.values()), sum(runs for _, runs in found.values())

    def _size(self, ref: Ref, spans: dict[Any, float], statement: Statement) -> tuple[float, float]:
        extents = []
        for form in ref.subscripts:
            steps = sorted(
                (abs(_slope(form, var)), span) for var, span in spans.items() if _slope(form, var)
            )
            extent = 1.0
            for slope, span in steps:
                if slope > max(extent, 16):  # Rows of a flattened array.
                    extents.append(span)
                else:
                    extent += slope * max(span - 1, 0)
            extents.append(extent)
        *rows, last = extents
        width = self._bits(ref.array.element) / 8
        while (
            rows
            and len(rows) < len(ref.array.sizes)
            and ref.array.sizes[len(rows)].value == extents[len(rows)]
        ):
            last *= rows.pop()
        return prod(rows) * max(1.0, last * width / _LINE + 0.5), prod(rows)


def _slope(form: Linear, var: Var) -> float:
    slope = 0.0
    for atom, factor in form.terms:
        if atom is var:
            slope += factor
        elif isinstance(atom, Product) and var in atom.factors:
            slope += factor * _UNKNOWN_SIZES[2]
    return slope


def _estimate(form: Linear, middles: dict[Any, float]) -> float:
    total = float(form.constant)
    for atom, factor in form.terms:
        if isinstance(atom, Quotient):
            total += (
                factor
                * _estimate(atom.dividend, middles)
                / max(1.0, _estimate(atom.divisor, middles))
            )
        else:
            total += factor * middles.get(atom, middles[None])
    return total
