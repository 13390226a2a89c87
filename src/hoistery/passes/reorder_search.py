"""Finds the fastest legal arrangement of a nest.

Candidates are costed first and only then asked about, best first, because asking is the slower.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from hoistery.analysis.nests import Loop, Mode, Node, Statement, Var, band, height, refs, statements
from hoistery.legality.schedules import Rearrangement, can_vectorise, may_rearrange
from hoistery.legality.verdict import No
from hoistery.policy.nest_cost import NestCost
from hoistery.rewrite import schedules
from hoistery.rewrite.packing import packed
from hoistery.rewrite.schedules import Context, Plan

_MAX_ESTIMATES = 900
_MAX_QUESTIONS = 16
_WORTH_IT = 0.9
_TILES = (64, 256)
_COPIES = (2, 4, 8)
_REGISTERS = (1, 2, 4)  # LLVM takes a vector of any other length apart, lane by lane.


class Shape(NamedTuple):
    """One way to arrange a band."""

    order: tuple[Var, ...]
    vector: Var | None
    jammed: Var | None
    registers: int = 2
    copies: int = 4
    tile: int = 0
    mixed: bool = False
    """Only the reductions are vectors. The other statements find theirs in inner loops."""


class Search:
    def __init__(self, cost: NestCost) -> None:
        self.cost = cost
        self.estimates = 0
        self.refusal: No | None = None
        """Why the first arrangement that would have paid is not legal."""

    def best(
        self, nodes: Sequence[Node], context: Context = (), *, jam: bool = True
    ) -> tuple[Node, ...]:
        return tuple(
            made
            for node in nodes
            for made in (self._best_loop(node, context, jam) if isinstance(node, Loop) else [node])
        )

    def _best_loop(
        self, loop: Loop, context: Context, jam: bool, cuts: bool = True
    ) -> tuple[Node, ...]:
        if not loop.is_plain:
            return (loop,)
        best, least = (loop,), self.estimate([loop], context) * _WORTH_IT
        found = ((self.estimate(o, context), o) for o in self._options(loop, context, jam, cuts))
        return min([(least, best), *found], key=lambda entry: entry[0])[1]

    def _options(
        self, loop: Loop, context: Context, jam: bool, cuts: bool
    ) -> Iterator[tuple[Node, ...]]:
        """The best of each kind: for its band, for what is inside, in parts, packed, and split."""
        if own := self._best_shape(loop, context, jam):
            yield own
        if not _has_vectors(own or ()) or height(band(loop)[-1].body):
            yield (loop.holding(self.best(loop.body, (*context, loop), jam=jam)),)
        if cuts and (parts := self._distributed(loop, context)) != [loop]:
            yield tuple(n for part in parts for n in self._best_loop(part, context, jam, False))
        if (
            cuts
            and jam
            and (apart := _with_inner_loops_apart(loop))
            and (wide := self._best_shape(apart, context, jam))
        ):
            yield wide
        lanes = self._lanes_of_deepest(loop) if own and jam else None
        if lanes and (with_copies := packed(loop, lanes)):
            *copies, reading = with_copies
            if wide := self._best_shape(reading, context, jam):
                yield (*self.best(copies, context, jam=False), *wide)
        if not own and not height(loop.body):
            for point in schedules.crossing_points(loop)[:1]:
                below, at, above = schedules.split_around(loop, point)
                early, late = (self._best_shape(part, context, False) for part in (below, above))
                if early and late:
                    yield (*early, at, *late)

    def _lanes_of_deepest(self, loop: Loop) -> Var | None:
        """The variable along which the most deeply nested statement stores."""
        statement, around = max(statements([loop]), key=lambda found: len(found[1]))
        stores = [ref for ref, is_store in statement.refs if is_store]
        fitting = (
            each.var
            for each in reversed(around)
            if all(r.is_contiguous_in(each.var) for r in stores)
        )
        return next(fitting, None)

    def estimate(self, nodes: Sequence[Node], context: Context) -> float:
        self.estimates += 1
        return self.cost.cycles(nodes, context)

    def _is_legal(self, changes: Iterable[Rearrangement]) -> bool:
        for change in changes:
            if not (verdict := may_rearrange(change)):
                self.refusal = verdict if self.refusal is None else self.refusal
                return False
        return True

    def _distributed(self, loop: Loop, context: Context) -> list[Loop]:
        """The loop cut wherever it can be, after the loops inside it."""
        inside = (*context, loop)
        body = [
            part
            for node in loop.body
            for part in (
                self._distributed(node, inside)
                if isinstance(node, Loop) and node.is_plain
                else [node]
            )
        ]
        parts, rest, at = [], loop if body == list(loop.body) else loop.holding(body), 1
        while at < len(rest.body):
            plan = schedules.cut(rest, at, context)
            if plan and all(may_rearrange(change) for change in plan.changes):
                first, second = plan.nodes
                assert isinstance(first, Loop) and isinstance(second, Loop)
                parts.append(first)
                rest, at = second, 0
            at += 1
        return [*parts, rest]

    def _best_shape(self, loop: Loop, context: Context, jam: bool) -> tuple[Node, ...] | None:
        limit = self.estimate([loop], context) * _WORTH_IT
        chosen = self._first_legal(loop, self._shapes(loop, context, jam), context, limit * 1.3)
        if chosen is None and jam and len(band(loop)) == 2 and height(loop.body) == 1:
            loop = schedules.skewed(loop)
            order = tuple(header.var for header in band(loop))
            chosen = self._first_legal(loop, [Shape(order, None, loop.var)], context, limit)
        if chosen is None:
            return None
        shape = chosen[0]
        sizes = (
            shape._replace(registers=registers, copies=copies)
            for registers in (_REGISTERS if shape.vector and not shape.mixed else (1,))
            for copies in (dict.fromkeys((*_COPIES, shape.copies)) if shape.jammed else (1,))
        )
        if (chosen := self._first_legal(loop, sizes, context, limit)) and len(shape.order) > 1:
            tiles = (chosen[0]._replace(tile=tile) for tile in _TILES)
            chosen = self._first_legal(loop, tiles, context, chosen[2] * _WORTH_IT) or chosen
        return chosen[1] if chosen else None

    def _first_legal(
        self, loop: Loop, shapes: Iterable[Shape], context: Context, limit: float
    ) -> tuple[Shape, tuple[Node, ...], float] | None:
        ranked = []
        for shape in shapes:
            if self.estimates < _MAX_ESTIMATES and (plan := self._arranged(loop, shape, context)):
                ranked.append((self.estimate(plan.nodes, context), shape, plan))
        ranked.sort(key=lambda entry: entry[0])
        for cycles, shape, plan in ranked[:_MAX_QUESTIONS]:
            if cycles < limit and self._is_legal(plan.changes):
                return shape, plan.nodes, cycles
        return None

    def _shapes(self, loop: Loop, context: Context, jam: bool) -> Iterator[Shape]:
        headers = band(loop)
        variables = [header.var for header in headers]
        stores = [ref for ref, is_store in refs([loop]) if is_store]
        spread = [var for var in variables if any(var in ref.variables for ref in stores)]
        reduced = [var for var in variables if var not in spread]
        vectors = [
            var
            for var in spread[-3:]
            if all(var in ref.variables for ref in stores)
            and all(can_vectorise(s, var) for s, _ in statements([loop]))
        ]
        is_leaf = not height(headers[-1].body)
        found: dict[Shape, None] = {}
        for vector, jammed in product(
            (*vectors, None), (None, *(spread[-3:] + reduced[-1:]) * jam)
        ):
            if jammed is vector is not None:
                continue
            for order in _orders(variables, reduced, vector, jammed):
                if not (is_leaf and order[-1] is jammed) and (
                    vector or jammed or order != variables
                ):
                    found |= dict.fromkeys(
                        _first_sizes(
                            Shape(tuple(order), vector, jammed), loop, self.cost.lanes([loop])
                        )
                    )
        last = variables[-1]
        inner = statements(headers[-1].body)
        if jam and any(
            around and schedules.is_reduction(s, last, around[-1].var) for s, around in inner
        ):
            found[Shape(tuple(variables), last, None, 1, mixed=True)] = None
        return iter(found)

    def _arranged(self, loop: Loop, shape: Shape, context: Context) -> Plan | None:
        plan = schedules.permuted(loop, shape.order, context)
        if plan and shape.tile:
            plan = self._tiled(plan, shape, context)
        for var in shape.order:
            if plan and var in (shape.vector, shape.jammed):
                changes = list(plan.changes)
                nodes = self._in_lockstep(plan.nodes, var, shape, context, changes)
                plan = None if nodes is None else Plan(nodes, tuple(changes))
        if plan and (shape.mixed or (shape.jammed and not shape.vector)):
            plan = plan._replace(nodes=self._vectorised_inside(plan.nodes, context, False))
        if plan and shape.vector and shape.registers == 1 and not shape.jammed:
            width = self.cost.lanes([loop])
            plan = plan._replace(nodes=tuple(schedules.in_squares(n, width) for n in plan.nodes))
        return plan

    def _tiled(self, plan: Plan, shape: Shape, context: Context) -> Plan | None:
        (loop,) = plan.nodes
        assert isinstance(loop, Loop)
        typical, lanes = (
            self.cost.typical.inside(*context),
            self.cost.lanes([loop]) * shape.registers,
        )
        sizes = {}
        for header in band(loop):
            unit = (
                lanes
                if header.var is shape.vector
                else shape.copies
                if header.var is shape.jammed
                else 1
            )
            if typical.extent(header) > 1.5 * shape.tile:
                sizes[header.var] = max(unit, shape.tile - shape.tile % unit)
        tiles = schedules.tiled(loop, sizes, context) if sizes else None
        return tiles and Plan(tiles.nodes, plan.changes + tiles.changes)

    def _in_lockstep(
        self,
        nodes: Sequence[Node],
        var: Var,
        shape: Shape,
        context: Context,
        changes: list[Rearrangement],
    ) -> tuple[Node, ...] | None:
        """Cut each loop of `var` into strips, except in what lanes do one at a time."""
        made: list[Node] = []
        for node in nodes:
            if isinstance(node, Statement) or node.is_lane:
                made.append(node)
            elif node.var is var:
                mode: Mode = "vector" if var is shape.vector else "unrolled"
                widths = self._widths(node, shape, mode, context)
                if not widths or not (
                    plan := schedules.in_lockstep(node, widths, mode, context, mixed=shape.mixed)
                ):
                    return None
                made += plan.nodes
                changes += plan.changes
            else:
                pieces = []
                for piece in node.pieces():
                    body = self._in_lockstep(piece.body, var, shape, (*context, piece), changes)
                    if body is None:
                        return None
                    pieces.append(piece.holding(body))
                made.append(_chained(pieces))
        return tuple(made)

    def _widths(self, loop: Loop, shape: Shape, mode: Mode, context: Context) -> list[int]:
        most = min((gap.constant for gap in loop.gaps if not gap.terms), default=None)
        if mode == "unrolled":
            return [min(shape.copies, most or shape.copies)] if most is None or most > 1 else []
        lanes = self.cost.lanes([loop])
        if shape.mixed:
            return [lanes] if lanes <= 16 and (most is None or most >= lanes) else []
        widths = dict.fromkeys(
            (
                lanes * shape.registers,
                *[lanes * 2] * (shape.registers > 2),
                lanes,
                lanes // 2,
                lanes // 4,
            )
        )
        return [width for width in widths if 1 < width <= (width if most is None else most)]

    def _vectorised_inside(
        self, nodes: Sequence[Node], context: Context, jammed: bool
    ) -> tuple[Node, ...]:
        """Search again in the loops that several jammed copies now share."""
        made: list[Node] = []
        for node in nodes:
            if isinstance(node, Statement) or node.is_lane:
                made.append(node)
            elif jammed and len(nodes) > 1 and not _has_vectors([node]):
                made += self._best_loop(node, context, False, False)
            else:
                inside = jammed or node.strips is not None
                pieces = [
                    p.holding(self._vectorised_inside(p.body, (*context, p), inside))
                    for p in node.pieces()
                ]
                made.append(_chained(pieces))
        return tuple(made)


def _orders(
    variables: list[Var], reduced: list[Var], vector: Var | None, jammed: Var | None
) -> Iterator[list[Var]]:
    """As it is, with a register tile around the reductions, and with the vector innermost."""
    yield variables
    if jammed not in reduced:
        tile = [var for var in (jammed, vector) if var]
        others = [var for var in variables if var not in tile + reduced]
        yield others + tile + reduced
        yield others + tile[::-1] + reduced
    if vector:
        yield [var for var in variables if var is not vector] + [vector]


def _first_sizes(shape: Shape, loop: Loop, lanes: int) -> list[Shape]:
    """Enough to judge it by. Lanes that are loaded one by one want many copies to share them."""
    if (vector := shape.vector) is None:
        return [shape]
    narrow = shape._replace(registers=1)
    if shape.jammed is None:
        return [shape, narrow]
    if all(ref.is_contiguous_in(vector) for ref, _ in refs([loop]) if vector in ref.variables):
        return [shape]
    return [
        shape,
        narrow._replace(copies=8),
        narrow._replace(copies=min(lanes, 16), tile=_TILES[0]),
    ]


def _has_vectors(nodes: Sequence[Node]) -> bool:
    return any(around and around[-1].mode == "vector" for _, around in statements(nodes))


def _chained(pieces: list[Loop]) -> Loop:
    first, *rest = pieces
    if not rest or first.strips is None:
        return first
    return replace(first, strips=first.strips._replace(rest=_chained(rest)))


def _with_inner_loops_apart(loop: Loop) -> Loop | None:
    """A loop of its own for each independent part of a statement directly two loops deep."""
    body: list[Node] = []
    for node in loop.body:
        if (
            isinstance(node, Loop)
            and node.is_plain
            and len(node.body) == 1
            and isinstance(node.body[0], Statement)
        ):
            body += [node.holding([part]) for part in schedules.independent_parts(node.body[0])]
        else:
            body.append(node)
    return loop.holding(body) if len(body) > len(loop.body) else None
