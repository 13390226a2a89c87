"""The tensor dialect, and the dialects of whole-tensor arithmetic: tosa and stablehlo."""

from hoistery.ir.mirror import Op
from hoistery.semantics import memrefs
from hoistery.semantics.description import (
    HEAVY,
    HEAVY_IF_DEFINED,
    HEAVY_PURE,
    PURE,
    PURE_IF_DEFINED,
    RESHAPE,
    TERMINATOR,
    UNKNOWN,
    Describer,
    Description,
    Safety,
    has_static_shapes,
    if_static,
    plain,
    pure,
    table,
)
from hoistery.semantics.structure import Transfer, sizes_of

SCANS = ("tm_tensor.scan", "iree_linalg_ext.scan")
_CHECKED_BY_SHAPES = if_static(HEAVY_PURE, HEAVY_IF_DEFINED)
_BROADCAST = if_static(pure(cost=HEAVY, leaf=False), HEAVY_IF_DEFINED)
_METADATA = if_static(RESHAPE, PURE_IF_DEFINED)


def _pad(op: Op) -> Description:
    return HEAVY_PURE if len(op.operands) == 1 and has_static_shapes(op) else HEAVY_IF_DEFINED


def _scan(op: Op) -> Description:
    if not op.results:  # It works on buffers.
        return UNKNOWN
    return HEAVY_PURE if has_static_shapes(op) else HEAVY_IF_DEFINED


def _slice(op: Op) -> Description:
    groups = op.operand_groups()
    whole = groups[-4][0]
    stored = groups[0][0] if op.name == "tensor.insert_slice" else None
    box = memrefs.window(op, whole, groups[-3:], (stored or op.result).type)
    if box is None:
        return HEAVY_IF_DEFINED
    axes = [(dim, box.sizes[dim], box.strides[dim]) for dim in box.kept]
    return memrefs.transferring(Transfer(whole, box.offsets, stored, axes))


def _empty(op: Op) -> Description:
    safety = Safety.UNKNOWN if op.operands else Safety.ALWAYS
    return plain(safety=safety, allocation=sizes_of(op.result, op.operands), cost=0)


OPS: dict[str, Describer] = {
    "tensor.empty": _empty,
    "tensor.dim": memrefs.dim,
    "tensor.extract": lambda op: memrefs.transferring(Transfer(op.operands[0], op.operands[1:])),
    "tensor.insert": lambda op: memrefs.transferring(
        Transfer(op.operands[1], op.operands[2:], op.operands[0])
    ),
    **table("tensor", "extract_slice insert_slice", _slice),
    **table("tensor", "rank from_elements", PURE),
    **table("tensor", "cast bitcast collapse_shape expand_shape", _METADATA),
    **table("tensor", "concat generate", _CHECKED_BY_SHAPES),
    "tensor.splat": _BROADCAST,
    "tensor.pad": _pad,
    **table("tensor", "reshape gather scatter", HEAVY_IF_DEFINED),
    **table("tensor", "yield parallel_insert_slice", TERMINATOR),
    **dict.fromkeys(SCANS, _scan),
    "tm_tensor.yield": TERMINATOR,
    "iree_linalg_ext.yield": TERMINATOR,
    **table("tosa", "const const_shape", pure(cost=0)),
    **table("tosa", "reshape identity", _METADATA),
    **table(
        "tosa",
        """abs add argmax avg_pool2d bitwise_and bitwise_not bitwise_or bitwise_xor cast ceil clamp
        clz concat conv2d conv3d cos depthwise_conv2d equal erf exp fft2d floor greater
        greater_equal log logical_and logical_not logical_or logical_xor matmul max_pool2d maximum
        minimum mul negate pad pow reciprocal reduce_all reduce_any reduce_max reduce_min
        reduce_product reduce_sum resize reverse rfft2d rsqrt select sigmoid sin slice sub tanh tile
        transpose transpose_conv2d""",
        _CHECKED_BY_SHAPES,
    ),
    **table(
        "tosa",
        """intdiv gather scatter table rescale apply_scale arithmetic_right_shift
        logical_left_shift logical_right_shift""",
        HEAVY_IF_DEFINED,
    ),
    **table("stablehlo", "constant iota", pure(cost=0)),
    **table("stablehlo", "broadcast broadcast_in_dim", _BROADCAST),
    "stablehlo.return": TERMINATOR,
    **table("stablehlo", "reshape get_dimension_size tuple get_tuple_element", _METADATA),
    **table(
        "stablehlo",
        """abs add and atan2 batch_norm_inference bitcast_convert cbrt
        ceil clamp compare complex concatenate convert convolution cosine count_leading_zeros dot
        dot_general dynamic_slice dynamic_update_slice exponential exponential_minus_one fft floor
        imag is_finite log log_plus_one logistic map maximum minimum multiply negate not or pad
        popcnt real reduce reduce_precision reduce_window reverse round_nearest_afz
        round_nearest_even rsqrt select shift_left shift_right_arithmetic shift_right_logical sign
        sine slice sort sqrt subtract tan tanh transpose xor""",
        _CHECKED_BY_SHAPES,
    ),
    **table(
        "stablehlo",
        """divide remainder power gather scatter cholesky triangular_solve dynamic_broadcast_in_dim
        dynamic_reshape dynamic_iota dynamic_pad real_dynamic_slice""",
        HEAVY_IF_DEFINED,
    ),
}
