"""Which constant expressions to hoist: one decision for each value, made once, with its reason.

Subclass `ConstantPolicy` or `CostPolicy`, and pass the class as `Options.constant_policy`. The
oracle overrules a decision that cannot be carried out, so no policy can make a program wrong.
"""

from __future__ import annotations

from collections import Counter
from enum import Enum
from functools import cached_property
from typing import NamedTuple

from hoistery.analysis.constants import ConstantExpressions, Expression
from hoistery.analysis.globals import is_private
from hoistery.analysis.work import bytes_of, work_of
from hoistery.ir.mirror import Op, Value

_MAX_WORK = 1 << 36
"""Seconds of start-up, for a value that the program may never have needed."""
_SPLAT_BYTES = 4096
"""The most that a splat counts for: it takes no room in the file, and often none in memory."""


class Choice(Enum):
    UNDECIDED = "undecided"
    ENABLE = "enable"
    DISABLE = "disable"


class Decision(NamedTuple):
    outcome: Choice
    reason: str = ""

    @staticmethod
    def enable(reason: str) -> Decision:
        return Decision(Choice.ENABLE, reason)

    @staticmethod
    def disable(reason: str) -> Decision:
        return Decision(Choice.DISABLE, reason)


UNDECIDED = Decision(Choice.UNDECIDED)
_NO_ESCAPE = Decision.disable("nothing that stays in the function uses it")
_UPDATED = Decision.disable("it is updated in place, so a constant would have to be copied")


class ConstantPolicy:
    """Hoists every leaf that has a legal escape."""

    adapts_operands = False
    """Whether the pass may also give linalg ops better constant operands, at level 2."""

    def __init__(self, analysis: ConstantExpressions) -> None:
        self.analysis = analysis
        self.oracle = analysis.oracle
        self.options = analysis.facts.options
        self._decisions: dict[Value, Decision] = {}
        self._stays: dict[Expression, bool] = {}
        self._escapes: dict[Value, list[Op]] = {}

    def decide_locally(self, value: Value) -> Decision:
        """Asked first, for every constant value. It can rely on no other decision."""
        reason = self.oracle.why_no_leaf(self.analysis.expressions[value])
        return UNDECIDED if reason is None else Decision.disable(reason)

    def decide(self, value: Value) -> Decision:
        """Asked once the fate of all consumers is known, and again while it stays undecided."""
        if not (users := self.escapes(value)):
            return _NO_ESCAPE
        if not all(self.oracle.may_take_hoisted(user, value) for user in users):
            return _UPDATED
        return self.weigh(value)

    def weigh(self, value: Value) -> Decision:
        """The last word on a leaf that has a legal escape."""
        return Decision.enable("it is a constant expression")

    def is_too_large_to_print(self, value: Value) -> bool:
        """Whether an enabled value should go to an initializer even if it can be evaluated."""
        return False

    def decision(self, value: Value) -> Decision:
        return self._decisions.get(value, UNDECIDED)

    def escapes(self, value: Value) -> list[Op]:
        """The users that stay in the function. Known once `decide` is asked about `value`."""
        if (users := self._escapes.get(value)) is None:
            owner, stays = self.analysis.owner, self._stays
            users = self._escapes[value] = [
                user for user in value.users if (of := owner(user)) is None or stays.get(of)
            ]
        return users

    def run(self) -> None:
        """Decide everything. With answers that are never undecided, this is two sweeps."""
        expressions = self.analysis.expressions
        for value in expressions:
            self._record(value, self.decide_locally(value))
        waiting = dict.fromkeys(self.analysis.in_order, 0)
        for expression in waiting:
            for value in expression.inputs:
                waiting[expressions[value]] += 1
        ready = [expression for expression, consumers in waiting.items() if not consumers]
        while ready:
            deferred, decided = [], len(self._decisions)
            while ready:
                if not self._settle(expression := ready.pop()):
                    deferred.append(expression)
                    continue
                for value in expression.inputs:
                    waiting[producer := expressions[value]] -= 1
                    if not waiting[producer]:
                        ready.append(producer)
            if len(self._decisions) == decided:
                for value in (value for expression in deferred for value in expression.values):
                    self._decisions.setdefault(value, Decision.disable("it was never decided"))
            ready = deferred

    def _settle(self, expression: Expression) -> bool:
        stays, settled = False, True
        for value in expression.values:
            if value not in self._decisions:
                self._record(value, self.decide(value))
            outcome = self.decision(value).outcome
            settled &= outcome is not Choice.UNDECIDED
            if outcome is Choice.DISABLE and expression.inputs and self.escapes(value):
                stays = True
        if settled:
            self._stays[expression] = stays
        return settled

    def _record(self, value: Value, decision: Decision) -> None:
        if decision.outcome is Choice.ENABLE:
            veto = self.oracle.why_not_replaced(value, self.analysis)
            self._decisions[value] = decision if veto is None else Decision.disable(veto)
        elif decision.outcome is Choice.DISABLE:
            self._decisions[value] = decision


