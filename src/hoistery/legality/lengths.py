"""A guard that a loop is long, for changes that a short one would not repay."""

from hoistery.analysis.facts import Facts
from hoistery.domains.linear import Linear
from hoistery.legality.verdict import AtLeastZero, No, Reason, Verdict, Yes
from hoistery.semantics.structure import Counter, Index

_SMALL = 1 << 16


def runs_at_least(counter: Counter, times: int, facts: Facts) -> Verdict:
    """Where its guards hold, the counter takes `times` values if its step is constant, else one."""
    if not counter.signed or counter.variable.type.width > facts.options.index_bits:
        return No(Reason.UNSUPPORTED, counter.variable.block.parent)
    lowers = [as_written(end, facts) for end in counter.lower]
    uppers = [as_written(end, facts) for end in counter.upper]
    reach = (times - 1) * (facts.forms.of(counter.step).value or 1) + 1
    # With both ends small or not negative, their difference cannot wrap to a positive number.
    ends = [
        end
        for end in lowers + uppers
        if abs(end.constant) > _SMALL or (end.terms and not _is_natural(end, facts))
    ]
    forms = [*ends, *(upper - lower - reach for lower in lowers for upper in uppers)]
    return Yes(tuple(map(AtLeastZero, forms)))


def _is_natural(end: Linear, facts: Facts) -> bool:
    return facts.ranges.of_index(end.atom or end).known_nonnegative  # type: ignore[arg-type]


def as_written(index: Index, facts: Facts) -> Linear:
    """A constant if it is one, and otherwise a form that looks into no value."""
    if (number := facts.ranges.of_index(index).value) is not None:
        return Linear(number)
    return index if isinstance(index, Linear) else Linear.of(index)  # type: ignore[arg-type]
