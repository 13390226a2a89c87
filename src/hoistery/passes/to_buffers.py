"""Pass `to-buffers`: move a contraction from tensors to buffers, so that `reorder` can take it.

The inputs are only read, and each output is a fresh buffer that starts as the tensor did, so no
other op can tell. It is done only in functions that use buffers already: one that is all tensors
may be bound for a compiler that wants its linalg ops whole.
"""

from math import prod

from hoistery.domains.linear import Linear
from hoistery.ir import attributes, types
from hoistery.ir.mirror import Op, Value
from hoistery.rewrite.builder import Builder
from hoistery.rewrite.context import Context
from hoistery.semantics.structure import Size, Structured

_MIN_CELLS = 1024


def run(function: Op, context: Context) -> None:
    if not any(argument.type.kind == "memref" for argument in function.body.arguments):
        return
    if not context.program.has_tensors or "memref.dealloc" in context.program.names:
        return
    for op in context.walk(function):
        structured = context.facts.describe(op).structured if op.regions and op.results else None
        if structured is None or op.erased or not _is_worth_it(op, structured):
            continue
        # In a loop, the fresh buffer and the copy into it would cost more than in-place reuse.
        is_plain = op.parent is function and not context.facts.on_accelerator(op)
        if is_plain and context.apply("to-buffers", op, "works on buffers"):
            _convert(op, structured, context)


def _is_worth_it(op: Op, structured: Structured) -> bool:
    held = [operand.type for operand in op.operands]
    if not all(
        of.scalar.is_number and of.layout == "identity" and of.kind != "memref" for of in held
    ):
        return False
    output = structured.maps[-1]
    reduces = 0 < len(output.results) < output.dimensions
    return reduces and any(prod(n or _MIN_CELLS for n in of.shape) >= _MIN_CELLS for of in held)


def _convert(op: Op, structured: Structured, context: Context) -> None:
    builder = context.before(op)
    buffers = [_readable(value, builder) for value in structured.inputs]
    outputs = [_writable(value, builder) for value in structured.outputs]
    _on_buffers(op, buffers + outputs, builder)
    flags = {"restrict": attributes.UNIT, "writable": attributes.UNIT}
    pairs = zip(outputs, op.results, strict=True)
    context.discard(
        op, [builder.value("bufferization.to_tensor", [b], r.type, **flags) for b, r in pairs]
    )


def _readable(value: Value, builder: Builder) -> Value:
    if value.type.kind != "tensor":
        return value
    of = types.shaped("memref", value.type.shape, value.type.scalar)
    return builder.value("bufferization.to_buffer", [value], of, read_only=attributes.UNIT)


def _writable(tensor: Value, builder: Builder) -> Value:
    source, facts = tensor.op, builder.context.facts
    is_fill = source is not None and source.name == "linalg.fill"
    shaped = source.operands[1] if source and is_fill else tensor
    sizes = [
        facts.forms.of(Size(shaped, dim)) if size is None else Linear(size)
        for dim, size in enumerate(tensor.type.shape)
    ]
    buffer = builder.allocate(sizes, tensor.type.scalar)
    if source and is_fill:
        _on_buffers(source, [source.operands[0], buffer], builder)
    else:
        builder.op("memref.copy", [_readable(tensor, builder), buffer])
    return buffer


def _on_buffers(op: Op, operands: list[Value], builder: Builder) -> None:
    editor, copy = builder.editor, builder.clone(op, {})
    with editor.as_one_change(copy):
        editor.set_operands(copy, operands)
        for result in reversed(list(copy.results)):
            editor.remove(result)
    editor.move_before(copy, builder.anchor)  # Summaries learn of its effects.
