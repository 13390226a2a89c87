"""When a loop may run as rows and columns, which then stand for a quotient and a remainder.

Let x be the variable plus an invariant, and d the divisor. Where x is never negative and d is
positive, every kind of division agrees, and x = row * d + column with 0 <= column < d. An outer
loop counts the rows that x touches and the loop itself runs through one of them, so the iterations
keep their order. Nothing computed exceeds the last x. What is not proved is tested at run time.
"""

from __future__ import annotations

from collections.abc import Iterator

from hoistery.analysis.divisions import DIVIDING, RowDivision, Rows, operands_of
from hoistery.analysis.expansion import Expansion, safe_magnitude
from hoistery.analysis.facts import Facts
from hoistery.analysis.forms import values_in
from hoistery.analysis.loops import counters_of
from hoistery.analysis.relations import Relations
from hoistery.domains.linear import ZERO, Linear
from hoistery.ir.mirror import Op
from hoistery.legality.lengths import as_written
from hoistery.legality.verdict import AtLeastZero, No, Reason, Verdict, Yes

_LEAST_LIMIT = 1 << 16
"""A guard that holds only of smaller numbers than this would too often fail."""


def divisions_of(loop: Op, facts: Facts) -> Iterator[RowDivision]:
    """Those of the variable of a `for` loop, plus an invariant, by an invariant."""
    if len(counters := counters_of(loop, facts)) != 1:
        return
    (variable, lowers, uppers, step, signed), bits = counters[0], facts.options.index_bits
    if not (signed and len(lowers) == len(uppers) == 1 and facts.forms.of(step).value == 1):
        return
    if variable.type.width > bits:
        return
    lower, upper = as_written(lowers[0], facts), as_written(uppers[0], facts)
    for op in loop.unskipped():
        for dividend, divisor in operands_of(op, facts) if op.name in DIVIDING else ():
            expansion = Expansion(facts)
            invariants = expansion.of(dividend) - Linear.of(variable), as_written(divisor, facts)
            if expansion.failed or any(variable in values_in(form) for form in invariants):
                continue
            needed = (v for form in (*invariants, *expansion.conditions) for v in values_in(form))
            if all(
                v.type.width <= bits and (v is variable or v.is_visible_at(loop)) for v in needed
            ):
                yield RowDivision(op, Rows(lower, upper, *invariants), expansion.conditions)


def may_cut(
    loop: Op, divisions: list[RowDivision], shortest: int, wished: list[Linear], facts: Facts
) -> Verdict:
    """For divisions with equal rows.

    The guards also see that a row has `shortest` cells, and that nothing in `wished` is negative.
    """
    (lower, upper, offset, divisor), bits = divisions[0].rows, facts.options.index_bits
    # `divisor - shortest` alone could wrap.
    forms = [lower + offset, upper + offset, divisor, divisor - max(shortest, 1), *wished]
    conditions = [form for division in divisions for form in division.conditions]
    if conditions or offset != ZERO:  # Nothing wraps if every number is small enough.
        room = Linear(1 << (bits - 2)) - abs(offset.constant) + Linear(0, offset.terms)
        limit = safe_magnitude([*conditions, room], 1 << (bits - 3))
        if limit < _LEAST_LIMIT:
            return No(Reason.UNSUPPORTED)
        atoms = {atom: None for form in (*conditions, offset) for atom, _ in form.terms}
        atoms.pop(loop.body.arguments[0], None)
        for number in (lower, upper, *map(Linear.of, atoms)):
            forms += [number + limit, -number + limit]
    relations = Relations(facts, loop)
    unproved = [form for form in dict.fromkeys(forms) if not relations.known_nonnegative(form)]
    if not all(form.terms for form in unproved):  # A negative constant.
        return No(Reason.UNSUPPORTED)
    return Yes(tuple(map(AtLeastZero, unproved)))
