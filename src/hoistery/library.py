"""The analyses as a library: the questions that passes ask, under one name each."""

from __future__ import annotations

from functools import cached_property

from hoistery.analysis import matchers
from hoistery.analysis.accesses import Access
from hoistery.analysis.aliases import Base
from hoistery.analysis.constants import ConstantExpressions
from hoistery.analysis.facts import Facts
from hoistery.analysis.graph import DependenceGraph
from hoistery.analysis.loops import trip_count
from hoistery.domains.footprint import known_disjoint
from hoistery.domains.ranges import IntRange
from hoistery.errors import Position, StaleHandleError, UsageError
from hoistery.ir.mirror import Op, Value
from hoistery.ir.names import Names
from hoistery.legality import asking
from hoistery.legality.constants import ConstantOracle
from hoistery.legality.speculation import known_safe_at
from hoistery.legality.verdict import Verdict
from hoistery.pipeline import room_for_large_programs
from hoistery.policy import constants
from hoistery.semantics.description import Description

_on_deep_nests = room_for_large_programs()


class Analysis:
    """From `hoistery.analyze`, or `Analysis(context.facts)` in a pass, where it follows edits.

    A `known_` or `is_` answer of True is proved. A `may_` answer of False is proved.
    """

    def __init__(self, facts: Facts) -> None:
        self.facts = facts

    # Finding things

    @property
    def module(self) -> Op:
        return self.facts.program.module

    def functions(self) -> list[Op]:
        self._check(self.module)
        return self.facts.functions()

    def function(self, name: str) -> Op:
        for function in self.functions():
            if function.attr("sym_name") == name.removeprefix("@"):
                return function
        raise UsageError(f"there is no function '{name}' with a body")

    def ops(self, name: str | None = None, within: Op | None = None) -> list[Op]:
        """In the order of the text."""
        self._check(within := within or self.module)
        name_of = self.facts.program.name_of
        return [op for op in within.inside() if name is None or name_of(op) == name]

    def loops(self, within: Op | None = None) -> list[Op]:
        """The structured loops, outer ones first."""
        return [op for op in self.ops(None, within) if self.facts.describe(op).loop]

    def trip_count(self, loop: Op) -> int | None:
        """If it is a loop with one counter, and that is a constant."""
        held = self.describe(loop).loop
        return (
            trip_count(held.counters[0], self.facts) if held and len(held.counters) == 1 else None
        )

    def position(self, op: Op) -> Position:
        self._check(op)
        return self.facts.program.position(op)

    def name(self, value: Value) -> str:
        """As in the input, such as `%a`."""
        self._check(value)
        return self._names.of(value)

    @cached_property
    def _names(self) -> Names:
        return Names(self.facts.program)

    # Effects

    @_on_deep_nests
    def describe(self, op: Op) -> Description:
        self._check(op)
        return self.facts.describe(op)

    @_on_deep_nests
    def accesses(self, op: Op) -> list[Access]:
        """What `op` touches, with its regions and the functions that it calls."""
        self._check(op)
        return self.facts.effects.of(op)

    @_on_deep_nests
    def is_effect_free(self, op: Op) -> bool:
        """It touches nothing and always returns. It may be undefined for some operands."""
        self._check(op)
        return self.facts.effects.is_effect_free(op)

    @_on_deep_nests
    def is_init(self, op: Op) -> bool:
        """It writes, and running it again at once with the same operands would change nothing."""
        self._check(op)
        return asking.is_init(op, self.facts)

    @_on_deep_nests
    def is_safe_at(self, op: Op, place: Op) -> bool:
        """It would be defined just before `place`, even where it does not run now."""
        self._check(op, place)
        return known_safe_at(op, place, self.facts)

    @_on_deep_nests
    def conflicts(self, op: Op, within: Op) -> list[Op]:
        """The other ops inside `within` whose order with `op` may matter, in one iteration.

        It is a lookup, not a scan. For what different iterations share, see `dependences`.
        """
        self._check(within)
        accesses, summary = self.accesses(op), self.facts.effects.inside(within)
        found = (other.op for access in accesses for other in summary.conflicts(access))
        return [other for other in dict.fromkeys(found) if not op.contains(other)]

    @_on_deep_nests
    def can_hoist(self, op: Op, loop: Op, *, with_tests: bool = False) -> Verdict:
        """Whether `op` may move to just before `loop` with nothing else changed, or else why not.

        `with_tests` allows what `licm` adds: a test that the loop runs or that buffers are apart,
        and the move of a deallocation.
        """
        self._check(op, loop)
        if op is loop or not loop.contains(op) or not self.facts.describe(loop).loop:
            raise UsageError(f"this '{loop.name}' is no loop around the '{op.name}'")
        return asking.may_leave(op, loop, self.facts, with_tests=with_tests)

    # Aliases

    def root(self, view: Value) -> Base:
        """The buffer that a memref is a view of: a value, or the op that defines a global."""
        self._check(view)
        if view.type.kind != "memref":
            raise UsageError(f"expected a memref, not a value of type {view.type}")
        return self.facts.aliases.base(view)

    @_on_deep_nests
    def may_alias(self, a: Value, b: Value) -> bool:
        """Whether two memrefs may share a byte. Two disjoint tiles of one buffer do not."""
        if self.root(a) != self.root(b):
            return self.facts.aliases.may_alias(self.root(a), self.root(b))
        ranked, of = a.type.ranked and b.type.ranked, self.facts.views.of
        return not (ranked and known_disjoint(of(a), of(b), self.facts.prove))

    # Ranges

    def constant(self, value: Value) -> int | float | None:
        """The value of a scalar or splat constant."""
        self._check(value)
        return self.facts.constant(value)

    @_on_deep_nests
    def range(self, value: Value, at: Op | None = None) -> IntRange:
        """Of an integer that is not poison: everywhere, or just before `at`."""
        self._check(value, at or value)
        if value.type.kind == "memref" or not value.type.scalar.is_integer:
            raise UsageError(f"expected an integer, not a value of type {value.type}")
        return self.facts.ranges.of(value, at)

    @_on_deep_nests
    def known_nonzero(self, value: Value, at: Op | None = None) -> bool:
        self._check(value, at or value)
        return matchers.nonzero_unsigned(value, self.facts, at)

    @_on_deep_nests
    def known_nonnegative(self, value: Value, at: Op | None = None) -> bool:
        self._check(value, at or value)
        return matchers.nonnegative(value, self.facts, at)

    @_on_deep_nests
    def known_not_minus_one(self, value: Value, at: Op | None = None) -> bool:
        self._check(value, at or value)
        return matchers.not_minus_one(value, self.facts, at)

    # Whole functions and modules

    @_on_deep_nests
    def dependences(self, function: Op) -> DependenceGraph:
        self._check(function)
        return DependenceGraph(function, self.facts)

    @_on_deep_nests
    def constant_expressions(self) -> ConstantExpressions:
        """Which values are the same in every call. Ask again after an edit."""
        self._check(self.module)
        return ConstantExpressions(self.facts, ConstantOracle(self.facts))

    @_on_deep_nests
    def constant_decisions(self) -> constants.ConstantPolicy:
        """The policy of `hoist-constants` once it has run: ask it for a value's `decision`."""
        chosen = self.facts.options.constant_policy or constants.CostPolicy
        policy: constants.ConstantPolicy = chosen(self.constant_expressions())
        policy.run()
        return policy

    def _check(self, *handles: Op | Value) -> None:
        tables = self.facts.program.tables
        tables.require_fresh()
        for handle in handles:
            if not isinstance(handle, Op | Value):
                raise UsageError(f"expected an op or value of hoistery's, not {handle!r}")
            op = handle if isinstance(handle, Op) else handle.op or handle.block.parent
            if op.erased:
                raise StaleHandleError(f"this '{op.name}' has been erased")
            if op is not self.module and (
                not hasattr(op, "block") or op.block.tables is not tables
            ):
                raise StaleHandleError(f"this '{op.name}' belongs to another program")
