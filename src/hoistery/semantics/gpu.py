"""The gpu dialect. The ranges of its ids are in `integers`."""

from hoistery.ir.mirror import Op
from hoistery.semantics import control
from hoistery.semantics.description import (
    PURE,
    TERMINATOR,
    UNKNOWN,
    Describer,
    Description,
    Effect,
    Kind,
    plain,
    pure,
    table,
)


def _dealloc(op: Op) -> Description:
    """It may wait for the device, whose writes then show."""
    if op.results or len(op.operands) > 1:
        return UNKNOWN
    effects = Effect(Kind.FREE, op.operands[0], True), Effect(Kind.WRITE)
    return plain(*effects, pinned=True, captures=True)


OPS: dict[str, Describer] = {
    "gpu.module": pure(pinned=True, copyable=False, regions="module", accelerator=True),
    "gpu.func": pure(pinned=True, copyable=False, regions="function", accelerator=True),
    "gpu.launch": Description(accelerator=True),
    "gpu.dealloc": _dealloc,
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
