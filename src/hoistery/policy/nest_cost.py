"""Estimates the cycles that a nest takes on a wide out-of-order CPU, once clang has had its turn.

An iteration of an innermost loop takes the longer of what its busiest port needs and of its
longest recurrence. Waiting for memory mostly overlaps with that.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from math import ceil, log2, prod
from typing import Any, NamedTuple

from hoistery.analysis.facts import Facts
from hoistery.analysis.nests import SLOW, Loop, Node, Ref, Statement, Step, Var, refs, statements
from hoistery.ir.types import Type
from hoistery.policy import clang
from hoistery.policy.nest_traffic import Traffic
from hoistery.policy.nest_trips import Typical

# Cycles for each.
_ARITHMETIC, _LOAD, _STORE, _ISSUE = 0.3, 0.5, 0.8, 0.17
_LANE_BY_LANE, _DIVIDE, _LIBRARY_CALL = 0.5, 4.0, 16.0
_LOOP_ENTRY, _RUNTIME_CHECKS, _STORE_TO_LOAD = 4.0, 14.0, 7.0
_UNALIGNED, _SHUFFLE = 1.2, 0.4
_DATA_PATH = 256
"""Wider vectors take several turns on a port."""
_WINDOW = 120
"""So many ops of later iterations overlap a recurrence."""
_ADDRESS_REGISTERS = 12
_WIDER_REDUCTION = 0.5
"""clang knows the CPU, and may have wider vectors than ours. Stores would not gain by them."""
_EXTREMA = ("arith.maximumf", "arith.minimumf", "arith.maxnumf", "arith.minnumf")


class _Place(NamedTuple):
    """How a statement is run."""

    var: Var | None = None
    """That of the innermost loop."""
    trips: float = 1.0
    is_serial: bool = False
    copies: tuple[tuple[Var, int], ...] = ()
    lanes: tuple[Var, int] | None = None
    by_clang: bool = False
    """Whether the lanes are those of clang's vectoriser."""


