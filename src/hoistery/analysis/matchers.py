"""Questions about an integer that constants, splats and ranges answer alike.

A matcher is true only if its predicate is proved of every element, wherever that is not poison.
"""

from collections.abc import Callable
from dataclasses import dataclass

from hoistery.analysis.facts import Facts
from hoistery.domains.ranges import IntRange
from hoistery.ir.mirror import Op, Value


@dataclass(frozen=True)
class Matcher:
    predicate: Callable[[IntRange], bool]

    def __call__(self, value: Value, facts: Facts, at: Op | None = None) -> bool:
        """With `at`, the branches and asserts on the way to that op count too."""
        is_integer = value.type.scalar.is_integer and value.type.kind != "memref"
        return is_integer and self.predicate(facts.ranges.of(value, at))


nonzero_unsigned = Matcher(lambda known: known.known_nonzero)
nonzero_signed = nonzero_unsigned
"""Zero has the same bits either way, and each pair of bounds is tightened by the other."""
not_minus_one = Matcher(lambda known: known.known_not_minus_one)
nonnegative = Matcher(lambda known: known.known_nonnegative)
