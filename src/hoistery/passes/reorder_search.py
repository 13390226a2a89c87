"""Finds the fastest legal arrangement of a nest.

Candidates are costed first and only then asked about, best first, because asking is the slower.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from hoistery.analysis.nest_lanes import has_vectors
from hoistery.analysis.nests import Loop, Node, Statement, band, chained, height, parallel_band
from hoistery.legality.schedules import Rearrangement, may_rearrange
from hoistery.legality.verdict import No
from hoistery.policy.nest_cost import NestCost
from hoistery.policy.nest_shapes import Shape, is_batch, lanes_of_deepest, shapes
from hoistery.rewrite import distribution, lockstep, schedules
from hoistery.rewrite.packing import packed
from hoistery.rewrite.schedules import Around, Plan

_MAX_ESTIMATES = 900
_MAX_QUESTIONS = 16
_WORTH_IT = 0.9
_BEFORE_SIZING = 1.3
"""A shape that falls short by this much may still pay in its best size."""

Nodes = tuple[Node, ...]


class _Found(NamedTuple):
    shape: Shape
    nodes: Nodes
    cycles: float


class Search:
    def __init__(self, cost: NestCost) -> None:
        self.cost = cost
        self.estimates = 0
        self.refusal: No | None = None
        """Why the first arrangement that would have paid is not legal."""

    def best(self, nodes: Sequence[Node], around: Around = (), *, jam: bool = True) -> Nodes:
        return tuple(made for node in nodes for made in self._best(node, around, jam=jam))

    def estimate(self, nodes: Sequence[Node], around: Around) -> float:
        self.estimates += 1
        return self.cost.cycles(nodes, around)

    def _best(self, node: Node, around: Around, *, jam: bool, cut: bool = True) -> Nodes:
        if isinstance(node, Statement) or not node.is_plain:
            return (node,)
        as_it_is = self.estimate([node], around) * _WORTH_IT, (node,)
        others = ((self.estimate(o, around), o) for o in self._options(node, around, jam, cut))
        return min([as_it_is, *others], key=lambda entry: entry[0])[1]

    def _options(self, loop: Loop, around: Around, jam: bool, cut: bool) -> Iterator[Nodes]:
        """The best of each kind: for its band, for what is inside, in parts, packed, and split."""
        if own := self._best_shape(loop, around, jam):
            yield own
        lanes = lanes_of_deepest(loop) if own and jam else None
        with_copies = packed(loop, lanes, around) if lanes else None
        packs_inside = lanes and with_copies and is_batch(loop, lanes)
        if packs_inside or not has_vectors(own) or height(band(loop)[-1].body):
            yield (loop.holding(self.best(loop.body, (*around, loop), jam=jam)),)
        if cut and (parts := distribution.distributed(loop, around)) != [loop]:
            yield tuple(n for part in parts for n in self._best(part, around, jam=jam, cut=False))
        apart = distribution.with_inner_loops_apart(loop) if cut and jam else None
        if apart and (wide := self._best_shape(apart, around, jam)):
            yield wide
        if with_copies and not packs_inside:
            *copies, reading = with_copies
            if wide := self._best_shape(reading, around, jam):
                yield (*self.best(copies, around, jam=False), *wide)
        if (
            not own
            and not height(loop.body)
            and (point := schedules.crossing_point(loop)) is not None
        ):
            below, at, above = schedules.split_around(loop, point)
            early, late = (self._best_shape(part, around, False) for part in (below, above))
            if early and late:
                yield (*early, at, *late)

    def _best_shape(self, loop: Loop, around: Around, jam: bool) -> Nodes:
        """Chooses a shape, then its size, and then its tiles. Empty if none pays."""
        limit, lanes = self.estimate([loop], around) * _WORTH_IT, self.cost.lanes([loop])
        found = self._first_legal(
            loop, shapes(loop, lanes, jam=jam), around, limit * _BEFORE_SIZING
        )
        if not found and jam and len(band(loop)) == 2 and height(loop.body) == 1:
            loop = schedules.skewed(loop)
            wave = Shape(tuple(header.var for header in band(loop)), None, loop.var, lanes)
            found = self._first_legal(loop, [wave], around, limit)
        found = found and self._first_legal(loop, found.shape.in_all_sizes(), around, limit)
        if not found:
            return ()
        tiled = self._first_legal(loop, found.shape.in_tiles(), around, found.cycles * _WORTH_IT)
        return (tiled or found).nodes

    def _first_legal(
        self, loop: Loop, candidates: Iterable[Shape], around: Around, limit: float
    ) -> _Found | None:
        ranked = []
        for shape in candidates:
            if self.estimates < _MAX_ESTIMATES and (plan := self._arranged(loop, shape, around)):
                ranked.append((self.estimate(plan.nodes, around), shape, plan))
        ranked.sort(key=lambda entry: entry[0])
        for cycles, shape, plan in ranked[:_MAX_QUESTIONS]:
            if cycles < limit and self._is_legal(plan.changes):
                return _Found(shape, plan.nodes, cycles)
        return None

    def _is_legal(self, changes: Iterable[Rearrangement]) -> bool:
        for change in changes:
            if not (verdict := may_rearrange(change)):
                self.refusal = verdict if self.refusal is None else self.refusal
                return False
        return True

    def _arranged(self, loop: Loop, shape: Shape, around: Around) -> Plan | None:
        plan = schedules.permuted(loop, shape.order, around)
        if plan and shape.tile:
            (permuted,) = plan.nodes
            assert isinstance(permuted, Loop)
            sizes = shape.tile_sizes(permuted, self.cost.typical.inside(*around))
            plan = plan.then(schedules.tiled(permuted, sizes, around))
        for var in shape.order:
            if plan and var in (shape.vector, shape.jammed):
                plan = plan.then(lockstep.in_strips(plan.nodes, var, shape, around))
        if plan and loop.is_parallel and not around and not all(map(parallel_band, plan.nodes)):
            return None
        if plan and (shape.mixed or (shape.jammed and not shape.vector)):
            plan = plan._replace(nodes=self._vectorised_inside(plan.nodes, around, False))
        if plan and shape.vector and shape.registers == 1 and not shape.jammed:
            plan = plan._replace(
                nodes=tuple(lockstep.in_squares(n, shape.lanes) for n in plan.nodes)
            )
        return plan

    def _vectorised_inside(self, nodes: Sequence[Node], around: Around, jammed: bool) -> Nodes:
        """Search again in the loops that several jammed copies now share."""
        made: list[Node] = []
        for node in nodes:
            if isinstance(node, Statement) or node.is_lane:
                made.append(node)
            elif jammed and len(nodes) > 1 and not has_vectors([node]):
                made += self._best(node, around, jam=False, cut=False)
            else:
                inside = jammed or node.strips is not None
                pieces = [
                    piece.holding(self._vectorised_inside(piece.body, (*around, piece), inside))
                    for piece in node.pieces()
                ]
                made.append(chained(pieces))
        return tuple(made)
