"""Estimates of how much an op computes, in additions, and of how large a value is."""

from math import prod

from hoistery.analysis.facts import Facts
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


def trip_count(op: Op, facts: Facts) -> int | None:
    """The iterations of a loop whose bounds and steps are literals."""
    loop, trips = facts.describe(op).loop, 1
    if loop is None or not loop.counters:
        return None
    for counter in loop.counters:
        bounds = (*counter.lower, *counter.upper, counter.step)
        numbers = [facts.forms.of(bound).value for bound in bounds]
        if len(numbers) != 3:
            return None
        lower, upper, step = numbers
        if lower is None or upper is None or step is None or step <= 0:
            return None
        if not counter.signed and min(lower, upper) < 0:
            return None
        trips *= max(0, -((lower - upper) // step))
    return trips


def work_of(op: Op, facts: Facts) -> int:
    """With its regions."""
    described = facts.describe(op)
    inside = sum(work_of(inner, facts) for block in op.blocks() for inner in block.ops)
    if described.loop:
        trips = trip_count(op, facts)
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
