"""How many iterations the loops of a nest have in a typical run."""

from __future__ import annotations

from collections.abc import Sequence
from math import ceil
from typing import Any

from hoistery.analysis.nests import Loop, Node, Var, refs, statements
from hoistery.domains.linear import ONE, Linear, Quotient

_UNKNOWN_SIZES = {0: 397, 1: 397, 2: 397, 3: 61}
"""Stand for sizes known only at run time, by rank: past the caches, and multiples of nothing."""
_UNKNOWN_SIZE_OF_HIGHER_RANKS = 29


class Typical:
    """A value for each variable of the loops around some place: the middle of its range."""

    def __init__(self, unknown: float, middles: dict[Any, float]) -> None:
        self.unknown, self._middles = unknown, middles

    @staticmethod
    def around(nodes: Sequence[Node]) -> Typical:
        ranks = (sum(bool(size.terms) for size in ref.array.sizes) for ref, _ in refs(nodes))
        return Typical(_UNKNOWN_SIZES.get(max(ranks, default=0), _UNKNOWN_SIZE_OF_HIGHER_RANKS), {})

    def inside(self, *loops: Loop) -> Typical:
        found = self
        for loop in loops:
            start = max(map(found.value, loop.lower))
            middle = start + max(0.0, found.extent(loop) - loop.step) / 2
            middles = {**found._middles, **{piece.var: middle for piece in loop.pieces()}}
            found = Typical(self.unknown, middles)
        return found

    def value(self, form: Linear) -> float:
        total = float(form.constant)
        for atom, factor in form.terms:
            if isinstance(atom, Quotient):
                total += factor * self.value(atom.dividend) / max(1.0, self.value(atom.divisor))
            else:
                total += factor * self._middles.get(atom, self.unknown)
        return total

    def extent(self, loop: Loop) -> float:
        """The distance between the bounds. A difference of two unknown sizes says nothing."""
        sizes = [
            self.value(gap)
            for gap in loop.gaps
            if not gap.terms or (self.value(gap) > 0 and not _sizes_cancel(gap))
        ]
        return max(0.0, min(sizes, default=self.unknown / 2 if len(loop.gaps) == 1 else 1.0))

    def trips(self, loop: Loop) -> list[tuple[Loop, float]]:
        """For each piece of a loop. Where the extent varies, remainders are averaged."""
        left, found = self.extent(loop), []
        is_exact = not any(gap.terms for gap in loop.gaps)
        for piece in loop.pieces():
            if piece.strips and piece.strips.rest:
                over = left % piece.step if is_exact else min(left, (piece.step - 1) / 2)
                found.append((piece, (left - over) / piece.step))
                left = over
            else:
                found.append((piece, ceil(left / piece.step) if is_exact else left / piece.step))
        return [(piece, trips) for piece, trips in found if trips > 0]


def _sizes_cancel(gap: Linear) -> bool:
    factors = [factor for atom, factor in gap.terms if not isinstance(atom, Var | Quotient)]
    return len(factors) > 1 and sum(factors) == 0


def iterations(nodes: Sequence[Node]) -> Linear | None:
    """How often the deepest statement runs, if its loops form a box."""
    _, around = max(statements(nodes), key=lambda found: len(found[1]))
    total = ONE
    for loop in around:
        if len(loop.gaps) > 1 or any(isinstance(leaf, Var) for leaf in loop.gaps[0].leaves()):
            return None
        total *= loop.gaps[0]
    return total
