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


def edge_of(earlier: Access, later: Access, must: bool, carrier: Op | None = None) -> Edge:
    if earlier.modifies:
        kind = EdgeKind.WAW if later.modifies else EdgeKind.RAW
    else:
        kind = EdgeKind.WAR if later.modifies else EdgeKind.RAR
    operands = earlier.operand, later.operand
    return Edge(kind, earlier.op, later.op, *operands, must, carrier, (earlier, later))
