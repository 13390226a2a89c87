"""Accesses, and a set of them in which those that conflict with another are found by lookup."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from hoistery.analysis.aliases import Base
from hoistery.domains.footprint import Footprint, Prover, known_disjoint
from hoistery.domains.footprint_index import FootprintIndex
from hoistery.ir.mirror import Op, Value
from hoistery.semantics.description import Kind

if TYPE_CHECKING:
    from hoistery.analysis.facts import Facts

_FEW = 2
"""So few accesses are quicker to compare than to index."""


@dataclass(eq=False, slots=True)
class Access:
    """An effect of one op, with its target worked out. It is shared, so never change one."""

    kind: Kind
    op: Op
    base: Base
    footprint: Footprint | None
    """None stands for all of the base."""
    must: bool
    """If the op runs, it touches every cell of the footprint."""
    operand: Value | None = None
    stage: int = 0

    @property
    def modifies(self) -> bool:
        return self.kind is not Kind.READ and self.kind is not Kind.ALLOCATE

    def whole(self) -> Access:
        """The same, but anywhere in its base."""
        return replace(self, footprint=None, must=False)

    @property
    def enclosure(self) -> Value | Op | None:
        """The memref or global that a test at run time can take for the cells touched."""
        enclosure: Value | Op | None = self.footprint and self.footprint.frame.enclosure
        return enclosure


def may_overlap(a: Access, b: Access, facts: Facts) -> bool:
    """For equal values of the induction variables that the two have in common."""
    if a.base != b.base:
        return facts.aliases.may_alias(a.base, b.base)
    return not (
        a.footprint and b.footprint and known_disjoint(a.footprint, b.footprint, facts.prove)
    )


def may_conflict(a: Access, b: Access, facts: Facts) -> bool:
    """Whether their order matters. An allocation is ordered by the uses of its result."""
    if Kind.ALLOCATE in (a.kind, b.kind) or not (a.modifies or b.modifies):
        return False
    return may_overlap(a, b, facts)


class _OnBase:
    def __init__(self) -> None:
        self.by_enclosure: dict[Hashable, dict[Access, None]] = {}
        self.unplaced: dict[Access, None] = {}
        self.count = 0
        self._placed: FootprintIndex[Access] | None = None

    def __iter__(self) -> Iterator[Access]:
        return (access for group in self.by_enclosure.values() for access in group)

    def add(self, access: Access) -> None:
        self.count += 1
        self.by_enclosure.setdefault(access.enclosure, {})[access] = None
        if access.footprint is None:
            self.unplaced[access] = None
        elif self._placed is not None:
            self._placed.add(access, access.footprint)

    def remove(self, access: Access) -> None:
        self.count -= 1
        group = self.by_enclosure[access.enclosure]
        del group[access]
        if not group:
            del self.by_enclosure[access.enclosure]
        if access.footprint is None:
            del self.unplaced[access]
        elif self._placed is not None:
            self._placed.remove(access)

    def overlapping(self, footprint: Footprint | None, prove: Prover) -> Iterator[Access]:
        if footprint is None:
            yield from self
            return
        if self._placed is None and self.count <= _FEW:
            for access in self:
                other = access.footprint
                if (
                    other is None
                    or other == footprint
                    or not known_disjoint(other, footprint, prove)
                ):
                    yield access
            return
        yield from self.unplaced
        if self._placed is None:
            self._placed = FootprintIndex()
            for access in self:
                if access.footprint is not None:
                    self._placed.add(access, access.footprint)
        yield from self._placed.overlapping(footprint, prove)


class AccessSet:
    """Results are lazy: take what is needed before changing the set."""

    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._on: dict[Base, _OnBase] = {}
        self._publishers: dict[Hashable, dict[Base, None]] = {}
        self._published: dict[Base, tuple[Hashable, ...]] = {}

    def __iter__(self) -> Iterator[Access]:
        return (access for on_base in self._on.values() for access in on_base)

    def add(self, access: Access) -> None:
        base = access.base
        if (on_base := self._on.get(base)) is None:
            on_base = self._on[base] = _OnBase()
            self._published[base] = self._facts.aliases.tags(base).publishes
            for tag in self._published[base]:
                self._publishers.setdefault(tag, {})[base] = None
        on_base.add(access)

    def remove(self, access: Access) -> None:
        on_base = self._on[access.base]
        on_base.remove(access)
        if not on_base.by_enclosure:
            del self._on[access.base]
            for tag in self._published.pop(access.base):
                del self._publishers[tag][access.base]

    def on_same_base(self, access: Access) -> Iterator[Access]:
        """Those on the base of `access` that may overlap it."""
        if (on_base := self._on.get(access.base)) is None:
            return iter(())
        return on_base.overlapping(access.footprint, self._facts.prove)

    def _other_bases(self, base: Base) -> Iterator[_OnBase]:
        aliases, seen = self._facts.aliases, {base}
        for tag in aliases.tags(base).looks_for:
            for other in self._publishers.get(tag, ()):
                if other not in seen and not aliases.promised(base, other):
                    seen.add(other)
                    yield self._on[other]

    def on_other_bases(self, access: Access) -> Iterator[Access]:
        """Those on other bases that may be the same memory."""
        for on_base in self._other_bases(access.base):
            yield from on_base

    def samples_of_other_bases(self, access: Access) -> Iterator[Access]:
        """As `on_other_bases`, but just one for each enclosure, which is enough for a guard."""
        for on_base in self._other_bases(access.base):
            for group in on_base.by_enclosure.values():
                yield next(iter(group))

    def overlapping(self, access: Access) -> Iterator[Access]:
        yield from self.on_same_base(access)
        yield from self.on_other_bases(access)
