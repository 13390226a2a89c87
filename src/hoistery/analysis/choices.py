"""Ops that choose, such as comparisons and clamps, and the conditions that settle their choice."""

from __future__ import annotations

from typing import NamedTuple

from hoistery.analysis.expansion import Expansion
from hoistery.analysis.facts import Facts
from hoistery.domains.linear import Linear
from hoistery.ir.mirror import Op
from hoistery.semantics import integers
from hoistery.semantics.structure import Index, Size, Test

CLAMPS = ("minsi", "maxsi", "minui", "maxui")
REMAINDERS = ("remsi", "remui")
TRANSFERS = ("vector.transfer_read", "vector.transfer_write")


class Choice(NamedTuple):
    pick: int
    """The truth of a test, the position of what a clamp gives, or the quotient of a remainder.

    For a mask or a transfer it is 1: every lane takes part.
    """
    constraints: tuple[Linear, ...]
    """The op makes this choice where none of these, nor of the expansion's, is negative."""


def choices(op: Op, expansion: Expansion, facts: Facts) -> list[Choice]:
    found = _choices(op, expansion, facts)
    return [] if expansion.failed else found


def clamped(op: Op, facts: Facts) -> list[Index]:
    """What a minimum or maximum chooses among. Empty for any other op."""
    if integers.MNEMONICS.get(op.name) in CLAMPS:
        return list(op.operands)
    described = facts.describe(op)
    return list(described.least_of or described.greatest_of)


def _choices(op: Op, expansion: Expansion, facts: Facts) -> list[Choice]:
    mnemonic = integers.MNEMONICS.get(op.name, op.name)
    if mnemonic in TRANSFERS:
        return _in_bounds(op, expansion, facts)
    if mnemonic == "vector.create_mask":
        pairs = zip(op.operands, op.result.type.shape, strict=False)
        lanes = tuple(expansion.of(count) - (size or 0) for count, size in pairs)
        return [Choice(1, lanes)] if op.result.type.is_static and lanes else []
    if isinstance(test := facts.describe(op).test, Test):
        return _constrained(test, expansion)
    if not op.operands or not op.operands[0].type.is_integer:
        return []
    if mnemonic == "cmpi":
        return _compared(integers.predicate(op), *map(expansion.of, op.operands))
    if mnemonic in REMAINDERS:
        dividend, divisor = map(expansion.of, op.operands)
        return [
            Choice(k, (dividend - divisor * k, divisor * (k + 1) - dividend - 1)) for k in (0, 1)
        ]
    parts = [expansion.of(part) for part in clamped(op, facts)]
    sign, signs = 1 if "min" in mnemonic else -1, parts if mnemonic.endswith("ui") else []
    return [
        Choice(k, (*((other - part) * sign for other in parts if other is not part), *signs))
        for k, part in enumerate(parts)
    ]


def _compared(predicate: str, left: Linear, right: Linear) -> list[Choice]:
    if predicate in ("eq", "ne"):
        equal, gap = int(predicate == "eq"), right - left
        return [
            Choice(1 - equal, (gap - 1,)),
            Choice(1 - equal, (-gap - 1,)),
            Choice(equal, (gap, -gap)),
        ]
    if predicate[1] == "g":
        left, right = right, left
    strict, unsigned = int(predicate[2] == "t"), predicate[0] == "u"
    return [
        Choice(1, (right - left - strict, *[left] * unsigned)),
        Choice(0, (left - right - (1 - strict), *[right] * unsigned)),
    ]


def _constrained(test: Test, expansion: Expansion) -> list[Choice]:
    forms = [expansion.of(form) for form in test.forms]
    forms += [
        -form for form, is_equality in zip(forms, test.equalities, strict=True) if is_equality
    ]
    return [Choice(1, tuple(forms)), *(Choice(0, (-form - 1,)) for form in forms)]


def _in_bounds(op: Op, expansion: Expansion, facts: Facts) -> list[Choice]:
    transfer = facts.describe(op).transfer
    if transfer is None or not transfer.clipped:
        return []
    constraints = []
    for axis in transfer.clipped:
        dim, count, _ = transfer.axes[axis]
        assert dim is not None
        start = expansion.of(transfer.indices[dim])
        constraints += [
            start,
            expansion.of(Size(transfer.buffer, dim)) - start - expansion.of(count),
        ]
    return [Choice(1, tuple(constraints))]
