"""What ops do to integers, in the terms of `domains.transfer`, and the ranges that they state."""

import re
from collections.abc import Sequence

from hoistery.domains import transfer
from hoistery.domains.comparisons import PREDICATES
from hoistery.domains.ranges import IntRange, covering
from hoistery.ir.mirror import Op, Value

_INDEX_TWINS = {
    **{name: f"{name}i" for name in ("add", "sub", "mul", "and", "or", "xor", "shl")},
    **{
        f"{name}{sign}": f"{name}{sign}i"
        for name in ("div", "rem", "min", "max", "shr")
        for sign in "su"
    },
    # Not `ceildivs`, whose lowering gives the wrong sign for the least index.
    "ceildivu": "ceildivui",
    "floordivs": "floordivsi",
    "casts": "index_cast",
    "castu": "index_castui",
    "cmp": "cmpi",
}
MNEMONICS: dict[str, str] = {
    **{f"arith.{name}": name for name in (*sorted(transfer.MNEMONICS), "cmpi")},
    **{f"math.{name}": name for name in ("absi", "ctlz", "cttz", "ctpop")},
    **{f"index.{name}": twin for name, twin in _INDEX_TWINS.items()},
}
"""For each op that works on integers element by element, the arith op that does the same."""

_REARRANGING: dict[str, int | None] = {
    **dict.fromkeys(
        """vector.broadcast vector.extract vector.extract_strided_slice vector.shape_cast
        vector.transpose vector.to_elements vector.deinterleave tensor.splat tensor.extract
        tensor.extract_slice tensor.cast tensor.collapse_shape tensor.expand_shape
        tensor.reshape""".split(),  # noqa: SIM905
        1,
    ),
    **dict.fromkeys(
        """vector.insert vector.insert_strided_slice vector.shuffle vector.interleave tensor.insert
        tensor.insert_slice""".split(),  # noqa: SIM905
        2,
    ),
    **dict.fromkeys(("vector.from_elements", "tensor.from_elements", "tensor.concat")),
}
"""How many of the first operands supply the elements of the result. None is all."""

_GPU_LIMIT = (1 << 32) - 1
_GPU_IDS = ("thread_id", "block_id", "cluster_id", "cluster_block_id", "subgroup_id", "lane_id")
_GPU_SIZES = ("block_dim", "grid_dim", "cluster_dim", "cluster_dim_blocks", "num_subgroups")
_GPU_KNOWN_SIZE = {
    **dict.fromkeys(("thread_id", "block_dim"), "known_block_size"),
    **dict.fromkeys(("block_id", "grid_dim"), "known_grid_size"),
}
_MAX_SUBGROUP = 128


def predicate(comparison: Op) -> str:
    if comparison.name == "arith.cmpi":
        return PREDICATES[int(comparison.attr("predicate"))]
    return str(comparison.attr("pred")).rstrip(">").rsplit(maxsplit=1)[-1].rpartition("<")[2]


def overflow_flags(op: Op) -> tuple[bool, bool]:
    """Whether it has `nsw`, and whether it has `nuw`."""
    flags = str(op.attr("overflowFlags", ""))
    return "nsw" in flags, "nuw" in flags


def element_sources(op: Op) -> Sequence[Value] | None:
    """The operands from which every element of the results is taken, if it only rearranges."""
    return op.operands[: _REARRANGING[op.name]] if op.name in _REARRANGING else None


def assumed_range(result: Value, width: int) -> IntRange:
    """What `util.assume.int` promises: one of several rows holds."""
    assert result.op is not None
    spans = []
    for row in result.op.attr("assumptions")[result.index]:
        stated = _numbers(row)
        step, low = stated.get("udiv") or 1, stated.get("umin", 0)
        low += -low % step
        high = min(stated.get("umax", 1 << width), (1 << width) - 1)
        spans += [(low, high, step)] if low <= high else []
    return covering(width, spans)


def bounded_range(text: str, width: int) -> IntRange:
    """What `test.with_bounds` states, given its text in generic form."""
    full, stated = IntRange.full(width), _numbers(text)
    if not {"smin", "smax", "umin", "umax"} <= stated.keys():
        return full
    low, high = (IntRange.constant(width, stated[name]).smin for name in ("smin", "smax"))
    signed = full.clamp(low, high) or full
    low, high = (stated[name] % (1 << width) for name in ("umin", "umax"))
    return signed.clamp(low, high, signed=False) or full


def gpu_range(op: Op, width: int) -> IntRange:
    """Of an id or a size. Anything else of the dialect may have any value."""
    name = op.name.removeprefix("gpu.")
    limit = _MAX_SUBGROUP if name in ("lane_id", "subgroup_size") else _GPU_LIMIT
    limit, least = op.attr("upper_bound", limit), 1
    if key := _GPU_KNOWN_SIZE.get(name):
        function = next((o for o in op.ancestors() if o.name.endswith((".func", ".launch"))), op)
        sizes = function.attr(key) or function.attr(f"gpu.{key}")
        axis = "xyz".find(str(op.attr("dimension"))[-2])
        if isinstance(sizes, tuple) and 0 <= axis < len(sizes):
            least = limit = sizes[axis]
    if name in _GPU_IDS:
        return covering(width, [(0, limit - 1, 1)])
    if name in (*_GPU_SIZES, "subgroup_size"):
        return covering(width, [(least, limit, 1)])
    if name == "global_id":
        return covering(width, [(0, op.attr("upper_bound", (1 << 63) - 1) - 1, 1)])
    return IntRange.full(width)


def launch_size(argument: Value) -> tuple[Value, bool] | None:
    """For an id or size that `gpu.launch` gives its body: the size, and whether it is the id."""
    if argument.index >= 12 or argument.block is not argument.block.region[0]:
        return None
    (size,) = argument.block.parent.operand_groups()[1 + argument.index % 6]
    return size, argument.index < 6


def _numbers(text: str) -> dict[str, int]:
    found = re.findall(r"\b([su]m(?:in|ax)|udiv) = (-?\d+|true|false)", text)
    return {name: int({"true": 1, "false": 0}.get(word, word)) for name, word in found}
