"""Carrying one more value through a loop or a branch."""

from collections.abc import Sequence

from hoistery.ir import attributes
from hoistery.ir.mirror import Op, Value
from hoistery.rewrite.context import Context

LOOPS = ("scf.for", "affine.for", "scf.while")
BRANCHES = ("scf.if", "affine.if", "scf.index_switch")


def carry(loop: Op, initial: Value, context: Context) -> tuple[list[Value], Value]:
    """Add an `iter_arg`, and give its argument in each region and the loop's new result.

    Follow it with `hand_on` for each region.
    """
    editor = context.editor
    with editor.as_one_change(loop, *(block.terminator for block in loop.blocks())):
        _count_inits(loop, 1, context)
        arguments = [editor.add_argument(block, initial.type) for block in loop.blocks()]
        for block, argument in zip(loop.blocks(), arguments, strict=True):
            editor.set_operands(block.terminator, [*block.terminator.operands, argument])
        result = editor.add_result(loop, initial.type)
        editor.set_operands(loop, [*loop.operands, initial])
    return arguments, result


def hand_on(loop: Op, region: int, value: Value, context: Context) -> None:
    """Make a region of `loop` yield `value` for the `iter_arg` added last."""
    end = loop.regions[region][0].terminator
    context.editor.set_operand(end, len(end.operands) - 1, value)


def merge(branch: Op, values: Sequence[Value], context: Context) -> Value:
    """A new result of `branch`, which is `values[k]` if region k ran. An empty region counts."""
    editor = context.editor
    for index, (region, value) in enumerate(zip(branch.regions, values, strict=True)):
        if region:
            end = region[0].terminator
            editor.set_operands(end, [*end.operands, value])
        else:
            end = editor.create(branch.body.terminator.name, [value], [], None, branch)
            editor.insert(end, editor.add_block(branch, index))
    return editor.add_result(branch, values[0].type)


def drop_if_unchanged(result: Value, context: Context) -> bool:
    """Remove a result of a counted loop or of a branch, if it is always one value from outside."""
    op, editor, position = result.op, context.editor, result.index
    assert op is not None
    loop = context.facts.describe(op).loop
    arguments = [loop.carried[position]] if loop else []
    sources = dict.fromkeys(s for s in context.facts.sources(result) or () if s not in arguments)
    source, *others = sources
    if others or source.is_inside(op):
        return False
    for value in (result, *arguments):
        editor.replace_uses(value, source)
    ends = [block.terminator for block in op.blocks()]
    with editor.as_one_change(op, *ends):
        for holder in [*ends, op] if loop else ends:
            index = len(holder.operands) - len(op.results) + position
            editor.set_operands(holder, holder.operands[:index] + holder.operands[index + 1 :])
        _count_inits(op, -1, context)
        for value in (result, *arguments):
            editor.remove(value)
    return True


def _count_inits(loop: Op, change: int, context: Context) -> None:
    if "operandSegmentSizes" in loop.attributes:
        *bounds, inits = loop.attr("operandSegmentSizes")
        sizes = attributes.segments(*bounds, inits + change)
        context.editor.set_attribute(loop, "operandSegmentSizes", sizes)


def wrap_in_run_test(loop: Op, context: Context) -> Op:
    """Put a counted loop, whose `inits` are known, in a branch that is taken if its body runs."""
    described = context.facts.describe(loop).loop
    assert described is not None and described.inits is not None
    builder = context.before(loop)
    branch = builder.branch(builder.runs(described.counters), [r.type for r in loop.results])
    for old, new in zip(loop.results, branch.results, strict=True):
        context.editor.replace_uses(old, new)
    taken = builder.arm(branch)
    context.editor.move_before(loop, taken.anchor)
    if loop.results:
        taken.yields(loop.results)
        builder.arm(branch, 1).yields(described.inits)
    return branch
