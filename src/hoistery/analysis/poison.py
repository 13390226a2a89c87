"""Values that cannot be poison, and so may be branched on or divided by in a new place."""

from hoistery.analysis.facts import Facts
from hoistery.ir.mirror import Op, Value

_STEPS = 32
_KEEP_DEFINED = frozenset(
    """addi subi muli andi ori xori minsi maxsi minui maxui cmpi extsi extui trunci select
    index_cast index_castui divsi divui remsi remui ceildivsi ceildivui floordivsi
    add sub mul and or xor mins maxs minu maxu cmp casts castu divs divu rems remu
    apply min max broadcast splat dim rank vscale""".split()  # noqa: SIM905
)
_DIALECTS = ("arith", "index", "affine", "vector", "memref", "tensor")


def known_not_poison(value: Value, facts: Facts) -> bool:
    """Arguments are not poison, by the contract. What is loaded from memory may be."""
    pending = [value]
    for _ in range(_STEPS):
        if not pending:
            return True
        each = pending.pop()
        if each.type.kind in ("memref", "tensor") and each is not value:
            if not facts.aliases.is_argument(each) and each.op and not _is_source(each.op, facts):
                pending += [v for v in each.op.operands if v.type.kind != "float"]
        elif each.op is None:
            if not (facts.aliases.is_argument(each) or facts.counter(each)):
                return False
        elif not _is_source(each.op, facts):
            if not _keeps_defined(each.op):
                return False
            pending += each.op.operands
    return False


def _is_source(op: Op, facts: Facts) -> bool:
    described = facts.describe(op)
    is_id = op.name.startswith("gpu.") and not op.operands
    return described.constant or bool(described.ranges) or is_id


def _keeps_defined(op: Op) -> bool:
    dialect, _, mnemonic = op.name.partition(".")
    if dialect not in _DIALECTS or mnemonic not in _KEEP_DEFINED:
        return False
    flags = str(op.attr("overflowFlags", "none"))
    return "none" in flags and "isExact" not in op.attributes and "nonNeg" not in op.attributes
