"""Which cells of which buffer a memref names, through any chain of views."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import reduce
from operator import mul
from typing import TYPE_CHECKING, NamedTuple

from hoistery.analysis.memo import evaluate
from hoistery.domains.footprint import Axis, Footprint, Frame, Layout
from hoistery.domains.linear import ONE, ZERO, Linear
from hoistery.ir.mirror import Op, Value
from hoistery.ir.types import Type
from hoistery.semantics.structure import (
    Collapsed,
    Expanded,
    Index,
    Permuted,
    Reinterpreted,
    Size,
    Transfer,
    View,
    Window,
)

if TYPE_CHECKING:
    from hoistery.analysis.facts import Facts


class Stride(NamedTuple):
    """A stride of a memref that is known only at run time, or with `dim` -1 its offset."""

    value: Value
    dim: int
    is_stride: bool = True  # Keeps it unequal to a `Size`.

    @property
    def order(self) -> tuple[int, ...]:
        return (*self.value.order, 1, self.dim)


_Geometry = tuple[tuple[Linear, ...], Layout | None, bool]
"""Sizes, layout, and whether different indices are different cells."""


class Views:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self.memo: dict[Value, Footprint] = {}
        self._globals: dict[tuple[Op, Type], Footprint] = {}
        """By type too, because a pass may give a global another."""
        self._static: dict[Type, _Geometry] = {}

    def of(self, value: Value) -> Footprint:
        """All cells of a memref or tensor. The base is a value, or the definition of a global."""
        return self.memo.get(value) or evaluate(
            value, self.memo, self._inputs, self._compute, self._root
        )

    def of_transfer(self, transfer: Transfer) -> Footprint:
        """The cells of every lane, masked or not. Its axes are those of the value moved."""
        form = self._facts.forms.of
        axes = [Axis(dim, form(count), form(step)) for dim, count, step in transfer.axes]
        return self.of(transfer.buffer).window([form(i) for i in transfer.indices], axes)

    def lanes_key(self, transfer: Transfer, cells: Footprint, moved: Type) -> Hashable:
        """Equal for transfers of `cells` that are not whole, and leave out the same lanes."""
        limits = self.of(transfer.buffer) if transfer.clipped else None
        return cells, moved, transfer.mask, tuple(transfer.clipped), limits

    def own_layout(self, memref: Value) -> tuple[tuple[Linear, ...], Layout]:
        """The sizes and layout of a strided memref, in terms of nothing but itself."""
        sizes = _sizes(memref)
        layout = _layout(memref, sizes)
        assert layout is not None
        return sizes, layout

    def _view(self, value: Value) -> View | None:
        return self._facts.describe(value.op).view if value.op and not value.index else None

    def _inputs(self, value: Value) -> list[Value]:
        view = self._view(value)
        return [view.source] if view else []

    def _compute(self, value: Value) -> Footprint:
        if (view := self._view(value)) is None:
            return self._root(value)
        source, form = self.memo[view.source], self._facts.forms.of
        base, enclosure = source.frame.base, source.frame.enclosure
        match view:
            case Window(_, offsets, sizes, strides, kept):
                axes = [Axis(dim, form(sizes[dim]), form(strides[dim])) for dim in kept]
                return _sized(value, source.window([form(offset) for offset in offsets], axes))
            case Permuted(_, order):
                axes = list(source.axes) if order is None else [source.axes[k] for k in order]
                return _sized(value, source._replace(axes=tuple(axes)))
            case Collapsed(_, groups):
                return _collapsed(value, source, groups)
            case Expanded(_, groups, sizes):
                return _expanded(value, source, groups, [form(size) for size in sizes])
            case Reinterpreted(_, offset, sizes, strides):
                shape = tuple(map(form, sizes))
                layout = Layout(form(offset), tuple(map(form, strides)))
                known = source.frame.layout is not None
                distinct = _known_injective(shape, layout.strides)
                return Frame(base, shape, layout if known else None, value, distinct, value).whole()
        enclosure = enclosure if view.within else None
        return Frame(
            base, _sizes(value), None, value, source.frame.distinct_cells, enclosure
        ).whole()

    def _geometry(self, value: Value, allocated: Sequence[Index] | None) -> _Geometry:
        of = value.type
        if known := self._static.get(of):
            return known
        sizes = _sizes(value) if allocated is None else tuple(map(self._facts.forms.of, allocated))
        layout = _layout(value, sizes) if of.kind == "memref" else None
        constant = layout and all(not form.terms for form in layout.strides)
        # MLIR requires a layout to be injective, but broadcasts by a stride of zero are in use.
        distinct = not layout or not constant or _known_injective(sizes, layout.strides, True)
        if of.kind == "memref" and layout is None:
            distinct = False  # An affine map may send two indices to one cell.
        if of.ranked and of.is_static and of.layout == "identity":
            self._static[of] = sizes, layout, distinct
        return sizes, layout, distinct

    def _root(self, value: Value) -> Footprint:
        described = self._facts.describe(value.op) if value.op else None
        sizes, layout, distinct = self._geometry(value, described.allocation if described else None)
        base: Value | Op = value
        if described and described.global_buffer and value.op:
            definition = self._facts.symbols.resolve(described.global_buffer, value.op)
            if definition is not None:
                # One frame for all handles to a global, so no value is sure to be at hand.
                frame = Frame(definition, sizes, layout, None, distinct, definition)
                return self._globals.setdefault((definition, value.type), frame.whole())
        return Frame(base, sizes, layout, value, distinct, value if layout else None).whole()


def _sizes(value: Value) -> tuple[Linear, ...]:
    shape = enumerate(value.type.shape)
    return tuple([Linear.of(Size(value, k)) if n is None else Linear(n) for k, n in shape])


def _sized(value: Value, footprint: Footprint) -> Footprint:
    """With the sizes that the type states, which the others must equal."""
    pairs = zip(footprint.axes, value.type.shape, strict=True)
    axes = [
        a if n is None or not a.count.terms else Axis(a.dim, Linear(n), a.step) for a, n in pairs
    ]
    return Footprint(footprint.frame, footprint.origin, tuple(axes))


def row_major(sizes: Sequence[Linear], innermost: Linear = ONE) -> tuple[Linear, ...]:
    strides = [innermost]
    for size in reversed(sizes[1:]):
        strides.append(strides[-1] * size)
    return tuple(reversed(strides[: len(sizes)]))


def _layout(value: Value, sizes: tuple[Linear, ...]) -> Layout | None:
    of = value.type
    if of.layout != "strided":
        return Layout(ZERO, row_major(sizes)) if of.layout == "identity" else None
    offset, *strides = (
        Linear.of(Stride(value, dim)) if static is None else Linear(static)
        for dim, static in enumerate((of.offset, *of.strides), start=-1)
    )
    return Layout(offset, tuple(strides))


def _known_injective(
    sizes: Sequence[Linear], strides: Sequence[Linear], trust_dynamic: bool = False
) -> bool:
    if tuple(strides) == row_major(sizes):
        return True
    axes = [(stride, size) for stride, size in zip(strides, sizes, strict=True) if size != ONE]
    if any(stride.terms for stride, _ in axes):
        return False
    reach: int | None = 0
    for stride, size in sorted((abs(stride.constant), size.value or 0) for stride, size in axes):
        if reach is None or stride <= reach:
            return False
        reach = reach + stride * (size - 1) if size else reach + stride if trust_dynamic else None
    return True


def _reshaped(
    value: Value, source: Footprint, sizes: Sequence[Linear], layout: Layout | None
) -> Footprint:
    frame = source.frame
    made = Frame(frame.base, tuple(sizes), layout, value, frame.distinct_cells, frame.enclosure)
    return made.whole()


def _collapsed(value: Value, source: Footprint, groups: Sequence[Sequence[int]]) -> Footprint:
    long = [[k for k in group if source.axes[k].count != ONE] or group[-1:] for group in groups]
    if all(len(group) == 1 for group in long):
        return _sized(value, source._replace(axes=tuple(source.axes[k] for (k,) in long)))
    sizes = [reduce(mul, (source.axes[k].count for k in group)) for group in groups]
    layout = source.layout()
    # A dimension that turns out to have one cell may have any stride, so the rest must be evident.
    if layout and all(
        tuple(layout.strides[k] for k in group)
        == row_major([source.axes[k].count for k in group], layout.strides[group[-1]])
        for group in long
    ):
        strides = tuple(layout.strides[group[-1]] for group in long)
        return _reshaped(value, source, sizes, Layout(layout.offset, strides))
    return _reshaped(value, source, sizes, None)


def _expanded(
    value: Value, source: Footprint, groups: Sequence[Sequence[int]], sizes: Sequence[Linear]
) -> Footprint:
    if all(sum(sizes[k] != ONE for k in group) <= 1 for group in groups):
        axes = [Axis(None, ONE)] * len(sizes)
        for axis, group in zip(source.axes, groups, strict=True):
            axes[next((k for k in group if sizes[k] != ONE), group[-1])] = axis
        return _sized(value, source._replace(axes=tuple(axes)))
    if layout := source.layout():
        pairs = zip(groups, layout.strides, strict=True)
        strides = [s for group, last in pairs for s in row_major([sizes[k] for k in group], last)]
        layout = Layout(layout.offset, tuple(strides))
    return _reshaped(value, source, sizes, layout)
