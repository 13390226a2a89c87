"""The memref and bufferization dialects."""

from collections.abc import Sequence

from hoistery.ir.mirror import Op, Value
from hoistery.ir.types import Type
from hoistery.semantics import control
from hoistery.semantics.description import (
    ANYTHING,
    HEAVY,
    PURE,
    PURE_IF_DEFINED,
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
from hoistery.semantics.structure import (
    Collapsed,
    Expanded,
    Index,
    Opaque,
    Permuted,
    Reinterpreted,
    Size,
    Transfer,
    Window,
    mixed,
    sizes_of,
)


def transferring(transfer: Transfer, *, proved_by_bounds: bool = True) -> Description:
    """A load or store, of memory or of a tensor."""
    safety = Safety.IN_BOUNDS if proved_by_bounds else Safety.UNKNOWN
    buffer, stored = transfer.buffer, transfer.stored
    if buffer.type.kind == "tensor":
        is_slice = stored is not None and stored.type.kind == "tensor"
        return plain(safety=safety, transfer=transfer, cost=HEAVY if is_slice else 2)
    effect = Effect(Kind.READ if stored is None else Kind.INIT, buffer, transfer.is_whole)
    keeps = stored is not None and stored.type.kind == "memref"
    return plain(effect, safety=safety, transfer=transfer, cost=2, captures=keeps)


def window(op: Op, source: Value, dynamic: Sequence[Sequence[Value]], part: Type) -> Window | None:
    """The box that an op with offsets, sizes and strides takes from `source`, as type `part`."""
    names = ("static_offsets", "static_sizes", "static_strides")
    offsets, sizes, strides = (mixed(op.attr(n), v) for n, v in zip(names, dynamic, strict=True))
    kept = _kept(sizes, part)
    return None if kept is None else Window(source, offsets, sizes, strides, kept)


def _kept(sizes: Sequence[Index], part: Type) -> list[int] | None:
    """Only dimensions of size one are dropped, so which of those are makes no difference."""
    kept: list[int] = []
    for dim, size in enumerate(sizes):
        static = size if isinstance(size, int) else None
        if len(kept) < len(part.shape) and part.shape[len(kept)] == static:
            kept.append(dim)
        elif static != 1:
            return None
    return kept if len(kept) == len(part.shape) else None


def dim(op: Op) -> Description:
    source, index = op.operands
    is_constant = index.op is not None and index.op.name in ("arith.constant", "index.constant")
    position = index.op.attr("value") if index.op and is_constant else -1
    if source.type.ranked and 0 <= position < len(source.type.shape):
        return pure(linear=Size(source, position))
    return PURE_IF_DEFINED


def _subview(op: Op) -> Description:
    (source,), *dynamic = op.operand_groups()
    return pure(view=window(op, source, dynamic, op.result.type) or Opaque(source))


def _cast(op: Op) -> Description:
    (source,) = op.operands
    both_ranked = source.type.ranked and op.result.type.ranked
    view = Permuted(source) if both_ranked else Opaque(source)
    # From an unranked memref, a cast reads a descriptor that may have another rank.
    return plain(safety=Safety.ALWAYS if source.type.ranked else Safety.UNKNOWN, view=view)


def _reinterpret(op: Op) -> Description:
    (source,), offsets, sizes, strides = op.operand_groups()
    (offset,) = mixed(op.attr("static_offsets"), offsets)
    shape = mixed(op.attr("static_sizes"), sizes), mixed(op.attr("static_strides"), strides)
    return pure(view=Reinterpreted(source, offset, *shape))


def _expand(op: Op) -> Description:
    sizes = mixed(op.attr("static_output_shape"), op.operands[1:])
    view = Expanded(op.operands[0], op.attr("reassociation"), sizes)
    # With a dynamic size, the lowering divides by the others.
    return plain(safety=Safety.ALWAYS if op.result.type.is_static else Safety.UNKNOWN, view=view)


def _allocation(op: Op) -> Description:
    dynamic, symbols = op.operand_groups() if op.operands else ((), ())
    return plain(
        Effect(Kind.ALLOCATE, op.result, True),
        safety=Safety.UNKNOWN if dynamic or symbols else Safety.ALWAYS,
        allocation=sizes_of(op.result, dynamic),
        on_stack=op.name == "memref.alloca",
        cost=50,
    )


def _copy(op: Op) -> Description:
    source, target = op.operands
    effects = Effect(Kind.READ, source, True), Effect(Kind.INIT, target, True)
    return plain(*effects, cost=HEAVY, captures=target.type.scalar.kind == "memref")


def _realloc(op: Op) -> Description:
    old = op.operands[0]
    effects = Effect(Kind.READ, old), Effect(Kind.FREE, old, True, 1), Effect(Kind.WRITE, op.result)
    return plain(*effects, pinned=True, captures=True)  # The result may be the old buffer.


def _materialize(op: Op) -> Description:
    if op.results:
        return plain(pinned=True, cost=HEAVY)
    return plain(Effect(Kind.WRITE, op.operands[1], True), pinned=True, captures=True, cost=HEAVY)


# An atomic orders the accesses around it, on any memory.
_ATOMIC = plain(*ANYTHING[:2], pinned=True, captures=True)

OPS: dict[str, Describer] = {
    "memref.alloc": _allocation,
    "memref.alloca": _allocation,
    "memref.dealloc": lambda op: plain(Effect(Kind.FREE, op.operands[0], True)),
    "memref.realloc": _realloc,
    "memref.load": lambda op: transferring(Transfer(op.operands[0], op.operands[1:])),
    "memref.store": lambda op: transferring(
        Transfer(op.operands[1], op.operands[2:], op.operands[0])
    ),
    "memref.copy": _copy,
    "memref.dim": dim,
    "memref.rank": PURE,
    "memref.subview": _subview,
    "memref.cast": _cast,
    "memref.assume_alignment": lambda op: plain(view=Permuted(op.operands[0])),
    "memref.memory_space_cast": lambda op: pure(view=Opaque(op.operands[0])),
    "memref.transpose": lambda op: pure(
        view=Permuted(op.operands[0], op.attr("permutation").selection)
    ),
    "memref.collapse_shape": lambda op: pure(
        view=Collapsed(op.operands[0], op.attr("reassociation"))
    ),
    "memref.expand_shape": _expand,
    "memref.reinterpret_cast": _reinterpret,
    "memref.view": lambda op: pure(view=Opaque(op.operands[0])),
    "memref.extract_strided_metadata": lambda op: pure(view=Opaque(op.operands[0], False)),
    "memref.reshape": lambda op: plain(
        Effect(Kind.READ, op.operands[1]), view=Opaque(op.operands[0])
    ),
    "memref.extract_aligned_pointer_as_index": pure(captures=True),
    "memref.distinct_objects": plain(distinct_results=True, captures=True, pinned=True),
    "memref.global": control.DEFINITION,
    "memref.get_global": lambda op: pure(global_buffer=op.attr("name"), cost=0),
    "memref.prefetch": pure(pinned=True),
    "memref.alloca_scope": pure(regions="once", sources=control.yielded, pinned=True),
    **table("memref", "alloca_scope.return atomic_yield", TERMINATOR),
    **table("memref", "atomic_rmw generic_atomic_rmw", _ATOMIC),
    **table("memref", "dma_start dma_wait", UNKNOWN),
    "bufferization.alloc_tensor": plain(pinned=True),
    "bufferization.clone": lambda op: plain(
        Effect(Kind.READ, op.operands[0]),
        Effect(Kind.ALLOCATE, op.result),
        pinned=True,
        captures=True,  # It may be lowered to an alias of its operand.
    ),
    "bufferization.to_tensor": lambda op: plain(
        Effect(Kind.READ, op.operands[0]), pinned=True, captures=True
    ),
    "bufferization.to_buffer": plain(pinned=True),
    "bufferization.materialize_in_destination": _materialize,
    "bufferization.dealloc": plain(Effect(Kind.FREE), pinned=True, captures=True),
    "bufferization.dealloc_tensor": plain(pinned=True),
}
