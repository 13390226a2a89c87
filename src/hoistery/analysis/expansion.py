"""Integers of any width as linear forms over ordinary, unbounded integers.

`Forms` is exact modulo a power of two, which is enough to compare addresses but not to order two
values. Here a form is the signed value itself, on the condition that certain forms fit their types.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from hoistery.analysis.facts import Facts
from hoistery.domains.linear import Linear
from hoistery.ir.mirror import Op, Value
from hoistery.semantics import integers
from hoistery.semantics.structure import Index, Size

_STEPS = 32


class Expansion:
    """Its forms have values and sizes for atoms. `known` gives the forms of some values."""

    def __init__(self, facts: Facts, known: Mapping[Value, Linear] | None = None) -> None:
        self._facts = facts
        self._known = known or {}
        self._steps = _STEPS
        self.conditions: list[Linear] = []
        """The forms given so far are right where none of these is negative."""
        self.failed = False
        """An affine expression was not linear, so the forms given are of no use."""

    def of(self, index: Index) -> Linear:
        if isinstance(index, int):
            return Linear(index)
        if isinstance(index, Size):
            form = self._facts.forms.of(index)
            if isinstance(form.atom, Value):
                return self.of(form.atom)
            return form if not form.terms or isinstance(form.atom, Size) else Linear.of(index)
        if isinstance(index, Linear):
            self.failed |= not _is_linear(index)
            return self.fitting(self._substituted(index), self._facts.options.index_bits)
        form, is_exact = self._expand(index)
        return form if is_exact else self.fitting(form, self._width(index))

    def fitting(self, form: Linear, width: int) -> Linear:
        """Add the condition that `form` is a signed integer of `width` bits."""
        atom, half = form.atom, 1 << (width - 1)
        if atom is None or self._width(atom) > width:
            self.conditions += [form + half, -form + (half - 1)]
        return form

    def _width(self, atom: Any) -> int:
        return (isinstance(atom, Value) and atom.type.width) or self._facts.options.index_bits

    def _substituted(self, form: Linear) -> Linear:
        return form.substitute(lambda a: self._expand(a)[0] if isinstance(a, Value) else None)

    def _expand(self, value: Value) -> tuple[Linear, bool]:
        """A form with the low bits of `value`, and whether it has the others too."""
        if value in self._known:
            return self._known[value], True
        if isinstance(constant := self._facts.constant(value), int):
            return Linear(constant), True
        self._steps -= 1
        found = self._result(value.op) if value.op and self._steps > 0 else None
        return found or (Linear.of(value), True)

    def _result(self, op: Op) -> tuple[Linear, bool] | None:
        mnemonic = integers.MNEMONICS.get(op.name)
        if mnemonic is None:
            linear = self._facts.describe(op).linear
            if isinstance(linear, Size):
                return self.of(linear), True
            is_affine = op.name == "affine.apply" and linear is not None and _is_linear(linear)
            return (self._substituted(linear), False) if linear and is_affine else None
        if mnemonic in ("addi", "subi", "muli", "shli"):
            return self._arithmetic(op, mnemonic)
        if mnemonic not in ("extsi", "extui", "trunci", "index_cast", "index_castui"):
            return None
        (source,) = op.operands
        if self._width(source) > self._width(op.result):
            return self._expand(source)[0], False
        keeps_value = "ui" not in mnemonic or self._facts.ranges.of(source).known_nonnegative
        return (self.of(source), True) if keeps_value else None

    def _arithmetic(self, op: Op, mnemonic: str) -> tuple[Linear, bool] | None:
        first, second = map(self._facts.constant, op.operands)
        if mnemonic == "muli" and first is None and second is None:
            return None
        if mnemonic == "shli" and not (second and 0 < second < self._width(op.result) - 1):
            return None
        # With `nsw` the result is exact or poison, and poison may be taken for anything.
        nsw = integers.overflow_flags(op)[0]
        left, right = (self.of(v) if nsw else self._expand(v)[0] for v in op.operands)
        if mnemonic in ("addi", "subi"):
            return left + right if mnemonic == "addi" else left - right, nsw
        return left * (right if mnemonic == "muli" else 1 << right.constant), nsw


def _is_linear(form: Linear) -> bool:
    return all(isinstance(atom, Value | Size) for atom, _ in form.terms)


def safe_magnitude(conditions: Iterable[Linear], most: int) -> int:
    """A power of two such that the conditions hold if no atom is further from zero; or zero."""
    for form in conditions:
        weight = sum(abs(factor) for _, factor in form.terms)
        if weight or form.constant < 0:
            most = min(most, form.constant // max(weight, 1))
    return 1 << (most.bit_length() - 1) if most > 0 else 0
