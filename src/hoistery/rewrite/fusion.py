"""Fusing the trees of two nests, and shrinking the temporaries that then stay inside one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from hoistery.analysis.nests import (
    Array,
    Loop,
    Node,
    Ref,
    Step,
    Var,
    height,
    map_steps,
    refs,
    statements,
    substitute,
)
from hoistery.domains.linear import Linear
from hoistery.legality.schedules import Rearrangement, may_rearrange

_MAX_LAG = 3


class Fusion(NamedTuple):
    loop: Loop
    zeros: tuple[Linear, ...]
    """Differences between bounds, which must be zero at run time."""


def fusions(first: Loop, second: Loop, context: tuple[Loop, ...] = ()) -> list[Fusion]:
    """The legal ways to run both in one loop: the outer loops alone, and then ever deeper."""
    renamed = substitute(second, {second.var: first.var.form})
    assert isinstance(renamed, Loop)
    zeros = _differences(first, renamed)
    fused = None if zeros is None else _joined(first, first.body, renamed.body, context)
    if zeros is None or fused is None:
        staggered = None if context else _staggered(first, second)
        return [Fusion(staggered, ())] if staggered else []
    found = [Fusion(fused, zeros)]
    last, following = first.body[-1], renamed.body[0]
    if isinstance(last, Loop) and isinstance(following, Loop):
        for inner in fusions(last, following, (*context, first)):
            body = [*first.body[:-1], inner.loop, *renamed.body[1:]]
            found.append(Fusion(first.holding(body), zeros + inner.zeros))
    return found


def _joined(
    header: Loop, early: Sequence[Node], late: Sequence[Node], context: tuple[Loop, ...]
) -> Loop | None:
    fused = header.holding([*early, *late])
    apart = [header.holding(early), header.holding(late)]
    return fused if may_rearrange(Rearrangement(context, apart, [fused])) else None


def _staggered(first: Loop, second: Loop) -> Loop | None:
    """The second a few rows behind the first, as a stencil needs. Bounds may differ a little."""
    if not (height(first.body) and height(second.body)):
        return None
    sides = [(*first.lower, *second.lower), (*first.upper, *second.upper)]
    if any(len(side) != 2 or side[0].terms != side[1].terms for side in sides):
        return None
    for lag in range(_MAX_LAG + 1):
        lower, upper = ((a, b + lag) for a, b in sides)
        row = Var(first.var.origin)
        header = Loop(row, (min(lower),), (max(upper),), ())
        early, late = (
            _one_iteration(first, row.form, header),
            _one_iteration(second, row.form - lag, header),
        )
        if fused := _joined(header, early, late, ()):
            return fused
    return None


def _one_iteration(loop: Loop, at: Linear, around: Loop) -> tuple[Node, ...]:
    """The iteration `at` of `loop`, if it has one."""
    lag = around.var.form - at
    if (loop.lower[0] + lag, loop.upper[0] + lag) == (*around.lower, *around.upper):
        return tuple(substitute(node, {loop.var: at}) for node in loop.body)
    return (replace(loop, lower=(*loop.lower, at), upper=(*loop.upper, at + 1)),)


def _differences(first: Loop, second: Loop) -> tuple[Linear, ...] | None:
    """Two sizes are worth a test if both loops walk the same dimension of one array."""
    if first.lower != second.lower:
        return None
    if first.upper == second.upper:
        return ()
    if len(first.upper) != 1 or len(second.upper) != 1:
        return None
    gap = first.upper[0] - second.upper[0]
    walked = [
        {
            (ref.array, ref.subscripts.index(first.var.form))
            for ref, _ in refs([loop])
            if first.var.form in ref.subscripts
        }
        for loop in (first, second)
    ]
    is_size = all(bound.atom is not None or not bound.terms for bound in first.upper + second.upper)
    has_variable = any(isinstance(leaf, Var) for leaf in gap.leaves())
    return (gap,) if gap.terms and is_size and not has_variable and walked[0] & walked[1] else None


def shrunk(loop: Loop, array: Array, *, is_fresh: bool) -> Loop:
    """`array` as a local array, without the dimensions that only tell iterations apart.

    Nothing else uses it. Unless it `is_fresh`, it may hold values from an earlier run of the nest,
    and shrinks only to a scalar that is stored before it is loaded.
    """
    uses = [
        (step, around)
        for statement, around in statements([loop])
        for step in statement.steps
        if step.ref and step.ref.array is array
    ]
    places = [step.ref.subscripts for step, _ in uses if step.ref]
    home: list[Linear] = []
    dropped: list[int] = []
    for depth, header in enumerate(uses[0][1]):
        form = header.var.form
        dims = [
            dim for dim in range(len(array.sizes)) if all(place[dim] == form for place in places)
        ]
        if not dims or not all(around[depth : depth + 1] == (header,) for _, around in uses):
            break
        home.append(form)
        dropped += dims
    dropped += [dim for dim, size in enumerate(array.sizes) if size.value == 1]
    kept = [dim for dim in range(len(array.sizes)) if dim not in dropped]
    first, around = uses[0]
    is_defined = is_fresh or (not kept and first.kind == "store" and len(around) == len(home))
    if not home or not is_defined:
        return loop
    local = Array(object(), array.element, tuple(array.sizes[dim] for dim in kept))

    def change(step: Step) -> Step:
        if step.ref is None or step.ref.array is not array:
            return step
        subscripts = tuple(step.ref.subscripts[dim] for dim in kept)
        return step._replace(ref=Ref(local, subscripts, tuple(home)))

    result = map_steps(loop, change)
    assert isinstance(result, Loop)
    return result


def is_elementwise(nodes: Sequence[Node]) -> bool:
    """Whether it is a perfect nest in which each iteration stores to cells of its own, in order."""
    found = list(statements(nodes))
    return all(
        around == found[0][1]
        and all(
            ref.is_contiguous_in(around[-1].var)
            and all(loop.var in ref.leaves() for loop in around)
            for ref, stores in statement.refs
            if stores
        )
        for statement, around in found
    )
