"""Reads counted loops and linalg ops on buffers into the tree of `nests`.

The tree says the same as the IR provided that accesses on different bases never overlap, which
whoever acts on it must prove or guard.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from hoistery.analysis.facts import Facts
from hoistery.analysis.forms import values_in
from hoistery.analysis.nests import (
    Array,
    Loop,
    Nest,
    Node,
    Ref,
    Statement,
    Step,
    Var,
    substitute,
)
from hoistery.domains.footprint import Footprint, Frame
from hoistery.domains.linear import ONE, ZERO, Linear, Symbol
from hoistery.ir.mirror import Block, Op, Value
from hoistery.ir.types import INDEX
from hoistery.semantics import structure
from hoistery.semantics.description import Description, Kind, Safety

MAX_OPS = 600
MAX_DEPTH = 9
_MAX_RECOMPUTED = 12


class NotANestError(Exception):
    def __init__(self, op: Op) -> None:
        self.op = op


class _KeepInMemoryError(Exception):
    """A private cell turned out to carry a value from one iteration to the next."""


def is_root(op: Op, facts: Facts) -> bool:
    described = facts.describe(op)
    if described.structured:
        return not op.results
    return (
        described.loop is not None
        and len(described.loop.counters) == 1
        and not described.loop.parallel
    )


def read_nest(ops: Sequence[Op], facts: Facts) -> Nest:
    """`ops` lie in one block, with nothing that touches their memory in between."""
    if sum(1 for op in ops for _ in islice(op.inside(), MAX_OPS)) >= MAX_OPS:
        raise NotANestError(ops[0])
    in_memory: set[Any] = set()
    while True:
        try:
            return _Reader(tuple(ops), facts, in_memory).read()
        except _KeepInMemoryError as error:
            in_memory.add(error.args[0])


class _Reader:
    def __init__(self, ops: tuple[Op, ...], facts: Facts, in_memory: set[Any]) -> None:
        self.ops, self.facts, self.in_memory = ops, facts, in_memory
        self.inside = {block for op in ops for inner in op.walk() for block in inner.blocks()}
        self.written = {a.base for op in ops for a in facts.effects.of(op) if a.modifies}
        self.loops: list[Var] = []
        self.counters: dict[Any, Linear] = {}
        self.arrays: dict[Frame, Array] = {}
        self.local_cells: dict[Any, Ref] = {}
        """The buffers that are local to an iteration of the loops around, by base."""
        self.drafts: list[list[Step]] = []
        self.nodes: list[Any] = []
        self.definitions: dict[Value, tuple[Step, list[Step], tuple[Linear, ...]]] = {}
        self.held: dict[Value, Ref] = {}
        """Where to find a value in a statement other than its own."""
        self.at_hand: set[Value] = set()

    def read(self) -> Nest:
        for op in self.ops:
            self.op(op)
        results = tuple((r, self.held[r]) for op in self.ops for r in op.results if r.users)
        live = _live_locals(self.drafts, [ref.array for _, ref in results])
        return Nest(self.ops, _finished(self.nodes, live), results)

    # Values

    def is_outside(self, value: Value) -> bool:
        return value.block not in self.inside and value.op not in self.ops

    def form(self, index: structure.Index) -> Linear:
        return self.facts.forms.of(index).substitute(self.counters.get)

    def affine(self, form: Linear, op: Op) -> Linear:
        if not all(map(self.is_outside, values_in(form))):
            raise NotANestError(op)
        return form

    def add(self, step: Step) -> None:
        for leaf in step.inputs():
            if isinstance(leaf, Value):
                self.need(leaf, step.op)
            elif not isinstance(leaf, Var | Symbol) and not self.is_outside(leaf.value):
                raise NotANestError(step.op)
        self.append(step)

    def append(self, step: Step) -> None:
        if not self.nodes or not isinstance(self.nodes[-1], list):
            self.nodes.append([])
            self.drafts.append(self.nodes[-1])
        self.nodes[-1].append(step)
        for result in step.results:
            self.at_hand.add(result)
            self.definitions.setdefault(result, (step, self.nodes[-1], self.home()))

    def home(self) -> tuple[Linear, ...]:
        return tuple(var.form for var in self.loops)

    def need(self, value: Value, user: Op) -> None:
        """Make `value` available in the current statement."""
        if value in self.at_hand or self.is_outside(value):
            return
        if value not in self.held and value.type is INDEX:
            form = self.form(value)
            if form.atom is not value:
                self.add(Step("index", user, (value,), form=form))
                return
        if value not in self.held and value not in self.definitions:
            raise NotANestError(user)
        if value not in self.held and self.can_recompute(value, [_MAX_RECOMPUTED]):
            self.add(self.definitions[value][0])
            return
        if value not in self.held:
            step, draft, home = self.definitions[value]
            self.held[value] = Ref(Array(object(), value.type, ()), (), home)
            draft.append(Step("store", step.op, (), (value,), self.held[value]))
        self.append(Step("load", user, (value,), ref=self.held[value]))

    def can_recompute(self, value: Value, room: list[int]) -> bool:
        """Doing so keeps a nest perfect, and hoisting can undo it."""
        room[0] -= 1
        if self.is_outside(value) or value in self.counters:
            return True
        if room[0] < 0 or value in self.held or value not in self.definitions:
            return False
        step = self.definitions[value][0]
        if step.ref and (step.ref.array.frame is None or step.ref.array.base in self.written):
            return False
        inputs = (leaf for leaf in step.inputs() if isinstance(leaf, Value))
        return self.facts.describe(step.op).cost < 10 and all(
            self.can_recompute(v, room) for v in inputs
        )

    # Memory

    def ref(self, cell: Footprint, op: Op, *, stores: bool) -> Ref:
        frame, subscripts = cell.frame, tuple(f.substitute(self.counters.get) for f in cell.origin)
        base = frame.base
        if base not in self.local_cells and self.is_private_cell(frame):
            if not stores:
                raise _KeepInMemoryError(base)
            self.local_cells[base] = Ref(
                Array(object(), frame.value.type.scalar, ()), (), self.home()
            )
        if base in self.local_cells and frame.value is base:
            return replace(self.local_cells[base], subscripts=subscripts)
        if frame not in self.arrays:
            held = frame.value.type if frame.value else base.attr("type")  # type: ignore[attr-defined]
            is_outside = frame.value is None or self.is_outside(frame.value)
            if not (is_outside and held.scalar.is_number and frame.distinct_cells):
                raise NotANestError(op)
            stride = frame.layout.strides[-1] if frame.layout and frame.sizes else ZERO
            stride = ONE if held.layout == "identity" or held.strides[-1:] == (1,) else stride
            self.arrays[frame] = Array(base, held.scalar, frame.sizes, frame, stride)
        return Ref(self.arrays[frame], subscripts)

    def is_private_cell(self, frame: Frame) -> bool:
        """Whether it is a scalar variable in memory, whose value no later op wants."""
        base, facts = frame.base, self.facts
        if frame.sizes or base in self.in_memory or not isinstance(base, Value):
            return False
        if not (base.type.scalar.is_number and facts.aliases.is_private(base)):
            return False
        transfers = {user: facts.describe(user).transfer for user in base.users}
        if any(
            not transfer and user.name != "memref.dealloc" for user, transfer in transfers.items()
        ):
            return False
        stores = [user for user, transfer in transfers.items() if transfer and transfer.stored]
        later_loads = (user for user in transfers if user.results and user.block not in self.inside)
        return all(any(self.feeds(store, load) for store in stores) for load in later_loads)

    def feeds(self, store: Op, load: Op) -> bool:
        """Whether `store` runs before `load` on every path, with the nest not in between."""
        reader, nest = load.ancestor_in(store.block), self.ops[0].ancestor_in(store.block)
        if reader is None or not store.is_before(reader):
            return False
        last = self.ops[-1].ancestor_in(store.block)
        return nest is None or last is None or last.is_before(store) or reader.is_before(nest)

    # Ops

    def block(self, block: Block) -> None:
        for op in block.ops[:-1]:
            self.op(op)

    def op(self, op: Op, *, conditional: bool = False) -> None:
        described = self.facts.describe(op)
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
            accesses = self.facts.effects.own(op)
            if not all(a.kind is Kind.FREE and self.is_allocated_here(a.base) for a in accesses):
                raise NotANestError(op)
        elif op.name == "linalg.index" and (dim := self.counters.get((op.parent, op.attr("dim")))):
            self.counters[op.result] = dim
        elif described.linear is None or self.form(op.result).atom is op.result:
            values = (*op.operands, *op.results)
            if op.regions or described.pinned or not all(value.type.is_number for value in values):
                raise NotANestError(op)
            self.add(Step("compute", op, tuple(op.results), tuple(op.operands)))

    def is_allocated_here(self, base: Any) -> bool:
        return base in self.local_cells and not self.is_outside(base)

    def allocation(self, op: Op, sizes: Sequence[structure.Index]) -> None:
        held = op.result.type
        if (
            not (held.scalar.is_number and self.facts.aliases.is_private(op.result))
            or held.memory_space
        ):
            raise NotANestError(op)
        forms = tuple(self.affine(self.facts.forms.of(size), op) for size in sizes)
        self.local_cells[op.result] = Ref(Array(object(), held.scalar, forms), (), self.home())

    def transfer(self, op: Op, transfer: structure.Transfer, conditional: bool) -> None:
        stored = transfer.stored
        if not (stored or op.result).type.is_number:
            raise NotANestError(op)
        ref = self.ref(self.facts.views.of_transfer(transfer), op, stores=stored is not None)
        if conditional:
            draft = self.nodes[-1] if self.nodes and isinstance(self.nodes[-1], list) else []
            if stored or not any(step.ref == ref for step in draft):
                raise NotANestError(op)
        self.add(
            Step("store", op, (), (stored,), ref)
            if stored
            else Step("load", op, (op.result,), ref=ref)
        )

    def choice(self, op: Op, described: Description) -> None:
        """A branch whose arms are cheap and harmless becomes a select."""
        if not isinstance(described.test, Value) or not all(r.type.is_number for r in op.results):
            raise NotANestError(op)
        for block in op.blocks():
            for inner in block.ops[:-1]:
                if self.facts.describe(inner).cost >= 10:
                    raise NotANestError(inner)
                self.op(inner, conditional=True)
        for result in op.results:
            arms = (block.terminator.operands[result.index] for block in op.blocks())
            self.add(Step("select", op, (result,), (described.test, *arms)))

    def bounds(
        self, indices: Sequence[structure.Index], op: Op, *, upper: bool
    ) -> tuple[Linear, ...]:
        found: list[Linear] = []
        for form in map(self.form, indices):
            inner = [
                (v, k) for v, k in form.terms if isinstance(v, Value) and not self.is_outside(v)
            ]
            if len(inner) == 1 and inner[0][1] == 1 and (source := inner[0][0].op):
                described = self.facts.describe(source)
                if parts := described.least_of if upper else described.greatest_of:
                    rest = form - Linear.of(source.result)
                    found += [
                        self.affine(b + rest, op) for b in self.bounds(parts, op, upper=upper)
                    ]
                    continue
            found.append(self.affine(form, op))
        return tuple(found)

    def loop(self, op: Op, described: Description) -> None:
        assert described.loop is not None and described.loop.inits is not None
        (counter,), inits, carried = (
            described.loop.counters,
            described.loop.inits,
            described.loop.carried,
        )
        step, var = self.form(counter.step).value, Var(op)
        lower = self.bounds(counter.lower, op, upper=False)
        upper = self.bounds(counter.upper, op, upper=True)
        is_plain = (
            counter.signed and counter.variable.type is INDEX and described.safety is Safety.ALWAYS
        )
        if not is_plain or step is None or step < 1 or (step > 1 and len(lower) > 1):
            raise NotANestError(op)
        self.counters[counter.variable] = var.form if step == 1 else lower[0] + var.form * step
        if step > 1:
            lower, upper = (ZERO,), tuple((bound - lower[0] + step - 1) // step for bound in upper)
        for initial, argument, result in zip(inits or (), carried, op.results, strict=True):
            if not argument.type.is_number:
                raise NotANestError(op)
            cell = Ref(Array(object(), argument.type, ()), (), self.home())
            self.held[argument] = self.held[result] = cell
            self.add(Step("store", op, (), (initial,), cell))
        outer = self.enter([var], op)
        self.block(op.body)
        yielded = op.body.terminator.operands
        for value in yielded:  # All are read before any is overwritten.
            self.need(value, op)
        for value, argument in zip(yielded, carried, strict=True):
            self.add(Step("store", op, (), (value,), self.held[argument]))
        self.leave(outer, [(var, lower, upper)])

    def linalg(self, op: Op, described: Description) -> None:
        assert described.structured is not None
        inputs, outputs, maps = described.structured
        variables = [Var(op) for _ in range(maps[0].dimensions)]
        sizes: dict[int | None, Linear] = {}
        cells: list[Footprint | None] = []
        for operand, held in zip(op.operands, maps, strict=True):
            if (
                held.symbols
                or held.divisors
                or not (operand.type.kind == "memref" or operand.type.is_number)
            ):
                raise NotANestError(op)
            view = self.facts.views.of(operand) if operand.type.kind == "memref" else None
            cells.append(view and view.window(held.apply(variables)))
            for dim, size in zip(held.selection, view.sizes if view else (), strict=False):
                sizes.setdefault(dim, self.affine(size.substitute(self.counters.get), op))
        if any(dim not in sizes for dim in range(len(variables))):
            raise NotANestError(op)
        self.counters.update({(op, dim): var.form for dim, var in enumerate(variables)})
        outer = self.enter(variables, op)
        for operand, argument, cell in zip(op.operands, op.body.arguments, cells, strict=True):
            if cell is None:
                self.add(Step("select", op, (argument,), (operand,)))
            elif argument.users:
                self.add(Step("load", op, (argument,), ref=self.ref(cell, op, stores=False)))
        self.block(op.body)
        for value, cell in zip(op.body.terminator.operands, cells[len(inputs) :], strict=True):
            assert cell is not None and outputs
            self.add(Step("store", op, (), (value,), self.ref(cell, op, stores=True)))
        self.leave(outer, [(var, (ZERO,), (sizes[dim],)) for dim, var in enumerate(variables)])

    def enter(self, variables: list[Var], op: Op) -> tuple[list[Any], dict[Any, Ref]]:
        self.loops += variables
        if len(self.loops) > MAX_DEPTH:
            raise NotANestError(op)
        outer, self.nodes, self.at_hand = (self.nodes, dict(self.local_cells)), [], set()
        return outer

    def leave(
        self,
        outer: tuple[list[Any], dict[Any, Ref]],
        headers: list[tuple[Var, tuple[Linear, ...], tuple[Linear, ...]]],
    ) -> None:
        body = self.nodes
        for header in reversed(headers):
            self.loops.pop()
            body = [(*header, body)]
        (self.nodes, self.local_cells), self.at_hand = outer, set()
        self.nodes += body if headers else [*body, None]


def _pruned(draft: list[Step], live: set[Array]) -> list[Step]:
    wanted: set[Any] = set()
    kept = []
    for step in reversed(draft):
        stores = (
            step.kind == "store" and step.ref and (step.ref.array.frame or step.ref.array in live)
        )
        if stores or not wanted.isdisjoint(step.results):
            wanted.difference_update(step.results)
            wanted.update(step.inputs())
            kept.append(step)
    return kept[::-1]


def _live_locals(drafts: list[list[Step]], results: list[Array]) -> set[Array]:
    live: set[Array] = set()
    found = set(results)
    while True:
        live |= found
        steps = (step for draft in drafts for step in _pruned(draft, live))
        found = {step.ref.array for step in steps if step.ref and step.kind == "load"} - live
        if not found:
            return live


def _finished(drafts: list[Any], live: set[Array]) -> tuple[Node, ...]:
    nodes: list[Node] = []
    for draft in drafts:
        if isinstance(draft, list):
            if steps := _pruned(draft, live):
                nodes.append(Statement(tuple(steps)))
        elif draft and (body := _finished(draft[3], live)):
            var, lower, upper = draft[:3]
            if len(lower) == len(upper) == 1 and upper[0] - lower[0] == ONE:
                nodes += [substitute(node, {var: lower[0]}) for node in body]
            else:
                nodes.append(Loop(var, lower, upper, body))
    return tuple(nodes)
