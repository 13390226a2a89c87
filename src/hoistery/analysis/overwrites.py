"""Which cells will be overwritten or freed before anything reads them, in one walk backwards.

On the way into a loop, each read in it disturbs the claims from after it, which name no value of
the loop. An op that may stop the program counts as reading all that is not private. For private
buffers there is a simpler answer too: no read that can still come touches the cells.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Hashable, Iterable
from dataclasses import replace

from hoistery.analysis.accesses import Access, AccessSet
from hoistery.analysis.aliases import Base
from hoistery.analysis.cfg import FlowGraph, successors
from hoistery.analysis.facts import Facts
from hoistery.analysis.loops import counters_of, is_far_from_wrapping, is_fixed_at
from hoistery.analysis.memory_state import VECTOR_STORES, Claim, MemoryWalk
from hoistery.domains.footprint import Footprint, known_to_cover
from hoistery.domains.footprint_parts import Box, position_in, remainder, swept
from hoistery.ir.mirror import Block, Op, Value
from hoistery.semantics.description import Kind

_MAX_HANDED_ON = 16
_MAX_PIECES = 16
Overwrite = Claim[None]


class Overwrites(MemoryWalk[None]):
    def __init__(self, facts: Facts, visit: Callable[[Op], bool], bases: Container[Base]) -> None:
        """`visit` hears of each op with effects, from last to first. True means it was erased."""
        super().__init__(facts, bases)
        self._visit = visit
        self._reads = AccessSet(facts)
        self._seen: set[Hashable] = set()

    def is_never_read(self, write: Access) -> bool:
        if not self._facts.aliases.is_private(write.base):
            return False
        return next(self._reads.on_same_base(write), None) is None

    def covering(self, write: Access) -> list[Overwrite] | None:
        """Claims that together hold every cell of `write`. Ask the state for their threats."""
        if write.footprint is None or not self.state.claims:
            return None
        if (exact := self.state.claims.get(self.state.key(write.footprint, write.op))) is not None:
            return [exact]
        claims, left = self._subtract(write.footprint)
        return None if left or not claims else claims

    def spared(self, cells: Footprint) -> list[Box] | None:
        """If a part of `cells` is overwritten without any test: boxes that hold the rest."""
        claims, pieces = self._subtract(cells)
        if not claims or any(map(self.state.threats, claims)):
            return None
        boxes = []
        for piece in pieces:
            position = position_in(cells, piece)
            if position is None or any(form.terms for form in (*position.indices, *piece.sizes)):
                return None
            offsets = [index.constant for index in position.indices]
            boxes.append(Box(offsets, [size.constant for size in piece.sizes]))
        return boxes

    def _subtract(self, cells: Footprint) -> tuple[list[Overwrite], list[Footprint]]:
        """Some claims, and boxes that hold all of `cells` that those do not."""
        prove, near = self._facts.prove, self.state.boxes_near(cells)
        for claim in near:
            if known_to_cover(claim.cells, cells, prove):
                return [claim], []
        used: dict[Overwrite, None] = {}
        left = [cells]
        for claim in near:
            rests = [remainder(piece, claim.cells, prove) for piece in left]
            pieces = [
                p
                for old, rest in zip(left, rests, strict=True)
                for p in ([old] if rest is None else rest)
            ]
            if pieces != left and len(pieces) <= _MAX_PIECES:
                used[claim], left = None, pieces
        return list(used), left

    def walk(self, op: Op) -> None:
        if self._facts.describe(op).regions != "function":
            self._may_repeat(self._facts.effects.inside(op))
        super().walk(op)

    def _graph(self, graph: FlowGraph) -> None:
        state, rank = self.state, graph.rank
        if any(rank[to] <= rank[block] for block in graph.order for to in successors(block)):
            self._may_repeat(self._facts.effects.inside(graph.order[0].parent))
        state.clear()
        entries: dict[Block, dict[Hashable, Overwrite]] = {}
        for block in reversed(graph.order):
            mark = state.mark()
            self._claim_all(_common([entries.get(to, {}) for to in successors(block)]))
            self._block(block)
            entries[block] = self._certain_since(mark)
            state.rewind(mark)

    def _block(self, block: Block) -> None:
        describe = self._facts.describe
        for op in reversed(block.ops):
            if op.erased:
                continue
            described = describe(op)
            if op.skipped:
                self._pass_over(op)
            elif not (described.effects or described.may_stop or op.regions) or self._visit(op):
                continue
            elif op.regions and not described.structured:
                self._nested(op)
            else:
                self._overwrite(op)
                self._pass_over(op)

    def _overwrite(self, op: Op) -> None:
        facts = self._facts
        transfer, effects = facts.describe(op).transfer, facts.describe(op).effects
        for access, effect in zip(facts.effects.own(op), effects, strict=True):
            if access.base not in self._bases:
                continue
            cells = access.footprint
            if access.kind is Kind.FREE and effect.full and access.operand:
                cells = facts.views.of(access.operand)
                if access.operand.type.ranked and not facts.aliases.is_private(access.base):
                    self.state.add(Claim(access, cells, self.state.key(cells), None, True))
            elif (
                cells and access.modifies and (access.must or transfer or op.name in VECTOR_STORES)
            ):
                self.state.add(Claim(access, cells, self.state.key(cells, op), None, access.must))

    def _pass_over(self, op: Op) -> None:
        effects = self._facts.effects
        for access in effects.of(op):
            if access.kind is Kind.READ:
                self.state.disturb(access)
                self._note_read(access)
        if self.state.claims and effects.may_stop(op):
            self.state.disturb_shared(op)

    def _note_read(self, read: Access) -> None:
        aliases = self._facts.aliases
        # A buffer becomes private when the store that let it escape is erased.
        if aliases.is_fresh(read.base) and (key := (read.base, read.footprint)) not in self._seen:
            self._seen.add(key)
            self._reads.add(read)

    def _may_repeat(self, accesses: Iterable[Access], loop: Op | None = None) -> None:
        """Note reads that may come again, with other values in their subscripts."""
        for read in accesses:
            base, cells = read.base, read.footprint
            if read.kind is not Kind.READ or (base, None) in self._seen:
                continue
            if not isinstance(base, Value) or base.op is None or (loop and base.is_inside(loop)):
                continue
            self._note_read(read if loop and cells and is_fixed_at(cells, loop) else read.whole())

    def _nested(self, op: Op) -> None:
        facts, state = self._facts, self.state
        described = facts.describe(op)
        if described.regions in ("unknown", "function", "module"):
            self._pass_over(op)
            self.walk(op)
            return
        repeats = described.regions not in ("branch", "once")
        if repeats or described.effects or described.may_stop:
            self._may_repeat(facts.effects.inside(op), op)
            self._disturb_by(op)
        ends, home = [], op.block
        for region in op.regions:
            mark = state.mark()
            self._region(region)
            ends.append(self._certain_since(mark) if len(region) == 1 else {})
            state.rewind(mark)
        if described.loop:
            self._claim_all(self._sweep(op, ends[0].values()))
        # A guard may have wrapped the loop meanwhile, with a fallback that reads more.
        self._disturb_by(op.ancestor_in(home) or op)
        if not repeats and not described.effects:
            self._claim_all(claim for claim in _common(ends) if is_fixed_at(claim.cells, op))

    def _disturb_by(self, op: Op) -> None:
        if self.state.claims:
            effects = self._facts.effects
            self.state.disturb_all(a for a in effects.of(op) if a.kind is Kind.READ)
            if effects.may_stop(op):
                self.state.disturb_shared(op)

    def _sweep(self, loop: Op, claims: Iterable[Overwrite]) -> Iterable[Overwrite]:
        """What a loop overwrites in all, given what each iteration does."""
        facts = self._facts
        if len(counters := counters_of(loop, facts)) != 1:
            return
        variable, lowers, uppers, stride, signed = counters[0]
        step = facts.forms.of(stride).value
        if len(lowers) != 1 or len(uppers) != 1 or not signed or not step or step < 0:
            return
        lower = facts.forms.of(lowers[0])
        extent = facts.forms.of(uppers[0]) - lower
        if (extent.terms and step != 1) or not facts.prove_strictly(extent):
            return
        if not (facts.prove(lower) and is_far_from_wrapping(lower, facts)):
            return
        for claim in claims:
            cells = swept(claim.cells, variable, lower, step, extent.ceildiv(step))
            if claim.is_box and cells and is_fixed_at(cells, loop):
                yield Claim(
                    replace(claim.access, footprint=cells), cells, self.state.key(cells), None, True
                )

    def _certain_since(self, mark: int) -> dict[Hashable, Overwrite]:
        state, found = self.state, {}
        for claim in reversed(state.changed_since(mark)):
            if state.holds(claim) and not state.threats(claim):
                found[claim.key] = claim
                if len(found) == _MAX_HANDED_ON:
                    break
        return found

    def _claim_all(self, claims: Iterable[Overwrite]) -> None:
        for claim in claims:
            self.state.add(Claim(claim.access, claim.cells, claim.key, None, claim.is_box))


def _common(paths: list[dict[Hashable, Overwrite]]) -> list[Overwrite]:
    first = paths[0] if paths else {}
    return [claim for key, claim in first.items() if all(key in path for path in paths)]
