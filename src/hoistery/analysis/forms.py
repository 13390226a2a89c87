"""Index values as linear forms. Forms are exact modulo the width of `index`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from hoistery.analysis.memo import evaluate
from hoistery.domains.linear import Linear, Product, Quotient
from hoistery.ir.mirror import Value
from hoistery.semantics.structure import Index, Size

if TYPE_CHECKING:
    from hoistery.analysis.facts import Facts

_MAX_LEAVES = 12


class Forms:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._limit = 1 << (40 if facts.options.index_bits == 64 else 28)
        self.memo: dict[Value, Linear] = {}

    def of(self, index: Index) -> Linear:
        """Its atoms are values, sizes and strides, and products and quotients of those."""
        if isinstance(index, Value):
            return self.memo.get(index) or evaluate(
                index, self.memo, self._inputs, self._compute, Linear.of
            )
        if isinstance(index, int):
            return Linear(index)
        if isinstance(index, Size):
            return self._facts.views.of(index.value).axes[index.dim].count
        return index.substitute(self._leaf)

    def _leaf(self, atom: Any) -> Linear | None:
        return self.of(atom) if isinstance(atom, Value) else None

    def _inputs(self, value: Value) -> list[Value]:
        op = value.op
        return op.operands if op and isinstance(self._facts.describe(op).linear, Linear) else []

    def _compute(self, value: Value) -> Linear:
        if value.op is None or not value.type.is_integer:
            return Linear.of(value)
        if isinstance(constant := self._facts.constant(value), int):
            return Linear(constant) if abs(constant) < self._limit else Linear.of(value)
        if (linear := self._facts.describe(value.op).linear) is None:
            return Linear.of(value)
        form = self.of(linear)
        return form if _weight(form, self._limit) <= _MAX_LEAVES else Linear.of(value)


def _weight(form: Linear, limit: int) -> int:
    """The number of leaves; too many if a number is so large that sums of it could wrap."""
    weight = _MAX_LEAVES + 1 if abs(form.constant) >= limit else 0
    for atom, factor in form.terms:
        if abs(factor) >= limit:
            weight += _MAX_LEAVES
        if isinstance(atom, Quotient):
            weight += 1 + _weight(atom.dividend, limit) + _weight(atom.divisor, limit)
        else:
            weight += len(atom.factors) if isinstance(atom, Product) else 1
    return weight


def values_in(form: Linear) -> list[Value]:
    """The values that must be at hand to compute `form`."""
    found = (
        leaf if isinstance(leaf, Value) else getattr(leaf, "value", None) for leaf in form.leaves()
    )
    return [value for value in found if value is not None]
