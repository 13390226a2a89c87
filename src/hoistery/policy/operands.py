"""Which constant operands would suit a linalg op better."""

from hoistery.analysis.constant_parts import Part, loops_of
from hoistery.analysis.facts import Facts
from hoistery.analysis.work import bytes_of
from hoistery.ir.mirror import Op

_WORTH_A_LOAD = 10
"""A division costs more, and the arithmetic of dequantising less."""
_MAX_STACK_BYTES = 1 << 16


def is_worth_a_table(part: Part, facts: Facts) -> bool:
    if part.table.kind == "memref" and bytes_of(part.table) > _MAX_STACK_BYTES:
        return False
    return sum(facts.describe(op).cost for op in part.ops) >= _WORTH_A_LOAD


def better_order(op: Op, index: int, facts: Facts) -> list[int] | None:
    """For an input that a floating-point reduction reads across the output's rows: its dimensions.

    Such a sum cannot be vectorised along its own loop, but can be along the output's last.
    """
    loops = loops_of(op, facts)
    if loops is None or op.attr("operandSegmentSizes")[1] != 1 or not loops[-1]:
        return None
    row, along = loops[index], loops[-1][-1]
    if along not in row or row[-1] in loops[-1] or op.operands[-1].type.scalar.kind != "float":
        return None
    return sorted(range(len(row)), key=lambda dim: row[dim] == along)
