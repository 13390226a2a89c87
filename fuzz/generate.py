"""Turns a seed into a program.

Each program draws on a few themes only, so that the statements of a theme meet often.
"""

from __future__ import annotations

import random
from collections.abc import Iterator

from fuzz import (
    branches,
    constants,
    indices,
    integers,
    kernels,
    loops,
    memory,
    nests,
    scalars,
    stencils,
    structured,
    temporaries,
    tensors,
    vectors,
    views,
)
from fuzz.builder import ARGUMENTS, Builder, Generator, Module
from fuzz.program import RUNS, Argument, Program, Token, literal
from fuzz.shrink import without_dead_code
from fuzz.values import Affine, Buffer, Form, Index

BASICS: tuple[Generator, ...] = (scalars.assign, scalars.accumulate, loops.plain_loop)
NESTS: tuple[Generator, ...] = (
    *(nests.nest, nests.nest, nests.pipeline, nests.pipeline),
    *(kernels.contraction, kernels.contraction, kernels.contraction),
    *(stencils.stencil, stencils.stencil, stencils.stencil),
    *(kernels.solver, kernels.shortest_paths, temporaries.chain, temporaries.chain),
)
TENSORS: tuple[Generator, ...] = (
    *[tensors.tensor_expression] * 5,
    *[tensors.layers] * 2,
    constants.constant_tensors,
    branches.conditional,
)
THEMES: tuple[tuple[Generator, ...], ...] = (
    (loops.plain_loop, loops.carrying_loop, scalars.assign_invariant),
    (loops.while_loop, loops.parallel_loop, loops.carrying_loop),
    (loops.branch_loop, branches.diamond),
    (branches.conditional, branches.conditional_value, scalars.assign_invariant),
    (branches.switch, indices.assertion, indices.assertion, indices.clamp),
    (branches.border_test, branches.border_test, indices.clamp, loops.plain_loop),
    (branches.call, branches.call_in_loop, structured.global_buffer),
    (integers.divide, integers.divide_under_test, *[integers.divide_in_loop] * 2),
    (*[integers.bounded_arithmetic] * 2, integers.masked_division, loops.edge_loop),
    (integers.quotient_and_remainder, integers.linearised, integers.linearised),
    (scalars.indirect_index, scalars.atomic, scalars.assign_invariant),
    (views.view, views.view, views.view),
    (vectors.vector_assign, vectors.vector_accumulate, vectors.vector_lane),
    (views.view, vectors.vector_assign, vectors.vector_lane),
    (structured.temporary, structured.temporary, structured.global_buffer),
    (constants.constant_buffers, constants.constant_buffers, branches.conditional),
    (structured.compute, structured.fill, structured.temporary),
    (temporaries.padded, temporaries.copy_of_view, temporaries.tile_buffer),
    (constants.dense_layer, constants.dense_layer, temporaries.padded),
    (memory.flurry, memory.flurry, memory.flurry),
    (memory.sandwich, memory.sandwich, integers.masked_division),
    (memory.flurry, memory.recurrence, memory.recurrence),
)


def generate(seed: int) -> Program:
    rng = random.Random(seed)
    menu = _menu(rng, seed)
    element = rng.choice(("i32", "i32", "i32", "i64", "i8", "f32", "f32", "f64"))
    if menu is NESTS and rng.random() < 0.5:
        element = rng.choice(("f32", "f64"))  # Only floating point shows a reordered sum.
    module = Module(f"p{seed}", rng, element, menu)
    b = Builder(module, budget=rng.randrange(12, 28), is_entry=True)
    if menu is NESTS or uses_tensors(seed):
        b.max_buffers = 7
    arguments = [*_sizes(b, large=menu is NESTS), *_scalars(b)]
    if menu is not NESTS:
        b.statements(1)
        if b.chance(0.6):
            b.attempt(loops.plain_loop)
    b.statements(rng.choice((1, 2) if menu is NESTS else (2, 3, 4)))
    b.emit(f"return {b.scope.data[-1]} : {element}")
    program = Program(
        module.name,
        element,
        (*_buffers(b), *arguments),
        tuple(module.declarations),
        b.lines(),
        frozenset(module.data),
    )
    return without_dead_code(program)


def uses_tensors(seed: int) -> bool:
    """Such programs are built apart: upstream bufferizes no module with `cf` loops or deallocs."""
    return seed % 11 == 5


def _menu(rng: random.Random, seed: int) -> tuple[Generator, ...]:
    if uses_tensors(seed):
        return BASICS + TENSORS
    if rng.random() < 0.35:
        return NESTS
    return sum(rng.sample(THEMES, rng.choice((1, 2, 2, 3))), BASICS)


def _sizes(b: Builder, *, large: bool) -> Iterator[Argument]:
    most = 41 if large else 12
    for _ in range(b.pick((1, 2, 2, 3))):
        if b.chance(0.35):
            b.sizes.append(Form(constant=b.rng.randrange(2, most - 3)))
            continue
        runs = (b.rng.randrange(2, 10), b.pick((0, 0, 1, 1, 2)), b.rng.randrange(most // 3, most))
        size = Index(b.fresh("%n"), runs, runs, Affine.SYMBOL)
        b.sizes.append(Form.of(size))
        yield Argument(size.name, "index", tuple(Token(str(number)) for number in runs))
    runs = (b.rng.randrange(3), 0, b.rng.randrange(4))
    position = Index(b.fresh("%k"), runs, runs, Affine.SYMBOL)
    b.remember(indices=position)
    yield Argument(position.name, "index", tuple(Token(str(number)) for number in runs))


def _scalars(b: Builder) -> Iterator[Argument]:
    for _ in range(2):
        name, runs = b.fresh("%x"), [scalars.number(b) for _ in RUNS]
        if not b.is_float:
            # A zero in the nearly empty run catches a division hoisted from a loop that is skipped.
            runs[1] *= b.chance(0.6)
            b.scalars[name] = tuple(map(int, runs))
        b.remember(data=name)
        yield Argument(name, b.element, tuple(Token(literal(x, b.element)) for x in runs))


def _buffers(b: Builder) -> Iterator[Argument]:
    """The buffer arguments, in any order: those that overlap start at or after the first."""
    ordered = b.rng.sample(b.buffer_arguments, len(b.buffer_arguments))
    shared = [buffer for buffer in ordered if buffer.roots == ARGUMENTS]
    for buffer in ordered:
        base = shared[0] if buffer in shared[1:] else None
        tokens = (
            _token(b, buffer, base if b.chance((0.75, 0.3, 0.12)[run]) else None, run)
            for run in RUNS
        )
        yield Argument(buffer.name, buffer.type, tuple(tokens))


def _token(b: Builder, buffer: Buffer, base: Buffer | None, run: int) -> Token:
    shape = "x".join(str(extent.sizes[run]) for extent in buffer.extents) or "_"
    if base:
        cells, row = base.count(run), base.extents[-1].sizes[run] if base.rank else 1
        starts = (
            0,
            0,
            1,
            row,
            row + 1,
            cells - buffer.count(run),
            cells - 1,
            b.rng.randint(0, cells),
        )
        return Token(shape, base.name, max(0, b.pick(starts)))
    # `!` mixes in the edges of the type. In a large float buffer they would make every sum NaN.
    if b.is_float:
        return Token(shape + "!" * (run < 2 and b.chance(0.15)))
    top = 2 ** min(scalars.bits(b.element) - 1, 62)
    return Token(shape + b.pick(("", "", "!", "[-3:4]", "[-100:100]", f"[{-top}:{top}]")))
