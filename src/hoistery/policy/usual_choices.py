"""Which way a test goes in the bulk of a loop. A wrong guess only leaves the interior empty."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from hoistery.analysis.choices import REMAINDERS, Choice
from hoistery.analysis.expansion import Expansion
from hoistery.analysis.facts import Facts
from hoistery.domains.linear import Linear
from hoistery.ir.mirror import Op, Value
from hoistery.semantics import integers
from hoistery.semantics.structure import Counter, Size

_LARGE = 1 << 12
_MAX_DEPTH = 4


class Bulk:
    """Pictures an iteration well inside the loops, whose sizes are large."""

    def __init__(self, counters: Sequence[Counter], facts: Facts) -> None:
        """`counters` are those of the loop and the loops around it."""
        self._facts = facts
        self._ends = {c.variable: Expansion(facts).of(c.upper[0]) for c in counters}
        self._sizes = {atom for end in self._ends.values() for atom, k in end.terms if k > 0}

    def choice(
        self, op: Op, found: list[Choice], hint: bool | None, variable: Value
    ) -> Choice | None:
        """`hint` is the outcome that the use of a comparison suggests."""
        mnemonic = integers.MNEMONICS.get(op.name)
        if mnemonic in REMAINDERS and not self._wraps_once(found[0]):
            return None
        if mnemonic == "cmpi" and len(found) == 3:  # Equality is rare.
            found, hint = found[:2], None
        if len(found) == 1 or (op.regions and True not in op.attr("condition").equalities):
            return found[0]
        if hint is not None:
            return next(choice for choice in found if choice.pick == hint)
        for choice in found:
            if all(
                (n := self._estimate(form)) is not None and n >= 0 for form in choice.constraints
            ):
                return choice
        # An unknown number is taken for a limit, which the variable mostly stays below.
        return next(
            (c for c in found if c.constraints and c.constraints[0].coefficient(variable) < 0), None
        )

    def _wraps_once(self, unchanged: Choice) -> bool:
        """Whether the divisor is the length of a loop that the dividend follows."""
        dividend, gap = unchanged.constraints
        divisor = dividend + gap + 1
        ends = (self._ends.get(atom) for atom, factor in dividend.terms if factor == 1)  # type: ignore[call-overload]
        return any(end and (end - divisor).value in range(-2, 3) for end in ends)

    def _estimate(self, form: Linear, depth: int = 0) -> int | None:
        total = form.constant
        for atom, factor in form.terms:
            if (number := self._atom(atom, depth)) is None:
                return None
            total += number * factor
        return total

    def _atom(self, atom: Any, depth: int) -> int | None:
        counter = self._facts.counter(atom) if isinstance(atom, Value) else None
        if counter is None or depth == _MAX_DEPTH:
            return _LARGE if isinstance(atom, Size) or atom in self._sizes else None
        lower, upper = (
            self._estimate(Expansion(self._facts).of(bounds[0]), depth + 1)
            for bounds in (counter.lower, counter.upper)
        )
        start = lower or 0
        return start if upper is None else start + (upper - start) * 2 // 5
