"""Two steps of `hoist-constants` that give a linalg op better constant operands.

Neither changes which operations run on which numbers, nor the order of a reduction.
"""

from __future__ import annotations

from collections.abc import Sequence

from hoistery.analysis.constants import ConstantExpressions
from hoistery.analysis.globals import Globals, is_private
from hoistery.analysis.work import bytes_of
from hoistery.ir import attributes, types
from hoistery.ir.mirror import Op, Value
from hoistery.rewrite.context import Context
from hoistery.semantics.description import Safety

_Loops = tuple[int, ...]
_WORTH_A_LOAD = 10
"""A division costs more, and the arithmetic of dequantising less."""
_MAX_STACK_BYTES = 1 << 16
_MAX_BODY_OPS = 256


def split_bodies(context: Context, analysis: ConstantExpressions) -> bool:
    """Make an operand of each costly part of a body that reads only constants, indexed alike.

    The op that computes the operand is a constant expression like any other.
    """
    if "linalg.generic" not in context.program.names:
        return False
    edits = len(context.editor.edits)
    users = (
        (user, expression.function)
        for value, expression in analysis.expressions.items()
        if value.type.shape
        for user in value.users
        if user.name == "linalg.generic" and analysis.owner(user) is None
    )
    for op, function in dict.fromkeys(users):
        opts_out = any(around.skipped for around in (op, *op.ancestors()))
        if not opts_out and len(op.body.ops) <= _MAX_BODY_OPS:
            _split(op, function, context, analysis)
    return len(context.editor.edits) > edits


def _loops_of(op: Op, context: Context) -> list[_Loops] | None:
    """For each operand the loops that index it, if all subscripts are distinct plain loops."""
    structured = context.facts.describe(op).structured
    rows = [held.selection for held in structured.maps] if structured else []
    if not rows or any(None in row or len(set(row)) < len(row) for row in rows):
        return None
    return rows  # type: ignore[return-value]


def _split(op: Op, function: Op, context: Context, analysis: ConstantExpressions) -> None:
    facts, body, anchor = context.facts, op.body, op.ancestor_in(function.body)
    loops, structured = _loops_of(op, context), facts.describe(op).structured
    if loops is None or structured is None or anchor is None or facts.on_accelerator(op):
        return

    def is_at_hand(value: Value) -> bool:
        """At `anchor`, which is outside all loops."""
        if (expression := analysis.expressions.get(value)) is None:
            return False
        is_value = value.type.kind != "memref" and value.is_visible_at(anchor)
        return expression.is_root or anchor is op or is_value

    # The loops that each value of the body varies with, if it comes from constants alone.
    varies: dict[Value, _Loops] = {
        argument: row
        for operand, argument, row in zip(structured.inputs, body.arguments, loops, strict=False)
        if is_at_hand(operand) and operand.type.is_static and operand.type.layout == "identity"
    }
    for inner in body.ops[:-1]:
        outer = [value for value in inner.operands if value.block is not body]
        varies |= {value: () for value in outer if value.type.is_number and is_at_hand(value)}
        rows = {varies.get(operand) for operand in inner.operands} - {()}
        described = facts.describe(inner)
        is_pure = described.safety is Safety.ALWAYS and facts.effects.is_effect_free(inner)
        is_plain = len(inner.results) == 1 and not (inner.regions or described.pinned)
        is_fixed = (inner.operands or described.constant) and None not in rows and len(rows) <= 1
        if is_pure and is_plain and is_fixed and not inner.skipped:
            varies[inner.result] = (rows.pop() if rows else None) or ()
    edits = len(context.editor.edits)
    for value in [result for inner in body.ops for result in inner.results if varies.get(result)]:
        if all(user.results and user.result in varies for user in value.users):
            continue
        part = _slice(value, op)
        model = next(
            op.operands[a.index]
            for inner in part
            for a in inner.operands
            if a.owner is body and varies[a]
        )
        of = types.shaped(model.type.kind, model.type.shape, value.type)
        if sum(facts.describe(inner).cost for inner in part) < _WORTH_A_LOAD:
            continue
        if not value.type.is_number or (of.kind == "memref" and bytes_of(of) > _MAX_STACK_BYTES):
            continue
        if context.apply("split", op, "has a part that depends only on constants"):
            table = _tabulate(part, of, op, anchor, context)
            _read_instead(op, value, table, varies, context)
    if len(context.editor.edits) > edits:
        _drop_unused_inputs(op, context)


def _slice(value: Value, op: Op) -> list[Op]:
    """The ops of the body that `value` needs, in order."""
    needed, found = {value}, []
    for inner in reversed(op.body.ops):
        if not needed.isdisjoint(inner.results):
            needed.update(inner.operands)
            found.append(inner)
    return found[::-1]


