"""Which loop of a nest is worth splitting, and for which of its choices."""

from collections.abc import Iterable
from itertools import islice
from math import prod

from hoistery.analysis.choices import CLAMPS, REMAINDERS, Choice, clamped
from hoistery.analysis.facts import Facts
from hoistery.analysis.forms import values_in
from hoistery.analysis.loops import counters_of, trip_count, trip_counts
from hoistery.ir.mirror import Op, Value
from hoistery.policy.usual_choices import Bulk
from hoistery.semantics import integers
from hoistery.semantics.structure import Counter

LOOPS = ("scf.for", "affine.for", "scf.parallel", "affine.parallel")
MAX_LEVELS = 6
_MAX_WINDOW = 11
_LONG = 24
_HEAVY = 100
_MIN_TILE = 5


class SplittingPolicy:
    """For the last counter of `loop`, which holds the ops `body`."""

    def __init__(self, loop: Op, body: list[Op], facts: Facts) -> None:
        self._loop, self._body, self._facts = loop, body, facts
        self._counter = counters_of(loop, facts)[-1]
        around = (loop, *islice(loop.ancestors(), 2 * MAX_LEVELS))
        counters = [counter for op in around for counter in counters_of(op, facts)]
        self._outer = [each.variable for each in counters if each is not self._counter]
        self._inner = [(op, each) for op in body if op.regions for each in counters_of(op, facts)]
        self._bulk = Bulk(counters, facts)

    def is_long(self) -> bool:
        trips = trip_count(self._counter, self._facts)
        return trips is None or trips > _MAX_WINDOW

    def length_to_test(self, settled: Iterable[Op]) -> int | None:
        """For a loop that is entered often, perhaps with too little work to repay three loops."""
        loop, facts = self._loop, self._facts
        inner = [trip_count(counter, facts) for _, counter in self._inner]
        if None in inner or prod(count or 1 for count in inner) > _HEAVY:
            return None
        is_nested = any(op.name in LOOPS for op in islice(loop.ancestors(), MAX_LEVELS))
        *siblings, trips = trip_counts(loop, facts)
        if trips is not None or not (siblings or is_nested):
            return None
        # Tests become masks in vector code, but clamps and remainders become gathers.
        gathers = any(integers.MNEMONICS.get(op.name) in (*CLAMPS, *REMAINDERS) for op in settled)
        return _MAX_WINDOW + 1 if gathers else _LONG

    def windows(self) -> dict[Value, Counter]:
        """The inner loops to look through."""
        return {each.variable: each for op, each in self._inner if self._is_window(op, each)}

    def _is_window(self, loop: Op, counter: Counter) -> bool:
        """Whether it is short, or looks like the sum over a filter of a size given at run time."""
        if (trips := trip_count(counter, self._facts)) is not None:
            return counter.signed and trips <= _MAX_WINDOW
        transfers = (self._facts.describe(op).transfer for op in loop.inside())
        indices = (index for each in transfers if each and each.stored for index in each.indices)
        forms = map(self._facts.forms.of, indices)
        return counter.signed and all(counter.variable not in values_in(form) for form in forms)

    def usual_choice(self, op: Op, found: list[Choice], hint: bool | None) -> Choice | None:
        return self._bulk.choice(op, found, hint, self._counter.variable)

    def is_for_the_loop_around(self, choice: Choice) -> bool:
        """Whether this loop is a window, and the test is on its sum with an outer variable."""
        is_offset = any(
            form.coefficient(self._counter.variable) * form.coefficient(outer) > 0
            for form in choice.constraints
            for outer in self._outer
        )
        return is_offset and self._is_window(self._loop, self._counter)

    def is_worth_settling(self, op: Op, choice: Choice) -> bool:
        """It must follow a loop. A clamp that ends a tile is not: that nest is better whole."""
        facts, counter = self._facts, self._counter
        factors = {atom: factor for form in choice.constraints for atom, factor in form.terms}
        if counter.variable not in factors:
            return any(variable in factors for variable in self._outer)
        stride = abs(factors[counter.variable]) * facts.forms.of(counter.step).constant
        tiles = (each.name in LOOPS or facts.describe(each).structured for each in self._body)
        return not (clamped(op, facts) and stride >= _MIN_TILE and any(tiles))
