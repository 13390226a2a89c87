"""Conditionals, border tests and calls."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from fuzz import indices, scalars
from fuzz.builder import Builder, require
from fuzz.cells import load, publish, store
from fuzz.loops import any_bounds, blocks, counted, plain_loop
from fuzz.program import RUNS, Line
from fuzz.values import Affine, Cell, Extent, Form, Index, always


def if_header(b: Builder) -> str:
    form = indices.any_form(b) + b.pick((0, -1, -2))
    if b.prefers_affine and form.is_affine and form.terms:
        test = f"affine_set<{{inputs}} : ({{form}} {b.pick(('>=', '>=', '=='))} 0)>"
        return f"affine.if {form.applied(test)}"
    return f"scf.if {scalars.test(b)}"


def if_else(b: Builder, header: str, *arms: Callable[[], object]) -> None:
    """A branch of one or two arms, without results."""
    for opening, arm in zip((header, "} else"), arms, strict=False):
        b.emit(f"{opening} {{")
        with b.region():
            arm()
    b.emit("}")


def conditional(b: Builder) -> None:
    b.require_room()
    arms = (lambda: b.statements(b.pick((1, 2))), lambda: b.statements(1))
    if_else(b, if_header(b), *arms[: 1 + b.chance(0.4)])


def _arm(b: Builder, **changes: object) -> str:
    with b.region(**changes):
        b.statements(b.pick((0, 1)))
        return scalars.value(b, 0)


def conditional_value(b: Builder) -> None:
    b.require_room()
    header = if_header(b)
    result = b.define_data(f"{header} -> {b.element} {{")
    for closing in ("} else {", "}"):
        b.emit(f"{header.partition('.')[0]}.yield {_arm(b)} : {b.element}", closing)
    publish(b, result)


def switch(b: Builder) -> None:
    b.require_room()
    selector = indices.materialise(b, indices.any_form(b))
    cases = [f"case {number} {{" for number in b.rng.sample(range(4), b.pick((1, 2)))]
    openings = [*cases, "default {"]
    result = b.define_data(f"scf.index_switch {selector} -> {b.element} {openings[0]}")
    for closing in (*(f"}} {opening}" for opening in openings[1:]), "}"):
        b.emit(f"scf.yield {_arm(b)} : {b.element}", closing)
    publish(b, result)


def store_perhaps(b: Builder, compute: Callable[[], str], cell: Cell, odds: float) -> None:
    """Store what `compute` gives: with these `odds`, only under a test of data or of indices."""
    if not b.chance(odds):
        store(b, compute(), cell)
        return
    early = compute() if b.chance(0.6) else None
    if b.chance(0.65):
        left = early or load(b, cell)
        right = load(b, cell) if early and b.chance(0.6) else b.pick(b.scope.data[:2])
        header = f"scf.if {scalars.compare(b, left, right)}"
    else:
        header = if_header(b)
    arms = (lambda: store(b, early or compute(), cell), lambda: store(b, scalars.atom(b), cell))
    if_else(b, header, *arms[: 1 + b.chance(0.2)])


def diamond(b: Builder) -> None:
    b.require_room()
    with blocks(b):
        left, right, join = (b.fresh("^bb") for _ in range(3))
        b.emit(f"cf.cond_br {scalars.test(b)}, {left}, {right}")
        for arm in (left, right):
            b.emit(f"{arm}:")
            b.emit(f"cf.br {join}({_arm(b, allows_blocks=True)} : {b.element})")
        merged = b.fresh()
        b.emit(f"{join}({merged}: {b.element}):")
        publish(b, merged)


def border_test(b: Builder) -> None:
    """A padded read: the load is in bounds only because of the tests around it."""
    buffer = b.recent([buffer for buffer in b.buffers() if buffer.rank])
    tests, subscripts = [], []
    for dimension, extent in enumerate(buffer.extents):
        form = Form.of(b.recent(b.scope.counters)) + b.pick((-2, -1, -1, 0, 1, 2))
        if b.chance(0.3):
            form += Form.of(b.pick(b.scope.counters))
        name = indices.materialise(b, form)
        size = indices.materialise(b, b.size_of(buffer, dimension))
        if b.chance(0.3):
            tests.append(b.define(f"arith.cmpi ult, {name}, {size} : index"))
        else:
            tests.append(b.define(f"arith.cmpi sge, {name}, {b.constant(0)} : index"))
            tests.append(b.define(f"arith.cmpi slt, {name}, {size} : index"))
        high = tuple(min(form.high(run), extent.sizes[run] - 1) for run in RUNS)
        subscripts.append(Form.of(Index(name, always(0), high)))
    inside = tests.pop()
    for test in tests:
        inside = b.define(f"arith.andi {test}, {inside} : i1")
    result = b.define_data(f"scf.if {inside} -> {b.element} {{")
    b.emit(f"scf.yield {load(b, Cell(buffer, tuple(subscripts)))} : {b.element}")
    b.emit("} else {", f"scf.yield {scalars.atom(b)} : {b.element}", "}")
    publish(b, result)


def call_in_loop(b: Builder) -> None:
    b.begin(15)
    if not b.buffers() or b.chance(0.3):
        b.new_argument([Extent.of(b.pick(b.sizes)) for _ in range(b.pick((1, 2)))])
    with counted(b, any_bounds(b)):
        call(b, has_loop=True)


def call(b: Builder, *, has_loop: bool = False) -> None:
    """Call a new private function, which may read or write a buffer, once or twice."""
    require(b.is_entry and b.scope.private_roots is None)
    b.require_room()
    buffer, form = b.recent(b.buffers()), indices.any_form(b)
    memory = replace(
        buffer, name=b.fresh("%m"), writable=buffer.writable and b.chance(0.85 if has_loop else 0.5)
    )
    low, high = tuple(map(form.low, RUNS)), tuple(map(form.high, RUNS))
    index, scalar = Index(b.fresh("%n"), low, high, Affine.SYMBOL), b.fresh()
    callee = Builder(b.module, budget=6, is_entry=False)
    callee.sizes = [Form(constant=3)]
    callee.scope = replace(
        callee.scope,
        data=(scalar,),
        indices=(index,),
        buffers=(memory,),
        live=b.scope.live,
        work=b.scope.work * 2,
    )
    if has_loop:
        require(any(callee.attempt(plain_loop) for _ in range(3)))
    callee.statements(b.pick((0, 0, 1) if has_loop else (0, 1, 2)))
    callee.emit(f"return {scalars.value(callee)} : {b.element}")
    symbol = b.symbol()
    parameters = f"{memory.name}: {memory.type}, {index.name}: index, {scalar}: {b.element}"
    attributes = "attributes {no_inline} " * b.chance(0.08)
    header = Line(f"func.func private {symbol}({parameters}) -> {b.element} {attributes}{{")
    b.module.declarations += (header, *callee.lines(), Line("}"))
    signature = f"({buffer.type}, index, {b.element}) -> {b.element}"
    for _ in range(b.pick((1, 1, 2))):
        operands = f"{buffer.name}, {indices.materialise(b, form)}, {scalars.atom(b)}"
        publish(b, b.define_data(f"func.call {symbol}({operands}) : {signature}"))
