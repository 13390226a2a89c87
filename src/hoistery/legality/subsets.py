"""When a loop that carries a tensor may carry one part of it as a value of its own.

The *versions* of the tensor are the loop's argument and all that stores, inner loops and branches
make from it. If nothing but loads and stores looks at them, and each of those moves either exactly
the part or nothing of it, then no one sees the part within a version. It is loaded before the loop
and stored into the result. Tensors are values, so the one other need is that the part exists.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import islice

from hoistery.analysis.facts import Facts
from hoistery.domains.footprint import Footprint, known_disjoint
from hoistery.ir.mirror import Op, Value, text_order
from hoistery.legality.promotion import Promotion, loops_to_test, place_key
from hoistery.legality.speculation import known_safe_at
from hoistery.legality.verdict import YES, No, Reason
from hoistery.semantics.structure import Size, Transfer

_MAX_SIZE = 512
_MAX_STOPPERS = 64


@dataclass
class Versions:
    loop: Op
    initial: Value
    values: dict[Value, None] = field(default_factory=dict)
    """Without the result of `loop`."""
    transfers: dict[Op, Transfer] = field(default_factory=dict)

    def cells(self, op: Op, facts: Facts) -> Footprint:
        """All versions have one shape, so their cells are taken for those of the first."""
        return facts.views.of_transfer(self.transfers[op]._replace(buffer=self.initial))


def versions_of(loop: Op, position: int, facts: Facts) -> Versions | No:
    """Those of the `iter_arg` at `position`."""
    described = facts.describe(loop).loop
    assert described is not None and described.inits is not None
    argument = described.carried[position]
    found, pending = Versions(loop, described.inits[position]), [argument]
    while pending:
        value = pending.pop()
        if value in found.values or value is loop.results[position]:
            continue
        found.values[value] = None
        for user in value.users:
            made = _made_from(value, user, facts)
            if made is None:
                return No(Reason.MAY_BE_READ, user, "this op may look at any part of the tensor")
            if transfer := facts.describe(user).transfer:
                found.transfers[user] = transfer
            pending += made
        if len(found.transfers) + len(found.values) > _MAX_SIZE:
            return No(Reason.OVER_BUDGET)
    for value in found.values:
        sources = facts.sources(value) or []
        if not all(source in found.values for source in sources[value is argument :]):
            owner = value.op or value.block.parent
            return No(Reason.UNSUPPORTED, owner, "this op may yield another tensor")
    return found


def _made_from(value: Value, user: Op, facts: Facts) -> list[Value] | None:
    """The versions that `user` makes from one. None if it may look at more than one part."""
    described = facts.describe(user)
    if isinstance(described.linear, Size):
        return []
    if (transfer := described.transfer) is not None:
        if transfer.stored is value:
            return None
        return [] if transfer.stored is None else user.results
    owner = user if user.next is not None else user.parent
    around = facts.describe(owner)
    is_counted = around.loop is not None and bool(around.loop.carried)
    if around.sources is None or not (is_counted or around.regions == "branch"):
        return None
    heirs = [*owner.results, *(around.loop.carried if around.loop else ())]
    return [heir for heir in heirs if value in (facts.sources(heir) or ())]


def parts_of(versions: Versions, facts: Facts) -> list[list[Op]]:
    """The stores and then the loads of each fixed part that has both."""
    groups: dict[object, list[Op]] = {}
    for op, transfer in versions.transfers.items():
        as_first = transfer._replace(buffer=versions.initial)
        key = place_key(op, as_first, versions.cells(op, facts), versions.loop, facts)
        if key is not None:
            groups.setdefault(key, []).append(op)
    is_load = {op: transfer.stored is None for op, transfer in versions.transfers.items()}
    ordered = (sorted(group, key=is_load.__getitem__) for group in groups.values())
    return [group for group in ordered if is_load[group[-1]] and not is_load[group[0]]]


def may_carry(part: list[Op], versions: Versions, facts: Facts) -> Promotion:
    loop, cells, members = versions.loop, versions.cells(part[0], facts), set(part)
    for op, transfer in versions.transfers.items():
        if op not in members and not known_disjoint(cells, versions.cells(op, facts), facts.prove):
            reason = Reason.MAY_BE_READ if transfer.stored is None else Reason.MAY_BE_OVERWRITTEN
            return Promotion(No(reason, op))
    if known_safe_at(part[-1], loop, facts):
        return Promotion(YES)
    stoppers = list(islice(facts.effects.inside(loop).stoppers, _MAX_STOPPERS))
    first = [op for op in part if all(text_order(op, stopper) for stopper in stoppers)]
    if not first or len(stoppers) == _MAX_STOPPERS:
        return Promotion(No(Reason.MAY_STOP, stoppers[0]))
    tests = loops_to_test(first, part, loop, facts)
    return Promotion(tests) if isinstance(tests, No) else Promotion(YES, tests)
