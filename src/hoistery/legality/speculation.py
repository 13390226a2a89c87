"""Whether an op is defined in a place where the original program might not have run it."""

from hoistery.analysis.accesses import Access
from hoistery.analysis.facts import Facts
from hoistery.analysis.forms import values_in
from hoistery.analysis.loops import controls, counters_of
from hoistery.analysis.poison import known_not_poison
from hoistery.analysis.relations import Relations
from hoistery.domains import transfer as arithmetic
from hoistery.domains.footprint import known_in_bounds
from hoistery.domains.linear import Linear
from hoistery.domains.ranges import IntRange
from hoistery.ir.mirror import Op, Value
from hoistery.semantics.description import Safety
from hoistery.semantics.structure import Division, Transfer

_MAX_FREES = 8


def known_safe_at(op: Op, place: Op, facts: Facts) -> bool:
    """Whether `op` and its regions cannot trap just before `place`. Effects are not considered."""
    return all(_safe(inner, place, facts) for inner in (op.walk() if op.regions else (op,)))


def _safe(op: Op, place: Op, facts: Facts) -> bool:
    described = facts.describe(op)
    if described.may_stop:
        return False
    if described.safety is Safety.ALWAYS:
        return described.regions not in ("branch", "loop") or _control_is_defined(op, place, facts)
    if described.safety is Safety.DIVISORS:
        return not any(_may_trap(division, place, facts) for division in described.divisions)
    if described.safety is Safety.IN_BOUNDS and described.transfer:
        return _in_bounds(op, described.transfer, place, facts)
    return False


def _control_is_defined(op: Op, place: Op, facts: Facts) -> bool:
    """A branch on poison is undefined, and so is a loop whose step is not positive."""
    counters = counters_of(op, facts)
    if facts.describe(op).loop and not counters:
        return False
    steps = (counter.step for counter in counters if isinstance(counter.step, Value))
    if not all(facts.ranges.of(step, place).smin > 0 for step in steps):
        return False
    return all(known_not_poison(value, facts, place) for value in controls(op, facts))


def _may_trap(division: Division, place: Op, facts: Facts) -> bool:
    mnemonic, dividend, divisor = division
    if not isinstance(divisor, Value):
        is_defined = all(known_not_poison(v, facts, place) for v in values_in(divisor))
        return not is_defined or facts.ranges.of_index(divisor, place).smin <= 0
    if not known_not_poison(divisor, facts, place):
        return True
    divisors = facts.ranges.of(divisor, place)
    defined = dividend is not None and known_not_poison(dividend, facts, place)
    dividends = facts.ranges.of(dividend, place) if dividend and defined else None
    return arithmetic.may_trap(mnemonic, dividends or IntRange.full(divisors.width), divisors)


def _in_bounds(op: Op, transfer: Transfer, place: Op, facts: Facts) -> bool:
    if "alignment" in op.attributes:  # That promise holds only where the access is made.
        return False
    tested = facts.ranges.conditions.at(place) and Relations(facts, place)

    def prove(form: Linear) -> bool:
        return facts.prove(form) or bool(tested and tested.known_nonnegative(form))

    footprint = facts.views.of_transfer(transfer)
    frame = footprint.frame
    # The sizes of a reshaped or reinterpreted view are claims that nothing has checked.
    if frame.value not in (None, frame.base) or not known_in_bounds(footprint, prove):
        return False
    # A negative subscript of a view is undefined even if it names a cell of the buffer.
    if not all(prove(facts.forms.of(index)) for index in transfer.indices):
        return False
    subscripts = (operand for operand in op.operands if operand.type.kind == "index")
    if not all(known_not_poison(v, facts, place) for v in subscripts if v is not transfer.stored):
        return False
    return all(known_live_at(access, place, facts) for access in facts.effects.own(op))


def known_live_at(access: Access, place: Op, facts: Facts) -> bool:
    """Whether the buffer of `access` has not been freed when `place` is reached."""
    base, aliases = access.base, facts.aliases
    if not isinstance(base, Value):
        return True
    if not (aliases.is_argument(base) or aliases.is_fresh(base)):
        return False
    here = place.ancestor_in(base.block)
    frees = facts.effects.inside(base.block.parent).frees.overlapping(access)
    for count, free in enumerate(frees):
        there = free.op.ancestor_in(base.block)
        if here is None or there is None or not here.is_before(there) or count == _MAX_FREES:
            return False
    return True
