"""Giving a linalg op other inputs: a table for a part of its body, or a transposed literal."""

from __future__ import annotations

from hoistery.analysis.constant_parts import Loops, Part, loops_of
from hoistery.ir import attributes
from hoistery.ir.attributes import Attribute
from hoistery.ir.mirror import Op, Value
from hoistery.ir.types import Type
from hoistery.rewrite.context import Context


def read_from_table(op: Op, part: Part, place: Op, context: Context) -> None:
    """Compute `part` before `place`, and make the result one more input of the generic `op`."""
    editor, table, value = context.editor, _tabulate(op, part, place, context), part.ops[-1].result
    loops, count = loops_of(op, context.facts) or [], op.attr("operandSegmentSizes")[0]
    loops.insert(count, part.loops)
    with editor.as_one_change(op):
        argument = editor.add_argument(op.body, value.type, count)
        _set_operands(op, [*op.operands[:count], table, *op.operands[count:]], loops, context)
    editor.replace_uses(value, argument, part.users)


def _tabulate(op: Op, part: Part, place: Op, context: Context) -> Value:
    builder, editor, of = context.before(place, op), context.editor, part.table
    taken = dict.fromkeys(value for inner in part.ops for value in inner.operands)
    arguments = [value for value in taken if value.owner is op.body]
    inputs = [op.operands[argument.index] for argument in arguments]
    mapping: dict[Value, Value] = {}
    for value in (*inputs, *taken):
        if value.op and value.block is not op.body and not value.is_visible_at(place):
            builder.clone(value.op, mapping)  # A root.
    if of.kind == "tensor":
        table = builder.value("tensor.empty", [], of)
    else:
        no_sizes = attributes.segments(0, 0)
        table = builder.value("memref.alloca", [], of, operandSegmentSizes=no_sizes)
    operands, rank = [*(mapping.get(value, value) for value in inputs), table], len(of.shape)
    parallel = ", ".join(["#linalg.iterator_type<parallel>"] * rank)
    held = {
        "indexing_maps": attributes.selections(rank, [range(len(v.type.shape)) for v in operands]),
        "iterator_types": attributes.literal(f"[{parallel}]"),
        "operandSegmentSizes": attributes.segments(len(inputs), 1),
    }
    made = editor.create("linalg.generic", operands, [of] * (of.kind == "tensor"), held, op)
    body = editor.add_region(made, [*(argument.type for argument in arguments), of.scalar])
    mapping.update(zip(arguments, body.arguments, strict=False))
    for inner in part.ops:
        body.link(editor.clone(inner, mapping), None)
    body.link(editor.create("linalg.yield", [mapping[part.ops[-1].result]], [], None, op), None)
    builder.insert(made)
    return made.result if made.results else table


def drop_unused_inputs(op: Op, context: Context) -> None:
    """Those that another operand with the same subscripts can stand for in giving sizes."""
    for inner in reversed(op.body.ops):
        if context.is_dead(inner):
            context.editor.erase(inner)
    for index in reversed(range(op.attr("operandSegmentSizes")[0])):
        loops, argument = loops_of(op, context.facts) or [], op.body.arguments[index]
        if not argument.users and loops.count(loops[index]) > 1 and op.operands[index].type.shape:
            del loops[index]
            with context.editor.as_one_change(op):
                context.editor.remove(argument)
                _set_operands(op, op.operands[:index] + op.operands[index + 1 :], loops, context)


def replace_literal(
    op: Op, index: int, literal: Attribute, of: Type, loops: list[Loops], context: Context
) -> None:
    """Give an input, or the global that it names, another type and content. Only `op` uses it."""
    editor, root = context.editor, op.operands[index].op
    assert root is not None
    builder, definition = context.before(root), context.facts.aliases.base(root.result)
    if isinstance(definition, Op):
        editor.set_attribute(definition, "type", attributes.of_type(of))
        editor.set_attribute(definition, "initial_value", literal)
        new = builder.buffer(definition)
    else:
        new = builder.value("arith.constant", [], of, value=literal)
    with editor.as_one_change(op):
        _set_operands(op, [*op.operands[:index], new, *op.operands[index + 1 :]], loops, context)
    editor.erase(root)


def _set_operands(op: Op, operands: list[Value], loops: list[Loops], context: Context) -> None:
    editor, outputs = context.editor, op.attr("operandSegmentSizes")[1]
    maps = op.indexing_maps()
    assert maps is not None
    editor.set_operands(op, operands)
    editor.set_attribute(op, "indexing_maps", attributes.selections(maps[0].dimensions, loops))
    sizes = attributes.segments(len(operands) - outputs, outputs)
    editor.set_attribute(op, "operandSegmentSizes", sizes)
