"""Rearrangements of a nest's tree. Each gives what `may_rearrange` must be asked about it.

Cutting a loop into pieces or strips, and skewing it, keep the order and need no asking.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from hoistery.analysis.nests import (
    Loop,
    Node,
    Strips,
    Var,
    band,
    locals_varying_with,
    refs,
    statements,
    substitute,
)
from hoistery.domains.linear import Linear
from hoistery.legality.schedules import Rearrangement

Around = tuple[Loop, ...]
"""The loops around some nodes, outermost first."""


class Plan(NamedTuple):
    nodes: tuple[Node, ...]
    changes: tuple[Rearrangement, ...] = ()

    def then(self, following: Plan | None) -> Plan | None:
        return following and Plan(following.nodes, self.changes + following.changes)


def nested(headers: Sequence[Loop], body: Sequence[Node]) -> Loop:
    loop = headers[-1].holding(body)
    return nested(headers[:-1], [loop]) if len(headers) > 1 else loop


def permuted(loop: Loop, order: Sequence[Var], around: Around) -> Plan | None:
    headers = {header.var: header for header in band(loop)}
    if list(order) == list(headers):
        return Plan((loop,))
    chosen = [headers[var] for var in order]
    if any(outer.bounds_use(inner.var) for k, outer in enumerate(chosen) for inner in chosen[k:]):
        return None
    if not _locals_allow(chosen, loop):
        return None
    after = nested(chosen, band(loop)[-1].body)
    return Plan((after,), (Rearrangement(around, [loop], [after]),))


def _locals_allow(headers: Sequence[Loop], loop: Loop) -> bool:
    """A local array has one copy in memory, so the loops that it is local to must stay outside."""
    return all(
        locals_varying_with(h.var, [loop]) == locals_varying_with(loop.var, [loop]) for h in headers
    )


def tiled(loop: Loop, sizes: dict[Var, int], around: Around) -> Plan | None:
    """Cut some loops of a rectangular band into tiles, and put the loops over tiles outermost."""
    headers = band(loop)
    is_box = not any(a.bounds_use(b.var) for a in headers for b in headers)
    if not (sizes and is_box and _locals_allow(headers, loop)):
        return None
    tiles, points, in_order = [], [], []
    for header in headers:
        if header.var in sizes:
            start = Var(header.var.origin)
            strips = Strips(header.var, "serial")
            tiles.append(replace(header, var=start, step=sizes[header.var], strips=strips))
            upper = (start.form + sizes[header.var], *header.upper)
            header = replace(header, lower=(start.form,), upper=upper)
        points.append(header)
    # Tiles keep every order if each tiled loop could, by itself, be the outermost.
    for var in sizes:
        order = sorted(headers, key=lambda header: header.var is not var)
        in_order.append(Rearrangement(around, [loop], [nested(order, headers[-1].body)]))
    return Plan((nested([*tiles, *points], headers[-1].body),), tuple(in_order))


def skewed(loop: Loop) -> Loop:
    """Start the loop inside `loop` two iterations later in each iteration of `loop`.

    One would do for most stencils, but each row would then wait for the last in every iteration.
    """
    inner = band(loop)[1]
    shift, var = loop.var.form * 2, Var(inner.var.origin)
    body = tuple(substitute(node, {inner.var: var.form - shift}) for node in inner.body)
    lower, upper = (tuple(bound + shift for bound in side) for side in (inner.lower, inner.upper))
    return loop.holding([Loop(var, lower, upper, body)])


def split_around(loop: Loop, point: Linear) -> tuple[Loop, Loop, Loop]:
    """The iterations below `point`, at it, and above it."""
    return (
        part_of(loop, (), (point,)),
        part_of(loop, (point,), (point + 1,)),
        part_of(loop, (point + 1,), ()),
    )


def part_of(loop: Loop, lower: Sequence[Linear], upper: Sequence[Linear]) -> Loop:
    copy = substitute(loop, {})
    assert isinstance(copy, Loop)
    return replace(copy, lower=(*loop.lower, *lower), upper=(*loop.upper, *upper))


def crossing_point(loop: Loop) -> Linear | None:
    """An iteration in which a store may hit a cell that all iterations read."""
    accesses, var = refs([loop]), loop.var
    varying = set[object]([var]).union(*(statement.defined for statement, _ in statements([loop])))
    fixed = [ref for ref, stores in accesses if not stores and var not in ref.variables]
    for store in (ref for ref, stores in accesses if stores and ref.subscripts):
        last = store.subscripts[-1]
        for load in fixed:
            if load.array is store.array and last.coefficient(var) == 1:
                point = load.subscripts[-1] - (last - var.form)
                if varying.isdisjoint(point.leaves()):
                    return point
    return None
