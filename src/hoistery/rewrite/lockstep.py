"""Running iterations of a loop side by side: unrolled and jammed, or in the lanes of a vector."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from hoistery.analysis.nest_lanes import is_reduction
from hoistery.analysis.nests import Loop, Mode, Node, Statement, Strips, Var, chained, statements
from hoistery.legality.schedules import Rearrangement
from hoistery.policy.nest_shapes import Shape
from hoistery.rewrite.schedules import Around, Plan, part_of


def in_strips(nodes: Sequence[Node], var: Var, shape: Shape, around: Around) -> Plan | None:
    """Cut each loop of `var` into strips, except in what lanes do one at a time."""
    mode: Mode = "vector" if var is shape.vector else "unrolled"
    made: list[Node] = []
    changes: list[Rearrangement] = []
    for node in nodes:
        if isinstance(node, Statement) or node.is_lane:
            made.append(node)
        elif node.var is var:
            widths = shape.widths(node)
            if not (
                widths and (plan := in_lockstep(node, widths, mode, around, mixed=shape.mixed))
            ):
                return None
            made += plan.nodes
            changes += plan.changes
        else:
            pieces = []
            for piece in node.pieces():
                if not (plan := in_strips(piece.body, var, shape, (*around, piece))):
                    return None
                pieces.append(piece.holding(plan.nodes))
                changes += plan.changes
            made.append(chained(pieces))
    return Plan(tuple(made), tuple(changes))


def in_lockstep(
    loop: Loop, widths: Sequence[int], mode: Mode, around: Around, *, mixed: bool = False
) -> Plan | None:
    """Run `widths[0]` iterations side by side, and what is left over with the next width.

    If `mixed`, only reductions go in vectors, and the other statements are unrolled.

    What the last width leaves runs as it did. There are no masks: many CPUs lack them, and the
    others take hundreds of cycles over a masked lane that lies in an unmapped page.
    """
    if not widths:
        return Plan((loop,))
    width, start = widths[0], Var(loop.var.origin)

    lanes = Loop(loop.var, (start.form,), (start.form + width,), (), is_lane=True)
    if (parts := _common_part(loop.body, loop.var, start, width)) is None:
        return None
    rest = in_lockstep(loop, widths[1:], mode, around, mixed=mixed)
    assert rest is not None, "no refusal depends on the width"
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
    change = Rearrangement((*around, header), [bounded.holding([*early, *common, *late])], after)
    # Narrower strips reorder only pairs that a wider one would, wherever it began.
    return Plan((header.holding(after),), (change, *(rest.changes if early or late else ())))


def _sunk(node: Node, lanes: Loop, mixed: bool, innermost: Var | None = None) -> Node:
    if isinstance(node, Statement) and mixed and not is_reduction(node, lanes.var, innermost):
        return replace(lanes, mode="unrolled", body=(node,))
    if isinstance(node, Statement) or node.mode == "vector":
        return lanes.holding([node])
    return node.holding([_sunk(child, lanes, mixed, node.var) for child in node.body])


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
        if any(inner.bounds_use(var) for _, loops in statements([node]) for inner in loops)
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
    early: list[Node] = [*before, part_of(inner, (), latest)] if starts_vary else []
    late: list[Node] = [part_of(inner, (*latest, *earliest), ()), *after] if ends_vary else []
    common = replace(inner, lower=latest, upper=earliest)
    return early, [*(() if early else before), common, *(() if late else after)], late
