"""How many iterations the loops of a nest have in a typical run."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import ceil
from typing import Any

from hoistery.analysis.nests import Loop, Node, Var, refs, statements
from hoistery.domains.linear import Linear, Quotient

_UNKNOWN_SIZES = {0: 397, 1: 397, 2: 397, 3: 61}
"""Stand for sizes known only at run time, by rank: past the caches, and multiples of nothing."""
_UNKNOWN_SIZE_OF_HIGHER_RANKS = 29
_UNKNOWN_WINDOW = 5


class Typical:
    """A value for each variable of the loops around some place: the middle of its range."""

    def __init__(self, unknown: float, middles: dict[Any, float], exact: Any = None) -> None:
        self.unknown, self._middles, self._exact = unknown, middles, exact

    def given(self, size: Any, number: int) -> Typical:
        return Typical(self.unknown, {**self._middles, size: number}, size)

    @staticmethod
    def around(nodes: Sequence[Node]) -> Typical:
        ranks = (sum(bool(size.terms) for size in ref.array.sizes) for ref, _ in refs(nodes))
        unknown = _UNKNOWN_SIZES.get(max(ranks, default=0), _UNKNOWN_SIZE_OF_HIGHER_RANKS)
        return Typical(unknown, dict.fromkeys(_window_sides(nodes), _UNKNOWN_WINDOW))

    def inside(self, *loops: Loop) -> Typical:
        found = self
        for loop in loops:
            start = max(map(found.value, loop.lower))
            middle = start + max(0.0, found.extent(loop) - loop.step) / 2
            middles = {**found._middles, **{piece.var: middle for piece in loop.pieces()}}
            found = Typical(self.unknown, middles, self._exact)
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
        is_exact = all(atom == self._exact for gap in loop.gaps for atom, _ in gap.terms)
        for piece in loop.pieces():
            if piece.strips and piece.strips.rest:
                over = left % piece.step if is_exact else min(left, (piece.step - 1) / 2)
                found.append((piece, (left - over) / piece.step))
                left = over
            else:
                found.append((piece, ceil(left / piece.step) if is_exact else left / piece.step))
        return [(piece, trips) for piece, trips in found if trips > 0]


def _window_sides(nodes: Sequence[Node]) -> Iterator[Any]:
    """The lengths of the loops that slide a window of two or more dimensions over an array."""
    for statement, around in statements(nodes):
        spread = {var for ref, stores in statement.refs if stores for var in ref.variables}
        forms = (form.leaves() for ref, _ in statement.refs for form in ref.subscripts)
        offsets = {leaf for leaves in forms if not spread.isdisjoint(leaves) for leaf in leaves}
        window = [loop for loop in around if loop.var in offsets - spread]
        if len(window) > 1:
            yield from (loop.gaps[0].atom for loop in window)


def _sizes_cancel(gap: Linear) -> bool:
    factors = [factor for atom, factor in gap.terms if not isinstance(atom, Var | Quotient)]
    return len(factors) > 1 and sum(factors) == 0
