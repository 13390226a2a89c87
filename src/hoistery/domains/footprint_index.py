"""A set of footprints on one buffer, in which finding those near another is a lookup."""

from collections.abc import Hashable, Iterator
from itertools import chain, product
from typing import Generic, TypeVar

from hoistery.domains.footprint import Footprint, Frame, Prover, Span, known_disjoint, spans_apart
from hoistery.domains.linear import Linear, Terms

Item = TypeVar("Item", bound=Hashable)
_Cell = tuple[int, ...]
_MAX_EXACT_TESTS = 48
_FEW = 2


class _Family(Generic[Item]):
    """Footprints that are translations of each other by constants, hashed on a grid."""

    def __init__(self, frame: Frame, spans: list[Span], extents: _Cell | None) -> None:
        self.frame = frame
        self.terms = [span.first.terms for span in spans]
        self.extents = extents
        self.low = [span.first.constant for span in spans]
        self.high = list(self.low)
        self.grid: dict[_Cell, dict[Item, Footprint]] = {}

    def cell(self, footprint: Footprint) -> _Cell:
        if self.extents is None:
            return ()
        pairs = zip(footprint.origin, self.extents, strict=True)
        return tuple([first.constant // extent for first, extent in pairs])

    def add(self, item: Item, footprint: Footprint) -> _Cell:
        for dim, first in enumerate(footprint.origin):
            self.low[dim] = min(self.low[dim], first.constant)
            self.high[dim] = max(self.high[dim], first.constant)
        cell = self.cell(footprint)
        self.grid.setdefault(cell, {})[item] = footprint
        return cell

    def near(self, frame: Frame, spans: list[Span], prove: Prover) -> list[_Cell]:
        """The occupied grid cells whose footprints may meet `spans`."""
        if self.extents is None or frame is not self.frame or not frame.distinct_cells:
            return list(self.grid)
        reach, volume = [], 1
        for span, terms, low, high, extent in zip(
            spans, self.terms, self.low, self.high, self.extents, strict=True
        ):
            if span.first.terms == terms == span.last.terms:
                first, last = sorted((span.first.constant, span.last.constant))
                low, high = max(low, first - extent + 1), min(high, last)
            elif len(self.grid) > 1 and spans_apart(
                span, Span(Linear(low, terms), Linear(high + extent - 1, terms)), prove
            ):
                return []
            reach.append(range(low // extent, high // extent + 1))
            volume *= len(reach[-1])
        if volume <= len(self.grid):
            return [cell for cell in product(*reach) if cell in self.grid]
        return [c for c in self.grid if all(k in r for k, r in zip(c, reach, strict=True))]


class FootprintIndex(Generic[Item]):
    """Maps items to footprints, and finds the items that may overlap a footprint."""

    def __init__(self) -> None:
        self._few: dict[Item, Footprint] = {}
        """Most sets stay so small that a grid would cost more than it saves."""
        self._families: dict[tuple[Frame, tuple[Terms, ...], _Cell | None], _Family[Item]] = {}
        self._places: dict[Item, tuple[tuple[Frame, tuple[Terms, ...], _Cell | None], _Cell]] = {}

    def __len__(self) -> int:
        return len(self._few) + len(self._places)

    def __iter__(self) -> Iterator[Item]:
        return chain(self._few, self._places)

    def add(self, item: Item, footprint: Footprint) -> None:
        if not self._places and len(self._few) < _FEW:
            self._few[item] = footprint
            return
        for early in list(self._few):
            self._place(early, self._few.pop(early))
        self._place(item, footprint)

    def _place(self, item: Item, footprint: Footprint) -> None:
        spans = footprint.spans()
        key = (footprint.frame, tuple([s.first.terms for s in spans]), _extents(spans))
        if (family := self._families.get(key)) is None:
            family = self._families[key] = _Family(footprint.frame, spans, key[2])
        self._places[item] = key, family.add(item, footprint)

    def remove(self, item: Item) -> None:
        if self._few.pop(item, None) is not None:
            return
        key, cell = self._places.pop(item)
        grid = self._families[key].grid
        del grid[cell][item]
        if not grid[cell]:
            del grid[cell]
            if not grid:
                del self._families[key]

    def overlapping(self, footprint: Footprint, prove: Prover) -> Iterator[Item]:
        """Every item that is not proved disjoint. Past a budget of tests, nothing more is proved.

        The index must not change while the result is read.
        """
        if not self._places:
            yield from (k for k, v in self._few.items() if not known_disjoint(footprint, v, prove))
            return
        spans, budget = footprint.spans(), _MAX_EXACT_TESTS
        for family in self._families.values():
            budget -= 1
            cells = family.near(footprint.frame, spans, prove) if budget > 0 else family.grid
            for cell in cells:
                for item, other in family.grid[cell].items():
                    if budget <= 0 or not known_disjoint(footprint, other, prove):
                        yield item
                    else:
                        budget -= 1


def _extents(spans: list[Span]) -> _Cell | None:
    """The length of each span, if all are constants and ascend."""
    extents = []
    for first, last, _ in spans:
        if first.terms != last.terms or last.constant < first.constant:
            return None
        extents.append(last.constant - first.constant + 1)
    return tuple(extents)
