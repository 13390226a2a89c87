"""Linear forms: a constant plus integer multiples of atoms.

An atom is any value that the form does not look into. Products and quotients of forms are atoms
too, so every affine and semi-affine expression has exactly one spelling.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, NamedTuple, Protocol


class Atom(Hashable, Protocol):
    @property
    def order(self) -> tuple[Any, ...]:
        """Sorts atoms the same way on every run, which their hashes would not."""


class Symbol(NamedTuple):
    """An atom that stands for itself, such as an operand of an affine map."""

    name: str
    position: int = 0

    @property
    def order(self) -> tuple[Any, ...]:
        return (-1, 0, self.name, self.position)


class Product(NamedTuple):
    factors: tuple[Atom, ...]

    @property
    def order(self) -> tuple[Any, ...]:
        return (-1, 1, tuple(factor.order for factor in self.factors))


class Quotient(NamedTuple):
    """`dividend / divisor` rounded down, for a positive divisor."""

    dividend: Linear
    divisor: Linear

    @property
    def order(self) -> tuple[Any, ...]:
        return (-1, 2, self.dividend.order, self.divisor.order)


Terms = tuple[tuple[Atom, int], ...]


class Linear(NamedTuple):
    """`constant + sum(coefficient * atom)`. Terms are sorted, and no coefficient is zero."""

    constant: int
    terms: Terms = ()

    @staticmethod
    def of(atom: Atom) -> Linear:
        return Linear(0, ((atom, 1),))

    @property
    def order(self) -> tuple[Any, ...]:
        return (self.constant, tuple((atom.order, factor) for atom, factor in self.terms))

    @property
    def value(self) -> int | None:
        """The form's value, if it is a constant."""
        return None if self.terms else self.constant

    @property
    def atom(self) -> Atom | None:
        """The atom that the form consists of, if it is nothing more."""
        if not self.constant and len(self.terms) == 1 and self.terms[0][1] == 1:
            return self.terms[0][0]
        return None

    def coefficient(self, atom: Atom) -> int:
        for other, factor in self.terms:
            if other == atom:
                return factor
        return 0

    def __add__(self, other: Linear | int) -> Linear:  # type: ignore[override]
        if isinstance(other, int):
            return Linear(self.constant + other, self.terms)
        if not other.terms or not self.terms:
            return Linear(self.constant + other.constant, self.terms or other.terms)
        return _collect(self.constant + other.constant, self.terms + other.terms)

    def __neg__(self) -> Linear:
        return self * -1

    def __sub__(self, other: Linear | int) -> Linear:
        if isinstance(other, int):
            return Linear(self.constant - other, self.terms)
        if self.terms == other.terms:
            return Linear(self.constant - other.constant)
        return self + other * -1

    def __mul__(self, other: Linear | int) -> Linear:  # type: ignore[override]
        if not isinstance(other, int):
            return self._times(other) if other.terms else self * other.constant
        if other == 1:
            return self
        if other == 0:
            return ZERO
        return Linear(self.constant * other, tuple([(a, k * other) for a, k in self.terms]))

    def _times(self, other: Linear) -> Linear:
        products = tuple((_product(a, b), j * k) for a, j in self.terms for b, k in other.terms)
        rest = other * self.constant + Linear(0, self.terms) * other.constant
        return _collect(rest.constant, rest.terms + products)

    def __floordiv__(self, divisor: Linear | int) -> Linear:
        divisor = Linear(divisor) if isinstance(divisor, int) else divisor
        if divisor == ONE:
            return self
        if not self.terms and not divisor.terms and divisor.constant > 0:
            return Linear(self.constant // divisor.constant)
        return Linear.of(Quotient(self, divisor))

    def __mod__(self, divisor: Linear | int) -> Linear:
        return self - (self // divisor) * divisor

    def ceildiv(self, divisor: Linear | int) -> Linear:
        return -(-self // divisor)

    def divided_exactly(self, divisor: int | None) -> Linear | None:
        """The quotient, if `divisor` is a number that divides the constant and each coefficient."""
        if not divisor or self.constant % divisor or any(k % divisor for _, k in self.terms):
            return None
        return Linear(self.constant // divisor, tuple([(a, k // divisor) for a, k in self.terms]))

    def substitute(self, replace: Callable[[Any], Linear | None]) -> Linear:
        """The form with each leaf atom replaced, or kept where `replace` gives None."""
        total = Linear(self.constant)
        for atom, factor in self.terms:
            total += _substitute(atom, replace) * factor
        return total

    def leaves(self) -> Iterator[Atom]:
        """The atoms that the form depends on, looking into products and quotients."""
        for atom, _ in self.terms:
            yield from _leaves(atom)

    def is_linear_in(self, variables: Callable[[Any], bool]) -> bool:
        """Whether no chosen atom hides inside a product or quotient."""
        return not any(
            isinstance(atom, Product | Quotient) and any(map(variables, _leaves(atom)))
            for atom, _ in self.terms
        )


ZERO, ONE = Linear(0), Linear(1)


def total(forms: Iterable[Linear]) -> Linear:
    return sum(forms, ZERO)


def _collect(constant: int, terms: Terms) -> Linear:
    factors: dict[Atom, int] = {}
    for atom, factor in terms:
        factors[atom] = factors.get(atom, 0) + factor
    kept = [term for term in factors.items() if term[1]]
    kept.sort(key=lambda term: term[0].order)
    return Linear(constant, tuple(kept))


def _product(*atoms: Atom) -> Product:
    factors = [f for a in atoms for f in (a.factors if isinstance(a, Product) else (a,))]
    return Product(tuple(sorted(factors, key=lambda factor: factor.order)))


def _substitute(atom: Atom, replace: Callable[[Any], Linear | None]) -> Linear:
    if isinstance(atom, Quotient):
        return atom.dividend.substitute(replace) // atom.divisor.substitute(replace)
    if isinstance(atom, Product):
        result = ONE
        for factor in atom.factors:
            result *= _substitute(factor, replace)
        return result
    return replace(atom) or Linear.of(atom)


def _leaves(atom: Atom) -> Iterator[Atom]:
    if isinstance(atom, Quotient):
        yield from atom.dividend.leaves()
        yield from atom.divisor.leaves()
    elif isinstance(atom, Product):
        for factor in atom.factors:
            yield from _leaves(factor)
    else:
        yield atom
