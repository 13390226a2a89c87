"""Whether removing a load, a store or a copy pays for what it costs."""

from hoistery.analysis.facts import Facts
from hoistery.analysis.loops import trip_count
from hoistery.ir.mirror import Op, Value
from hoistery.legality.verdict import Disjoint, Guard
from hoistery.semantics.description import OPEN

_RUNS_PER_GUARD = 16
"""A test of two buffers costs about as much as this many loads that hit the cache."""


def loop_to_guard(op: Op, guards: tuple[Guard, ...], facts: Facts) -> Op | None:
    """The innermost loop around `op`, if `op` runs often enough for each run of the guards."""
    sides = [s for g in guards if isinstance(g, Disjoint) for s in g if isinstance(s, Value)]
    innermost, runs = None, 1
    for around in op.ancestors():
        described = facts.describe(around)
        if described.regions not in OPEN or any(side.is_inside(around) for side in sides):
            break
        if described.loop:
            innermost = innermost or around
            trips = [trip_count(counter, facts) for counter in described.loop.counters] or [None]
            for count in trips:
                if count is None:
                    return innermost
                runs *= count
    return innermost if runs >= _RUNS_PER_GUARD * len(guards) else None
