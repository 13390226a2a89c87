"""Makes a failing program small, by steps that keep it well defined (see `Program`)."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from fuzz.program import Line, Program, literal

_NAME = re.compile(r"[%@]\w+")
_RESULTS = re.compile(r"%\w+(?:, %\w+)*(?= = )")
_SYMBOL = re.compile(r'(?:func.func private|memref.global "private"(?: constant)?) (@\w+)')
_EFFECTFUL = ("func.call", "memref.atomic_rmw")

Step = Callable[[Program], Program | None]


def shrink(program: Program, fails: Callable[[Program], bool]) -> Program:
    """A program that still `fails`, and that no single further step leaves failing."""
    while True:
        before = program
        for step in list(_steps(program)):
            smaller = step(program)
            if smaller and smaller != program and fails(smaller := without_dead_code(smaller)):
                program = smaller
        if program == before:
            return program


def _steps(program: Program) -> Iterator[Step]:
    lines = (*program.body, *program.declarations)
    sizes = Counter(statement for line in lines for statement in line.statements)
    for statement, _ in sizes.most_common():
        yield partial(_without_statement, statement)
    for run in program.runs:
        yield partial(_without_run, run)
    for line in reversed(lines):
        if _is_one_line_definition(line) and program.data.issuperset(_results(line)):
            yield partial(_without_lines, {line})


def _without_run(run: int, program: Program) -> Program | None:
    runs = tuple(other for other in program.runs if other != run)
    return replace(program, runs=runs) if runs else None


def _without_statement(statement: int, program: Program) -> Program | None:
    lines = (*program.body, *program.declarations)
    return _without_lines({line for line in lines if statement in line.statements}, program)


def _without_lines(doomed: set[Line], program: Program) -> Program | None:
    """Data that the rest still uses becomes 1. None if it uses any other of their values."""
    lines = (*program.body, *program.declarations)
    used = {name for line in lines if line not in doomed for name in _NAME.findall(line.text)}
    needed = used.intersection(name for line in doomed for name in _definitions(line))
    if not needed <= program.data:
        return None
    one = f"arith.constant {literal(1, program.element)} : {program.element}"

    def kept(lines: tuple[Line, ...]) -> Iterator[Line]:
        for line in lines:
            if line not in doomed:
                yield line
            else:
                stubs = (name for name in _results(line) if name in needed)
                yield from (replace(line, text=f"{name} = {one}") for name in stubs)

    declarations, body = tuple(kept(program.declarations)), tuple(kept(program.body))
    return replace(program, declarations=declarations, body=body)


def without_dead_code(program: Program) -> Program:
    """Drop the unused values, helpers, globals and arguments."""
    used: set[str] = set()
    body = _live(program.body, used)
    declarations: tuple[Line, ...] = ()
    for symbol, lines in reversed(list(_declarations(program.declarations))):
        if symbol in used:
            declarations = _live(lines, used) + declarations
    for argument in program.arguments:
        if argument.name in used:
            used.update(filter(None, (token.base for token in argument.tokens)))
    arguments = tuple(argument for argument in program.arguments if argument.name in used)
    return replace(program, arguments=arguments, declarations=declarations, body=body)


def _live(lines: tuple[Line, ...], used: set[str]) -> tuple[Line, ...]:
    """The lines that matter. Adds the names that they mention to `used`."""
    kept = []
    for line in reversed(lines):
        is_pure = _is_one_line_definition(line) and not any(op in line.text for op in _EFFECTFUL)
        if not (is_pure and used.isdisjoint(_results(line))):
            kept.append(line)
            used.update(_NAME.findall(line.text))
    return tuple(reversed(kept))


def _declarations(lines: tuple[Line, ...]) -> Iterator[tuple[str, tuple[Line, ...]]]:
    starts = [
        (at, found[1]) for at, line in enumerate(lines) if (found := _SYMBOL.match(line.text))
    ]
    ends = [at for at, _ in starts[1:]] + [len(lines)]
    for (start, symbol), end in zip(starts, ends, strict=False):
        yield symbol, lines[start:end]


def _results(line: Line) -> list[str]:
    found = _RESULTS.match(line.text)
    return _NAME.findall(found[0]) if found else []


def _definitions(line: Line) -> list[str]:
    return _NAME.findall(line.text) if line.text.startswith("^") else _results(line)


def _is_one_line_definition(line: Line) -> bool:
    return bool(_results(line)) and not line.text.endswith("{")
