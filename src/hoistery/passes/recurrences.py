"""The part of `forward` that hands a stored value to the next iteration, as an `iter_arg`.

The load and the store run in every iteration, the load reads the cells that the store wrote one
step earlier, and no write between them can touch those. The first iteration's load moves ahead of
the loop, under a test that the loop runs. A load that follows a store so closely has already kept
the loop from being vectorised. One that follows another load has not, and is left alone.
"""

from __future__ import annotations

from collections.abc import Hashable

from hoistery.analysis.accesses import Access
from hoistery.analysis.facts import Facts
from hoistery.analysis.loops import is_fixed_at, known_to_run
from hoistery.domains.footprint import cells_key
from hoistery.domains.footprint_parts import at
from hoistery.domains.linear import Linear
from hoistery.ir.mirror import Op
from hoistery.ir.types import INDEX
from hoistery.legality import overlap
from hoistery.legality.verdict import No, Reason, Verdict
from hoistery.rewrite import carrying
from hoistery.rewrite.builder import has_zero
from hoistery.rewrite.context import Context
from hoistery.rewrite.guarding import secure_if_it_pays
from hoistery.rewrite.transfers import load_ahead, recipe
from hoistery.semantics.structure import Counter

_LOOPS = ("scf.for", "affine.for")
_MAX_PER_LOOP = 8


def carry_stores(function: Op, context: Context) -> bool:
    """Whether anything changed."""
    if context.program.names.isdisjoint(_LOOPS):
        return False
    before = len(context.editor.edits)
    for loop in context.walk(function):
        if loop.name not in _LOOPS or (described := context.facts.describe(loop).loop) is None:
            continue
        (counter,) = described.counters
        for load, store in _pairs(loop, counter, context.facts)[:_MAX_PER_LOOP]:
            if not (verdict := _carry(load, store, loop, counter, context)):
                context.missed(load, "loads what the last iteration stored", verdict, loop)
    return len(context.editor.edits) > before


def _pairs(loop: Op, counter: Counter, facts: Facts) -> list[tuple[Op, Op]]:
    """Each load, with the last store to the cells that it reads in the next iteration."""
    if counter.variable.type is not INDEX:
        return []
    loads: list[Access] = []
    stores: list[Access] = []
    for op in loop.body.ops:
        transfer = facts.describe(op).transfer
        if transfer and transfer.is_whole and not op.skipped:
            (stores if transfer.stored else loads).extend(facts.effects.own(op))
    read, written = {load.base for load in loads}, {store.base for store in stores}
    places = {store.footprint for store in stores}
    # What is loaded and stored in one place, as in most loops, is no recurrence.
    if len(places) == len(written) and all(
        a.footprint in places or a.base not in written for a in loads
    ):
        return []
    last: dict[Hashable, Op] = {
        cells_key(s.footprint): s.op for s in stores if s.footprint and s.base in read
    }
    following = Linear.of(counter.variable) + facts.forms.of(counter.step)
    pairs = []
    for load in loads:
        if load.footprint and load.base in written:
            cells = at(load.footprint, counter.variable, following)
            if cells != load.footprint and (store := last.get(cells_key(cells))):
                pairs.append((load.op, store))
    return pairs


def _may_carry(load: Op, store: Op, loop: Op, counter: Counter, facts: Facts) -> Verdict:
    (read,), (write,) = facts.effects.own(load), facts.effects.own(store)
    summary, held = facts.effects.inside(loop), load.result.type
    assert read.footprint and write.footprint
    if stopper := next(iter(summary.stoppers), None):
        return No(Reason.MAY_STOP, stopper)
    for cells in (read.footprint, write.footprint):
        if not is_fixed_at(at(cells, counter.variable, Linear(0)), loop):
            return No(Reason.VARIES, load)
        if cells.axes and not cells.frame.distinct_cells:
            return No(Reason.UNSUPPORTED, load)
    if store.operands[0].type is not held or not has_zero(held):
        return No(Reason.UNSUPPORTED, store)

    def place(access: Access) -> Op:
        found = access.op.ancestor_in(loop.body)
        assert found is not None
        return found

    verdict = overlap.clear_of(write, summary.writes, lambda w: not store.is_before(place(w)))
    return verdict & overlap.clear_of(read, summary.writes, lambda w: load.is_before(place(w)))


def _carry(load: Op, store: Op, loop: Op, counter: Counter, context: Context) -> Verdict:
    facts = context.facts
    transfer = facts.describe(store).transfer
    assert transfer is not None and transfer.stored is not None
    if not (verdict := _may_carry(load, store, loop, counter, facts)):
        return verdict
    if recipe(load.operands, loop, facts, counter.variable) is None:
        return No(Reason.UNSUPPORTED, load)
    if not (verdict := secure_if_it_pays(verdict, load, context, may_guard=True)):
        return verdict
    if not context.apply("carry", load, "takes its value from the last iteration", loop):
        return verdict
    builder = context.before(loop, load)
    mapping = {counter.variable: builder.greatest(counter.lower)}
    for op in recipe(load.operands, loop, facts, counter.variable) or ():
        builder.clone(op, mapping)
    runs = None if known_to_run(loop, facts) else builder.runs([counter])
    (argument,), _ = carrying.carry(loop, load_ahead(load, runs, builder, mapping), context)
    carrying.hand_on(loop, 0, transfer.stored, context)
    context.editor.replace(load, [argument])
    return verdict