class NestCost:
    def __init__(self, facts: Facts, nodes: Sequence[Node]) -> None:
        """For arrangements of `nodes`."""
        self._facts, self._vector_bits = facts, min(max(facts.options.vector_bits, 64), 2048)
        self._registers = 32 if self._vector_bits >= 512 else 16
        self.typical = Typical.around(nodes)
        self._traffic = Traffic(facts.options)
        self._statements: dict[tuple[Statement, _Place], float] = {}
        self._recurrences: dict[tuple[Statement, Var], float] = {}

    def cycles(self, nodes: Sequence[Node], around: Sequence[Loop] = ()) -> float:
        """For one iteration of `around`."""
        return _overlapped(*self._parts(nodes, around, self.typical))

    def gain_if(
        self, size: Any, number: int, before: Sequence[Node], after: Sequence[Node]
    ) -> float:
        """Where an unknown size is `number`. The lesser of the gains with and without waits."""
        old, new = (self._parts(n, (), self.typical.given(size, number)) for n in (before, after))
        return min(old[0] / max(1.0, new[0]), _overlapped(*old) / max(1.0, _overlapped(*new)))

    def _parts(
        self, nodes: Sequence[Node], around: Sequence[Loop], typical: Typical
    ) -> tuple[float, float]:
        work = self._work(nodes, _Place(), typical.inside(*around))
        return work, self._traffic.cycles(nodes, around, typical)

    def lanes(self, nodes: Sequence[Node]) -> int:
        """How many of the widest elements that are stored fill a register."""
        stored = (self._bits(ref.array.element) for ref, stores in refs(nodes) if stores)
        lanes = max(2, self._vector_bits // max(stored, default=64))
        return 1 << (lanes.bit_length() - 1)

    def _bits(self, of: Type) -> int:
        return max(16, of.width or self._facts.options.index_bits)

    def _work(self, nodes: Sequence[Node], place: _Place, typical: Typical) -> float:
        total = 0.0
        for node in nodes:
            if isinstance(node, Statement):
                if (node, place) not in self._statements:
                    self._statements[node, place] = self._statement(node, place)
                total += self._statements[node, place]
            elif node.mode == "serial":
                total += self._loop(node, typical)
            elif node.mode == "vector":
                total += self._work(
                    node.body, place._replace(lanes=(node.var, node.width)), typical
                )
            else:
                copies = (*place.copies, (node.var, node.width))
                total += self._work(node.body, place._replace(copies=copies), typical)
        return total

    def _loop(self, loop: Loop, typical: Typical) -> float:
        total, inside = 0.0, typical.inside(loop)
        is_static = not any(gap.terms for gap in loop.gaps)
        for piece, trips in typical.trips(loop):
            place = _Place(
                piece.strips.lane if piece.strips else piece.var, trips, not piece.strips
            )
            is_leaf = all(isinstance(n, Statement) or n.mode != "serial" for n in piece.body)
            each = self._work(piece.body, place, inside)
            is_unrolled = is_leaf and is_static and trips <= 8
            cycles = trips * each if is_unrolled else _LOOP_ENTRY + trips * max(each, 1.0)
            if trips >= 16 and clang.vectorises(piece):
                width = self.lanes(piece.body)
                over = trips % width if is_static else width / 2
                wide = (trips - over) / width * self._by_clang(piece, trips, width, inside)
                cycles = min(cycles, _RUNTIME_CHECKS + wide + over * each)
            total += cycles
        return total

    def _by_clang(self, loop: Loop, trips: float, width: int, typical: Typical) -> float:
        place = _Place(loop.var, trips, lanes=(loop.var, width), by_clang=True)
        cycles = sum(
            prod(inner.width for inner in around) * self._work([statement], place, typical)
            for statement, around in statements(loop.body)
        )
        return cycles * (_WIDER_REDUCTION if clang.only_reduces(loop) else 1)

    def _statement(self, statement: Statement, place: _Place) -> float:
        use: Counter[Any] = Counter()
        rows: dict[Any, float] = {}
        stored = {ref for ref, stores in statement.refs if stores}
        repeated: set[Any] = set()
        for step, used in zip(statement.steps, statement.variables, strict=True):
            # What is invariant in the innermost loop is hoisted out of it.
            repeats = (
                place.var in used or step.ref in stored or not repeated.isdisjoint(step.operands)
            )
            repeated.update(step.results if repeats else ())
            spread = step.ref.variables if step.ref and step.kind == "store" else used
            width = place.lanes[1] if place.lanes and place.lanes[0] in spread else 1
            if step.ref is None:
                copies = prod(n for var, n in place.copies if var in used)
                self._count_arithmetic(
                    step, width, copies * (1 if repeats else 1 / place.trips), use
                )
            else:
                self._count_access(step, step.ref, statement, width, place, use, rows)
        spilled: float = max(0, use["held"] + 6 - self._registers) * 4
        spilled += max(0, sum(rows.values()) - _ADDRESS_REGISTERS) * 0.5
        issued = use["arithmetic"] + use["load"] + use["store"] + spilled + 2
        loads, slow = use["load"] + spilled, use["slow"]
        ports = max(
            use["arithmetic"] * _ARITHMETIC, loads * _LOAD, use["store"] * _STORE, issued * _ISSUE
        )
        busy: float = max(ports, slow) + 0.25 * min(ports, slow) + 0.02 * issued + 0.3 * spilled
        copies = prod(count for _, count in place.copies)
        unrolled = dict(place.copies).get(place.var, 1) if place.var else 1
        if place.lanes is None and copies > 1:  # clang packs them into vectors, often badly.
            busy *= 1.5 if copies <= 4 else 2.0
        # Other things being equal, a smaller tile suits more sizes.
        busy *= 1 + 0.012 * log2(place.lanes[1] if place.lanes else 1) + 0.015 * copies / unrolled

        if place.var is None or not (place.is_serial or unrolled > 1):
            return busy
        overlapped = min(1.0, max(place.trips * issued / _WINDOW, 0.25))
        return max(busy, self._recurrence(statement, place.var) * overlapped * unrolled)

    def _turns(self, of: Type, width: int) -> int:
        return ceil(width * self._bits(of) / min(_DATA_PATH, self._vector_bits))

    def _count_arithmetic(self, step: Step, width: int, times: float, use: Any) -> None:
        cost, turns = self._cost(step), self._turns(step.results[0].type, width)
        use["arithmetic"] += times * turns * (step.kind != "select" or len(step.operands) > 1)
        if cost >= 40:
            use["slow"] += times * width * (_LIBRARY_CALL + 3 * (width > 1))
        elif cost >= SLOW:
            use["slow"] += times * turns * _DIVIDE

    def _count_access(
        self,
        step: Step,
        ref: Ref,
        statement: Statement,
        width: int,
        place: _Place,
        use: Any,
        rows: dict[Any, float],
    ) -> None:
        times: float = prod(n for var, n in place.copies if var in ref.variables)
        in_a_row = width == 1 or (place.lanes is not None and ref.is_contiguous_in(place.lanes[0]))
        if (
            place.var
            and place.var not in ref.variables
            and statement.defined.isdisjoint(ref.leaves())
        ):
            registers = ceil(width * self._bits(ref.array.element) / self._vector_bits)
            use["held"] += times * registers * (step.kind == "load")
            if in_a_row or (ref, True) not in statement.refs:  # Or it is held cell by cell.
                times /= place.trips
        elif any(size.terms for size in ref.array.sizes[1:]):
            outer = ref.subscripts[:-1]
            apart = prod(n for var, n in place.copies if any(s.coefficient(var) for s in outer))
            rows[ref.array, *(s.terms for s in outer)] = apart * (1 if in_a_row else width)
        if ref.array.frame is None and not ref.subscripts:
            return
        if in_a_row:
            use[step.kind] += (
                times * self._turns(ref.array.element, width) * (_UNALIGNED if width > 1 else 1)
            )
        elif place.lanes and (
            place.by_clang or (step.kind == "load" and ref.is_interleaved_in(place.lanes[0]))
        ):
            # clang shares its loads between the references to an array.
            loads = 1 if place.by_clang else ref.spacing(place.lanes[0]) or 1
            turns = self._turns(ref.array.element, width)
            use[step.kind] += times * turns * loads * _UNALIGNED
            use["slow"] += times * turns * max(1, loads - 1) * _SHUFFLE
        elif place.lanes and any(
            count == width and statement.transposable(ref, place.lanes[0], var)
            for var, count in place.copies
        ):
            turns = self._turns(ref.array.element, width)
            use["load"] += times * turns * _UNALIGNED
            use["slow"] += times * turns * log2(width) * _SHUFFLE
        else:
            use[step.kind] += times * width
            # More rows than the cache has ways evict each other, if their length is a power of two.
            crowded = width * self._bits(ref.array.element) > self._vector_bits
            use["slow"] += times * width * _LANE_BY_LANE * (3 if crowded else 1)

    def _cost(self, step: Step) -> int:
        return self._facts.describe(step.op).cost if step.kind == "compute" else 1

    def _recurrence(self, statement: Statement, var: Var) -> float:
        """The cycles by which each iteration must trail the one before, found by running a few."""
        if (statement, var) not in self._recurrences:
            ready: dict[Any, float] = {}
            ends = [self._run(statement, var, iteration, ready) for iteration in range(4)]
            self._recurrences[statement, var] = (ends[3] - ends[1]) / 2
        return self._recurrences[statement, var]

    def _run(
        self, statement: Statement, var: Var, iteration: int, ready: dict[Any, float]
    ) -> float:
        for step in statement.steps:
            time = max((ready.get(operand, 0.0) for operand in step.operands), default=0.0)
            if step.ref is None:
                ready.update(dict.fromkeys(step.results, time + self._latency(step)))
                continue
            forms = step.ref.subscripts + step.ref.home
            cell = step.ref.array, *(form + iteration * form.coefficient(var) for form in forms)
            if step.kind == "load":
                ready[step.results[0]] = ready.get(cell, 0.0)
            else:
                moves = any(form.coefficient(var) for form in step.ref.subscripts)
                ready[cell] = time + _STORE_TO_LOAD * moves
        return max(ready.values(), default=0.0)

    def _latency(self, step: Step) -> float:
        if (cost := self._cost(step)) >= SLOW:
            return cost
        return (
            7.0
            if step.op.name in _EXTREMA
            else 3.0
            if step.results[0].type.kind == "float"
            else 1.0
        )


def _overlapped(work: float, waits: float) -> float:
    return max(work, waits) + 0.3 * min(work, waits)
