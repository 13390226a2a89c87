"""When a loop may keep some cells in a value, and touch memory only before and after.

The cells are the same in every iteration, each access to them moves exactly those cells, and no
other access in the loop can overlap them. The load before and the store after happen only if a
store inside is certain to: then the cells exist, and no other thread may be using them. A private
buffer needs only to be in bounds.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

from hoistery.analysis.accesses import Access
from hoistery.analysis.facts import Facts
from hoistery.analysis.loops import bound_values, is_fixed_at, known_to_run, run_key
from hoistery.domains.footprint import cells_key
from hoistery.ir.mirror import Op
from hoistery.legality import overlap
from hoistery.legality.speculation import known_safe_at
from hoistery.legality.verdict import No, Reason, Verdict
from hoistery.semantics.description import Safety


class Promotion(NamedTuple):
    verdict: Verdict
    only_if: tuple[Op, ...] = ()
    """The loops, outermost first, that must run for the cells to be touched at all."""


def cells_stored_in(loop: Op, facts: Facts) -> list[list[Access]]:
    """The loads and stores of each set of cells that is fixed in `loop`, and stored to."""
    summary = facts.effects.inside(loop)
    groups: dict[Hashable, list[Access]] = {}
    for modifies in (True, False):
        bases = {group[0].base for group in groups.values()}
        for access in summary if modifies or groups else ():
            if access.modifies != modifies or not (modifies or access.base in bases):
                continue
            key = _key(access, loop, facts)
            if key is not None and (modifies or key in groups):
                groups.setdefault(key, []).append(access)
    return list(groups.values())


def _key(access: Access, loop: Op, facts: Facts) -> Hashable | None:
    transfer, footprint = facts.describe(access.op).transfer, access.footprint
    if transfer is None or footprint is None or not is_fixed_at(footprint, loop):
        return None
    if not footprint.frame.distinct_cells and footprint.axes:
        return None
    moved = (transfer.stored or access.op.result).type
    if transfer.is_whole:
        return cells_key(footprint), moved
    limits = facts.views.of(transfer.buffer)
    if not is_fixed_at(limits, loop) or (transfer.mask and transfer.mask.is_inside(loop)):
        return None
    return (
        footprint,
        moved,
        transfer.mask,
        tuple(transfer.clipped),
        limits if transfer.clipped else None,
    )


def may_promote(group: list[Access], loop: Op, facts: Facts) -> Promotion:
    """`group` begins with a store."""
    summary, members, store = facts.effects.inside(loop), set(group), group[0]
    verdict = overlap.clear_of(store, summary.writes, members.__contains__)
    verdict = verdict and verdict & overlap.clear_of(store, summary.reads, members.__contains__)
    if not verdict:
        return Promotion(verdict)
    has_load = not group[-1].modifies  # Without one, there is no old content to write back.
    if has_load and facts.aliases.is_private(store.base) and known_safe_at(store.op, loop, facts):
        return Promotion(verdict)
    if stopper := next(iter(summary.stoppers), None):
        return Promotion(No(Reason.MAY_STOP, stopper))
    paths = {access: _path(access.op, loop) for access in group}
    refusal = No(Reason.CONDITIONAL, store.op.parent)
    for candidate in sorted((a for a in group if a.modifies), key=lambda a: len(paths[a])):
        doubtful = _doubtful_loops(paths[candidate], loop, facts)
        if isinstance(doubtful, No):
            refusal = doubtful
            continue
        needed = {run_key(each, facts) for each in doubtful}
        if all(needed <= _run_keys(path, facts) for path in paths.values()):
            return Promotion(
                verdict, tuple({run_key(each, facts): each for each in doubtful}.values())
            )
    return Promotion(refusal)


def _path(op: Op, loop: Op) -> list[Op]:
    """The ops around `op`, from `loop` inwards."""
    path = [op.parent]
    while path[-1] is not loop:
        path.append(path[-1].parent)
    return path[::-1]


def _run_keys(path: list[Op], facts: Facts) -> set[Hashable]:
    return {run_key(around, facts) for around in path if facts.describe(around).loop}


def _doubtful_loops(path: list[Op], loop: Op, facts: Facts) -> list[Op] | No:
    doubtful = []
    for around in path:
        described = facts.describe(around)
        if described.loop is None or not described.loop.counters:
            return No(Reason.CONDITIONAL, around)
        if known_to_run(around, facts):
            continue
        is_fixed = all(value.is_visible_at(loop) for value in bound_values(around, facts))
        if not is_fixed or described.safety is not Safety.ALWAYS:
            return No(Reason.MAY_NOT_RUN, around)
        doubtful.append(around)
    return doubtful
