"""Whether it pays to run a loop as rows and columns."""

from itertools import islice

from hoistery.analysis.divisions import RowDivision, Rows
from hoistery.analysis.facts import Facts
from hoistery.analysis.loops import trip_counts
from hoistery.domains.linear import Linear
from hoistery.ir.mirror import Op

_SHORT_ROW, _SHORT_CONSTANT_ROW = 4, 8
_SHORT_LOOP, _LONG_LOOP = 8, 64
_MAX_CHAIN = 32
NEAR = 4
"""How many of the ops around a division, or around its loop, are looked at."""


def length_of(rows: Rows, facts: Facts) -> tuple[int, int]:
    """Orders rows: longer ones make the outer loops. A product is taken to exceed its factors."""
    form = facts.forms.of(rows.divisor)
    return len(list(form.leaves())), form.constant + sum(factor for _, factor in form.terms)


def shortest_row(rows: Rows) -> int:
    """What to test the divisor for at run time. A constant has been judged by `pays`."""
    return _SHORT_ROW if rows.divisor.terms else 1


def length_tests(loop: Op, rows: Rows, facts: Facts) -> list[Linear]:
    """A short loop that is entered again and again would spend its time on finding its rows."""
    trips = rows.upper - rows.lower
    is_repeated = any(facts.describe(op).loop for op in islice(loop.ancestors(), NEAR))
    return [trips - _SHORT_LOOP] if is_repeated and trips.terms else []


def pays(loop: Op, divisions: list[RowDivision], facts: Facts) -> bool:
    rows = divisions[0].rows
    divisor, trips = rows.divisor.value, (rows.upper - rows.lower).value
    if divisor is not None:
        # The code generator divides by a constant cheaply, so the gain is in simpler subscripts.
        if divisor < 2 or not any(_reaches_subscript(each.op, facts) for each in divisions):
            return False
        if trips is not None and trips <= divisor and not rows.offset.terms:
            return False
        if rows.are_whole:
            return True
        if divisor < _SHORT_CONSTANT_ROW or (trips is not None and trips < _LONG_LOOP):
            return False
    inner = (op for op in loop.inside() if op.regions and facts.describe(op).loop)
    counts = (trip_counts(op, facts)[0] for op in inner)
    is_innermost = all(count is not None and count < _SHORT_LOOP for count in counts)
    return is_innermost and (trips is None or trips >= 2 * _SHORT_LOOP)


def _reaches_subscript(op: Op, facts: Facts) -> bool:
    pending = [op]
    for each in islice(pending, _MAX_CHAIN):
        if facts.describe(each).transfer:
            return True
        for result in each.results if not each.regions else ():
            for user in result.users:
                moved = facts.describe(user).transfer
                if result.type.is_integer and not (moved and moved.stored is result):
                    pending.append(user)
    return False
