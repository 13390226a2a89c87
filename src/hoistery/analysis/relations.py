"""Proves relations such as `i < n` at a point, from loop bounds, clamps and the tests on the way.

Unlike `Bounds`, it reasons about unbounded integers and assumes of no value that it is small.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from hoistery.analysis.bounds import Bounds
from hoistery.analysis.choices import clamped
from hoistery.analysis.expansion import Expansion
from hoistery.analysis.facts import Facts
from hoistery.domains.linear import Linear
from hoistery.ir.mirror import Op, Value
from hoistery.semantics import integers
from hoistery.semantics.structure import Counter, Index, Size

_MAX_TESTS = 8


class Relations(Bounds):
    """For forms that an `Expansion` gave. Make a new one after an edit."""

    def __init__(self, facts: Facts, at: Op, *, use_tests: bool = True) -> None:
        super().__init__(facts)
        self._at = at
        self._use_tests = use_tests

    def all_nonnegative(self, forms: Iterable[Linear]) -> bool:
        return all(map(self.known_nonnegative, forms))

    def _bounds(self, atom: Any, *, below: bool) -> Iterator[list[Linear]]:
        if isinstance(atom, Value):
            yield from self._structural_bounds(atom, below)
        for form in self._tested:
            if form.coefficient(atom) == (1 if below else -1):
                yield [Linear.of(atom) - form if below else Linear.of(atom) + form]
        if isinstance(atom, Value | Size):
            known = self._facts.ranges.of_index(atom, self._at)
            yield [Linear(known.smin if below else known.smax)]

    def _structural_bounds(self, value: Value, below: bool) -> Iterator[list[Linear]]:
        facts, op = self._facts, value.op
        if op is None:
            if (counter := facts.counter(value)) and counter.signed:
                yield from ([bound] for bound in self._limits(counter, below))
            return
        mnemonic, described = integers.MNEMONICS.get(op.name), facts.describe(op)
        if mnemonic not in ("minui", "maxui") and (parts := clamped(op, facts)):
            forms = [form for part in parts if (form := self._exact(part)) is not None]
            if below == (mnemonic == "maxsi" or bool(described.greatest_of)):
                yield from ([form] for form in forms)
            elif len(forms) == len(parts):
                yield forms
        elif mnemonic in ("remui", "remsi") and not below:
            divisor = op.operands[1]
            if facts.ranges.of(divisor, self._at).known_nonnegative:
                yield [(self._exact(divisor) or Linear.of(divisor)) - 1]

    def _limits(self, counter: Counter, below: bool) -> Iterator[Linear]:
        step = self._facts.ranges.of_index(counter.step).value
        for bound in counter.lower if below else counter.upper:
            if (form := self._exact(bound)) is None:
                continue
            if below:
                yield form
                continue
            ends = [self._facts.ranges.of_index(end) for end in (*counter.lower, bound)]
            is_even = step and step > 1 and all(end.known_multiple_of(step) for end in ends)
            yield form - (step if step and is_even else 1)

    def _exact(self, index: Index) -> Linear | None:
        expansion = Expansion(self._facts)
        form = expansion.of(index)
        if not expansion.failed and all(map(self._prove, expansion.conditions)):
            return form
        return Linear.of(index) if isinstance(index, Value) else None

    @cached_property
    def _tested(self) -> list[Linear]:
        """The forms that the tests on the way have shown not to be negative."""
        known = self._use_tests and self._facts.ranges.conditions.at(self._at)
        if not known:
            return []
        plain, found = Relations(self._facts, self._at, use_tests=False), []
        pairs = [(a, *tested) for a, each in known.comparisons.items() for tested in each]
        for small, predicate, large in pairs[: 2 * _MAX_TESTS]:
            if predicate[0] == "u" and not self._facts.ranges.of(large).known_nonnegative:
                continue
            if predicate == "eq" or predicate[1] == "l":
                low, high = (plain.exact_form(side) or Linear.of(side) for side in (small, large))
                found.append(high - low - int(predicate.endswith("t")))
        tested_forms = [form for test in known.tests for form in test.forms][:_MAX_TESTS]
        return found + [form for form in map(plain.exact_form, tested_forms) if form is not None]

    def exact_form(self, index: Index) -> Linear | None:
        """Its expansion if that is proved to fit, else a value as it is, else None."""
        self._refill()
        return self._exact(index)
