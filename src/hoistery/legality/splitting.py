"""The part of a loop in which some choices are always made alike.

A choice is settled where certain linear forms are not negative. The variables of inner loops are
replaced by their worst bounds, which leaves forms in the loop's own variable and in invariants:
each bounds the variable on one side, or does not involve it. All this is arithmetic on unbounded
integers, which the machine's matches while no invariant exceeds `limit`. That is tested at run time
unless ranges prove it.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from hoistery.analysis.expansion import Expansion, safe_magnitude
from hoistery.analysis.facts import Facts
from hoistery.analysis.forms import values_in
from hoistery.analysis.loops import counters_of
from hoistery.analysis.poison import known_not_poison
from hoistery.domains.linear import Linear
from hoistery.ir.mirror import Op, Value
from hoistery.legality.verdict import YES, No, Reason, Verdict
from hoistery.semantics.structure import Counter

_LEAST_LIMIT = 1 << 16
_MAX_STEP = 1 << 12


def may_cut(loop: Op, body: list[Op], facts: Facts) -> bool:
    """Whether copies of `loop` can share out the values of its last counter."""
    if not (counters := counters_of(loop, facts)) or facts.on_accelerator(loop):
        return False
    counter = counters[-1]
    step = facts.forms.of(counter.step).value
    if not counter.signed or not step or not 0 < step <= _MAX_STEP:
        return False
    if counter.variable.type.width not in (0, 32, facts.options.index_bits):
        return False
    if (len(counters) > 1 or loop.name == "affine.parallel") and loop.results:
        return False
    return all(facts.describe(op).copyable and not op.skipped for op in body)


@dataclass
class Interior:
    loop: Op
    counter: Counter
    windows: dict[Value, Counter]
    """The inner loops to look through, outermost first."""
    facts: Facts
    limit: int
    constraints: dict[Linear, None] = field(default_factory=dict)
    """None of these is negative in the interior."""
    atoms: dict[Any, None] = field(default_factory=dict)
    """The invariants that must be within `limit`, as must the loop's bounds."""

    def worst_case(self, form: Linear, expansion: Expansion) -> Linear:
        """A form without the variables of the windows, which is never greater."""
        for variable, window in reversed(self.windows.items()):
            if factor := form.coefficient(variable):
                end = (
                    expansion.of(window.lower[0])
                    if factor > 0
                    else expansion.of(window.upper[0]) - 1
                )
                form += (end - Linear.of(variable)) * factor
        return form

    def narrow(self, constraints: Iterable[Linear], expansion: Expansion) -> Verdict:
        """Leave out the iterations in which a constraint may fail, if they can be told apart."""
        forms = [self.worst_case(form, expansion) for form in constraints]
        if any(not form.terms and form.constant < 0 for form in forms):
            return No(Reason.UNPROFITABLE)
        for form in forms:  # With room for the sums that find the cuts.
            expansion.fitting(form, self.facts.options.index_bits - 3)
        # The bounds of a window have conditions too, so the list grows while it is read.
        conditions = [self.worst_case(form, expansion) for form in expansion.conditions]
        atoms = dict.fromkeys(atom for form in forms + conditions for atom, _ in form.terms)
        atoms.pop(self.counter.variable, None)
        limit = safe_magnitude(conditions, self.limit)
        if expansion.failed or limit < _LEAST_LIMIT:
            return No(Reason.UNSUPPORTED)
        for value in (value for atom in atoms for value in values_in(Linear.of(atom))):
            if not (verdict := self._is_at_hand(value)):
                return verdict
        self.limit = limit
        self.atoms.update(atoms)
        self.constraints.update(dict.fromkeys(form for form in forms if form.terms))
        return YES

    def _is_at_hand(self, value: Value) -> Verdict:
        loop, facts = self.loop, self.facts
        if value.owner is loop.body and facts.counter(value):  # Another of a parallel loop's.
            return YES
        if not value.is_visible_at(loop):
            return No(Reason.VARIES, value.op or value.block.parent)
        if value.type.width > facts.options.index_bits:
            return No(Reason.UNSUPPORTED, value.op)
        is_bound = value in (*self.counter.lower, *self.counter.upper)
        if not value.type.is_integer or is_bound or known_not_poison(value, facts, loop):
            return YES
        return No(Reason.CONDITIONAL, value.op, "it depends on this value, which may be poison")
