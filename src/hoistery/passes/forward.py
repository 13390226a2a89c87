"""Pass `forward`: a load whose cells hold a known value is replaced by that value.

`analysis.contents` knows the value, from a store, load, fill or copy that dominates the load, with
no write to those cells between. Writes through buffers that may overlap are ruled out by a guard,
where the load runs often enough to pay for one. Races are undefined, so only an op with unknown
effects, such as an atomic or a barrier, lets another thread's write in. For a tensor,
`analysis.inserts` knows the value. `legality.recurrences` argues for one from the last iteration.
"""

from __future__ import annotations

from collections.abc import Hashable

from hoistery.analysis import bulk
from hoistery.analysis.accesses import Access
from hoistery.analysis.aliases import Base
from hoistery.analysis.contents import Contents, Copied, Found, Merged, Uniform
from hoistery.analysis.globals import number_in
from hoistery.analysis.inserts import INSERTS, source_of
from hoistery.analysis.loops import counters_of
from hoistery.analysis.repeats import LOADS, reloaded
from hoistery.domains.footprint import Footprint, cells_key
from hoistery.domains.footprint_parts import position_in
from hoistery.ir.mirror import Op, Value
from hoistery.ir.types import Type
from hoistery.legality.overlap import unthreatened
from hoistery.legality.recurrences import may_carry, recurrences_in
from hoistery.legality.verdict import No, Reason, Verdict
from hoistery.rewrite import buffers, carrying, lanes
from hoistery.rewrite.builder import has_zero, may_hold_control
from hoistery.rewrite.context import Context
from hoistery.rewrite.guarding import secure_if_it_pays
from hoistery.rewrite.transfers import can_pad, carry_to_load, padded, recipe
from hoistery.semantics.structure import Transfer

_LOOPS = ("scf.for", "affine.for")
_MAX_CARRIED = 8
_TENSOR_READS = ("tensor.extract", "tensor.extract_slice", "vector.transfer_read")


def run(function: Op, context: Context) -> None:
    _forward_inserts(function, context)
    _forward(function, context, may_reshape=True)
    # The load that starts a recurrence often reads what has just been stored.
    if _carry_stores(function, context):
        _forward(function, context, may_reshape=True)


def run_without_guards(function: Op, context: Context) -> None:
    """Leaves every loop and branch in the shape that it has."""
    _forward_inserts(function, context)
    _forward(function, context, may_reshape=False)


def _forward(function: Op, context: Context, *, may_reshape: bool) -> None:
    if context.program.names.isdisjoint((*LOADS, "memref.copy", "linalg.copy")):
        return
    if bases := reloaded(context.walk(function), context.facts):
        _Forwarder(context, bases, may_reshape=may_reshape).contents.walk(function)


def _forward_inserts(function: Op, context: Context) -> None:
    """A read is never just moved to an earlier tensor, which bufferization would have to copy."""
    names, facts = context.program.names, context.facts
    if names.isdisjoint(_TENSOR_READS) or names.isdisjoint((*INSERTS, "linalg.fill")):
        return
    for op in context.walk(function):
        if op.name not in _TENSOR_READS or op.operands[0].type.kind != "tensor":
            continue
        read = facts.describe(op).transfer
        if read is None or not can_pad(read) or (source := source_of(op, read, facts)) is None:
            continue
        (value, is_fill, cells), wanted = source, op.result.type
        steps = lanes.spread(value.type, wanted) if is_fill else []
        if cells is not None:
            steps = lanes.part(value.type, cells, wanted, facts.views.of_transfer(read))
        if steps is not None and context.apply("tensor", op, "reads what was inserted there"):
            builder = context.before(op)
            context.discard(op, [padded(builder, read, lanes.take(builder, value, steps))])


def _carry_stores(function: Op, context: Context) -> bool:
    """Whether anything changed.

    A load that follows a store so closely has already kept the loop from being vectorised. One
    that follows another load has not, and is left alone.
    """
    if context.program.names.isdisjoint(_LOOPS):
        return False
    facts, edits = context.facts, len(context.editor.edits)
    for loop in context.walk(function):
        for counter in counters_of(loop, facts) if loop.name in _LOOPS else ():
            for load, store in recurrences_in(loop, counter, facts)[:_MAX_CARRIED]:
                verdict = may_carry(load, store, loop, counter, facts)
                if not (verdict := verdict and _carry(load, store, loop, verdict, context)):
                    context.missed(load, "loads what the last iteration stored", verdict, loop)
    return len(context.editor.edits) > edits


def _carry(load: Op, store: Op, loop: Op, verdict: Verdict, context: Context) -> Verdict:
    setup = recipe(load.operands, loop, context.facts, loop.body.arguments[0])
    if setup is None or not has_zero(load.result.type):
        return No(Reason.UNSUPPORTED, load)
    verdict = secure_if_it_pays(verdict, load, context, may_guard=True)
    if verdict and context.apply("carry", load, "takes its value from the last iteration", loop):
        carry_to_load(load, store.operands[0], loop, setup, context)
    return verdict


