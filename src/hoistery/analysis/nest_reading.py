"""Reads counted loops and linalg ops on buffers into the tree of `nests`.

The tree says the same as the IR provided that accesses on different bases never overlap, which
whoever acts on it must prove or guard.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from typing import Any

from hoistery.analysis.facts import Facts
from hoistery.analysis.forms import values_in
from hoistery.analysis.nest_draft import Draft
from hoistery.analysis.nest_scalars import is_variable_of
from hoistery.analysis.nests import (
    SLOW,
    Array,
    Loop,
    Nest,
    NotANestError,
    Ref,
    Step,
    Var,
    parallel_band,
)
from hoistery.domains.footprint import Footprint, Frame
from hoistery.domains.linear import ONE, ZERO, Linear
from hoistery.ir.mirror import Block, Op, Value
from hoistery.ir.types import INDEX
from hoistery.semantics import structure
from hoistery.semantics.description import Description, Kind, Safety

_MAX_OPS = 600
_MAX_DEPTH = 9
_PARALLEL_LOOPS = ("scf.parallel", "affine.parallel")


class _CarriedError(Exception):
    """A scalar variable turned out to carry a value from one iteration to the next."""


def is_root(op: Op, facts: Facts) -> bool:
    described = facts.describe(op)
    if described.structured:
        return not op.results
    if described.loop and described.loop.parallel:
        return op.name in _PARALLEL_LOOPS and not op.results
    return described.loop is not None and len(described.loop.counters) == 1


def read_nest(ops: Sequence[Op], facts: Facts) -> Nest:
    """`ops` lie in one block, with nothing that touches their memory in between."""
    if sum(1 for op in ops for _ in islice(op.inside(), _MAX_OPS)) >= _MAX_OPS:
        raise NotANestError(ops[0])
    carried: set[Any] = set()
    while True:
        try:
            return _Reader(tuple(ops), facts, carried).read()
        except _CarriedError as error:
            carried.add(error.args[0])


class _Reader:
    def __init__(self, ops: tuple[Op, ...], facts: Facts, carried: set[Any]) -> None:
        self.ops, self.facts, self.carried = ops, facts, carried
        self.draft = Draft(ops, facts)
        self.arrays: dict[Frame, Array] = {}
        self.locals: dict[Any, Ref] = {}
        """The buffers that are local to an iteration of the loops around, by base."""

    def read(self) -> Nest:
        for op in self.ops:
            self.op(op)
        results = {r: self.draft.held[r] for op in self.ops for r in op.results if r.users}
        nodes = self.draft.finished([*results.values()])
        # A parallel loop that runs once has no place in the tree, which might then be all serial.
        parallel = next((op for op in self.ops if op.name in _PARALLEL_LOOPS), None)
        if parallel and not all(map(parallel_band, nodes)):
            raise NotANestError(parallel)
        return Nest(self.ops, nodes, tuple(results.items()))

    def block(self, block: Block) -> None:
        for op in block.ops[:-1]:
            self.op(op)

    def op(self, op: Op, *, conditional: bool = False) -> None:
        described, draft = self.facts.describe(op), self.draft
        if op.skipped or described.may_stop:
            raise NotANestError(op)
        if described.transfer and described.effects and not described.transfer.axes:
            self.transfer(op, described.transfer, conditional)
        elif conditional and (described.effects or described.safety is not Safety.ALWAYS):
            raise NotANestError(op)
        elif described.test is not None and described.regions == "branch":
            self.choice(op, described)
        elif op.regions and is_root(op, self.facts) and not conditional:
            (self.linalg if described.structured else self.loop)(op, described)
        elif described.allocation is not None and described.effects:
            self.allocation(op, described.allocation)
        elif described.view or described.global_buffer:
            pass  # Subscripts are taken in the frame behind it.
        elif described.effects:
            if not all(
                a.kind is Kind.FREE and self.owns(a.base) for a in self.facts.effects.own(op)
            ):
                raise NotANestError(op)
        elif op.name == "linalg.index" and (dim := draft.counters.get((op.parent, op.attr("dim")))):
            draft.counters[op.result] = dim
        elif described.linear is None or draft.form(op.result).atom is op.result:
            values = (*op.operands, *op.results)
            if op.regions or described.pinned or not all(value.type.is_number for value in values):
                raise NotANestError(op)
            draft.add(Step("compute", op, tuple(op.results), tuple(op.operands)))

    def choice(self, op: Op, described: Description) -> None:
        """A branch whose arms are cheap and harmless becomes a select."""
        if not isinstance(described.test, Value) or not all(r.type.is_number for r in op.results):
            raise NotANestError(op)
        for block in op.blocks():
            for inner in block.ops[:-1]:
                if self.facts.describe(inner).cost >= SLOW:
                    raise NotANestError(inner)
                self.op(inner, conditional=True)
        for result in op.results:
            arms = (block.terminator.operands[result.index] for block in op.blocks())
            self.draft.add(Step("select", op, (result,), (described.test, *arms)))

    # Memory

    def transfer(self, op: Op, transfer: structure.Transfer, conditional: bool) -> None:
        stored = transfer.stored
        if not (stored or op.result).type.is_number:
            raise NotANestError(op)
        ref = self.ref(self.facts.views.of_transfer(transfer), op, stores=stored is not None)
        if conditional and (stored or not any(step.ref == ref for step in self.draft.statement)):
            raise NotANestError(op)
        if stored:
            self.draft.add(Step("store", op, (), (stored,), ref))
        else:
            self.draft.add(Step("load", op, (op.result,), ref=ref))

    def ref(self, cell: Footprint, op: Op, *, stores: bool) -> Ref:
        frame, base = cell.frame, cell.frame.base
        subscripts = tuple(form.substitute(self.draft.counters.get) for form in cell.origin)
        is_new = base not in self.locals and base not in self.carried
        if is_new and is_variable_of(self.ops, frame, self.facts):
            if not stores:
                raise _CarriedError(base)
            self.locals[base] = self.draft.local(frame.value.type.scalar)
        if base in self.locals and frame.value is base:
            return replace(self.locals[base], subscripts=subscripts)
        if frame not in self.arrays:
            self.arrays[frame] = self.array(frame, op)
        return Ref(self.arrays[frame], subscripts)

    def array(self, frame: Frame, op: Op) -> Array:
        held = frame.value.type if frame.value else frame.enclosure.attr("type")
        is_outside = frame.value is None or self.draft.is_outside(frame.value)
        if not (is_outside and held.scalar.is_number and frame.distinct_cells):
            raise NotANestError(op)
        stride = frame.layout.strides[-1] if frame.layout and frame.sizes else ZERO
        is_unit = held.layout == "identity" or held.strides[-1:] == (1,)
        return Array(frame.base, held.scalar, frame.sizes, frame, ONE if is_unit else stride)

    def allocation(self, op: Op, sizes: Sequence[structure.Index]) -> None:
        held, is_private = op.result.type, self.facts.aliases.is_private(op.result)
        if not (held.scalar.is_number and is_private) or held.memory_space:
            raise NotANestError(op)
        forms = tuple(self.affine(self.facts.forms.of(size), op) for size in sizes)
        self.locals[op.result] = self.draft.local(held.scalar, forms)

    def owns(self, base: Any) -> bool:
        return base in self.locals and not self.draft.is_outside(base)

    # Loops

    @contextmanager
    def inside(self, headers: list[Loop], op: Op) -> Iterator[None]:
        if len(self.draft.around) + len(headers) > _MAX_DEPTH:
            raise NotANestError(op)
        outer = dict(self.locals)
        with self.draft.inside(headers):
            yield
        self.locals = outer

    def affine(self, form: Linear, op: Op) -> Linear:
        if not all(map(self.draft.is_outside, values_in(form))):
            raise NotANestError(op)
        return form

    def bounds(self, ends: Sequence[structure.Index], op: Op, *, upper: bool) -> tuple[Linear, ...]:
        """A minimum in an upper bound, or a maximum in a lower one, gives several."""
        found: list[Linear] = []
        for form in map(self.draft.form, ends):
            inner = [
                (v, k)
                for v, k in form.terms
                if isinstance(v, Value) and not self.draft.is_outside(v)
            ]
            if len(inner) == 1 and inner[0][1] == 1 and (source := inner[0][0].op):
                described = self.facts.describe(source)
                if parts := described.least_of if upper else described.greatest_of:
                    rest = form - Linear.of(source.result)
                    found += [bound + rest for bound in self.bounds(parts, op, upper=upper)]
                    continue
            found.append(form)
        return tuple(self.affine(form, op) for form in found)

    def header(self, counter: structure.Counter, op: Op, parallel: bool) -> Loop:
        """A loop that counts by one."""
        step, var = self.draft.form(counter.step).value, Var(op, parallel)
        lower = self.bounds(counter.lower, op, upper=False)
        upper = self.bounds(counter.upper, op, upper=True)
        if not counter.signed or counter.variable.type is not INDEX:
            raise NotANestError(op)
        if step is None or step < 1 or (step > 1 and len(lower) > 1):
            raise NotANestError(op)
        self.draft.counters[counter.variable] = (
            var.form if step == 1 else lower[0] + var.form * step
        )
        if step > 1:
            lower, upper = (ZERO,), tuple((bound - lower[0] + step - 1) // step for bound in upper)
        return Loop(var, lower, upper, ())

    def loop(self, op: Op, described: Description) -> None:
        loop, draft = described.loop, self.draft
        assert loop is not None
        if described.safety is not Safety.ALWAYS:
            raise NotANestError(op)
        around = [var.parallel for var in draft.around]
        if loop.parallel and around and not around[0]:
            raise NotANestError(op)  # It would stop being parallel. It is a nest of its own.
        headers = [self.header(c, op, loop.parallel and all(around)) for c in loop.counters]
        for initial, argument, result in zip(
            loop.inits or (), loop.carried, op.results, strict=True
        ):
            if not argument.type.is_number:
                raise NotANestError(op)
            draft.held[argument] = draft.held[result] = draft.local(argument.type)
            draft.add(Step("store", op, (), (initial,), draft.held[argument]))
        with self.inside(headers, op):
            self.block(op.body)
            yielded = op.body.terminator.operands
            for value in yielded:  # All are read before any is overwritten.
                draft.need(value, op)
            for value, argument in zip(yielded, loop.carried, strict=True):
                draft.add(Step("store", op, (), (value,), draft.held[argument]))

    def linalg(self, op: Op, described: Description) -> None:
        assert described.structured is not None
        draft, (inputs, _, maps) = self.draft, described.structured
        variables = [Var(op) for _ in range(maps[0].dimensions)]
        sizes: dict[int | None, Linear] = {}
        cells: list[Footprint | None] = []
        for operand, indexing in zip(op.operands, maps, strict=True):
            is_buffer = operand.type.kind == "memref"
            if not (is_buffer or operand.type.is_number):
                raise NotANestError(op)
            view = self.facts.views.of(operand) if is_buffer else None
            cells.append(view and view.window(indexing.apply(variables)))
            for dim, size in zip(indexing.selection, view.sizes if view else (), strict=False):
                sizes.setdefault(dim, self.affine(size.substitute(draft.counters.get), op))
        draft.counters.update({(op, dim): var.form for dim, var in enumerate(variables)})
        headers = [Loop(var, (ZERO,), (sizes[dim],), ()) for dim, var in enumerate(variables)]
        with self.inside(headers, op):
            for operand, argument, cell in zip(op.operands, op.body.arguments, cells, strict=True):
                if cell is None:
                    draft.add(Step("select", op, (argument,), (operand,)))
                elif argument.users:
                    draft.add(Step("load", op, (argument,), ref=self.ref(cell, op, stores=False)))
            self.block(op.body)
            for value, cell in zip(op.body.terminator.operands, cells[len(inputs) :], strict=True):
                assert cell is not None
                draft.add(Step("store", op, (), (value,), self.ref(cell, op, stores=True)))
