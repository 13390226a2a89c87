"""When a load may take its value from a store of the last iteration, as an `iter_arg`.

The load and the store run in every iteration, the load reads the cells that the store wrote one
step earlier, and no write between them can touch those. The first iteration's load moves ahead of
the loop, under a test that the loop runs, so nothing in the loop may stop the program.
"""

from __future__ import annotations

from collections.abc import Hashable

from hoistery.analysis.accesses import Access
from hoistery.analysis.facts import Facts
from hoistery.analysis.loops import is_fixed_at
from hoistery.domains.footprint import cells_key
from hoistery.domains.footprint_parts import at
from hoistery.domains.linear import Linear
from hoistery.ir.mirror import Op
from hoistery.ir.types import INDEX
from hoistery.legality import overlap
from hoistery.legality.verdict import No, Reason, Verdict
from hoistery.semantics.structure import Counter


def recurrences_in(loop: Op, counter: Counter, facts: Facts) -> list[tuple[Op, Op]]:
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


def may_carry(load: Op, store: Op, loop: Op, counter: Counter, facts: Facts) -> Verdict:
    (read,), (write,) = facts.effects.own(load), facts.effects.own(store)
    summary = facts.effects.inside(loop)
    assert read.footprint and write.footprint
    if stopper := next(iter(summary.stoppers), None):
        return No(Reason.MAY_STOP, stopper)
    for cells in (read.footprint, write.footprint):
        if not is_fixed_at(at(cells, counter.variable, Linear(0)), loop):
            return No(Reason.VARIES, load)
        if cells.axes and not cells.frame.distinct_cells:
            return No(Reason.UNSUPPORTED, load)
    if store.operands[0].type is not load.result.type:
        return No(Reason.UNSUPPORTED, store)

    def place(access: Access) -> Op:
        found = access.op.ancestor_in(loop.body)
        assert found is not None
        return found

    verdict = overlap.clear_of(write, summary.writes, lambda w: not store.is_before(place(w)))
    return verdict & overlap.clear_of(read, summary.writes, lambda w: load.is_before(place(w)))