class Gain(NamedTuple):
    """What goes if a value is hoisted. A producer is split evenly among those that need it."""

    work: float
    """In additions, for each call."""
    freed: float
    """The bytes of roots."""


class CostPolicy(ConstantPolicy):
    """The default: weighs the work saved against the bytes added.

    A value must save `min_constant_work`. The bytes that it adds, over those of the roots that die
    with it, are paid for at `constant_work_per_byte`, or else out of `constant_allowance`, which
    the whole program shares.
    """

    adapts_operands = True

    def __init__(self, analysis: ConstantExpressions) -> None:
        super().__init__(analysis)
        self._allowance: float = self.options.constant_allowance
        self._stored: set[Value] = set()
        self._room_in_file: float = self._allowance
        self._unprinted: set[Value] = set()

    def weigh(self, value: Value) -> Decision:
        first, options = self.analysis.first_equal(value), self.options
        if first in self._stored:
            return Decision.enable("an equal value is stored anyway")
        work, freed = self.gain(value)
        if work < options.min_constant_work:
            return Decision.disable(f"it would save only about {work:.0f} operations")
        if self._longest[first] > _MAX_WORK:
            return Decision.disable("computing it would delay start-up too much")
        added = max(0.0, bytes_of(value.type) - freed)
        balance = f"about {work:.0f} operations a call for {added:.0f} more bytes"
        if work < added * options.constant_work_per_byte:
            if added > self._allowance:
                return Decision.disable(f"it would save {balance}")
            self._allowance -= added
        self._stored.add(first)
        if added > self._room_in_file:
            self._unprinted.add(first)
        else:
            self._room_in_file -= added
        return Decision.enable(f"it saves {balance}")

    def is_too_large_to_print(self, value: Value) -> bool:
        """The file grows by no more than the allowance, however much work is saved."""
        return self.analysis.first_equal(value) in self._unprinted

    def gain(self, value: Value) -> Gain:
        return self._gains[self.analysis.first_equal(value)]

    @cached_property
    def _distinct(self) -> dict[Expression, tuple[int, list[Value]]]:
        """One of each set of equal expressions, with its own work and its distinct inputs."""
        analysis, first = self.analysis, self.analysis.first_equal
        return {
            each: (
                sum([work_of(op, analysis.facts) for op in each.ops]),
                [*dict.fromkeys(map(first, each.inputs))],
            )
            for each in analysis.in_order
            if first(each.values[0]) is each.values[0]
        }

    @cached_property
    def _longest(self) -> dict[Value, int]:
        """The work along the costliest path to each value."""
        longest: dict[Value, int] = {}
        for expression, (work, inputs) in self._distinct.items():
            work += max([longest[value] for value in inputs], default=0)
            for value in expression.values:
                longest[value] = work
        return longest

    @cached_property
    def _gains(self) -> dict[Value, Gain]:
        analysis, sharers = self.analysis, dict[Value, int]()
        for _, inputs in self._distinct.values():
            for value in inputs:
                sharers[value] = sharers.get(value, 0) + 1
        copies: Counter[Value] = Counter()
        for value in analysis.expressions:
            first = analysis.first_equal(value)
            if first is not value:
                copies[first] += 1
            if first in sharers and not all(map(analysis.owner, value.users)):
                del sharers[first]  # It stays, whatever becomes of the expressions that use it.
        gains: dict[Value, Gain] = {}
        for expression, (own, inputs) in self._distinct.items():
            work, freed = float(own), 0.0
            if expression.is_root:
                freed = self._root_bytes(expression, copies.get(expression.values[0], 0))
            for value in inputs:
                if count := sharers.get(value):
                    work += gains[value].work / count
                    freed += gains[value].freed / count
            for value in expression.values:
                gains[value] = Gain(work / len(expression.values), freed / len(expression.values))
        return gains

    def _root_bytes(self, root: Expression, copies: int) -> float:
        """An inline literal counts as often as the file spells it out."""
        size = bytes_of(root.values[0].type)
        if size > _SPLAT_BYTES and self.analysis.facts.constant(root.values[0]) is not None:
            return _SPLAT_BYTES
        if definition := self.analysis.globals.read_by(root.op):
            return size if is_private(definition) else 0
        literal = self.analysis.globals.literal(root.op) if copies else None
        return size * (1 + copies) if literal and not literal.is_resource else size
