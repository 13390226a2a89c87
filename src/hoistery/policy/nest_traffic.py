"""Estimates the cycles that a nest waits for memory.

For each cache, data is fetched once by the outermost loop of which one iteration fits.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

from hoistery.analysis.nests import Array, Loop, Node, Ref, Statement, Var
from hoistery.domains.linear import Product
from hoistery.options import Options
from hoistery.policy.nest_trips import Typical

_LINE = 64
_FIRST_CACHE = 32 << 10
_STREAMS = 24
"""The prefetcher follows about so many stretches of memory at once."""
_LONG_ROW = 400


class _Cache(NamedTuple):
    lines: float
    per_line: float
    per_run: float
    """For each stretch of neighbouring lines, which the prefetcher takes time to find."""


class _Amount(NamedTuple):
    lines: float
    runs: float


_Uses = list[tuple[Ref, dict[Var, float]]]
"""References, each with the number of values that its variables take."""


class Traffic:
    def __init__(self, options: Options) -> None:
        second = _Cache(options.cache_bytes * 0.8 / _LINE, 6.0, 8.0)
        self._caches = (_Cache(_FIRST_CACHE / _LINE, 1.0, 2.0), second)
        self._index_bits = options.index_bits
        self._amounts: dict[Any, _Amount] = {}

    def cycles(self, nodes: Sequence[Node], context: Sequence[Loop], typical: Typical) -> float:
        """For one iteration of `context`, whose others may have fetched the data already."""
        iterations, around = 1.0, typical
        for loop in context:
            iterations *= max(1.0, around.extent(loop) / loop.step)
            around = around.inside(loop)
        for loop in reversed(context):
            nodes = [loop.holding(nodes)]
        return sum(self._sequence(nodes, typical)[1]) / iterations

    def _sequence(self, nodes: Sequence[Node], typical: Typical) -> tuple[_Uses, list[float]]:
        """What the nodes touch, and what that costs at each cache."""
        parts = [self._node(node, typical) for node in nodes]
        if len(parts) == 1:
            return parts[0]
        uses = [use for own, _ in parts for use in own]
        amount = self._amount(uses)
        return uses, [
            _fetch(amount, cache)
            if amount.lines <= cache.lines
            else sum(costs[k] for _, costs in parts)
            for k, cache in enumerate(self._caches)
        ]

    def _node(self, node: Node, typical: Typical) -> tuple[_Uses, list[float]]:
        if isinstance(node, Statement):
            uses: _Uses = [(ref, {}) for ref, _ in node.refs if ref.subscripts]
            return uses, [_fetch(self._amount(uses), cache) for cache in self._caches]
        inner, costs = self._sequence(node.body, typical.inside(node))
        var, extent = node.strips.lane if node.strips else node.var, typical.extent(node)
        uses = [
            (ref, {**spans, var: extent} if var in ref.variables else spans) for ref, spans in inner
        ]
        each, whole, trips = self._amount(inner), self._amount(uses), extent / node.step
        rows = self._amount([use for use in inner if var in use[0].variables]).runs
        if rows > _STREAMS:  # Each iteration advances along very many rows, a line at a time.
            whole = _Amount(whole.lines, max(whole.runs, min(rows * trips, whole.lines)))
        return uses, [
            _fetch(whole, cache) if each.lines <= cache.lines else trips * cost
            for cache, cost in zip(self._caches, costs, strict=True)
        ]

    def _amount(self, uses: _Uses) -> _Amount:
        largest: dict[Array, _Amount] = {}
        for ref, spans in uses:
            if (key := (ref, *spans.items())) not in self._amounts:
                self._amounts[key] = self._of_ref(ref, spans)
            amount = self._amounts[key]
            largest[ref.array] = max(largest.get(ref.array, amount), amount)
        return _Amount(
            sum(a.lines for a in largest.values()), sum(a.runs for a in largest.values())
        )

    def _of_ref(self, ref: Ref, spans: dict[Var, float]) -> _Amount:
        extents = []
        for form in ref.subscripts:
            slopes = {var: factor for var, factor in form.terms if var in spans}
            for atom, _ in form.terms:
                if isinstance(atom, Product):
                    slopes |= {var: _LONG_ROW for var in atom.factors if var in spans}
            extent = 1.0
            for slope, span in sorted(
                (abs(slopes[var]), spans[var]) for var in spans if var in slopes
            ):
                if slope > max(extent, 16):  # The rows of a flattened array.
                    extents.append(span)
                else:
                    extent += slope * max(span - 1, 0)
            extents.append(extent)
        *rows, last = extents
        sizes = ref.array.sizes
        while rows and len(extents) == len(sizes) and sizes[len(rows)].value == extents[len(rows)]:
            last *= rows.pop()
        cell = (ref.array.element.width or self._index_bits) / 8
        return _Amount(prod(rows) * max(1.0, last * cell / _LINE + 0.5), prod(rows))


def _fetch(amount: _Amount, cache: _Cache) -> float:
    return amount.lines * cache.per_line + amount.runs * cache.per_run
