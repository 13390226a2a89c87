"""Footprints: the cells of a buffer that a view names or an access touches.

Loads, transfers, copies, linalg operands and views all reduce to one type, so overlap and cover are
written once. Footprints in one frame are compared a dimension at a time, which relies on defined
accesses staying in bounds. Footprints in different frames of one buffer are compared by address.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from math import gcd
from typing import Any, NamedTuple

from hoistery.domains.linear import ONE, ZERO, Linear, total

Prover = Callable[[Linear], bool]
"""Answers True only for a form that is proved not to be negative."""


def evident(form: Linear) -> bool:
    """The prover that knows nothing about atoms."""
    return not form.terms and form.constant >= 0


class Layout(NamedTuple):
    """Where a frame's cells lie, in elements from the buffer's start."""

    offset: Linear
    strides: tuple[Linear, ...]


@dataclass(frozen=True, eq=False, slots=True)
class Frame:
    """An index space over a buffer: the buffer's own, or one that a reshape laid over it."""

    base: Hashable
    sizes: tuple[Linear, ...]
    layout: Layout | None = None
    value: Any = None
    """The memref or tensor whose indices these are."""
    distinct_cells: bool = True
    """Whether different indices name different cells."""
    enclosure: Any = None
    """The outermost memref that is known to hold every cell, for a test at run time."""

    def whole(self) -> Footprint:
        axes = tuple([Axis(dim, size, ONE) for dim, size in enumerate(self.sizes)])
        return Footprint(self, (ZERO,) * len(axes), axes)


class Axis(NamedTuple):
    """`count` cells along a dimension, `step` apart. With no dimension, one cell is repeated."""

    dim: int | None
    count: Linear  # type: ignore[assignment]
    step: Linear = ONE


class Span(NamedTuple):
    """The cells `first`, `first + step`, ... `last` of one dimension."""

    first: Linear
    last: Linear
    step: Linear = ONE


class Footprint(NamedTuple):
    """A box of cells: its first cell, and its axes in the order of the view or value it is for."""

    frame: Frame
    origin: tuple[Linear, ...]
    axes: tuple[Axis, ...] = ()

    def window(self, indices: Sequence[Linear], axes: Sequence[Axis] = ()) -> Footprint:
        """The box that starts at `indices` of this one, with axes that refer to this one's."""
        origin = list(self.origin)
        for axis, index in zip(self.axes, indices, strict=True):
            if axis.dim is not None:
                origin[axis.dim] += index * axis.step
        return Footprint(self.frame, tuple(origin), tuple([self._along(axis) for axis in axes]))

    def _along(self, axis: Axis) -> Axis:
        if axis.dim is None:
            return axis
        own = self.axes[axis.dim]
        return Axis(own.dim, axis.count, axis.step * own.step)

    @property
    def sizes(self) -> tuple[Linear, ...]:
        return tuple([axis.count for axis in self.axes])

    def spans(self) -> list[Span]:
        spans = [Span(first, first) for first in self.origin]
        for dim, count, step in self.axes:
            if dim is not None and count != ONE:
                first = self.origin[dim]
                if count.terms or step.terms:
                    last = first + (count - 1) * step
                else:
                    last = Linear(
                        first.constant + (count.constant - 1) * step.constant, first.terms
                    )
                spans[dim] = Span(first, last, step)
        return spans

    def forms(self) -> Iterator[Linear]:
        """Everything that the position and shape of the box depend on."""
        yield from self.origin
        for axis in self.axes:
            yield from axis[1:]

    def layout(self) -> Layout | None:
        """The address of the first cell, and the distance between cells along each axis."""
        if self.frame.layout is None:
            return None
        offset, strides = self.frame.layout
        start = offset + total(i * s for i, s in zip(self.origin, strides, strict=True))
        steps = (ZERO if dim is None else step * strides[dim] for dim, _, step in self.axes)
        return Layout(start, tuple(steps))


def same_cells(a: Footprint, b: Footprint) -> bool:
    """Whether both name the same cells in the same order, axes of length one apart."""
    if a.frame is b.frame:
        return a.origin == b.origin and _long_axes(a) == _long_axes(b)
    if a.frame.base != b.frame.base:
        return False
    walk = _walk(a)
    return walk is not None and walk == _walk(b)


