"""Values that cannot be poison, and so may be branched on or divided by in a new place."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from hoistery.domains import transfer
from hoistery.ir.mirror import Op, Value
from hoistery.semantics import integers

if TYPE_CHECKING:
    from hoistery.analysis.facts import Facts

_STEPS = 48
_KEEP_DEFINED = frozenset(
    """affine.apply affine.min affine.max affine.delinearize_index vector.broadcast vector.vscale
    vector.step vector.shape_cast memref.dim memref.rank tensor.dim tensor.rank tensor.splat
    util.assume.int linalg.index""".split()  # noqa: SIM905
)


def known_not_poison(value: Value, facts: Facts, at: Op | None = None) -> bool:
    """Arguments are not poison, by the contract. What is loaded from memory may be.

    With `at`, neither is a value that a branch or an assert has tested on the way there.
    """
    tested = at and facts.ranges.conditions.at(at)
    pending, seen = [value], set()
    for _ in range(_STEPS):
        if not pending:
            return True
        each = pending.pop()
        if each in seen or (tested and (each in tested.comparisons or each in tested.truths)):
            continue
        seen.add(each)
        if (inputs := _inputs(each, facts)) is None:
            return False
        pending += inputs
    return False


def _inputs(value: Value, facts: Facts) -> Sequence[Value] | None:
    """The values that must be defined for `value` to be. None if that is not enough."""
    op = value.op
    if op is None:
        if facts.aliases.is_argument(value) or facts.counter(value):
            return ()
        return facts.sources(value)
    described = facts.describe(op)
    is_id = op.name.startswith("gpu.") and not op.operands
    is_declared = any(index == value.index for index, _, _ in described.ranges)
    if described.constant or is_declared or is_id or op.name == "test.with_bounds":
        return ()
    if op.name in _KEEP_DEFINED:
        # The size of a buffer or tensor is defined even if its elements are not.
        return [v for v in op.operands if v.type.kind not in ("memref", "tensor")]
    if mnemonic := integers.MNEMONICS.get(op.name):
        return op.operands if _keeps_defined(op, mnemonic, facts) else None
    return facts.sources(value) if op.regions else None


def _keeps_defined(op: Op, mnemonic: str, facts: Facts) -> bool:
    if "isExact" in op.attributes or "nonNeg" in op.attributes:
        return False
    shifts, flagged = mnemonic in ("shli", "shrui", "shrsi"), any(integers.overflow_flags(op))
    if flagged and mnemonic not in ("addi", "subi", "muli"):
        return False
    if not (shifts or flagged):
        return True
    left, right = map(facts.ranges.of, op.operands)
    if shifts:
        return right.umax < right.width
    return not transfer.may_overflow(mnemonic, left, right, *integers.overflow_flags(op))