def _tabulate(part: Sequence[Op], of: types.Type, op: Op, anchor: Op, context: Context) -> Value:
    """A tensor or buffer with the result of `part` for each element of its inputs."""
    builder, editor, rank = context.before(anchor, op), context.editor, len(of.shape)
    taken = dict.fromkeys(value for inner in part for value in inner.operands)
    arguments = [value for value in taken if value.owner is op.body]
    mapping: dict[Value, Value] = {}
    for value in (*(op.operands[argument.index] for argument in arguments), *taken):
        if value.op and value.block is not op.body and not value.is_visible_at(anchor):
            builder.clone(value.op, mapping)  # A root.
    inputs = [mapping.get(value := op.operands[a.index], value) for a in arguments]
    if of.kind == "tensor":
        table = builder.value("tensor.empty", [], of)
    else:
        table = builder.value(
            "memref.alloca", [], of, operandSegmentSizes=attributes.segments(0, 0)
        )
    rows = [range(len(value.type.shape)) for value in (*inputs, table)]
    parallel = ", ".join(["#linalg.iterator_type<parallel>"] * rank)
    held = {
        "indexing_maps": attributes.selections(rank, rows),
        "iterator_types": attributes.literal(f"[{parallel}]"),
        "operandSegmentSizes": attributes.segments(len(inputs), 1),
    }
    made = editor.create("linalg.generic", [*inputs, table], [of] * (of.kind == "tensor"), held, op)
    body = editor.add_region(made, [*(argument.type for argument in arguments), of.scalar])
    mapping.update(zip(arguments, body.arguments, strict=False))
    for inner in part:
        body.link(editor.clone(inner, mapping), None)
    body.link(editor.create("linalg.yield", [mapping[part[-1].result]], [], None, op), None)
    builder.insert(made)
    return made.result if made.results else table


def _read_instead(
    op: Op, value: Value, table: Value, varies: dict[Value, _Loops], context: Context
) -> None:
    editor, loops = context.editor, _loops_of(op, context) or []
    count = op.attr("operandSegmentSizes")[0]
    with editor.as_one_change(op):
        argument = editor.add_argument(op.body, value.type, count)
        operands = [*op.operands[:count], table, *op.operands[count:]]
        _set_operands(op, operands, [*loops[:count], varies[value], *loops[count:]], context)
    users = [user for user in value.users if not (user.results and user.result in varies)]
    editor.replace_uses(value, argument, users)


def _drop_unused_inputs(op: Op, context: Context) -> None:
    """Those that another operand with the same subscripts can stand for in giving sizes."""
    for inner in reversed(op.body.ops):
        if context.is_dead(inner):
            context.editor.erase(inner)
    for index in reversed(range(op.attr("operandSegmentSizes")[0])):
        loops, argument = _loops_of(op, context) or [], op.body.arguments[index]
        if not argument.users and loops.count(loops[index]) > 1 and op.operands[index].type.shape:
            del loops[index]
            with context.editor.as_one_change(op):
                context.editor.remove(argument)
                _set_operands(op, op.operands[:index] + op.operands[index + 1 :], loops, context)


def _set_operands(op: Op, operands: list[Value], loops: list[_Loops], context: Context) -> None:
    editor, outputs = context.editor, op.attr("operandSegmentSizes")[1]
    dimensions = op.attr("indexing_maps")[0].dimensions
    editor.set_operands(op, operands)
    editor.set_attribute(op, "indexing_maps", attributes.selections(dimensions, loops))
    editor.set_attribute(
        op, "operandSegmentSizes", attributes.segments(len(operands) - outputs, outputs)
    )


def lay_out_weights(context: Context) -> None:
    """Transpose a literal that a floating-point reduction reads, to run along the output's rows.

    Such a sum cannot be vectorised along its own loop, but can be along the output's last.
    """
    names = ("linalg.generic", "linalg.matmul", "linalg.batch_matmul")
    if context.program.names.isdisjoint(names):
        return
    known = Globals(context.facts)
    for op in context.walk(context.program.module):
        if op.name not in names:
            continue
        for index, weight in enumerate(op.operands[:-1]):
            root = weight.op
            if root is None or root.operands or len(weight.type.shape) < 2 or root.skipped:
                continue
            if len(weight.users) == op.operands.count(
                weight
            ) == 1 and not context.facts.on_accelerator(op):
                _lay_out(op, index, root, known, context)


def _lay_out(op: Op, index: int, root: Op, known: Globals, context: Context) -> None:
    loops, old = _loops_of(op, context), root.result.type
    if loops is None or op.attr("operandSegmentSizes")[1] != 1 or not loops[-1]:
        return
    row, along = loops[index], loops[-1][-1]
    if along not in row or row[-1] in loops[-1] or op.operands[-1].type.scalar.kind != "float":
        return
    if (op.name != "linalg.generic" and index != 1) or old.layout != "identity" or old.memory_space:
        return
    definition = known.read_by(root)
    if definition is None and root.name != "arith.constant":
        return
    if definition is not None and not (
        old.kind == "memref"
        and is_private(definition)
        and not definition.skipped
        and known.is_unchanging(definition)
        and known.mentions(definition) == [root]
    ):
        return
    from hoistery.ir.arrays import Literals  # It brings in NumPy.

    literals, literal = Literals(context.program), known.literal(root)
    array = None if literal is None else literals.read(literal, old)
    if array is None or not context.apply("lay-out", op, "reads a weight across its rows"):
        return
    order = sorted(range(len(row)), key=lambda dim: row[dim] == along)
    new = types.shaped(old.kind, tuple(old.shape[dim] for dim in order), old.scalar)
    editor, builder = context.editor, context.before(root)
    literal = literals.make(array.transpose(order), new)
    if definition is None:
        weight = builder.value("arith.constant", [], new, value=literal)
    else:
        editor.set_attribute(definition, "type", attributes.of_type(new))
        editor.set_attribute(definition, "initial_value", literal)
        weight = builder.buffer(definition)
    loops[index] = tuple(row[dim] for dim in order)
    structured = context.facts.describe(op).structured
    assert structured is not None
    with editor.as_one_change(op):
        editor.set_operand(op, index, weight)
        editor.set_attribute(
            op, "indexing_maps", attributes.selections(structured.maps[0].dimensions, loops)
        )
    editor.erase(root)
