"""What the cells of memory hold, at each access, in one walk in the order of dominance.

On the way into a loop, or a block where paths join, every write that may lie between disturbs the
claims from outside. Those name only values from outside, so what is proved apart from a write is
apart from it in every iteration. Claims from inside a region end with it, unless every arm of a
branch leaves one on the same cells.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from hoistery.analysis import bulk
from hoistery.analysis.accesses import Access
from hoistery.analysis.aliases import Base
from hoistery.analysis.cfg import FlowGraph
from hoistery.analysis.facts import Facts
from hoistery.analysis.loops import is_fixed_at
from hoistery.analysis.memory_state import Claim, MemoryWalk
from hoistery.domains.footprint import Footprint, known_to_cover
from hoistery.domains.footprint_parts import position_in
from hoistery.ir.mirror import Block, Op, Value
from hoistery.ir.types import Type

_MAX_BLOCKS_BETWEEN = 64
_MAX_MERGED = 64
_MAX_MERGE_DEPTH = 16
_MAX_COPIES = 4


class Uniform(NamedTuple):
    """Every cell holds this scalar."""

    value: Value


class Copied(NamedTuple):
    """The cells hold what those of `source` do, for as long as `unchanged` holds."""

    source: Value
    unchanged: Claim[Content]


@dataclass(eq=False)
class Merged:
    """What the arm of `branch` that ran has left. `value` is for a pass to fill in."""

    branch: Op
    arms: list[Value | Merged]
    type: Type
    depth: int
    value: Value | None = None


Content = Value | Uniform | Copied | Merged | None
"""A value is laid out along the axes of the claim's cells. None says nothing of them."""
Visitor = Callable[[Access, Hashable], bool]
"""Hears of each load, store, fill and copy, with its key. True means that it erased the op,
and perhaps put a fill in the place of a copy."""


class Found(NamedTuple):
    claim: Claim[Content]
    cells: Footprint
    """Those asked about or, behind a copy, those that they were copied from."""
    is_exact: bool
    """The claim is on the same cells in the same order, and not just on some that hold them."""
    through: tuple[Claim[Content], ...] = ()
    """The claims on copies that it rests on as well."""


