"""Finds the ops in a loop that make a choice: tests, clamps, remainders and partial transfers."""

from collections.abc import Iterator, Sequence
from itertools import islice

from hoistery.analysis.choices import CLAMPS, REMAINDERS, TRANSFERS
from hoistery.analysis.conditions import implied
from hoistery.analysis.facts import Facts
from hoistery.ir.mirror import Op, Value
from hoistery.ir.types import I1
from hoistery.semantics import integers

CHOOSERS = {
    *(name for name, twin in integers.MNEMONICS.items() if twin in (*CLAMPS, *REMAINDERS)),
    *("affine.if", "affine.min", "affine.max", "vector.create_mask", *TRANSFERS),
}
BRANCHES = ("scf.if", "arith.select")
_MAX_TERMS = 400

Hint = bool | None
"""The outcome that the use of a comparison suggests."""


def choosers_in(loop: Op, body: list[Op], facts: Facts) -> tuple[dict[Op, Hint], list[Op]]:
    """Those still open, in order, and the logical ops before the loop that join its tests."""
    found: dict[Op, Hint] = {}
    logic: list[Op] = []
    for op in body:
        if op.name in CHOOSERS:
            found.setdefault(op, None)
        elif op.name in BRANCHES and op.operands[0].type is I1:
            for term, hint in _terms(op.operands[0], facts):
                if integers.MNEMONICS.get(term.name) == "cmpi":
                    found.setdefault(term, hint)
                elif not term.result.is_inside(loop):
                    logic.append(term)
    return {op: hint for op, hint in found.items() if _is_open(op, facts)}, logic


def _is_open(op: Op, facts: Facts) -> bool:
    is_integer = not op.regions and op.results and op.result.type.is_integer
    return not is_integer or facts.ranges.of(op.result).modulus != 0


def _terms(condition: Value, facts: Facts) -> Iterator[tuple[Op, Hint]]:
    """Its comparisons and logical ops, users first.

    In the bulk, all the terms of a conjunction hold, and none of a disjunction.
    """
    pending: list[tuple[Value, Hint]] = [(condition, None)]
    for value, hint in islice(pending, _MAX_TERMS):
        if (op := value.op) is None:
            continue
        if integers.MNEMONICS.get(op.name) == "cmpi":
            yield op, hint
            continue
        terms: Sequence[tuple[Value, Hint]] = implied(value, hint is not False, facts)
        if op.name == "arith.xori" and hint is None:
            terms = [(op.operands[0], None)]
        elif not terms and hint is None:
            terms = implied(value, False, facts)
        pending += terms
        if terms:
            yield op, hint
