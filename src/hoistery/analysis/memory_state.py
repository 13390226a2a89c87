"""Claims about cells, which hold until an access disturbs them.

Walking forwards, a claim says what some cells hold, and writes disturb it. Walking backwards, it
says that they will be overwritten, and reads disturb it. An access on the claim's own base ends it
at once, through an index of footprints. One on another base is only noted, because a test at run
time may yet tell the two apart. So each access costs a lookup, however many claims there are.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Container, Hashable, Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Generic, NamedTuple, TypeVar

from hoistery.analysis.accesses import Access
from hoistery.analysis.aliases import ANYTHING, Base
from hoistery.analysis.cfg import FlowGraph
from hoistery.analysis.facts import Facts
from hoistery.domains.footprint import Footprint, cells_key
from hoistery.domains.footprint_index import FootprintIndex
from hoistery.ir.mirror import Block, Op
from hoistery.semantics.description import Kind

Note = TypeVar("Note")
VECTOR_STORES = ("vector.store", "affine.vector_store")
"""Even where their cells are not known, two that look the same write the same bytes."""
_MAX_NEAR = 16
_MAX_THREATS = 48
_REVIVALS_PER_CLAIM = 8


@dataclass(eq=False, slots=True)
class Claim(Generic[Note]):
    access: Access
    cells: Footprint
    key: Hashable
    note: Note
    is_box: bool
    """It is about each of its cells, and so about any part of them."""
    time: int = 0


class _Noted(NamedTuple):
    time: int
    access: Access
    earlier: _Noted | None


class _Replaced(NamedTuple):
    tag: Hashable
    noted: _Noted | None


class MemoryState(Generic[Note]):
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self.claims: dict[Hashable, Claim[Note]] = {}
        self._on: dict[Base, FootprintIndex[Claim[Note]]] = {}
        self._boxes: dict[Base, int] = {}
        self._noted: dict[Hashable, _Noted | None] = {}
        self._log: list[tuple[Claim[Note], bool] | _Replaced] = []
        """With each claim, whether it was made rather than ended."""
        self._revivals = 0
        self._clock = 0
        self._keys: dict[Footprint, Hashable] = {}

    def key(self, cells: Footprint, op: Op | None = None) -> Hashable:
        """Equal for the same cells in the same order, of which `op` leaves out the same lanes."""
        if op is not None and (transfer := self._facts.describe(op).transfer):
            if not transfer.is_whole:
                moved = (transfer.stored or op.result).type
                return self._facts.views.lanes_key(transfer, cells, moved)
        elif op is not None and op.name in VECTOR_STORES:
            return op.name, op.operands[0].type, op.attr("map"), *op.operands[1:]
        if (key := self._keys.get(cells)) is None:
            key = self._keys[cells] = cells_key(cells)
        return key

    def add(self, claim: Claim[Note]) -> None:
        if (old := self.claims.get(claim.key)) is not None:
            self._end(old)
        claim.time = self._clock
        self._toggle(claim)
        self._log.append((claim, True))
        self._revivals += _REVIVALS_PER_CLAIM

    def _end(self, claim: Claim[Note]) -> None:
        self._toggle(claim)
        self._log.append((claim, False))

    def holds(self, claim: Claim[Note]) -> bool:
        """Whether nothing on its own base has disturbed it."""
        return self.claims.get(claim.key) is claim

    def _toggle(self, claim: Claim[Note]) -> None:
        base = claim.access.base
        if (index := self._on.get(base)) is None:
            index = self._on[base] = FootprintIndex()
        if ends := claim.key in self.claims:
            del self.claims[claim.key]
            index.remove(claim)
        else:
            self.claims[claim.key] = claim
            index.add(claim, claim.cells)
        if claim.is_box and claim.cells.axes:
            self._boxes[base] = self._boxes.get(base, 0) + (-1 if ends else 1)

    def boxes_near(self, cells: Footprint) -> list[Claim[Note]]:
        """Some claims on whole boxes that may overlap `cells`, the latest first."""
        base = cells.frame.base
        if not (cells.axes or self._boxes.get(base)) or not (index := self._on.get(base)):
            return []
        near = islice(index.overlapping(cells, self._facts.prove), _MAX_NEAR)
        return sorted((claim for claim in near if claim.is_box), key=lambda claim: -claim.time)

    def disturb(self, access: Access) -> None:
        if not self.claims:
            return
        base, cells = access.base, access.footprint
        if index := self._on.get(base):
            for claim in list(index.overlapping(cells, self._facts.prove) if cells else index):
                self._end(claim)
        self._clock += 1
        for tag in self._facts.aliases.tags(base).publishes:
            earlier = last = self._noted.get(tag)
            if last and last.access.base == base and last.access.enclosure is access.enclosure:
                earlier = last.earlier
            self._noted[tag] = _Noted(self._clock, access, earlier)
            self._log.append(_Replaced(tag, last))

    def disturb_all(self, accesses: Iterable[Access]) -> None:
        for access in accesses:
            if not self.claims:
                return
            self.disturb(access)

    def disturb_shared(self, op: Op) -> None:
        """As if `op` touched all that is not private."""
        self.disturb(Access(Kind.READ, op, ANYTHING, None, False))

    def threats(self, claim: Claim[Note]) -> list[Access]:
        """The accesses since `claim` that are on other bases, which may be the same memory."""
        if claim.time == self._clock:
            return []
        aliases, base, found = self._facts.aliases, claim.access.base, []
        for tag in aliases.tags(base).looks_for:
            noted, steps = self._noted.get(tag), 0
            while noted and noted.time > claim.time:
                other = noted.access
                if (steps := steps + 1) > _MAX_THREATS:
                    return [Access(other.kind, other.op, ANYTHING, None, False)]
                if other.base != base and not aliases.promised(base, other.base):
                    found.append(other)
                noted = noted.earlier
        return found

    def certain(self, key: Hashable) -> Claim[Note] | None:
        """The claim with this key, if it holds without any test."""
        claim = self.claims.get(key)
        return None if claim is None or self.threats(claim) else claim

    def mark(self) -> int:
        return len(self._log)

    def changed_since(self, mark: int) -> list[Claim[Note]]:
        """The claims that were made or ended."""
        return [entry[0] for entry in self._log[mark:] if not isinstance(entry, _Replaced)]

    def rewind(self, mark: int) -> None:
        """Go back to a mark. Past a budget, claims that have ended since stay ended."""
        while len(self._log) > mark:
            entry = self._log.pop()
            if isinstance(entry, _Replaced):
                self._noted[entry.tag] = entry.noted
                continue
            claim, was_made = entry
            if was_made and self.holds(claim):
                self._toggle(claim)
            elif not was_made and self._revivals:
                self._revivals -= 1
                self._toggle(claim)

    def clear(self) -> None:
        for claim in list(self.claims.values()):
            self._end(claim)


class MemoryWalk(ABC, Generic[Note]):
    """What the walks forwards and backwards share. Claims are made only on `bases`."""

    def __init__(self, facts: Facts, bases: Container[Base]) -> None:
        self._facts = facts
        self._bases = bases
        self.state: MemoryState[Note] = MemoryState(facts)

    def walk(self, op: Op) -> None:
        """Go through the regions of a function, or of an op of which nothing is known."""
        outer = self.state
        for region in op.regions:
            self.state = MemoryState(self._facts)
            if self._facts.describe(op).regions == "function":
                self._region(region)
                continue
            for inner in (inner for block in region for inner in block.ops):  # It may be a graph.
                if inner.regions and not inner.skipped and not inner.erased:
                    self._nested(inner)
                    self.state.clear()
        self.state = outer

    def _region(self, region: list[Block]) -> None:
        if len(region) == 1:
            self._block(region[0])
        elif region:
            self._graph(self._facts.graphs.of(region))

    @abstractmethod
    def _block(self, block: Block) -> None: ...

    @abstractmethod
    def _graph(self, graph: FlowGraph) -> None: ...

    @abstractmethod
    def _nested(self, op: Op) -> None: ...
