"""Writes one function, statement by statement, and tracks what is in scope."""

from __future__ import annotations

import itertools
import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TypeVar

from fuzz.program import RUNS, Line, literal
from fuzz.values import Affine, Buffer, Cell, Extent, Form, Index, PerRun, Transfer

T = TypeVar("T")
Generator = Callable[["Builder"], object]

ARGUMENTS = frozenset({"arguments"})
MAX_DEPTH = 5
MAX_WORK = 130_000


class Misfit(Exception):
    """The statement being written would not be well defined, or too costly, at this place."""


def require(condition: object) -> None:
    if not condition:
        raise Misfit


@dataclass(frozen=True)
class Scope:
    """What is visible and true at one point. `live` holds the runs that may get there."""

    data: tuple[str, ...] = ()
    indices: tuple[Index, ...] = ()
    counters: tuple[Index, ...] = ()
    buffers: tuple[Buffer, ...] = ()
    cells: tuple[Cell, ...] = ()
    transfers: tuple[Transfer, ...] = ()
    tensors: tuple[str, ...] = ()
    live: tuple[int, ...] = tuple(RUNS)
    work: int = 1
    depth: int = 0
    allows_blocks: bool = True
    # In a parallel loop, only memory that the iteration allocated may be written.
    private_roots: frozenset[str] | None = None


@dataclass
class Module:
    """What the functions of one program share."""

    name: str
    rng: random.Random
    element: str
    menu: Sequence[Generator]
    declarations: list[Line] = field(default_factory=list)
    data: set[str] = field(default_factory=set)
    numbers: Iterator[int] = field(default_factory=itertools.count)


