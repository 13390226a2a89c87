"""Pass `delinearize`: a loop that divides its variable by an invariant becomes a loop over rows.

`legality.rows` argues for it. Inner loops go first. Both loops that a cut leaves are tried again,
so several divisors give a deeper nest.
"""

from __future__ import annotations

from itertools import islice

from hoistery.analysis.divisions import DIVIDING, RowDivision, Rows, operands_of
from hoistery.ir.mirror import Op
from hoistery.legality.rows import divisions_of, may_cut
from hoistery.legality.verdict import No, Reason
from hoistery.policy.rows import NEAR, length_of, length_tests, pays, shortest_row
from hoistery.rewrite.context import Context
from hoistery.rewrite.pieces import BORDER
from hoistery.rewrite.rows import cut_into_rows

_LOOPS = ("scf.for", "affine.for")
_MAX_OPS = 400
_MAX_CUTS = 6
_STAYS = "is still computed in each iteration"


def run(function: Op, context: Context) -> None:
    names = context.program.names
    if names.isdisjoint(DIVIDING) or names.isdisjoint(_LOOPS):
        return
    ops, dividing = context.walk(function), set[Op]()
    for op in ops:
        if op.name in DIVIDING and any(operands_of(op, context.facts)):
            dividing.update(islice(op.ancestors(), NEAR))
    for loop in reversed([op for op in ops if op.name in _LOOPS and op in dividing]):
        around = (op for op in (loop, *islice(loop.ancestors(), NEAR)) if op.name in _LOOPS)
        if any(BORDER in op.attributes for op in around):
            continue
        pending = [loop]
        for each in islice(pending, 2 * _MAX_CUTS):
            if outer := _delinearize(each, context, is_first=len(pending) == 1):
                pending += [each, outer]


def _delinearize(loop: Op, context: Context, *, is_first: bool) -> Op | None:
    """Cut it into the longest rows that pay, and give the new loop over those."""
    facts = context.facts
    if len(list(islice(loop.inside(), _MAX_OPS))) == _MAX_OPS or facts.on_accelerator(loop):
        return None
    by_rows: dict[Rows, list[RowDivision]] = {}
    for division in divisions_of(loop, facts):
        by_rows.setdefault(division.rows, []).append(division)
    for rows in sorted(by_rows, key=lambda rows: length_of(rows, facts), reverse=True):
        divisions = by_rows[rows]
        op = divisions[0].op
        if not pays(loop, divisions, facts):
            context.missed(op, _STAYS, No(Reason.UNPROFITABLE), loop)
            continue
        wished = length_tests(loop, rows, facts) if is_first else []
        verdict = may_cut(loop, divisions, shortest_row(rows), wished, facts)
        if not (verdict := context.secure(verdict, loop)):
            context.missed(op, _STAYS, verdict, loop)
        elif context.apply("rows", op, "became the counter of a loop", loop):
            return cut_into_rows(loop, divisions, context, keep_variable=len(by_rows) > 1)
    return None
