"""Globals, hints and accelerators: util, flow, ml_program and gpu."""

from hoistery.ir.mirror import Op
from hoistery.semantics import control
from hoistery.semantics.description import (
    HEAVY,
    PURE,
    RESHAPE,
    TERMINATOR,
    Describer,
    Description,
    Effect,
    Kind,
    Safety,
    plain,
    pure,
    table,
)


def _load(op: Op) -> Description:
    return plain(Effect(Kind.READ, op.attr("global"), True), safety=Safety.ALWAYS)


def _store(op: Op) -> Description:
    return plain(Effect(Kind.INIT, op.attr("global"), True), safety=Safety.ALWAYS, captures=True)


def _device_free(op: Op) -> Description:
    """It may wait for the device, whose writes then show."""
    if op.results or len(op.operands) > 1:
        return Description()
    effects = Effect(Kind.FREE, op.operands[0], True), Effect(Kind.WRITE)
    return plain(*effects, pinned=True, captures=True)


def _call(op: Op) -> Description:
    """With tied operands, the callee works in place, and the results depend on that."""
    tied = any(index >= 0 for index in op.attr("tied_operands", ()))
    return Description() if tied else control.call(op)


def _if_static(described: Description) -> Describer:
    """Sizes that are operands are claims that nothing has checked."""
    return lambda op: (
        described if all(v.type.is_static for v in (*op.operands, *op.results)) else Description()
    )


_KERNEL = pure(pinned=True, copyable=False, regions="function", accelerator=True)

OPS: dict[str, Describer] = {
    **table("util", "func initializer", control.FUNCTION),
    "util.return": control.RETURN,
    "util.call": _call,
    "util.global": control.DEFINITION,
    "util.global.load": _load,
    "util.global.store": _store,
    "util.assume.int": plain(pinned=True),  # The promise holds only where it is made.
    "util.optimization_barrier": plain(pinned=True, captures=True),
    "util.unfoldable_constant": pure(pinned=True),
    **table("util", "buffer.constant", pure(cost=0)),
    "util.string.format": pure(cost=50),
    "flow.tensor.constant": pure(cost=0),
    "flow.tensor.encode": _if_static(pure(cost=HEAVY)),
    **table("flow", "tensor.bitcast tensor.reshape", _if_static(RESHAPE)),
    "iree_tensor_ext.bitcast": _if_static(RESHAPE),
    "flow.dispatch.region": _if_static(pure(cost=HEAVY, accelerator=True)),
    "flow.return": TERMINATOR,
    "ml_program.func": control.FUNCTION,
    "ml_program.return": control.RETURN,
    "ml_program.global": control.DEFINITION,
    "ml_program.global_load": _load,
    "ml_program.global_load_const": _load,
    "ml_program.global_store": _store,
    "gpu.module": pure(pinned=True, copyable=False, regions="module", accelerator=True),
    "gpu.func": _KERNEL,
    "gpu.launch": Description(accelerator=True),
    "gpu.dealloc": _device_free,
    "gpu.return": control.RETURN,
    **table("gpu", "terminator yield", TERMINATOR),
    **table(
        "gpu",
        """thread_id block_id block_dim grid_dim global_id lane_id subgroup_id subgroup_size
        num_subgroups cluster_id cluster_dim cluster_block_id cluster_dim_blocks""",
        PURE,
    ),
    # These talk to other threads, but through no memory. A barrier is left unknown.
    **table(
        "gpu",
        "shuffle rotate subgroup_reduce subgroup_broadcast",
        plain(pinned=True, copyable=False, may_stop=True),
    ),
}
