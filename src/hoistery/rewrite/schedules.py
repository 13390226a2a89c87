"""Rearrangements of a nest's tree. Each gives what `may_rearrange` must be asked about it.

Cutting a loop into pieces or strips, and skewing it, keep the order and need no asking.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from hoistery.analysis.nests import (
    Loop,
    Mode,
    Node,
    Statement,
    Strips,
    Var,
    band,
    refs,
    statements,
    substitute,
)
from hoistery.domains.linear import Linear
from hoistery.legality.schedules import Rearrangement, can_vectorise, locals_varying_with

Context = tuple[Loop, ...]


class Plan(NamedTuple):
    nodes: tuple[Node, ...]
    changes: tuple[Rearrangement, ...] = ()


def nested(headers: Sequence[Loop], body: Sequence[Node]) -> Loop:
    loop = headers[-1].holding(body)
    return nested(headers[:-1], [loop]) if len(headers) > 1 else loop


def cut(loop: Loop, at: int, context: Context) -> Plan | None:
    """Distribute: one loop for the children before `at`, and one for the others."""
    early, late = loop.body[:at], loop.body[at:]
    if locals_varying_with(loop.var, early) & locals_varying_with(loop.var, late):
        return None
    parts = (loop.holding(early), loop.holding(late))
    return Plan(parts, (Rearrangement(context, [loop], parts),))


def permuted(loop: Loop, order: Sequence[Var], context: Context) -> Plan | None:
    headers = {header.var: header for header in band(loop)}
    if list(order) == list(headers):
        return Plan((loop,))
    chosen = [headers[var] for var in order]
    if any(outer.bounds_use(inner.var) for k, outer in enumerate(chosen) for inner in chosen[k:]):
        return None
    if not _locals_allow(chosen, loop):
        return None
    after = nested(chosen, band(loop)[-1].body)
    return Plan((after,), (Rearrangement(context, [loop], [after]),))


def _locals_allow(headers: Sequence[Loop], loop: Loop) -> bool:
    """A local array has one copy in memory, so the loops that it is local to must stay outside."""
    return all(
        locals_varying_with(h.var, [loop]) == locals_varying_with(loop.var, [loop]) for h in headers
    )


def tiled(loop: Loop, sizes: dict[Var, int], context: Context) -> Plan | None:
    """Cut some loops of a rectangular band into tiles, and put the loops over tiles outermost."""
    headers = band(loop)
    if any(a.bounds_use(b.var) for a in headers for b in headers) or not _locals_allow(
        headers, loop
    ):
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
        in_order.append(Rearrangement(context, [loop], [nested(order, headers[-1].body)]))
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
        _part(loop, (), (point,)),
        _part(loop, (point,), (point + 1,)),
        _part(loop, (point + 1,), ()),
    )


def _part(loop: Loop, lower: Sequence[Linear], upper: Sequence[Linear]) -> Loop:
    copy = substitute(loop, {})
    assert isinstance(copy, Loop)
    return replace(copy, lower=(*loop.lower, *lower), upper=(*loop.upper, *upper))


def in_lockstep(
    loop: Loop, widths: Sequence[int], mode: Mode, context: Context, *, mixed: bool = False
) -> Plan | None:
    """Run `widths[0]` iterations side by side, and what is left over with the next width.

    If `mixed`, only reductions go in vectors, and the other statements are unrolled.

    What the last width leaves runs as it did. There are no masks: many CPUs lack them, and the
    others take hundreds of cycles over a masked lane that lies in an unmapped page.
    """
    if not widths:
        return Plan((loop,))
    width, start = widths[0], Var(loop.var.origin)
    rest = in_lockstep(loop, widths[1:], mode, context, mixed=mixed)
    lanes = Loop(loop.var, (start.form,), (start.form + width,), (), is_lane=True)
    parts = _common_part(loop.body, loop.var, start, width)
    if rest is None or parts is None:
        return None
    early, common, late = parts
    (leftover,) = rest.nodes
    assert isinstance(leftover, Loop)
    strips = Strips(loop.var, mode, leftover)
    header = replace(loop, var=start, step=width, strips=strips)
    after = [
        *([lanes.holding(early)] if early else []),
        *(_sunk(node, replace(lanes, mode=mode), mixed) for node in common),
        *([lanes.holding(late)] if late else []),
    ]
    bounded = replace(lanes, upper=(start.form + width, *loop.upper))
    change = Rearrangement((*context, header), [bounded.holding([*early, *common, *late])], after)
    # Narrower strips reorder only pairs that a wider one would, wherever it began.
    return Plan((header.holding(after),), (change, *(rest.changes if early or late else ())))


def _sunk(node: Node, lanes: Loop, mixed: bool, innermost: Var | None = None) -> Node:
    if isinstance(node, Statement) and mixed and not is_reduction(node, lanes.var, innermost):
        return replace(lanes, mode="unrolled", body=(node,))
    if isinstance(node, Statement) or node.mode == "vector":
        return lanes.holding([node])
    return node.holding([_sunk(child, lanes, mixed, node.var) for child in node.body])


def is_reduction(statement: Statement, across: Var, along: Var | None) -> bool:
    """Whether each lane of `across` stores to cells of its own, the same all through `along`."""
    stores = [ref.variables for ref, is_store in statement.refs if is_store]
    return all(across in used and along not in used for used in stores) and can_vectorise(
        statement, across
    )


def in_squares(node: Node, width: int) -> Node:
    """Unroll each innermost loop that walks down `width` rows, so that it loads whole squares."""
    if isinstance(node, Statement) or node.is_lane:
        return node
    lanes = node.body[0]
    if node.is_plain and len(node.body) == 1 and isinstance(lanes, Loop) and lanes.mode == "vector":
        (statement,) = lanes.body
        assert isinstance(statement, Statement)
        fits = lanes.width == width and all(
            gap.terms or gap.constant >= 2 * width for gap in node.gaps
        )
        if fits and any(
            statement.transposable(ref, lanes.var, node.var) for ref, _ in statement.refs
        ):
            plan = in_lockstep(node, [width], "unrolled", ())  # One statement keeps its order.
            return plan.nodes[0] if plan else node
    return node.holding([in_squares(child, width) for child in node.body])


def independent_parts(statement: Statement) -> list[Statement]:
    """One statement for each array that it stores to, if none of them reads what another stores."""
    bases = list({ref.array.base: None for ref, stores in statement.refs if stores})
    parts = []
    for base in bases if len(bases) > 1 else ():
        wanted: set[object] = set()
        steps = []
        for step in reversed(statement.steps):
            stored = step.ref.array.base if step.ref and step.kind == "store" else None
            if stored is base or not wanted.isdisjoint(step.results):
                wanted.update(step.inputs())
                steps.append(step)
        parts.append(Statement(tuple(reversed(steps))))
        if any(ref.array.base is not base and ref.array.base in bases for ref, _ in parts[-1].refs):
            return [statement]
    return parts or [statement]


def _common_part(
    body: Sequence[Node], var: Var, start: Var, width: int
) -> tuple[Sequence[Node], Sequence[Node], Sequence[Node]] | None:
    """What each lane does alone first, what all do alike, and what each does alone last.

    One loop may have bounds that grow with `var`. The lanes then share the iterations of it from
    the last lane's start to the first lane's end.
    """
    uneven = [
        index
        for index, node in enumerate(body)
        if any(inner.bounds_use(var) for _, around in statements([node]) for inner in around)
    ]
    if not uneven:
        return (), body, ()
    inner = body[uneven[0]]
    assert isinstance(inner, Loop)
    deeper = (each for _, around in statements(inner.body) for each in around)
    if not inner.is_plain or any(each.bounds_use(var) for each in deeper):
        return None
    bounds = inner.lower + inner.upper
    if not all(
        b.is_linear_in(lambda leaf: leaf is var) and b.coefficient(var) >= 0 for b in bounds
    ):
        return None
    latest = tuple(b.substitute({var: start.form + width - 1}.get) for b in inner.lower)
    earliest = tuple(b.substitute({var: start.form}.get) for b in inner.upper)
    before, after = body[: uneven[0]], body[uneven[0] + 1 :]
    starts_vary, ends_vary = latest != inner.lower, earliest != inner.upper
    if (starts_vary and len(latest) > 1) or (ends_vary and len(earliest) > 1):
        return None
    if len(uneven) > 1 and not ends_vary:  # The others must fall in what lanes do alone.
        return None
    early: list[Node] = [*before, _part(inner, (), latest)] if starts_vary else []
    late: list[Node] = [_part(inner, (*latest, *earliest), ()), *after] if ends_vary else []
    common = replace(inner, lower=latest, upper=earliest)
    return early, [*(() if early else before), common, *(() if late else after)], late


def crossing_points(loop: Loop) -> list[Linear]:
    """The iterations in which a store may hit a cell that all iterations read."""
    found: dict[Linear, None] = {}
    accesses, var = refs([loop]), loop.var
    for store in (ref for ref, stores in accesses if stores and ref.subscripts):
        last = store.subscripts[-1]
        for load, stores in accesses:
            if (
                not stores
                and load.array is store.array
                and var not in load.leaves()
                and last.coefficient(var) == 1
            ):
                point = load.subscripts[-1] - (last - var.form)
                defined = (statement.defined for statement, _ in statements([loop]))
                if var not in point.leaves() and all(d.isdisjoint(point.leaves()) for d in defined):
                    found[point] = None
    return list(found)
