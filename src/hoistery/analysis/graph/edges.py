"""An edge of the dependence graph."""

from __future__ import annotations

from enum import Enum
from typing import NamedTuple

from hoistery.analysis.accesses import Access
from hoistery.ir.mirror import Op, Value


class EdgeKind(Enum):
    """What the later op does, after what the earlier one did. A free counts as a write."""

    RAW = "read after write"
    WAR = "write after read"
    WAW = "write after write"
    RAR = "read after read"


CONFLICTS = (EdgeKind.RAW, EdgeKind.WAR, EdgeKind.WAW)
"""The kinds that fix the order of two ops."""
EVERY_KIND = tuple(EdgeKind)


class Offset(NamedTuple):
    """How the source's iteration of one loop compares with the target's."""

    direction: str
    """`<` if it is earlier; or `=`, `>`, `<=`, `>=`, `<>`, or `*` for any."""
    distance: int | None
    """The target's iteration less the source's, if that is a constant."""

    def __str__(self) -> str:
        return self.direction if self.distance is None else str(self.distance)


class Edge(NamedTuple):
    kind: EdgeKind
    source: Op
    target: Op
    source_operand: Value | None
    """The memref or tensor; for a tensor that `source` makes, its result. None for other state."""
    target_operand: Value | None
    must: bool
    """The two are proved to touch a common element, if each touches any."""
    carrier: Op | None = None
    """The loop in a later iteration of which `target` runs. None within one iteration."""
    accesses: tuple[Access, Access] | None = None
    """None for an edge on a tensor."""
    vector: tuple[Offset, ...] = ()
    """For an edge on memory, an entry for each loop around both ends, outermost first."""


def kind_of(wrote: bool, writes: bool) -> EdgeKind:
    if wrote:
        return EdgeKind.WAW if writes else EdgeKind.RAW
    return EdgeKind.WAR if writes else EdgeKind.RAR


def edge_of(earlier: Access, later: Access, must: bool, carrier: Op | None = None) -> Edge:
    kind, operands = kind_of(earlier.modifies, later.modifies), (earlier.operand, later.operand)
    return Edge(kind, earlier.op, later.op, *operands, must, carrier, (earlier, later))
