"""What each op touches, and a summary of that for each op with regions.

A summary is built from those of the ops directly inside, and follows edits one op at a time, so
a pass may ask after every edit and stay linear.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from hoistery.analysis.accesses import Access, AccessSet
from hoistery.analysis.aliases import ANYTHING
from hoistery.ir.attributes import SymbolName
from hoistery.ir.mirror import Op, Value
from hoistery.semantics.description import Description, Effect, Kind

if TYPE_CHECKING:
    from hoistery.analysis.facts import Facts


class Summary:
    """The accesses of some ops. Get it afresh after an edit."""

    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self.by_op: dict[Op, tuple[Access, ...]] = {}
        self.stoppers: dict[Op, None] = {}
        """The ops that may end the program or never return."""
        self.stale: dict[Op, None] = {}
        self._sets: dict[tuple[Kind, ...], AccessSet] = {}

    def __iter__(self) -> Iterator[Access]:
        return (access for accesses in self.by_op.values() for access in accesses)

    @property
    def reads(self) -> AccessSet:
        return self._set(Kind.READ)

    @property
    def writes(self) -> AccessSet:
        """Writes, inits and frees."""
        return self._set(Kind.WRITE, Kind.INIT, Kind.FREE)

    @property
    def frees(self) -> AccessSet:
        return self._set(Kind.FREE)

    def conflicts(self, access: Access) -> Iterator[Access]:
        """Those whose order with `access` may matter, itself included."""
        if access.kind is not Kind.ALLOCATE:
            yield from self.writes.overlapping(access)
        if access.modifies:
            yield from self.reads.overlapping(access)

    def _set(self, *kinds: Kind) -> AccessSet:
        if kinds not in self._sets:
            made = self._sets[kinds] = AccessSet(self._facts)
            for access in self:
                if access.kind in kinds:
                    made.add(access)
        return self._sets[kinds]

    def _holders(self, accesses: tuple[Access, ...]) -> Iterator[tuple[AccessSet, Access]]:
        for kinds, holder in self._sets.items():
            yield from ((holder, access) for access in accesses if access.kind in kinds)

    def add(self, op: Op) -> None:
        described = self._facts.describe(op)
        if described.may_stop:
            self.stoppers[op] = None
        if described.effects:
            accesses = self.by_op[op] = self._facts.effects.own(op)
            for holder, access in self._holders(accesses):
                holder.add(access)

    def remove(self, op: Op) -> None:
        self.stoppers.pop(op, None)
        for holder, access in self._holders(self.by_op.pop(op, ())):
            holder.remove(access)

    def forget_aliasing(self) -> None:
        self._sets.clear()


class Effects:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._own: dict[Op, tuple[Access, ...]] = {}
        self._summaries: dict[Op, Summary] = {}
        self._indexed: dict[Summary, None] = {}

    def own(self, op: Op) -> tuple[Access, ...]:
        """The accesses of `op` itself, without those in its regions."""
        if (accesses := self._own.get(op)) is None:
            described = self._facts.describe(op)
            if not described.effects:
                return ()
            accesses = tuple([self._resolve(op, described, e) for e in described.effects])
            self._own[op] = accesses
        return accesses

    def of(self, op: Op) -> list[Access]:
        """The accesses of `op` and of everything that runs as a part of it."""
        return [*self.own(op), *self.inside(op)] if self._runs_regions(op) else list(self.own(op))

    def may_stop(self, op: Op) -> bool:
        if self._facts.describe(op).may_stop:
            return True
        return self._runs_regions(op) and bool(self.inside(op).stoppers)

    def is_effect_free(self, op: Op) -> bool:
        """It touches nothing and always returns. It may still be undefined for some operands."""
        described = self._facts.describe(op)
        if described.effects or described.may_stop:
            return False
        if not self._runs_regions(op):
            return True
        inside = self.inside(op)
        return not inside.by_op and not inside.stoppers

    def inside(self, op: Op) -> Summary:
        """The summary of the regions of `op`."""
        if (summary := self._summaries.get(op)) is None:
            summary = self.summarise(inner for block in op.blocks() for inner in block.ops)
            self._summaries[op] = summary
        elif summary.stale:
            stale, summary.stale = summary.stale, {}
            for inner in stale:
                summary.remove(inner)
                if not inner.erased and op.contains(inner):
                    summary.add(inner)
        self._indexed[summary] = None
        return summary

    def summarise(self, ops: Iterable[Op]) -> Summary:
        """A summary of `ops` and their regions, which does not follow edits."""
        summary, describe = Summary(self._facts), self._facts.describe
        for op in ops:
            described = describe(op)
            if described.effects or described.may_stop:
                summary.add(op)
            if op.regions and self._runs_regions(op):
                inner = self.inside(op)
                summary.by_op.update(inner.by_op)
                summary.stoppers.update(inner.stoppers)
        return summary

    def _runs_regions(self, op: Op) -> bool:
        return bool(op.regions) and self._facts.describe(op).regions not in ("function", "module")

    def _resolve(self, op: Op, described: Description, effect: Effect) -> Access:
        kind, target, full, stage = effect
        if isinstance(target, SymbolName):
            target = self._facts.symbols.resolve(target, op)
        if isinstance(target, Value) and target.type.kind != "memref":
            target = None  # A pointer or handle may lead anywhere.
        if not isinstance(target, Value):
            return Access(kind, op, target or ANYTHING, None, full and bool(target), None, stage)
        views, transfer = self._facts.views, described.transfer
        footprint = views.of_transfer(transfer) if transfer else views.of(target)
        base = footprint.frame.base
        if kind is Kind.FREE or not target.type.ranked:
            return Access(kind, op, base, None, False, target, stage)
        return Access(kind, op, base, footprint, full, target, stage)

    def moving(self, op: Op) -> None:
        """Tell the summaries around `op` that it is coming or going."""
        if not self._summaries:
            return
        describe = self._facts.describe
        ops = op.walk() if op.regions else (op,)
        if active := [o for o in ops if describe(o).effects or describe(o).may_stop]:
            self._mark(op, active)

    def forget(self, op: Op) -> None:
        if self._own.pop(op, None) is not None or self._facts.describe(op).may_stop:
            self._mark(op, [op])

    def _mark(self, place: Op, ops: list[Op]) -> None:
        for around in place.ancestors():
            if (summary := self._summaries.get(around)) is not None:
                summary.stale.update(dict.fromkeys(ops))

    def forget_aliasing(self) -> None:
        for summary in self._indexed:
            summary.forget_aliasing()
        self._indexed.clear()
