"""Estimates of how much an op computes, in additions, and of how large a value is."""

from math import prod

from hoistery.analysis.facts import Facts
from hoistery.analysis.loops import trip_counts
from hoistery.ir.mirror import Op
from hoistery.ir.types import Type
from hoistery.semantics.description import HEAVY

_SET_UP = 256
"""Allocating a result and starting a loop nest, or launching a kernel."""
_LIBRARY_CALL = 40


def element_count(of: Type) -> int:
    """A size that is known only at run time counts as one."""
    return prod(1 if size is None else size for size in of.shape)


def bytes_of(of: Type) -> int:
    return (element_count(of) * (of.scalar.width or 64) + 7) // 8


def iterations(op: Op, facts: Facts) -> int | None:
    """Of a loop with all its counters, if that is a constant."""
    counts = trip_counts(op, facts)
    return None if None in counts else prod(count or 0 for count in counts)


def work_of(op: Op, facts: Facts) -> int:
    """With its regions."""
    described = facts.describe(op)
    inside = sum(work_of(inner, facts) for block in op.blocks() for inner in block.ops)
    if described.loop:
        trips = iterations(op, facts)
        return inside * (HEAVY if trips is None else trips)
    if described.structured:
        sizes = {
            loop: size or 1
            for held, operand in zip(described.structured.maps, op.operands, strict=True)
            for loop, size in zip(held.selection, operand.type.shape, strict=False)
            if loop is not None
        }
        return _SET_UP + inside * prod(sizes.values())
    shaped = [v.type for v in (*op.results, *op.operands) if v.type.kind in ("tensor", "memref")]
    if described.cost < HEAVY or not shaped:
        return described.cost + inside
    elements = max(map(element_count, shaped))
    return _SET_UP + elements * (_LIBRARY_CALL if op.name.startswith("math.") else 1 + inside)
