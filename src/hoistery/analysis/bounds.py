"""Proves that a linear form is not negative, by replacing its atoms with their bounds.

A proof writes the form as a sum of distances, such as that from an induction variable to the end
of its loop. Those are far too small to wrap, so it holds of the machine's integers as well. The
exception is the distance from a minimum or maximum to what it passed over. That does no harm to a
subscript, which is in bounds; but the end of a loop may wrap, and so needs a `strict` proof.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from hoistery.domains.linear import ONE, ZERO, Linear, Product, Quotient
from hoistery.domains.ranges import IntRange
from hoistery.ir.mirror import Value
from hoistery.semantics.structure import Counter, Size
from hoistery.semantics.vectors import VSCALE

if TYPE_CHECKING:
    from hoistery.analysis.facts import Facts

_STEPS = 24
_SMALL_STEP = 1 << 12
_SMALL_VALUE = 1 << 40


class Bounds:
    def __init__(self, facts: Facts, *, strict: bool = False) -> None:
        self._facts = facts
        self._strict = strict
        self._steps = 0

    def known_nonnegative(self, form: Linear) -> bool:
        if not form.terms:
            return form.constant >= 0
        self._refill()
        return self._prove(form)

    def _refill(self) -> None:
        self._steps = _STEPS

    def _prove(self, form: Linear) -> bool:
        if not form.terms:
            return form.constant >= 0
        self._steps -= 1
        if self._steps < 0:
            return False
        atom, factor = max(form.terms, key=self._priority)
        rest = Linear(form.constant, tuple([term for term in form.terms if term[0] != atom]))
        if isinstance(atom, Quotient):
            return self._prove_with_quotient(rest, atom, factor)
        for alternatives in self._bounds(atom, below=factor > 0):
            if all(self._prove(rest + bound * factor) for bound in alternatives):
                return True
        return False

    def _priority(self, term: tuple[Any, int]) -> tuple[Any, ...]:
        """Eliminate first what others may not depend on: quotients, then inner variables."""
        atom = term[0]
        if isinstance(atom, Value):
            return (1, atom.order)
        return (2 if isinstance(atom, Quotient) else 0, ())

    def _prove_with_quotient(self, rest: Linear, atom: Quotient, factor: int) -> bool:
        divisor = atom.divisor.value
        if divisor is None or divisor <= 0:
            return factor > 0 and self._prove(atom.dividend) and self._prove(rest)
        # divisor * quotient lies between dividend - (divisor - 1) and dividend.
        scaled = atom.dividend - (divisor - 1 if factor > 0 else 0)
        return self._prove(rest * divisor + scaled * factor + (divisor - 1))

    def _bounds(self, atom: Any, *, below: bool) -> Iterable[list[Linear]]:
        """Lists of forms. In each list, at least one is a bound of `atom`."""
        if isinstance(atom, Value):
            return self._value_bounds(atom, below)
        if not below:
            return []
        if isinstance(atom, Product):
            positive = all(self._prove(Linear.of(factor)) for factor in atom.factors)
            return [[ZERO]] if positive else []
        return [[ZERO]] if isinstance(atom, Size) else [[ONE]] if atom == VSCALE else []

    def _value_bounds(self, value: Value, below: bool) -> list[list[Linear]]:
        facts = self._facts
        if counter := facts.counter(value):
            return [[bound] for bound in self._counter_bounds(counter, below)]
        if value.op is not None:
            described = facts.describe(value.op)
            if parts := [facts.forms.of(p) for p in described.least_of or described.greatest_of]:
                if below != bool(described.greatest_of):
                    return [parts]
                if not self._strict or _is_small(facts.ranges.of(value)):
                    return [[part] for part in parts]
        if not value.type.is_integer:
            return []
        known = facts.ranges.of(value)
        return [[Linear(known.smin if below else known.smax)]] if _is_small(known) else []

    def _counter_bounds(self, counter: Counter, below: bool) -> list[Linear]:
        of = self._facts.forms.of
        step = of(counter.step).value
        if not counter.signed or step is None or not 0 < step <= _SMALL_STEP:
            return []
        lower = [of(bound) for bound in counter.lower]
        if below:
            return lower
        bounds = []
        for upper in map(of, counter.upper):
            extent = (upper - lower[0]).value if len(lower) == 1 else None
            bounds.append(upper - 1 - (0 if extent is None else (extent - 1) % step))
        return bounds


def _is_small(known: IntRange) -> bool:
    return known.smin > -_SMALL_VALUE and known.smax < _SMALL_VALUE