class _Forwarder:
    def __init__(self, context: Context, bases: set[Base], *, may_reshape: bool) -> None:
        self.context, self.facts = context, context.facts
        self.may_reshape = may_reshape
        self.contents = Contents(context.facts, self.visit, bases)

    def visit(self, access: Access, key: Hashable) -> bool:
        op, cells = access.op, access.footprint
        transfer = self.facts.describe(op).transfer
        if transfer is None:
            return self._fill_instead_of_copy(op)
        if transfer.stored is not None or cells is None:
            return False
        if self._from_constant(op, transfer, cells):
            return True
        refusal: No | None = None
        copy = None
        for found in self.contents.find(cells, key):
            copy = copy or (found if isinstance(found.claim.note, Copied) else None)
            if (steps := self._steps(found, op.result.type, transfer)) is None:
                continue
            if not (verdict := self._rely_on(found, op)):
                refusal = verdict if refusal is None else refusal
                continue
            note = found.claim.note
            rule = "merge" if isinstance(note, Merged) else "part" if steps else "value"
            rule = "fill" if isinstance(note, Uniform) else rule
            if not self.context.apply(rule, op, "loads a value that is at hand"):
                return False
            assert isinstance(note, Value | Uniform | Merged)
            self._replace(op, transfer, self._value(note), steps)
            return True
        if copy is not None and self._from_source(op, transfer, copy):
            return True
        if refusal is not None:
            self.context.missed(op, "loads again what was at hand", refusal)
        return False

    def _steps(self, found: Found, wanted: Type, load: Transfer) -> list[lanes.Step] | None:
        note = found.claim.note
        if not can_pad(load):
            return None
        if isinstance(note, Uniform):
            return lanes.spread(note.value.type, wanted)
        if not isinstance(note, Value | Merged) or not self._can_merge(note):
            return None
        if found.is_exact or cells_key(found.cells) == found.claim.key:
            return lanes.reshape(note.type, wanted)
        return lanes.part(note.type, found.claim.cells, wanted, found.cells)

    def _can_merge(self, note: Value | Merged) -> bool:
        if isinstance(note, Value) or note.value is not None:
            return True
        fits = self.may_reshape and note.branch.name in carrying.BRANCHES
        return fits and note.type.kind != "memref" and all(map(self._can_merge, note.arms))

    def _rely_on(self, found: Found, op: Op) -> Verdict:
        claim, state = found.claim, self.contents.state
        verdict = unthreatened(claim.access, state.threats(claim), claim.access.op)
        for each in found.through:
            verdict &= unthreatened(each.access, state.threats(each), each.access.op)
        # To load a cell twice costs next to nothing. To wait for a store to it does.
        may_guard = self.may_reshape and claim.access.modifies and claim.access.op.block is op.block
        return secure_if_it_pays(verdict, op, self.context, may_guard=may_guard)

    def _value(self, note: Value | Uniform | Merged) -> Value:
        if isinstance(note, Value):
            return note
        if note.value is None:
            assert isinstance(note, Merged)
            values = [self._value(arm) for arm in note.arms]
            note.value = carrying.merge(note.branch, values, self.context)
        return note.value

    def _replace(self, op: Op, load: Transfer, value: Value, steps: list[lanes.Step]) -> None:
        if steps or not load.is_whole:
            builder = self.context.before(op)
            value = padded(builder, load, lanes.take(builder, value, steps))
        self.context.editor.replace(op, [value])

    def _from_constant(self, op: Op, load: Transfer, cells: Footprint) -> bool:
        if (known := number_in(cells, self.facts)) is None or not can_pad(load):
            return False
        number, element = known
        if (steps := lanes.spread(element, op.result.type)) is None:
            return False
        if not self.context.apply("constant", op, "loads a constant"):
            return False
        self._replace(op, load, self.context.before(op).constant(number, element), steps)
        return True

    def _from_source(self, op: Op, load: Transfer, found: Found) -> bool:
        """A load beside a copy reads its source instead, so that the copy may die."""
        claim, state = found.claim, self.contents.state
        assert isinstance(claim.note, Copied)
        source, unchanged = claim.note
        position = position_in(claim.cells, found.cells)
        if position is None or load.axes or op.result.type is not source.type.element:
            return False
        if not state.holds(unchanged) or state.threats(unchanged):
            return False
        is_beside = claim.access.op.block is op.block
        if not (is_beside and load.is_whole and self.facts.aliases.is_private(claim.access.base)):
            return False
        if not self.context.apply("copy", op, "loads from the source of a copy"):
            return False
        self.context.editor.replace(op, [self.context.before(op).load(source, position.indices)])
        return True

    def _fill_instead_of_copy(self, op: Op) -> bool:
        copy = bulk.copied(op, self.facts)
        if copy is None or not copy[1].type.scalar.is_number or not may_hold_control(op.block):
            return False
        cells = self.facts.views.of(copy[0])
        for found in self.contents.find(cells, cells_key(cells)):
            note = found.claim.note
            if isinstance(note, Uniform) and note.value.type is copy[1].type.element:
                if not self._rely_on(found, op):
                    return False
                if not self.context.apply("fill", op, "copies a buffer that holds one value"):
                    return False
                buffers.fill(self.context.before(op), note.value, copy[1])
                self.context.editor.erase(op)
                return True
        return False
