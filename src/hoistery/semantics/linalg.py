"""The linalg dialect. Every structured op is described from its indexing maps and its body."""

from hoistery.domains.affine import AffineMap, map_input
from hoistery.ir.mirror import Op
from hoistery.semantics.description import (
    HEAVY,
    HEAVY_IF_DEFINED,
    HEAVY_PURE,
    TERMINATOR,
    UNKNOWN,
    Describer,
    Description,
    Effect,
    Kind,
    Safety,
    plain,
    pure,
    table,
)
from hoistery.semantics.structure import Structured


def _structured(op: Op) -> Description:
    if not op.regions or not op.regions[0]:
        return UNKNOWN
    maps = op.indexing_maps() or _elementwise_maps(op)
    if maps is None or len(op.body.arguments) != len(op.operands):
        return UNKNOWN
    split = len(op.operands) - len(op.body.terminator.operands)
    effects = []
    for index, (operand, argument) in enumerate(zip(op.operands, op.body.arguments, strict=True)):
        if operand.type.kind != "memref":
            continue
        if argument.users:
            effects.append(Effect(Kind.READ, operand))
        if index >= split:
            effects.append(Effect(Kind.INIT, operand, maps[index].is_permutation))
    structured = Structured(op.operands[:split], op.operands[split:], maps)
    checked = not effects and structured.is_verified  # A buffer may have been freed.
    return plain(
        *effects,
        safety=Safety.ALWAYS if checked else Safety.UNKNOWN,
        structured=structured,
        cost=HEAVY,
    )


def _elementwise_maps(op: Op) -> tuple[AffineMap, ...] | None:
    """For a fill or copy that a pass made, which has no native op to ask."""
    if op.name not in ("linalg.fill", "linalg.copy"):
        return None
    rank = len(op.operands[-1].type.shape)
    identity = AffineMap(rank, 0, tuple(map(map_input, range(rank))))
    return (identity if op.name == "linalg.copy" else AffineMap(rank, 0, ()), identity)


def _without_body(op: Op) -> Description:
    """It computes its second operand from its first."""
    source, target = op.operands[:2]
    if source.type.kind == target.type.kind == "tensor":
        tiles = op.attr("static_inner_tiles", ())
        checked = source.type.is_static and target.type.is_static and min(tiles, default=1) > 0
        return HEAVY_PURE if checked else HEAVY_IF_DEFINED
    return UNKNOWN


OPS: dict[str, Describer] = {
    "linalg.*": _structured,
    "linalg.yield": TERMINATOR,
    "linalg.index": pure(pinned=True),
    **table("linalg", "softmax pack unpack", _without_body),
}
