"""Replacing an op with what it chooses or gives, or with a cheaper one, once that is known."""

from hoistery.analysis.choices import REMAINDERS, TRANSFERS, clamped
from hoistery.ir import attributes, types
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


def make_constant(op: Op, number: int, context: Context) -> None:
    context.discard(op, [context.before(op).constant(number, op.result.type)])


def keep_operand(op: Op, position: int, context: Context) -> None:
    context.discard(op, [op.operands[position]])


def rename(op: Op, name: str, context: Context) -> None:
    context.editor.transmute(op, name, op.operands, {})


def narrow(op: Op, mnemonic: str, context: Context) -> None:
    """Do an unsigned op in 32 bits."""
    builder = context.before(op)
    result = builder.arith(mnemonic, *(builder.cast(v, types.I32) for v in op.operands))
    context.discard(op, [builder.cast(result, op.result.type, signed=False)])


def jump(op: Op, way: int, context: Context) -> None:
    """Make a `cf.cond_br` always go to one successor."""
    operands, editor = op.operand_groups()[1 + way], context.editor
    with editor.as_one_change(op):
        editor.set_successors(op, [op.successors[way]])
        editor.transmute(op, "cf.br", operands, {})


def erase_unreachable_blocks(op: Op, context: Context) -> None:
    for region in filter(None, op.regions):
        reached = context.facts.graphs.of(region).rank
        if unreachable := [block for block in region if block not in reached]:
            context.editor.erase_blocks(unreachable)
