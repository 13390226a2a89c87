"""Linalg ops, whole-buffer copies, temporaries and globals."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from fuzz import indices, scalars, views
from fuzz.builder import MAX_WORK, Builder, require
from fuzz.cells import store
from fuzz.loops import over, perfect_nest
from fuzz.program import Line, literal
from fuzz.values import Buffer, Cell, Extent, Form

# Operands' dimensions by loop, the output last.
PATTERNS = {
    1: ("i,i", "i,i,i", "ik,k,i", "ki,i", "ik,i"),
    2: ("ij,ij", "ij,ij,ij", "ji,ij", "ij,j,ij", "i,j,ij", "ik,kj,ij", "ik,jk,ij"),
}
NAMED = {
    "i,i,i": "add",
    "ij,ij,ij": "mul",
    "ij,ij": "copy",
    "ik,k,i": "matvec",
    "ik,kj,ij": "matmul",
}

Operand = tuple[str, str]
"""A name and its type."""
Body = Callable[[Builder, list[str]], list[str]]
"""From the input elements of a generic op to the values that it combines."""


def dense(b: Builder, shape: Sequence[int]) -> str:
    def rows(shape: Sequence[int]) -> str:
        if not shape:
            return literal(scalars.number(b) if b.chance(0.3) else b.rng.randrange(9), b.element)
        return f"[{', '.join(rows(shape[1:]) for _ in range(shape[0]))}]"

    return f"dense<{rows(() if b.chance(0.15) else shape)}>"


def linalg_op(
    b: Builder,
    pattern: str,
    operands: Sequence[Operand],
    body: Body | None = None,
    *,
    may_update: bool = True,
) -> str:
    """A named op, or a generic one, as it is if `body` is given. Its result, on tensors."""
    *inputs, (output, output_type) = operands
    names, types = (", ".join(column) for column in zip(*inputs, strict=True))
    sides = f"ins({names} : {types}) outs({output} : {output_type})"
    result, is_tensor = b.fresh(), output_type.startswith("tensor")
    start, end = (f"{result} = ", f" -> {output_type}") if is_tensor else ("", "")
    if body is None and pattern in NAMED and b.chance(0.5):
        b.emit(f"{start}linalg.{NAMED[pattern]} {sides}{end}")
        return result
    subscripts = pattern.split(",")
    loops = sorted(set("".join(subscripts)))
    maps = ", ".join(f"affine_map<({', '.join(loops)}) -> ({', '.join(s)})>" for s in subscripts)
    kinds = ", ".join('"parallel"' if loop in subscripts[-1] else '"reduction"' for loop in loops)
    traits = f"{{indexing_maps = [{maps}], iterator_types = [{kinds}]}}"
    b.emit(f"{start}linalg.generic {traits} {sides} {{")
    elements = [b.fresh() for _ in operands]
    b.emit(f"^bb0({', '.join(f'{name}: {b.element}' for name in elements)}):")
    first, *others = (body or _with_scalar)(b, elements[:-1])
    for other in others + elements[-1:] * ("k" in loops or (may_update and b.chance(0.25))):
        first = scalars.combine(b, *b.rng.sample((first, other), 2))
    b.emit(f"linalg.yield {first} : {b.element}", f"}}{end}")
    return result


def _with_scalar(b: Builder, inputs: list[str]) -> list[str]:
    if len(inputs) > 1 and b.chance(0.8):
        return inputs
    if b.chance(0.25):
        return [*inputs, scalars.from_index(b, b.define("linalg.index 0 : index"))]
    return [*inputs, scalars.atom(b)]


def linalg_on(
    b: Builder, pattern: str, buffers: Sequence[Buffer], body: Body | None = None
) -> None:
    linalg_op(b, pattern, [(buffer.name, buffer.type) for buffer in buffers], body)


def elementwise(b: Builder, source: Buffer, target: Buffer, *, may_update: bool = True) -> None:
    loops, operands = "ijl"[: source.rank], [(x.name, x.type) for x in (source, target)]
    linalg_op(b, f"{loops},{loops}", operands, may_update=may_update)


def shaped(b: Builder, extents: tuple[Extent, ...], *, write: bool = False) -> Buffer:
    """A buffer with exactly these extents."""
    matches = [buffer for buffer in b.buffers(write=write) if buffer.extents == extents]
    if (not matches or b.chance(0.3)) and b.may_add_argument(write=write):
        return b.new_argument(extents)
    return b.recent(matches)


def any_extent(b: Builder) -> Extent:
    return Extent.of(b.pick(b.sizes))


def _require_affordable(b: Builder, extents: Sequence[Extent]) -> None:
    require(b.scope.work * math.prod(max(extent.sizes) for extent in extents) <= MAX_WORK)


def compute_into(b: Builder, output: Buffer) -> None:
    require(output.rank in PATTERNS)
    pattern = b.pick(PATTERNS[output.rank])
    extents = {"k": any_extent(b)} | dict(zip("ij", output.extents, strict=False))
    _require_affordable(b, [extents[loop] for loop in set(pattern) - {","}])
    inputs = [shaped(b, tuple(map(extents.__getitem__, s))) for s in pattern.split(",")[:-1]]
    linalg_on(b, pattern, (*inputs, output))


def _target(b: Builder) -> Buffer:
    if (buffers := b.buffers(write=True)) and b.chance(0.8):
        return b.recent(buffers)
    return shaped(b, tuple(any_extent(b) for _ in range(b.pick((1, 2)))), write=True)


def compute(b: Builder) -> None:
    compute_into(b, _target(b))


def fill_whole(b: Builder, buffer: Buffer) -> None:
    _require_affordable(b, buffer.extents)
    filler = b.pick(b.scope.data[:2]) if b.chance(0.6) else scalars.atom(b)
    b.emit(f"linalg.fill ins({filler} : {b.element}) outs({buffer.name} : {buffer.type})")


def fill(b: Builder) -> None:
    fill_whole(b, _target(b))


def copy_whole(b: Builder, source: Buffer, target: Buffer) -> None:
    require(source.roots.isdisjoint(target.roots) and b.may_write(target))
    _require_affordable(b, source.extents)
    b.emit(f"memref.copy {source.name}, {target.name} : {source.type} to {target.type}")


def sizes_of(b: Builder, buffer: Buffer) -> list[Form]:
    return [b.size_of(buffer, dimension) for dimension in range(buffer.rank)]


def tabulate(b: Builder, table: Buffer) -> None:
    with perfect_nest(b, over(sizes_of(b, table))) as forms:
        if forms and b.chance(0.5):
            entry = scalars.from_index(b, indices.materialise(b, forms[-1]))
            entry = scalars.combine(b, entry, b.pick(b.scope.data[:2]))
        else:
            entry = scalars.value(b)
        store(b, entry, Cell(table, forms))


def allocate(b: Builder, extents: tuple[Extent, ...], sizes: Sequence[Form], op: str) -> Buffer:
    """Memory that is still to be initialised, and so is not yet in scope."""
    require(b.scope.work <= 50)
    name = b.fresh("%t")
    buffer = Buffer(name, b.element, extents, frozenset({name}))
    operands = ", ".join(indices.materialise(b, size) for size in sizes if size.terms)
    b.emit(f"{name} = memref.{op}({operands}) : {buffer.type}")
    b.own(buffer)
    return buffer


def free(b: Builder, buffer: Buffer) -> None:
    b.emit(f"memref.dealloc {buffer.name} : {buffer.type}")


def temporary(b: Builder) -> None:
    """Allocate, initialise, use, perhaps copy out, and free: what bufferization leaves."""
    b.require_room()
    model = b.recent(b.buffers()) if b.chance(0.65) else None
    if model and model.rank and b.chance(0.3):
        model = views.subview(b, model)
    extents = model.extents if model else tuple(map(Extent.fixed, b.pick(((), (2,), (4,), (2, 3)))))
    sizes = sizes_of(b, model) if model else []
    on_stack = model is None and b.chance(0.5)
    outer = b.scope
    buffer = allocate(b, extents, sizes, "alloca" if on_stack else "alloc")
    if model and b.chance(0.45):
        copy_whole(b, model, buffer)
    else:
        b.pick((fill_whole, fill_whole, tabulate))(b, buffer)
    b.remember(buffers=buffer)
    if b.chance(0.4):
        b.attempt(lambda b: compute_into(b, buffer))
    b.statements(b.pick((1, 2)))
    if b.chance(0.6):
        b.attempt(
            lambda b: copy_whole(b, buffer, model if model else shaped(b, extents, write=True))
        )
    else:
        b.attempt(b.pick((compute, scalars.accumulate)))
    if not on_stack:
        free(b, buffer)
    b.scope = replace(outer, data=b.scope.data)


def new_global(b: Builder, shape: Sequence[int], *, is_constant: bool) -> Buffer:
    """It is not `writable`, whatever its declaration says."""
    symbol, extents = b.symbol(), tuple(map(Extent.fixed, shape))
    buffer = Buffer("", b.element, extents, frozenset({symbol}), writable=False)
    declared = f"{'constant ' * is_constant}{symbol} : {buffer.type} = {dense(b, shape)}"
    b.module.declarations.append(Line(f'memref.global "private" {declared}'))
    return replace(buffer, name=b.define(f"memref.get_global {symbol} : {buffer.type}"))


def global_buffer(b: Builder) -> None:
    """A constant global, a mutable one that nothing writes, or one that keeps state."""
    is_constant = b.chance(0.5)
    buffer = new_global(b, b.pick(((), (4,), (8,), (12,), (3, 4))), is_constant=is_constant)
    b.remember(buffers=replace(buffer, writable=not is_constant and b.chance(0.7)))
    b.attempt(b.pick((scalars.accumulate, temporary)))
