"""Divisions in all their spellings, and those among them that cut a loop into rows."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from hoistery.analysis.facts import Facts
from hoistery.domains.linear import ZERO, Linear, Product, Quotient, Symbol
from hoistery.ir.mirror import Op
from hoistery.semantics import integers
from hoistery.semantics.structure import Index, mixed

QUOTIENTS = ("divui", "divsi", "floordivsi", "shrui", "shrsi")
_REMAINDERS = ("remui", "remsi", "andi")
AFFINE = ("affine.apply", "affine.load", "affine.store")
DIVIDING = {
    *(name for name, twin in integers.MNEMONICS.items() if twin in QUOTIENTS + _REMAINDERS),
    *(*AFFINE, "affine.delinearize_index"),
}


class Rows(NamedTuple):
    """A variable runs from `lower` to below `upper`. Plus `offset`, it is divided by `divisor`."""

    lower: Linear
    upper: Linear
    offset: Linear
    divisor: Linear

    def whole_before(self, dividend: Linear) -> Linear | None:
        """The quotient, if it evidently leaves no remainder."""
        return ZERO if dividend == ZERO else dividend.divided_exactly(self.divisor.value)

    @property
    def are_whole(self) -> bool:
        return all(self.whole_before(end + self.offset) is not None for end in self[:2])


class RowDivision(NamedTuple):
    op: Op
    rows: Rows
    conditions: list[Linear]
    """The dividend is what `rows` says where none of these is negative."""


def operands_of(op: Op, facts: Facts) -> Iterator[tuple[Index, Index]]:
    """The dividend and divisor of each division that an op in `DIVIDING` does."""
    if facts.descriptions.is_declared(op.name):
        return
    if op.name in AFFINE:
        held = op.attr("map")
        if any(not isinstance(a, Symbol) for f in held.results for a, _ in f.terms):
            forms = held.apply(op.operands[len(op.operands) - held.dimensions - held.symbols :])
            for atom in (atom for form in forms for atom, _ in form.terms):
                factors = atom.factors if isinstance(atom, Product) else (atom,)
                yield from (factor for factor in factors if isinstance(factor, Quotient))
    elif op.name == "affine.delinearize_index":
        if len(op.results) > 1:
            yield op.operands[0], mixed(op.attr("static_basis"), op.operands[1:])[-1]
    elif op.result.type.is_integer:
        mnemonic, (dividend, divisor) = integers.MNEMONICS[op.name], op.operands
        if mnemonic not in ("shrui", "shrsi", "andi"):
            yield dividend, divisor
        elif isinstance(number := facts.constant(divisor), int) and number > 0:
            if mnemonic != "andi" and number < 30:
                yield dividend, 1 << number
            elif mnemonic == "andi" and number & (number + 1) == 0:
                yield dividend, number + 1
