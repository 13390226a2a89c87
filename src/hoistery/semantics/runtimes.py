"""Globals, calls and hints: ml_program, and IREE's util and flow."""

from math import prod

from hoistery.ir.mirror import Op
from hoistery.semantics import control
from hoistery.semantics.description import (
    ANYTHING,
    HEAVY,
    HEAVY_PURE,
    RESHAPE,
    TERMINATOR,
    UNKNOWN,
    Describer,
    Description,
    Effect,
    Kind,
    Safety,
    has_static_shapes,
    if_static,
    plain,
    pure,
    table,
)


def _load(op: Op) -> Description:
    return plain(Effect(Kind.READ, op.attr("global"), True), safety=Safety.ALWAYS)


def _store(op: Op) -> Description:
    return plain(Effect(Kind.INIT, op.attr("global"), True), safety=Safety.ALWAYS, captures=True)


def _store_indirect(op: Op) -> Description:
    """An initializer may set an immutable global so, which no unknown op is taken to reach."""
    address = op.operands[1].op
    if address is None or address.name != "util.global.address":
        return UNKNOWN
    return Description((*ANYTHING, Effect(Kind.WRITE, address.attr("global"))))


def _call(op: Op) -> Description:
    """With tied operands, the callee works in place, and the results depend on that."""
    tied = any(index >= 0 for index in op.attr("tied_operands", ()))
    return UNKNOWN if tied else control.call(op)


def _format(op: Op) -> Description:
    """It copies the content of an operand that is a buffer."""
    return pure(cost=50) if all(value.type.is_integer for value in op.operands) else UNKNOWN


def _reshape(op: Op) -> Description:
    """Nothing verifies that the two tensors are of one size."""
    if not has_static_shapes(op):
        return UNKNOWN
    old, new = op.operands[0].type, op.result.type
    widths = (1, 1) if old.scalar is new.scalar else (old.scalar.width, new.scalar.width)
    sizes = [
        width * prod(n or 0 for n in of.shape) for width, of in zip(widths, (old, new), strict=True)
    ]
    return RESHAPE if all(widths) and sizes[0] == sizes[1] else UNKNOWN


OPS: dict[str, Describer] = {
    **table("util", "func initializer", control.FUNCTION),
    "util.return": control.RETURN,
    "util.call": _call,
    "util.global": control.DEFINITION,
    "util.global.load": _load,
    "util.global.store": _store,
    "util.global.store.indirect": _store_indirect,
    "util.assume.int": plain(pinned=True),  # The promise holds only where it is made.
    "util.optimization_barrier": plain(pinned=True, captures=True),
    "util.unfoldable_constant": pure(pinned=True),
    "util.buffer.constant": pure(cost=0),
    "util.string.format": _format,
    "flow.tensor.constant": pure(cost=0),
    "flow.tensor.encode": if_static(HEAVY_PURE, UNKNOWN),
    **table("flow", "tensor.bitcast tensor.reshape", _reshape),
    "iree_tensor_ext.bitcast": _reshape,
    "flow.dispatch.region": if_static(pure(cost=HEAVY, accelerator=True), UNKNOWN),
    "flow.return": TERMINATOR,
    "ml_program.func": control.FUNCTION,
    "ml_program.return": control.RETURN,
    "ml_program.global": control.DEFINITION,
    "ml_program.global_load": _load,
    "ml_program.global_load_const": _load,
    "ml_program.global_store": _store,
}
