"""What there is to know about one op. The default is the worst case: harmlessness is stated."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any, Literal, NamedTuple

from hoistery.domains.linear import Linear
from hoistery.ir.attributes import SymbolName
from hoistery.ir.mirror import Op, Value
from hoistery.semantics.structure import (
    Division,
    Index,
    Loop,
    Size,
    Structured,
    Test,
    Transfer,
    View,
)


class Kind(Enum):
    ALLOCATE = "allocate"
    FREE = "free"
    READ = "read"
    WRITE = "write"
    INIT = "init"
    """A write that leaves the same state whenever its op's operands and reads are the same."""

    __hash__ = object.__hash__  # The default goes through Python code.


class Resource(NamedTuple):
    """State that is no buffer, such as a rounding mode."""

    name: str


class Effect(NamedTuple):
    kind: Kind
    on: Value | SymbolName | Op | Resource | None = None
    """An op is the definition of a global. None is anything that an unknown op could reach."""
    full: bool = False
    """It is certain to touch all of its target (or, for a transfer, all of that)."""
    stage: int = 0
    """Within an op, effects of a lower stage happen first."""


class Safety(Enum):
    """When an op is defined. It may run where the original did not only if that is proved."""

    ALWAYS = "always"
    IN_BOUNDS = "if its transfer is in bounds"
    DIVISORS = "if none of its divisions traps"
    UNKNOWN = "under conditions that are not modelled"


Regions = Literal["once", "branch", "loop", "sealed", "function", "module", "unknown"]
"""How an op runs its regions. Code moves in and out of the first three only.

A sealed region runs, any number of times, as a part of its op. A function or module does not run
where it stands. An unknown region may run at any time, on any thread, or be a graph.
"""
OPEN: tuple[Regions, ...] = ("once", "branch", "loop")
ANYTHING = (Effect(Kind.READ), Effect(Kind.WRITE), Effect(Kind.FREE))
HEAVY = 1000
"""The cost of an op whose work grows with its data."""


@dataclass(eq=False, slots=True)
class Description:
    """Shared, so never change one. Freezing it would make it much slower to build."""

    effects: tuple[Effect, ...] = ANYTHING
    """Those of the op itself, without those of its regions or of a function that it calls."""
    safety: Safety = Safety.UNKNOWN
    may_stop: bool = True
    """It may end the program or never return, on inputs for which it is defined."""
    pinned: bool = True
    """It is never moved, merged or removed."""
    copyable: bool = False
    """A copy of it may stand in the other arm of a new branch. Not so a barrier."""
    captures: bool = True
    """It may keep a memref operand, or hand it on other than as a view."""
    regions: Regions = "unknown"
    accelerator: bool = False
    """Its regions are code for a GPU."""
    cost: int = 1
    """Roughly, in additions."""
    constant: bool = False
    """Its result is its attribute `value`."""
    leaf: bool = True
    """Its result is worth storing if it is constant. Not so a reshape or a broadcast."""
    view: View | None = None
    transfer: Transfer | None = None
    """For a plain load or store, of memory or of a tensor."""
    allocation: tuple[Index, ...] | None = None
    """The sizes of the fresh buffer or tensor that is its result."""
    on_stack: bool = False
    """It takes stack, for its buffer or for a descriptor, until its function returns."""
    global_buffer: SymbolName | None = None
    """The global that its result is."""
    distinct_results: bool = False
    """Result k is operand k, and no two results overlap."""
    callee: SymbolName | None = None
    """It calls this function with its operands."""
    loop: Loop | None = None
    test: Value | Test | None = None
    """Its first region, or successor, runs if this holds, and otherwise its second."""
    structured: Structured | None = None
    divisions: tuple[Division, ...] = ()
    linear: Linear | Size | None = None
    """Its one result, of type index, in terms of its operands."""
    least_of: tuple[Index, ...] = ()
    greatest_of: tuple[Index, ...] = ()
    sources: Callable[[Op, Value], Sequence[Value] | None] | None = None
    """For a result or an argument of an entry block, the values that it is always one of.

    Under a vector or tensor of conditions, that holds of each element.
    """
    branch_operands: tuple[Sequence[Value], ...] | None = None
    """What it hands to each successor."""
    returns: bool = False
    """It leaves the function with its operands."""
    ranges: tuple[tuple[int, int, int], ...] = ()
    """Declared (result, min, max), signed and inclusive."""


Describer = Description | Callable[[Op], Description]
UNKNOWN = Description()


def plain(
    *effects: Effect,
    safety: Safety = Safety.UNKNOWN,
    may_stop: bool = False,
    pinned: bool = False,
    copyable: bool = True,
    captures: bool = False,
    regions: Regions = "sealed",
    **more: Any,
) -> Description:
    """An op that has just these effects, always returns and keeps no operand."""
    return Description(effects, safety, may_stop, pinned, copyable, captures, regions, **more)


def pure(**more: Any) -> Description:
    """An op without effects that is defined for all operands, if only as poison."""
    return plain(safety=Safety.ALWAYS, **more)


PURE = pure()
RESHAPE = pure(leaf=False)
HEAVY_PURE = pure(cost=HEAVY)
PURE_IF_DEFINED = plain()
HEAVY_IF_DEFINED = plain(cost=HEAVY)
TERMINATOR = pure(pinned=True, captures=True)


def has_static_shapes(op: Op) -> bool:
    return all(value.type.is_static for value in (*op.operands, *op.results))


def if_static(described: Description, otherwise: Description) -> Describer:
    """For an op that is defined if its shapes agree. The verifier checks only static ones."""
    return lambda op: described if has_static_shapes(op) else otherwise


def table(dialect: str, names: str, describer: Describer) -> dict[str, Describer]:
    """The same describer for each of the names, which are parted by white space."""
    return {f"{dialect}.{name}": describer for name in names.split()}
