"""A transfer under `vector.mask` as one with a mask operand, which says what lanes it moves."""

from hoistery.analysis.choices import TRANSFERS
from hoistery.ir import attributes
from hoistery.ir.mirror import Op
from hoistery.rewrite.context import Context


def masked_transfer(op: Op) -> Op | None:
    if op.name != "vector.mask" or len(op.operands) != 1:
        return None
    inner = op.body.first
    return inner if inner is not None and inner.name in TRANSFERS and not inner.skipped else None


def unwrap(mask: Op, transfer: Op, context: Context) -> None:
    editor = context.editor
    *others, _ = transfer.attr("operandSegmentSizes")
    editor.move_before(transfer, mask)
    with editor.as_one_change(transfer):
        editor.set_operands(transfer, [*transfer.operands, *mask.operands])
        editor.set_attribute(transfer, "operandSegmentSizes", attributes.segments(*others, 1))
    editor.replace(mask, transfer.results)
