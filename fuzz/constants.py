"""Buffers and tensors that are computed from constants, and near misses."""

from __future__ import annotations

from dataclasses import replace

from fuzz import scalars
from fuzz.builder import Builder, require
from fuzz.cells import publish
from fuzz.program import Line
from fuzz.structured import allocate, compute_into, dense, linalg_op
from fuzz.values import Buffer, Extent

SIDE = 4
_SQUARE = (Extent.fixed(SIDE),) * 2
_ON_INTEGERS = ("addi", "muli", "xori", "maxui", "minsi", "subi")
_ON_FLOATS = ("addf", "mulf", "subf", "divf", "maximumf", "minimumf")


def _weights(b: Builder) -> Buffer:
    symbol = b.symbol()
    buffer = Buffer("", b.element, _SQUARE, frozenset({symbol}), writable=False)
    declared = f"{'constant ' * b.chance(0.8)}{symbol} : {buffer.type} = {dense(b, (SIDE, SIDE))}"
    b.module.declarations.append(Line(f'memref.global "private" {declared}'))
    return replace(buffer, name=b.define(f"memref.get_global {symbol} : {buffer.type}"))


def _generic(b: Builder, sources: list[str], output: str, type: str) -> str:
    """Of two inputs, with a body that may call libm, and of which a part may read only one."""
    is_float, is_tensor = b.element.startswith("f"), type.startswith("tensor")
    pattern = b.pick(("ij,ij,ij", "ji,ij,ij", "ik,kj,ij", "ik,jk,ij")).split(",")
    loops = sorted(set("".join(pattern)))
    maps = ", ".join(f"affine_map<({', '.join(loops)}) -> ({', '.join(s)})>" for s in pattern)
    kinds = ", ".join('"reduction"' if loop == "k" else '"parallel"' for loop in loops)
    result, first, second, old = (b.fresh() for _ in range(4))
    b.emit(
        f"{f'{result} = ' * is_tensor}linalg.generic "
        f"{{indexing_maps = [{maps}], iterator_types = [{kinds}]}} "
        f"ins({', '.join(sources)} : {type}, {type}) outs({output} : {type}) {{",
        f"^bb0({first}: {b.element}, {second}: {b.element}, {old}: {b.element}):",
    )
    if b.chance(0.5):
        unary = b.pick(("sqrt", "rsqrt", "sin") if is_float else ("ctlz", "ctpop"))
        second = b.define(f"math.{unary} {second} : {b.element}")
    for other in [second, *[old] * ("k" in loops or b.chance(0.2))]:
        mnemonic = b.pick(_ON_FLOATS if is_float else _ON_INTEGERS)
        first = b.define(f"arith.{mnemonic} {first}, {other} : {b.element}")
    b.emit(f"linalg.yield {first} : {b.element}", f"}}{f' -> {type}' * is_tensor}")
    return result


def _rows(b: Builder, buffer: Buffer) -> tuple[str, str]:
    start = b.rng.randrange(SIDE - 1)
    type = f"memref<2x{SIDE}x{b.element}, strided<[{SIDE}, 1], offset: {start * SIDE}>>"
    box = f"[{start}, 0] [2, {SIDE}] [1, 1]"
    return b.define(f"memref.subview {buffer.name}{box} : {buffer.type} to {type}"), type


def _update(b: Builder, buffer: Buffer, sources: list[Buffer]) -> None:
    roll, source = b.rng.random(), b.pick(sources)
    if roll < 0.5:
        other = b.pick([*sources, buffer]) if b.chance(0.7) else _weights(b)
        _generic(b, [source.name, other.name], buffer.name, buffer.type)
    elif roll < 0.7:
        linalg_op(b, "ij,ij", [_rows(b, source), _rows(b, buffer)])
    elif roll < 0.8:
        b.attempt(lambda b: compute_into(b, buffer))
    else:
        at = b.define(f"arith.constant {b.rng.randrange(SIDE)} : index")
        read = b.pick((source, buffer))
        loaded = b.define(f"memref.load {read.name}[{at}, {at}] : {read.type}")
        b.emit(f"memref.store {loaded}, {buffer.name}[{at}, {at}] : {buffer.type}")


def constant_buffers(b: Builder) -> None:
    b.require_room()
    require(b.scope.work <= 12)
    outer, sources, heap = b.scope, [_weights(b)], []
    for _ in range(b.pick((1, 2, 3))):
        on_stack = b.chance(0.3)
        buffer = allocate(b, _SQUARE, [], "alloca" if on_stack else "alloc")
        b.emit(
            f"memref.copy {b.pick(sources).name}, {buffer.name} : {buffer.type} to {buffer.type}"
        )
        for _ in range(b.pick((0, 1, 1, 2))):
            _update(b, buffer, sources)
        sources.append(buffer)
        heap += [buffer] * (not on_stack)
    if b.chance(0.15):
        _update(b, sources[1], [sources[0], *sources[2:]])
    output = b.new_argument(_SQUARE, exclusive=True)
    _generic(b, [b.new_argument(_SQUARE).name, b.pick(sources).name], output.name, output.type)
    b.remember(buffers=replace(sources[-1], writable=b.chance(0.3)))
    b.attempt(scalars.accumulate)
    for buffer in heap:
        b.emit(f"memref.dealloc {buffer.name} : {buffer.type}")
    b.scope = replace(outer, data=b.scope.data)


def constant_tensors(b: Builder) -> None:
    require(b.scope.work <= 12)
    type = f"tensor<{SIDE}x{SIDE}x{b.element}>"
    known = [b.at_entry(f"arith.constant {dense(b, (SIDE, SIDE))} : {type}") for _ in range(2)]
    for _ in range(b.pick((1, 2, 3))):
        known.append(_generic(b, [b.pick(known), b.pick(known)], b.pick(known), type))
        b.remember(tensors=known[-1])
    row, column = (b.define(f"arith.constant {b.rng.randrange(SIDE)} : index") for _ in range(2))
    publish(b, b.define_data(f"tensor.extract {b.pick(known)}[{row}, {column}] : {type}"))
    output = b.new_argument(_SQUARE, exclusive=True)
    op = f"bufferization.materialize_in_destination {known[-1]} in writable {output.name}"
    b.emit(f"{op} : ({type}, {output.type}) -> ()")
