"""Fusing the trees of two nests, and shrinking the temporaries that then stay inside one."""

from __future__ import annotations

from typing import NamedTuple

from hoistery.analysis.nests import (
    Array,
    Loop,
    Ref,
    Step,
    Var,
    map_steps,
    refs,
    statements,
    substitute,
)
from hoistery.domains.linear import Linear
from hoistery.legality.schedules import Rearrangement, is_independent, may_rearrange


class Fusion(NamedTuple):
    loop: Loop
    zeros: tuple[Linear, ...]
    """Differences between bounds, which must be zero at run time."""


def fusions(first: Loop, second: Loop, around: tuple[Loop, ...] = ()) -> list[Fusion]:
    """The legal ways to run both in one loop: the outer loops alone, and then ever deeper."""
    renamed = substitute(second, {second.var: first.var.form})
    assert isinstance(renamed, Loop)
    zeros = _differences(first, renamed)
    if zeros is None or first.is_parallel != second.is_parallel:
        return []
    fused = first.holding([*first.body, *renamed.body])
    if not may_rearrange(Rearrangement(around, [first, first.holding(renamed.body)], [fused])):
        return []
    if fused.is_parallel and not is_independent(fused, around):
        return []
    found = [Fusion(fused, zeros)]
    last, following = first.body[-1], renamed.body[0]
    if isinstance(last, Loop) and isinstance(following, Loop):
        for inner in fusions(last, following, (*around, first)):
            body = [*first.body[:-1], inner.loop, *renamed.body[1:]]
            found.append(Fusion(first.holding(body), zeros + inner.zeros))
    return found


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
    for header in uses[0][1]:
        form = header.var.form
        dims = [
            dim for dim in range(len(array.sizes)) if all(place[dim] == form for place in places)
        ]
        if not dims:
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
