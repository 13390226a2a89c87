"""Views of buffers, and of other views. Each is used at once, and stays in scope."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from fuzz import indices, scalars
from fuzz.builder import Builder, require
from fuzz.program import RUNS
from fuzz.values import Buffer, Extent, Form, Layout, product


def any_view(b: Builder) -> Buffer:
    source = b.recent([buffer for buffer in b.buffers() if buffer.rank])
    for _ in range(b.pick((1, 1, 2, 3))):
        source = b.pick(_MAKERS)(b, source)
    return source


def view(b: Builder) -> None:
    b.remember(buffers=any_view(b))
    b.attempt(b.pick((scalars.assign, scalars.accumulate)))


def _operand(b: Builder, form: Form) -> str:
    return indices.materialise(b, form) if form.terms else str(form.constant)


def _defined(b: Builder, op: str, source: Buffer, result: Buffer, arrow: str = "to") -> Buffer:
    return replace(result, name=b.define(f"{op} : {source.type} {arrow} {result.type}"))


def subview(b: Builder, source: Buffer) -> Buffer:
    # Upstream cannot lower a subview of a view whose offset depends on an affine loop.
    require(not (b.prefers_affine and b.scope.counters and source.layout.offset is None))
    offsets: list[Form] = []
    sizes: list[int | None] = []
    steps: list[int] = []
    for extent in source.extents:
        size, step = b.pick((1, 1, 2, 3, 4)), b.pick((1, 1, 1, 2))
        span = (size - 1) * step + 1
        is_whole = b.chance(0.25) or not b.fits(Form(), extent.sizes, span)
        offsets.append(Form() if is_whole else indices.subscript(b, extent.sizes, span))
        sizes.append(None if is_whole else size)
        steps.append(1 if is_whole else step)
    return window(b, source, offsets, sizes, steps, may_drop=b.chance(0.7))


def window(
    b: Builder,
    source: Buffer,
    offsets: list[Form],
    lengths: Sequence[int | None],
    steps: list[int],
    *,
    may_drop: bool = False,
) -> Buffer:
    """A length of None takes the whole dimension. A dimension of length 1 `may_drop` out."""
    sizes = [str(n) if n else _operand(b, b.size_of(source, d)) for d, n in enumerate(lengths)]
    extents = [Extent.fixed(n) if n else source.extents[d] for d, n in enumerate(lengths)]
    old = source.layout
    shifts = [old.offset]
    for form, stride in zip(offsets, old.strides, strict=True):
        shifts.append(product(None if form.terms else form.constant, stride))
    strides = [product(step, stride) for step, stride in zip(steps, old.strides, strict=True)]
    if source.rank > 1 and sizes.count("1") == 1 and may_drop:
        del extents[sizes.index("1")], strides[sizes.index("1")]
    layout = Layout(tuple(strides), None if None in shifts else sum(filter(None, shifts)))
    starts = ", ".join(_operand(b, form) for form in offsets)
    op = f"memref.subview {source.name}[{starts}] [{', '.join(sizes)}] {steps}"
    return _defined(b, op, source, replace(source, extents=tuple(extents), strided=layout))


def cast(b: Builder, source: Buffer) -> Buffer:
    result = replace(source, extents=tuple(Extent(extent.sizes) for extent in source.extents))
    if b.chance(0.5):
        result = replace(result, strided=Layout((None,) * source.rank, None))
    return _defined(b, f"memref.cast {source.name}", source, result)


def reshape(b: Builder, source: Buffer) -> Buffer:
    """Collapse a matrix, or expand a row."""
    require(source.strided is None)
    if source.rank > 1:
        is_static = all(extent.static for extent in source.extents)
        flat = replace(source, extents=(Extent(tuple(map(source.count, RUNS)), is_static),))
        op = f"memref.collapse_shape {source.name} [{list(range(source.rank))}]"
        return _defined(b, op, source, flat, "into")
    length = source.extents[0].known or 0
    rows = b.pick([rows for rows in range(1, length) if length % rows == 0])
    matrix = replace(source, extents=(Extent.fixed(rows), Extent.fixed(length // rows)))
    op = f"memref.expand_shape {source.name} [[0, 1]] output_shape [{rows}, {length // rows}]"
    return _defined(b, op, source, matrix, "into")


def transpose(b: Builder, source: Buffer) -> Buffer:
    require(source.rank == 2)
    layout = Layout(source.layout.strides[::-1], source.layout.offset)
    result = replace(source, extents=source.extents[::-1], strided=layout)
    return _defined(b, f"memref.transpose {source.name} (i, j) -> (j, i)", source, result)


def reinterpret(b: Builder, source: Buffer) -> Buffer:
    require(source.strided is None)
    sizes, strides = b.pick(
        (([2], [1]), ([4], [1]), ([3], [2]), ([2, 2], [2, 1]), ([2, 2], [1, 3]))
    )
    span = 1 + sum((size - 1) * stride for size, stride in zip(sizes, strides, strict=True))
    offset = indices.subscript(b, tuple(map(source.count, RUNS)), span)
    layout = Layout(tuple(strides), None if offset.terms else offset.constant)
    result = replace(source, extents=tuple(map(Extent.fixed, sizes)), strided=layout)
    shape = f"offset: [{_operand(b, offset)}], sizes: {sizes}, strides: {strides}"
    return _defined(b, f"memref.reinterpret_cast {source.name} to {shape}", source, result)


def choice(b: Builder, source: Buffer) -> Buffer:
    """Either of two buffers, by `select` or `scf.if`."""
    twins = [x for x in b.buffers() if (x.extents, x.strided) == (source.extents, source.strided)]
    twins = [twin for twin in twins if twin != source]
    other = b.pick(twins) if twins or source.strided else b.new_argument(source.extents)
    test = scalars.test(b)
    if b.chance(0.6):
        name = b.define(f"arith.select {test}, {source.name}, {other.name} : {source.type}")
    else:
        name = b.define(f"scf.if {test} -> {source.type} {{")
        b.emit(f"scf.yield {source.name} : {source.type}", "} else {")
        b.emit(f"scf.yield {other.name} : {source.type}", "}")
    writable = source.writable and other.writable
    return replace(source, name=name, roots=source.roots | other.roots, writable=writable)


_MAKERS = (subview, subview, subview, subview, cast, reshape, transpose, reinterpret, choice)
