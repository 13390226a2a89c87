"""Replacing an op whose choice is known with what it chooses."""

from hoistery.analysis.choices import REMAINDERS, TRANSFERS, clamped
from hoistery.ir import attributes
from hoistery.ir.mirror import Op
from hoistery.rewrite.context import Context
from hoistery.semantics import integers


def settle(op: Op, pick: int, context: Context, within: Op | None = None) -> None:
    """`pick` is that of a `Choice`. A comparison that lies outside `within` changes only there."""
    builder, mnemonic = context.before(op), integers.MNEMONICS.get(op.name)
    if op.regions:
        inline(op, 0 if pick else 1, context)
        return
    if op.name in TRANSFERS:
        inside = attributes.flags([True] * len(op.attr("in_bounds")))
        context.editor.set_attribute(op, "in_bounds", inside)
        return
    if mnemonic in REMAINDERS:
        value = builder.arith("subi", *op.operands) if pick else op.operands[0]
    elif parts := clamped(op, context.facts):
        value = builder.index(parts[pick])
    else:
        value = builder.constant(pick, op.result.type)
    if within is None or within.contains(op):
        context.discard(op, [value])
    else:
        users = [user for user in op.result.users if within.contains(user.parent)]
        context.editor.replace_uses(op.result, value, users)


def inline(branch: Op, region: int, context: Context) -> None:
    """Replace a branch with the ops of one of its regions, which may be empty."""
    results = []
    for block in branch.regions[region]:
        results = block.terminator.operands
        for op in block.ops[:-1]:
            context.editor.move_before(op, branch)
    context.discard(branch, results)
