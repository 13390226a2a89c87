"""Cutting the iterations of a counted loop into consecutive loops, or into rows."""

from collections.abc import Sequence

from hoistery.ir import attributes
from hoistery.ir.mirror import Op, Value
from hoistery.ir.types import INDEX
from hoistery.rewrite import affine
from hoistery.rewrite.builder import Builder
from hoistery.rewrite.context import Context

BORDER = "hoistery.border"
"""Marks a loop over the few iterations at an edge, which is not worth reshaping again."""


def make_plain(loop: Op, context: Context) -> None:
    """Make the first three operands the bounds and step of the last counter, and the only one."""
    if loop.name.startswith("affine."):
        affine.lower(loop, context)
    if loop.name != "scf.parallel" or (outer := len(loop.body.arguments) - 1) == 0:
        return
    editor, groups = context.editor, loop.operand_groups()[:3]
    sizes = {"operandSegmentSizes": attributes.segments(outer, outer, outer, 0)}
    around = editor.create(loop.name, [v for group in groups for v in group[:-1]], [], sizes, loop)
    body = editor.add_region(around, [INDEX] * outer)
    body.link(editor.create("scf.reduce", [], [], None, loop), None)
    editor.insert(around, loop.block, loop)
    editor.move_before(loop, body.terminator)
    for old, new in zip(loop.body.arguments[:-1], body.arguments, strict=True):
        editor.replace_uses(old, new)
    with editor.as_one_change(loop):
        for old in loop.body.arguments[:-1]:
            editor.remove(old)
        editor.set_operands(loop, [group[-1] for group in groups])
        editor.set_attribute(loop, "operandSegmentSizes", attributes.segments(1, 1, 1, 0))


def cut_front(loop: Op, cut: Value, context: Context) -> tuple[Op, dict[Value, Value]]:
    """Give the iterations of a plain loop before `cut` to a copy. Also gives the copy's values."""
    mapping: dict[Value, Value] = {}
    front = context.before(loop).clone(loop, mapping)
    context.editor.set_operand(front, 1, cut)
    context.editor.set_operands(loop, [cut, *loop.operands[1:3], *front.results])
    return front, mapping


def cut_back(loop: Op, cut: Value, context: Context) -> Op:
    """Give the iterations of a plain loop from `cut` on to a copy."""
    back = context.after(loop).clone(loop, {})
    _hand_over(loop.results, back.results, context)
    context.editor.set_operands(back, [cut, *loop.operands[1:3], *loop.results])
    context.editor.set_operand(loop, 1, cut)
    return back


def repeat(loop: Op, lower: Value, upper: Value, context: Context) -> tuple[Op, Builder]:
    """Put an `scf.for` in a new loop, which carries its values. The builder stands before it."""
    outer, body = context.before(loop).loop(lower, upper, 1, loop.operands[3:])
    _hand_over(loop.results, outer.results, context)
    context.editor.move_before(loop, body.anchor)
    context.editor.set_operands(loop, [*loop.operands[:3], *outer.body.arguments[1:]])
    body.yields(loop.results)
    return outer, context.before(loop)


def _hand_over(olds: Sequence[Value], news: Sequence[Value], context: Context) -> None:
    for old, new in zip(olds, news, strict=True):
        context.editor.replace_uses(old, new)
