"""The direct dependences on memory, from one sweep in the order of execution.

An edge is left out if a write that is sure to come between its ends covers either of them, and a
read after a read if another read does. A path of edges then stands for it. Some programs have
quadratically many direct edges, so the sweep has a budget that grows with the program.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator
from itertools import islice
from typing import TypeVar

from hoistery.analysis.accesses import Access, AccessSet
from hoistery.analysis.aliases import Base
from hoistery.analysis.graph.edges import Edge, edge_of
from hoistery.analysis.graph.order import Cycle
from hoistery.analysis.graph.pairs import Pairs
from hoistery.domains.footprint import Footprint

Item = TypeVar("Item")
_SPARE_LOOKS = 20_000


class Budget:
    """Each search has `share` looks of its own, and may use what others have left."""

    def __init__(self, share: int) -> None:
        self._share, self._left = share, _SPARE_LOOKS
        self.was_enough = True

    def begin_search(self) -> None:
        self._left += self._share

    def take(self, items: Iterator[Item]) -> list[Item]:
        taken = list(islice(items, self._left + 1))
        if len(taken) > self._left:
            self.was_enough = False
            taken.pop()
        self._left -= len(taken)
        return taken


class _Live:
    """Accesses that later ones may depend on directly, grouped by their cells, oldest first."""

    def __init__(self, pairs: Pairs, budget: Budget) -> None:
        self._pairs, self._budget = pairs, budget
        self._leaders = AccessSet(pairs.facts)
        self._leader_of: dict[tuple[Base, Footprint | None], Access] = {}
        self.groups: dict[Access, list[Access]] = {}
        self.retired: set[Access] = set()

    def add(self, access: Access, cells: Access | None = None) -> None:
        cells = cells or access
        leader = self._leader_of.setdefault((cells.base, cells.footprint), cells)
        if leader not in self.groups:
            self.groups[leader] = []
            self._leaders.add(leader)
        self.groups[leader].append(access)

    def near(self, access: Access) -> list[Access]:
        """The leaders of the groups that may overlap `access`."""
        if not self.groups:
            return []
        self._budget.begin_search()
        return self._budget.take(self._leaders.overlapping(access))

    def since(self, leaders: list[Access], horizon: int) -> list[Access]:
        """The members from op number `horizon` on. If the budget is short, the newest."""
        number = self._pairs.order.number
        groups = [g for g in map(self.groups.get, leaders) if g and number[g[-1].op] >= horizon]

        def older() -> Iterator[Access]:
            for group in groups:
                for index in range(len(group) - 2, -1, -1):
                    if number[group[index].op] < horizon:
                        break
                    yield group[index]

        newest = [group[-1] for group in groups]
        return newest + self._budget.take(older()) if any(g[1:2] for g in groups) else newest

    def retire(self, leaders: list[Access], cover: Access) -> None:
        """Drop what `cover` covers, and is sure to run after."""
        for leader in leaders if cover.must else ():
            if (group := self.groups.get(leader)) and self._pairs.covers(cover, leader):
                while group and group[-1].op.ancestor_in(cover.op.block) is not None:
                    self.retired.add(group.pop())
                if not group:
                    self._leaders.remove(leader)
                    del self.groups[leader], self._leader_of[leader.base, leader.footprint]


class Sweep:
    def __init__(self, pairs: Pairs) -> None:
        self._pairs, self._number = pairs, pairs.order.number
        self._near, self._carried = Budget(6), Budget(1)
        self._writes = _Live(pairs, self._near)
        self._reads = _Live(pairs, self._near)
        self._last_reads = _Live(pairs, self._near)
        self._horizons: dict[Access, int] = {}
        """For each access so far, the number of the last op that is sure to have overwritten it."""
        self._accesses: list[Access] = []
        self.edges: list[Edge] = []
        ends: dict[int, list[Cycle]] = {}
        for cycle in pairs.order.cycles:
            ends.setdefault(cycle.end - 1, []).append(cycle)
        for op, number in self._number.items():
            if accesses := pairs.accesses(op):
                self._visit(accesses)
            for cycle in ends.get(number, ()):
                self._carry(cycle)

    @property
    def complete(self) -> bool:
        return self._near.was_enough and self._carried.was_enough

    def _visit(self, accesses: list[Access]) -> None:
        covered = [(access, self._link(access)) for access in accesses]
        for access, places in covered:
            for live, leaders in places:
                live.retire(leaders, access)
        for access in accesses:
            for live in (self._writes,) if access.modifies else (self._reads, self._last_reads):
                live.add(access)
        self._accesses += accesses

    def _link(self, access: Access) -> list[tuple[_Live, list[Access]]]:
        """Add the edges into `access`. Gives the groups that it may retire."""
        pairs, writes = self._pairs, self._writes.near(access)
        horizon = -1
        for leader in writes:
            last = self._writes.groups[leader][-1]
            if pairs.covers(last, access) and pairs.order.dominates(last.op, access.op):
                horizon = max(horizon, self._number[last.op])
        self._horizons[access] = horizon
        live_reads = self._reads if access.modifies else self._last_reads
        reads = live_reads.near(access)
        for earlier in self._writes.since(writes, horizon) + live_reads.since(reads, horizon + 1):
            if pairs.order.may_precede(earlier.op, access.op):
                self.edges.append(edge_of(earlier, access, pairs.known_to_meet(earlier, access)))
        if not access.modifies:
            return [(live_reads, reads)]
        last_reads = self._last_reads.near(access) if reads else []
        return [(self._writes, writes), (live_reads, reads), (self._last_reads, last_reads)]

    def _carry(self, cycle: Cycle) -> None:
        """Link what is live at the end of an iteration to what is exposed in the next."""
        pairs = self._pairs
        start = bisect_left(self._accesses, cycle.start, key=lambda a: self._number[a.op])
        inside = self._accesses[start:]
        if not inside:
            return
        writes, reads = _Live(pairs, self._carried), _Live(pairs, self._carried)
        for access in inside:
            if access not in (self._writes if access.modifies else self._reads).retired:
                (writes if access.modifies else reads).add(access, pairs.widened(access, cycle))
        for access in inside:
            if self._horizons[access] >= cycle.start:
                continue
            cells = pairs.widened(access, cycle)
            for live in (writes, reads):
                for earlier in live.since(live.near(cells), 0):
                    if edge := pairs.across(earlier, access, cycle):
                        self.edges.append(edge)
