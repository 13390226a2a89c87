"""Parts of footprints: where one lies in another, what is left of it, what a loop sweeps."""

from __future__ import annotations

from typing import NamedTuple

from hoistery.domains.footprint import Axis, Footprint, Prover
from hoistery.domains.linear import ONE, ZERO, Atom, Linear


class Position(NamedTuple):
    """The arguments of `Footprint.window`."""

    indices: list[Linear]
    axes: list[Axis]


class Box(NamedTuple):
    """A window with constant bounds and steps of one."""

    offsets: list[int]
    sizes: list[int]


def position_in(outer: Footprint, inner: Footprint) -> Position | None:
    """`inner` as a window of `outer`, whose bounds it may exceed."""
    if outer.frame is not inner.frame:
        return None
    along = {axis.dim: k for k, axis in enumerate(outer.axes) if axis.dim is not None}
    indices = [ZERO] * len(outer.axes)
    for dim, (start, first) in enumerate(zip(outer.origin, inner.origin, strict=True)):
        if first == start:
            continue
        if dim not in along or (index := _exact(first - start, outer.axes[along[dim]])) is None:
            return None
        indices[along[dim]] = index
    axes = []
    for axis in inner.axes:
        if axis.dim is None or axis.count == ONE:
            axes.append(Axis(None, axis.count))
        elif axis.dim in along and (step := _exact(axis.step, outer.axes[along[axis.dim]])):
            axes.append(Axis(along[axis.dim], axis.count, step))
        else:
            return None
    return Position(indices, axes)


def _exact(distance: Linear, axis: Axis) -> Linear | None:
    """The number of steps of `axis` in `distance`."""
    if axis.step == ONE:
        return distance
    return ONE if distance == axis.step else distance.divided_exactly(axis.step.value)


def remainder(box: Footprint, taken: Footprint, prove: Prover) -> list[Footprint] | None:
    """Boxes that hold every cell of `box` outside `taken`. None if their edges are in doubt."""
    if box.frame is not taken.frame or any(a.step != ONE for a in (*box.axes, *taken.axes)):
        return None
    pieces = []
    for dim, (own, cut) in enumerate(zip(box.spans(), taken.spans(), strict=True)):
        first, last = own.first, own.last
        if not (prove(cut.last - first) and prove(last - cut.first)):
            return None
        if not prove(first - cut.first):
            if not prove(cut.first - first):
                return None
            pieces.append(_narrowed(box, dim, first, cut.first - 1))
            first = cut.first
        if not prove(cut.last - last):
            if not prove(last - cut.last):
                return None
            pieces.append(_narrowed(box, dim, cut.last + 1, last))
            last = cut.last
        box = _narrowed(box, dim, first, last)
    return pieces


def _narrowed(box: Footprint, dim: int, first: Linear, last: Linear) -> Footprint:
    origin = (*box.origin[:dim], first, *box.origin[dim + 1 :])
    axes = tuple([Axis(dim, last - first + 1) if a.dim == dim else a for a in box.axes])
    return Footprint(box.frame, origin, axes)


def at(footprint: Footprint, variable: Atom, value: Linear) -> Footprint:
    """The footprint where `variable` is `value`. Its frame stays as it is."""

    def put(form: Linear) -> Linear:
        return form.substitute(lambda atom: value if atom is variable else None)

    axes = tuple([Axis(dim, put(count), put(step)) for dim, count, step in footprint.axes])
    return Footprint(footprint.frame, tuple(map(put, footprint.origin)), axes)


def swept(
    footprint: Footprint, variable: Atom, lower: Linear, step: int, trips: Linear
) -> Footprint | None:
    """The cells touched as `variable` takes `trips` values from `lower`, if they have no gaps."""
    first, second = at(footprint, variable, lower), at(footprint, variable, lower + step)
    moved = [dim for dim, start in enumerate(first.origin) if second.origin[dim] != start]
    linear = all(form.is_linear_in(lambda atom: atom is variable) for form in footprint.origin)
    if len(moved) != 1 or not linear or first.axes != footprint.axes:
        return None
    (dim,) = moved
    own = next((axis for axis in first.axes if axis.dim == dim), Axis(dim, ONE))
    if own.step != ONE or second.origin[dim] - first.origin[dim] != own.count:
        return None
    others = [axis for axis in first.axes if axis.dim != dim]
    return first._replace(axes=(Axis(dim, own.count * trips), *others))
