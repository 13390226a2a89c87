"""A generated program, kept in pieces so that it can be shrunk."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

RUNS = range(3)
"""A program has three inputs: small and overlapping, nearly empty, large and mostly disjoint."""


@dataclass(frozen=True)
class Line:
    """A line of MLIR inside `statements`, each of which can be deleted as a whole."""

    text: str
    statements: tuple[int, ...] = ()


@dataclass(frozen=True)
class Token:
    """What one run passes: a scalar or a shape, perhaps `start` elements into argument `base`."""

    text: str
    base: str | None = None
    start: int = 0


@dataclass(frozen=True)
class Argument:
    name: str
    type: str
    tokens: tuple[Token, ...]


@dataclass(frozen=True)
class Program:
    """One public function with its private helpers and globals.

    It stays well defined when a statement is deleted, and when any value in `data` is replaced by
    the constant 1: no subscript depends on the former, and 1 is a valid divisor and shift.
    """

    name: str
    element: str
    arguments: tuple[Argument, ...]
    declarations: tuple[Line, ...]
    body: tuple[Line, ...]
    data: frozenset[str]
    runs: tuple[int, ...] = tuple(RUNS)

    def text(self) -> str:
        """The program as a case: its `ARGS` lines, then its code."""
        parameters = ", ".join(f"{argument.name}: {argument.type}" for argument in self.arguments)
        inputs = [f"// ARGS @{self.name}: {self._input(run)}" for run in self.runs]
        code = [
            *(line.text for line in self.declarations),
            f"func.func @{self.name}({parameters}) -> {self.element} {{",
            *(line.text for line in self.body),
            "}",
        ]
        return "\n".join([*inputs, *_indented(code), ""])

    def _input(self, run: int) -> str:
        names = [argument.name for argument in self.arguments]
        tokens = (argument.tokens[run] for argument in self.arguments)
        return " ".join(
            f"{token.text}@{names.index(token.base)}+{token.start}" if token.base else token.text
            for token in tokens
        )


def literal(value: float, element: str) -> str:
    return str(float(value)) if element.startswith("f") else str(int(value))


def _indented(lines: Iterable[str]) -> Iterable[str]:
    depth = 0
    for line in lines:
        depth -= line.startswith("}")
        yield "  " * (depth - line.startswith("^")) + line
        depth += line.endswith("{")
