"""What the generator knows of a value in each of the program's runs.

It chooses the inputs too, so it knows every size and the range of every index, while the optimiser
sees only symbols. That is how accesses stay in bounds without clamps that would give it hints.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from fuzz.program import RUNS

PerRun = tuple[int, ...]


def always(number: int) -> PerRun:
    return tuple(number for _ in RUNS)


class Affine(Enum):
    """The part that a value may play in an affine map."""

    NONE = auto()
    DIM = auto()
    SYMBOL = auto()


@dataclass(frozen=True)
class Index:
    """An `index` value between `low` and `high`, inclusive."""

    name: str
    low: PerRun
    high: PerRun
    affine: Affine = Affine.NONE


@dataclass(frozen=True)
class Form:
    """A constant plus multiples of indices."""

    terms: tuple[tuple[Index, int], ...] = ()
    constant: int = 0

    @staticmethod
    def of(index: Index, factor: int = 1) -> Form:
        return Form(((index, factor),))

    def __add__(self, other: Form | int) -> Form:
        if isinstance(other, int):
            return Form(self.terms, self.constant + other)
        return Form(self.terms + other.terms, self.constant + other.constant)

    def __mul__(self, factor: int) -> Form:
        return Form(tuple((x, k * factor) for x, k in self.terms), self.constant * factor)

    def low(self, run: int) -> int:
        ends = (k * (x.low if k > 0 else x.high)[run] for x, k in self.terms)
        return self.constant + sum(ends)

    def high(self, run: int) -> int:
        ends = (k * (x.high if k > 0 else x.low)[run] for x, k in self.terms)
        return self.constant + sum(ends)

    @property
    def is_affine(self) -> bool:
        return all(index.affine is not Affine.NONE for index, _ in self.terms)

    def subscript(self) -> str:
        """As `affine.load` spells it."""
        symbols = {x.name for x, _ in self.terms if x.affine is Affine.SYMBOL}
        return self._spell({name: f"symbol({name})" for name in symbols})

    def applied(self, template: str = "affine_map<{inputs} -> ({form})>") -> str:
        """As an affine map or set, followed by its operands."""
        kinds = {index.name: index.affine for index, _ in self.terms}
        dims = [name for name, kind in kinds.items() if kind is Affine.DIM]
        symbols = [name for name, kind in kinds.items() if kind is Affine.SYMBOL]
        ds = {name: f"d{n}" for n, name in enumerate(dims)}
        ss = {name: f"s{n}" for n, name in enumerate(symbols)}
        inputs = f"({', '.join(ds.values())})[{', '.join(ss.values())}]"
        attribute = template.format(inputs=inputs, form=self._spell(ds | ss))
        return f"{attribute}({', '.join(dims)})[{', '.join(symbols)}]"

    def _spell(self, names: dict[str, str]) -> str:
        parts = [names.get(x.name, x.name) + (f" * {k}" if k != 1 else "") for x, k in self.terms]
        if self.constant or not parts:
            parts.append(str(self.constant))
        return " + ".join(parts)


@dataclass(frozen=True)
class Extent:
    """The size of one dimension; `static` if the type states it."""

    sizes: PerRun
    static: bool = False

    @staticmethod
    def fixed(size: int) -> Extent:
        return Extent(always(size), static=True)

    @staticmethod
    def of(size: Form) -> Extent:
        """`size` must have one value in each run."""
        return Extent(tuple(map(size.high, RUNS)), static=not size.terms)

    @property
    def known(self) -> int | None:
        return self.sizes[0] if self.static else None


@dataclass(frozen=True)
class Layout:
    """Strides and offset as a type states them, with None for `?`."""

    strides: tuple[int | None, ...]
    offset: int | None


@dataclass(frozen=True)
class Buffer:
    """A fully initialised memref. Two may overlap only if they share one of their `roots`."""

    name: str
    element: str
    extents: tuple[Extent, ...]
    roots: frozenset[str]
    strided: Layout | None = None
    writable: bool = True

    @property
    def rank(self) -> int:
        return len(self.extents)

    @property
    def layout(self) -> Layout:
        known = [extent.known for extent in self.extents]
        return self.strided or Layout(tuple(product(*known[d + 1 :]) for d in range(self.rank)), 0)

    @cached_property
    def type(self) -> str:
        shape = shape_of(self.extents, self.element)
        if self.strided is None:
            return f"memref<{shape}>"
        strides = ", ".join(map(_spell, self.strided.strides))
        return f"memref<{shape}, strided<[{strides}], offset: {_spell(self.strided.offset)}>>"

    def count(self, run: int) -> int:
        return math.prod(extent.sizes[run] for extent in self.extents)


@dataclass(frozen=True)
class Cell:
    buffer: Buffer
    subscripts: tuple[Form, ...]


@dataclass(frozen=True)
class Transfer:
    """Everything but the direction of a vector transfer that starts at `cell`."""

    cell: Cell
    shape: tuple[int, ...]
    dims: tuple[int, ...]
    in_bounds: tuple[bool, ...]
    mask: str | None


def product(*factors: int | None) -> int | None:
    """The product as MLIR infers it for a type: zero absorbs even an unknown factor."""
    if 0 in factors:
        return 0
    return None if None in factors else math.prod(filter(None, factors))


def shape_of(extents: Sequence[Extent], element: str) -> str:
    return "".join(f"{_spell(extent.known)}x" for extent in extents) + element


def _spell(number: int | None) -> str:
    return "?" if number is None else str(number)