class Builder:
    def __init__(self, module: Module, budget: int, *, is_entry: bool) -> None:
        self.module = module
        self.rng = module.rng
        self.element = module.element
        self.is_float = module.element.startswith("f")
        self.is_entry = is_entry
        self.prefers_affine = self.chance(0.45)
        self.max_buffers = 4
        self.scope = Scope()
        self.sizes: list[Form] = []
        self.scalars: dict[str, PerRun] = {}
        self.buffer_arguments: list[Buffer] = []
        self._budget = budget
        self._prologue: dict[str, str] = {}
        self._lines: list[Line] = []
        self._open_statements: tuple[int, ...] = ()

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def pick(self, options: Sequence[T]) -> T:
        require(options)
        return self.rng.choice(options)

    def recent(self, options: Sequence[T]) -> T:
        """A choice that favours the last options, so that neighbouring statements interact."""
        return self.pick(options[-2:] if self.chance(0.6) else options)

    def fresh(self, prefix: str = "%v") -> str:
        return f"{prefix}{next(self.module.numbers)}"

    def symbol(self) -> str:
        return self.fresh(f"@{self.module.name}_")

    def emit(self, *lines: str) -> None:
        self._lines += (Line(text, self._open_statements) for text in lines)

    def define(self, op: str) -> str:
        name = self.fresh()
        self.emit(f"{name} = {op}")
        return name

    def define_data(self, op: str) -> str:
        """Define a value of the element type, on whose content nothing's safety depends."""
        name = self.define(op)
        self.module.data.add(name)
        return name

    def at_entry(self, op: str, prefix: str = "%c") -> str:
        if op not in self._prologue:
            self._prologue[op] = self.fresh(prefix)
        return self._prologue[op]

    def constant(self, value: float, type: str = "index") -> str:
        return self.at_entry(f"arith.constant {literal(value, type)} : {type}")

    def lines(self) -> tuple[Line, ...]:
        return (*(Line(f"{name} = {op}") for op, name in self._prologue.items()), *self._lines)

    def remember(self, **additions: object) -> None:
        """Add one item to each named tuple of the scope."""
        grown = {key: (*getattr(self.scope, key), item) for key, item in additions.items()}
        self.scope = replace(self.scope, **grown)  # type: ignore[arg-type]

    @contextmanager
    def region(self, **changes: object) -> Iterator[None]:
        outer = self.scope
        require(outer.depth < MAX_DEPTH)
        changes = {"depth": outer.depth + 1, "allows_blocks": False} | changes
        self.scope = replace(outer, **changes)  # type: ignore[arg-type]
        require(self.scope.work <= MAX_WORK)
        yield
        self.scope = outer

    def attempt(self, generator: Generator) -> bool:
        """Write one deletable statement, or nothing if it does not fit here."""
        scope, statements = self.scope, self._open_statements
        lines = len(self._lines)
        self._open_statements += (next(self.module.numbers),)
        try:
            generator(self)
        except Misfit:
            self.scope = scope
            del self._lines[lines:]
            return False
        finally:
            self._open_statements = statements
        return True

    def statements(self, count: int) -> None:
        """Write `count` statements from the menu: fewer, but if possible one, once over budget."""
        for written in range(count):
            if written and len(self._lines) >= self._budget:
                return
            any(self.attempt(self.pick(self.module.menu)) for _ in range(4))

    def require_room(self) -> None:
        require(len(self._lines) < self._budget)

    def begin(self, lines: int) -> None:
        """Make room for a statement that is of use only when whole, unless the function is full."""
        self.require_room()
        self._budget = max(self._budget, len(self._lines) + lines)

    def require_body(self) -> None:
        require(not self._lines[-1].text.endswith("{"))

    def fits(self, form: Form, sizes: PerRun, width: int = 1) -> bool:
        """Whether `width` elements from `form` lie within `sizes` in every run that gets here."""
        live = self.scope.live
        return all(form.low(run) >= 0 and form.high(run) + width <= sizes[run] for run in live)

    def is_natural(self, form: Form) -> bool:
        return all(form.low(run) >= 0 for run in self.scope.live)

    def may_write(self, buffer: Buffer) -> bool:
        private = self.scope.private_roots
        return buffer.writable and (private is None or buffer.roots <= private)

    def own(self, buffer: Buffer) -> None:
        """Note that no other iteration of an enclosing parallel loop touches what we do of it."""
        if self.scope.private_roots is not None:
            self.scope = replace(self.scope, private_roots=self.scope.private_roots | buffer.roots)

    def buffers(self, *, write: bool = False) -> list[Buffer]:
        shared = [buffer for buffer in self.buffer_arguments if buffer.roots == ARGUMENTS]
        return [b for b in (*shared, *self.scope.buffers) if not write or self.may_write(b)]

    def may_add_argument(self, *, write: bool) -> bool:
        is_private = write and self.scope.private_roots is not None
        return self.is_entry and len(self.buffer_arguments) < self.max_buffers and not is_private

    def new_argument(self, extents: Sequence[Extent], *, exclusive: bool = False) -> Buffer:
        """A new buffer argument, which may overlap others unless it is `exclusive`."""
        require(self.is_entry and len(self.buffer_arguments) < self.max_buffers + exclusive)
        name = self.fresh("%m")
        roots = frozenset({name}) if exclusive else ARGUMENTS
        self.buffer_arguments.append(Buffer(name, self.element, tuple(extents), roots))
        return self.buffer_arguments[-1]

    def size_of(self, buffer: Buffer, dimension: int) -> Form:
        extent = buffer.extents[dimension]
        if extent.known is not None:
            return Form(constant=extent.known)
        op = f"memref.dim {buffer.name}, {self.constant(dimension)} : {buffer.type}"
        if buffer in self.buffer_arguments:
            name = self.at_entry(op, "%n")
            return Form.of(Index(name, extent.sizes, extent.sizes, Affine.SYMBOL))
        return Form.of(Index(self.define(op), extent.sizes, extent.sizes))

    def extent_for(self, form: Form, width: int = 1) -> Extent:
        """An extent that holds `width` elements from `form`, usually with none to spare."""
        require(self.is_natural(form))
        needed = [form.high(run) + width if run in self.scope.live else 0 for run in RUNS]
        require(max(needed) <= 100)
        spare = self.pick((0, 0, 1, 3))
        if len(set(needed)) == 1 and self.chance(0.8):
            return Extent.fixed(needed[0] + spare)
        return Extent(tuple(size and size + spare for size in needed))
