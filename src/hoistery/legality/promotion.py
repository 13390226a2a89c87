"""When a loop may keep some cells in a value, and touch memory only before and after.

The cells are the same in every iteration, each access to them moves exactly those cells, and no
other access in the loop can overlap them. The load before and the store after happen only if a
store inside is certain to: then the cells exist, and no other thread may be using them. A private
buffer that no other thread sees needs only to be in bounds.
"""

from __future__ import annotations

from collections.abc import Hashable
from itertools import takewhile
from typing import NamedTuple

from hoistery.analysis.accesses import Access
from hoistery.analysis.facts import Facts
from hoistery.analysis.loops import bound_values, is_fixed_at, known_to_run, run_key
from hoistery.domains.footprint import Footprint, cells_key
from hoistery.ir.mirror import Op, Value
from hoistery.legality import overlap
from hoistery.legality.speculation import known_safe_at
from hoistery.legality.verdict import No, Reason, Verdict
from hoistery.semantics.description import Safety
from hoistery.semantics.structure import Loop, Transfer

_MAX_WITNESSES = 8


class Promotion(NamedTuple):
    verdict: Verdict
    only_if: tuple[Op, ...] = ()
    """The loops, outermost first, that must run for the cells to be touched at all."""


def cells_stored_in(loop: Op, facts: Facts) -> list[list[Access]]:
    """The loads and stores of each set of cells that is fixed in `loop`, and stored to."""
    summary = facts.effects.inside(loop)
    groups: dict[object, list[Access]] = {}
    for modifies in (True, False):
        bases = {group[0].base for group in groups.values()}
        for access in summary if modifies or groups else ():
            if access.modifies != modifies or not (modifies or access.base in bases):
                continue
            transfer, footprint = facts.describe(access.op).transfer, access.footprint
            key = transfer and footprint and place_key(access.op, transfer, footprint, loop, facts)
            if key is not None and (modifies or key in groups):
                groups.setdefault(key, []).append(access)
    return list(groups.values())


def place_key(op: Op, transfer: Transfer, cells: Footprint, loop: Op, facts: Facts) -> object:
    """Equal for transfers that move the same cells alike. None if those vary in `loop`."""
    if not is_fixed_at(cells, loop) or (cells.axes and not cells.frame.distinct_cells):
        return None
    moved = (transfer.stored or op.result).type
    if transfer.is_whole:
        return cells_key(cells), moved
    limits = facts.views.of(transfer.buffer)
    if not is_fixed_at(limits, loop) or (transfer.mask and transfer.mask.is_inside(loop)):
        return None
    return facts.views.lanes_key(transfer, cells, moved)


def may_promote(group: list[Access], loop: Op, facts: Facts) -> Promotion:
    """`group` begins with a store."""
    summary, members, store = facts.effects.inside(loop), set(group), group[0]
    verdict = overlap.clear_of(store, summary.writes, members.__contains__)
    verdict = verdict and verdict & overlap.clear_of(store, summary.reads, members.__contains__)
    if not verdict:
        return Promotion(verdict)
    has_load = not group[-1].modifies  # Without one, there is no old content to write back.
    if has_load and _is_unshared(store, loop, facts) and known_safe_at(store.op, loop, facts):
        return Promotion(verdict)
    if stopper := next(iter(summary.stoppers), None):
        return Promotion(No(Reason.MAY_STOP, stopper))
    stores = [access.op for access in group if access.modifies]
    tests = loops_to_test(stores, [access.op for access in group], loop, facts)
    return Promotion(tests) if isinstance(tests, No) else Promotion(verdict, tests)


def _is_unshared(access: Access, loop: Op, facts: Facts) -> bool:
    base = access.base
    if not isinstance(base, Value) or not facts.aliases.is_private(base):
        return False
    between = takewhile(lambda around: around is not base.block.parent, loop.ancestors())
    return not any((facts.describe(around).loop or Loop()).parallel for around in between)


def loops_to_test(
    witnesses: list[Op], accesses: list[Op], loop: Op, facts: Facts
) -> tuple[Op, ...] | No:
    """Loops such that if all run, one of `witnesses` does, and if not, none of `accesses` does."""
    paths = {op: _path(op, loop) for op in accesses}
    around = [_run_keys(path, facts) for path in paths.values()]
    refusal = No(Reason.CONDITIONAL, witnesses[0].parent)
    for witness in sorted(witnesses, key=lambda op: len(paths[op]))[:_MAX_WITNESSES]:
        doubtful = _doubtful_loops(paths[witness], loop, facts)
        if isinstance(doubtful, No):
            refusal = doubtful
            continue
        needed = {run_key(each, facts): each for each in doubtful}
        if all(needed.keys() <= keys for keys in around):
            return tuple(needed.values())
    return refusal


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
