"""The parts of a description: how an op views, transfers, loops and tests its values."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from hoistery.domains.affine import AffineMap
from hoistery.domains.linear import Linear, Symbol
from hoistery.ir.mirror import Value
from hoistery.ir.types import DYNAMIC


class Size(NamedTuple):
    """The size of a memref or tensor along one dimension."""

    value: Value
    dim: int

    @property
    def order(self) -> tuple[int, ...]:
        return (*self.value.order, 0, self.dim)


Index = int | Value | Linear | Size
"""An integer. The atoms of a form here are plain values, which `Forms.of` looks into."""


class Window(NamedTuple):
    """A box within `source`, without the dimensions that are not `kept`."""

    source: Value
    offsets: Sequence[Index]
    sizes: Sequence[Index]
    strides: Sequence[Index]
    kept: Sequence[int]


class Permuted(NamedTuple):
    """The same cells. Dimension k is dimension `order[k]` of `source`; None keeps the order."""

    source: Value
    order: Sequence[int] | None = None


class Collapsed(NamedTuple):
    source: Value
    groups: Sequence[Sequence[int]]


class Expanded(NamedTuple):
    source: Value
    groups: Sequence[Sequence[int]]
    sizes: Sequence[Index]


class Reinterpreted(NamedTuple):
    """Any cells of the buffer behind `source`, by their addresses."""

    source: Value
    offset: Index
    sizes: Sequence[Index]
    strides: Sequence[Index]


class Opaque(NamedTuple):
    """Unknown cells of `source` or, if not `within` it, of the buffer behind it."""

    source: Value
    within: bool = True


View = Window | Permuted | Collapsed | Expanded | Reinterpreted | Opaque


class Transfer(NamedTuple):
    """A load into the op's result, or a store. A store to a tensor gives the new tensor."""

    buffer: Value
    indices: Sequence[Index]
    stored: Value | None = None
    axes: Sequence[tuple[int | None, Index, Index]] = ()
    """For each dimension of the value: that of the buffer (None to broadcast), count and step."""
    mask: Value | None = None
    padding: Value | None = None
    """What a load gives for lanes that are masked or out of bounds: a scalar or a whole vector."""
    clipped: Sequence[int] = ()
    """The axes whose lanes may lie past the end of the buffer, and are then left out."""

    @property
    def is_whole(self) -> bool:
        """Whether every lane touches the buffer."""
        return self.mask is None and not self.clipped


class Counter(NamedTuple):
    """`variable` runs from the greatest of `lower` to below the least of `upper`."""

    variable: Value
    lower: tuple[Index, ...]
    upper: tuple[Index, ...]
    step: Index
    signed: bool = True


class Loop(NamedTuple):
    counters: tuple[Counter, ...] = ()
    """Empty for a while loop, and for one that a user has declared."""
    parallel: bool = False
    inits: Sequence[Value] | None = None
    """The results if the body never runs, where those are operands."""
    carried: Sequence[Value] = ()
    """The block arguments that start as `inits` and continue as what the body yields."""
    enters: bool = False
    """Its first region is sure to run."""


class Test(NamedTuple):
    """Holds if every form is zero or, where it is no equality, at least zero."""

    forms: tuple[Linear, ...]
    equalities: tuple[bool, ...]


class Division(NamedTuple):
    mnemonic: str
    """As in `domains.transfer`. "floordiv" stands for any affine division."""
    dividend: Value | None
    """None if it may be anything."""
    divisor: Value | Linear


class Structured(NamedTuple):
    """A linalg op: its body runs once for each point, on the cells that `maps` give."""

    inputs: Sequence[Value]
    outputs: Sequence[Value]
    maps: Sequence[AffineMap]

    @property
    def is_verified(self) -> bool:
        """Whether the verifier has shown it in bounds. It tries only the two end points."""
        terms = (term for held in self.maps for form in held.results for term in form.terms)
        ascending = all(isinstance(atom, Symbol) and factor > 0 for atom, factor in terms)
        return ascending and all(value.type.is_static for value in (*self.inputs, *self.outputs))


def mixed(static: Sequence[int], dynamic: Sequence[Value]) -> list[Index]:
    """A list that MLIR splits between an attribute and operands."""
    values = iter(dynamic)
    return [next(values) if entry == DYNAMIC else entry for entry in static]


def sizes_of(result: Value, dynamic: Sequence[Value]) -> tuple[Index, ...]:
    return tuple(mixed([DYNAMIC if n is None else n for n in result.type.shape], dynamic))