def cells_key(footprint: Footprint) -> Hashable:
    """Equal for footprints that name the same cells in the same order, whatever their frames."""
    frame = footprint.frame
    if (walk := _walk(footprint)) is None:
        return frame, footprint.origin, tuple(_long_axes(footprint))
    return frame.base, walk[0], tuple(walk[1])


def known_disjoint(a: Footprint, b: Footprint, prove: Prover = evident) -> bool:
    """Whether two footprints on one buffer share no cell."""
    if a == b:
        return False
    if a.frame is b.frame and a.frame.distinct_cells:
        return any(spans_apart(x, y, prove) for x, y in zip(a.spans(), b.spans(), strict=True))
    x, y = _address_span(a, prove), _address_span(b, prove)
    return x is not None and y is not None and spans_apart(x, y, prove)


def known_to_cover(outer: Footprint, inner: Footprint, prove: Prover = evident) -> bool:
    """Whether every cell of `inner` is a cell of `outer`."""
    if outer == inner:
        return True
    if outer.frame is inner.frame:
        triples = zip(outer.spans(), inner.spans(), outer.frame.sizes, strict=True)
        return all(
            (x == Span(ZERO, size - 1) and not evident(y.last - size)) or _holds(x, y, prove)
            for x, y, size in triples
        )
    if outer.frame.base != inner.frame.base:
        return False
    walk, y = _walk(outer), _address_span(inner, prove)
    if walk is None or y is None:
        return False
    start, axes = walk
    if len(axes) > 1:
        return walk == _walk(inner)
    count, step = axes[0] if axes else (ONE, ONE)
    return _holds(Span(start, start + (count - 1) * step, step), y, prove)


def known_in_bounds(footprint: Footprint, prove: Prover = evident) -> bool:
    """Whether every cell lies inside the frame."""
    pairs = zip(footprint.spans(), footprint.frame.sizes, strict=True)
    return all(_holds(Span(ZERO, size - 1), span, prove) for span, size in pairs)


def spans_apart(a: Span, b: Span, prove: Prover) -> bool:
    gap = b.first - a.first
    if a.first == a.last and b.first == b.last and not gap.terms:
        return gap.constant != 0
    if _out_of_phase(gap, a, b):
        return True
    if not (_ascends(a, prove) and _ascends(b, prove)):
        return False
    return prove(b.first - a.last - 1) or prove(a.first - b.last - 1)


def _ascends(span: Span, prove: Prover) -> bool:
    return span.step is ONE or prove(span.step)


def _out_of_phase(gap: Linear, *spans: Span) -> bool:
    steps = [span.step for span in spans if span.first != span.last]
    if any(step.terms for step in steps):
        return False
    period = gcd(*(step.constant for step in steps), *(factor for _, factor in gap.terms))
    if gap.terms:
        period &= -period  # only a power of two survives wrap-around
    return period > 1 and gap.constant % period != 0


def _holds(outer: Span, inner: Span, prove: Prover) -> bool:
    if outer == inner:
        return True
    if outer.step != ONE:
        period, gap = outer.step.value, (inner.first - outer.first).value
        step = 0 if inner.first == inner.last else inner.step.value
        if not period or period < 0 or gap is None or step is None or gap % period or step % period:
            return False
    inside = prove(inner.first - outer.first) and prove(outer.last - inner.last)
    return inside and _ascends(inner, prove)


def _long_axes(footprint: Footprint) -> list[Axis]:
    return [axis for axis in footprint.axes if axis.count != ONE]


def _walk(footprint: Footprint) -> tuple[Linear, list[tuple[Linear, Linear]]] | None:
    """The first address and the (count, stride) of each axis, with contiguous axes merged."""
    if (layout := footprint.layout()) is None:
        return None
    axes: list[tuple[Linear, Linear]] = []
    for count, stride in zip(footprint.sizes, layout.strides, strict=True):
        if count == ONE:
            continue
        if axes and axes[-1][1] == count * stride:
            count *= axes.pop()[0]
        axes.append((count, stride))
    return layout.offset, axes


def _address_span(footprint: Footprint, prove: Prover) -> Span | None:
    """A span that holds every address of the footprint."""
    if (walk := _walk(footprint)) is None:
        return None
    start, axes = walk
    if not all(prove(stride) for _, stride in axes):
        return None
    last = start + total((count - 1) * stride for count, stride in axes)
    return Span(start, last, axes[0][1] if len(axes) == 1 else ONE)
