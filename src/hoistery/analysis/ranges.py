"""The values that an integer can take."""

from __future__ import annotations

from typing import TYPE_CHECKING

from hoistery.domains.ranges import IntRange
from hoistery.ir.mirror import Op, Value

if TYPE_CHECKING:
    from hoistery.analysis.facts import Facts


class Ranges:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts

    def of(self, value: Value, at: Op | None = None) -> IntRange:
        """Where it is not poison: wherever it is defined, or just before `at`."""
        width = value.type.scalar.width or self._facts.options.index_bits
        constant = self._facts.constant(value)
        return IntRange.full(width) if constant is None else IntRange.constant(width, int(constant))

    def forget(self, op: Op) -> None:
        """`op` has been made, moved or changed."""
