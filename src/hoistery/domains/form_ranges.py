"""The range of a linear form, from the ranges of its atoms."""

from collections.abc import Callable
from functools import reduce
from typing import Any

from hoistery.domains import transfer
from hoistery.domains.linear import Atom, Linear, Product, Quotient
from hoistery.domains.ranges import IntRange


def range_of_form(form: Linear, width: int, leaf: Callable[[Any], IntRange]) -> IntRange:
    """The form is computed in `width` bits, and wraps."""

    def of_atom(atom: Atom) -> IntRange:
        if isinstance(atom, Product):
            return reduce(transfer.muli, map(of_atom, atom.factors))
        if not isinstance(atom, Quotient):
            return leaf(atom)
        dividend, divisor = of_form(atom.dividend), of_form(atom.divisor)
        found = transfer.TRANSFER["floordiv"](dividend, divisor)
        # A ceiling is spelled -(-x // d), and the negation of the minimum is not meant to wrap.
        if dividend.smin == IntRange.full(width).smin:
            return found.join(transfer.subi(IntRange.constant(width, 0), found))
        return found

    def scaled(part: IntRange, factor: int) -> IntRange:
        return part if factor == 1 else transfer.muli(part, IntRange.constant(width, factor))

    def of_form(whole: Linear) -> IntRange:
        if found := _remainder_in(whole):
            quotient, factor = found
            rest = whole - quotient.dividend % quotient.divisor * factor
            if len(rest.terms) < len(whole.terms):
                part = transfer.TRANSFER["mod"](*map(of_form, quotient))
                return transfer.addi(scaled(part, factor), of_form(rest))
        parts = [scaled(of_atom(atom), factor) for atom, factor in whole.terms]
        if whole.constant or not parts:
            parts.append(IntRange.constant(width, whole.constant))
        return reduce(transfer.addi, parts)

    return of_form(form)


def _remainder_in(form: Linear) -> tuple[Quotient, int] | None:
    """A quotient q = x // d and a factor k, such that the form may hold k * (x - d * q)."""
    for atom, factor in form.terms:
        if isinstance(atom, Quotient):
            if (divisor := atom.divisor.value) and factor % divisor == 0:
                return atom, -factor // divisor
        elif isinstance(atom, Product):
            for part in atom.factors:
                if isinstance(part, Quotient) and part.divisor.terms:
                    return part, -factor
    return None