class Contents(MemoryWalk[Content]):
    def __init__(self, facts: Facts, visit: Visitor, bases: Container[Base]) -> None:
        super().__init__(facts, bases)
        self._visit = visit

    def find(self, cells: Footprint, key: Hashable) -> Iterator[Found]:
        """The claims that tell what `cells` hold. Ask the state for their threats."""
        through: tuple[Claim[Content], ...] = ()
        for _ in range(_MAX_COPIES):
            if (exact := self.state.claims.get(key)) is not None:
                yield Found(exact, cells, True, through)
            copy = None
            for claim in self.state.boxes_near(cells):
                if claim is exact or known_to_cover(claim.cells, cells, self._facts.prove):
                    yield Found(claim, cells, False, through)
                    copy = copy or (claim if isinstance(claim.note, Copied) else None)
            if copy is None or not isinstance(copy.note, Copied):
                return
            unchanged, position = copy.note.unchanged, position_in(copy.cells, cells)
            if position is None or not self.state.holds(unchanged):
                return
            cells, through = unchanged.cells.window(*position), (*through, copy, unchanged)
            key = self.state.key(cells)

    def _graph(self, graph: FlowGraph) -> None:
        marks: list[int] = []
        for block in graph.down_and_up():
            if block is None:
                self.state.rewind(marks.pop())
                continue
            marks.append(self.state.mark())
            if self.state.claims and len(graph.predecessors[block]) > 1:
                self._join(block, graph)
            self._block(block)

    def _join(self, block: Block, graph: FlowGraph) -> None:
        between, pending = {graph.idom[block]: None}, list(graph.predecessors[block])
        while pending:
            if (each := pending.pop()) not in between:
                between[each] = None
                pending += graph.predecessors[each]
            if len(between) > _MAX_BLOCKS_BETWEEN:
                self.state.clear()
                return
        self._clobber(op for each in list(between)[1:] for op in each.ops)

    def _clobber(self, ops: Iterable[Op]) -> None:
        effects = self._facts.effects
        for op in ops:
            if self.state.claims:
                self.state.disturb_all(access for access in effects.of(op) if access.modifies)

    def _block(self, block: Block) -> None:
        describe = self._facts.describe
        for op in block.ops:
            described = describe(op)
            if not (described.effects or op.regions):
                continue
            if op.skipped:
                self._clobber([op])
            elif described.transfer:
                self._transfer(op)
            elif not self._bulk(op):
                self._nested(op) if op.regions else self._clobber([op])

    def _transfer(self, op: Op) -> None:
        (access,), transfer = self._facts.effects.own(op), self._facts.describe(op).transfer
        cells = access.footprint
        is_followed = access.base in self._bases
        if not (is_followed and cells and transfer) or (
            cells.axes and not cells.frame.distinct_cells
        ):
            self._clobber([op])
            return
        key = self.state.key(cells, op)
        if self._visit(access, key):
            return
        if transfer.stored is not None:
            self.state.disturb(access)
        moved = transfer.stored or op.result
        self.state.add(Claim(access, cells, key, moved, transfer.is_whole))

    def _bulk(self, op: Op) -> bool:
        facts, state = self._facts, self.state
        accesses = facts.effects.own(op)
        if not any(access.base in self._bases for access in accesses):
            return False
        fill, copy = bulk.filled(op, facts), bulk.copied(op, facts)
        if not (fill or copy) or (cells := accesses[-1].footprint) is None:
            return False
        read, write, key = accesses[0], accesses[-1], state.key(cells)
        previous, after = op.previous, op.next
        if self._visit(write, key):
            made = after and after.previous
            return made is None or made is previous or self._bulk(made)
        note: Content = Uniform(fill[0]) if fill else None
        if copy and read.footprint and cells.frame.distinct_cells:
            note = Copied(copy[0], Claim(read, read.footprint, op, None, False))
            state.add(note.unchanged)  # Before the write, which may overlap it.
        state.disturb(write)
        if note is not None:
            state.add(Claim(write, cells, key, note, True))
        return True

    def _nested(self, op: Op) -> None:
        kind, state = self._facts.describe(op).regions, self.state
        if kind in ("unknown", "function", "module"):
            self.walk(op)
            self._clobber([op])
        elif kind in ("branch", "once") and all(len(region) <= 1 for region in op.regions):
            self._branch(op)
        else:
            self._clobber([op])
            for region in op.regions if self._facts.effects.inside(op).by_op else ():
                mark = state.mark()
                self._region(region)
                state.rewind(mark)

    def _branch(self, op: Op) -> None:
        state = self.state
        state.disturb_all(access for access in self._facts.effects.own(op) if access.modifies)
        mark, ends = state.mark(), []
        for region in op.regions:
            self._region(region)
            changed = state.changed_since(mark)
            # An arm's other claims are those from outside, if its writes have spared them.
            ends.append({claim.key: state.certain(claim.key) for claim in changed})
            state.rewind(mark)
        stored = [c for end in ends for c in end.values() if c and c.access.modifies]
        merged = [self._merge(op, claim, ends) for claim in stored[:_MAX_MERGED]]
        self._clobber([op])
        for claim in merged:
            if claim is not None:
                state.add(claim)

    def _merge(
        self, op: Op, model: Claim[Content], ends: list[dict[Hashable, Claim[Content] | None]]
    ) -> Claim[Content] | None:
        if not isinstance(model.note, Value | Merged) or not model.is_box:
            return None
        arms: list[Value | Merged] = []
        for region, end in zip(op.regions, ends, strict=True):
            claim = end.get(model.key)
            if model.key not in end and (claim := self.state.certain(model.key)):
                mark = self.state.mark()
                self._clobber(region[0].ops if region else ())
                claim = self.state.certain(model.key)
                self.state.rewind(mark)
            note = claim and claim.note
            if not isinstance(note, Value | Merged) or note.type is not model.note.type:
                return None
            arms.append(note)
        depth = 1 + max(arm.depth if isinstance(arm, Merged) else 0 for arm in arms)
        if depth > _MAX_MERGE_DEPTH or not is_fixed_at(model.cells, op):
            return None
        merged = Merged(op, arms, model.note.type, depth)
        return Claim(model.access, model.cells, model.key, merged, True)
