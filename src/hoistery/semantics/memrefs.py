"""The memref dialect, and the loads, stores and slices that other dialects share with it."""

from collections.abc import Sequence

from hoistery.ir.mirror import Op, Value
from hoistery.ir.types import Type
from hoistery.semantics import control
from hoistery.semantics.description import (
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
        cost = HEAVY if stored is not None and stored.type.kind == "tensor" else 2
        if buffer.type.layout == "other":  # An encoding, such as a sparse one, has its own rules.
            return plain(cost=cost)
        return plain(safety=safety, transfer=transfer, cost=cost)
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
    old, new = source.type, op.result.type
    view = Permuted(source) if old.ranked and new.ranked else Opaque(source)
    # Accesses take their addresses from the new type, so what it adds to the old must be true.
    is_true = old.ranked and (not new.ranked or _only_forgets(old, new))
    return plain(safety=_always_if(is_true), view=view, on_stack=not new.ranked)


def _only_forgets(old: Type, new: Type) -> bool:
    """Whether each size, stride and offset that `new` states is stated by `old` too."""
    if "other" in (old.layout, new.layout):
        return False
    pairs = zip(_stated(old), _stated(new), strict=True)
    return all(in_old or not in_new for in_old, in_new in pairs)


def _stated(of: Type) -> list[bool]:
    """For each size, the offset and each stride, whether the type fixes it."""
    sizes = [size is not None for size in of.shape]
    if of.layout == "identity":
        return [*sizes, True, *(all(sizes[k + 1 :]) for k in range(len(sizes)))]
    return [*sizes, *(n is not None for n in (of.offset, *of.strides))]


def _always_if(condition: bool) -> Safety:
    return Safety.ALWAYS if condition else Safety.UNKNOWN


def _opaque(op: Op) -> Description:
    return pure(view=Opaque(op.operands[0]), on_stack=not op.result.type.ranked)


def _reshape(op: Op) -> Description:
    source, shape = op.operands
    return plain(Effect(Kind.READ, shape), view=Opaque(source), on_stack=not op.result.type.ranked)


def _reinterpret(op: Op) -> Description:
    (source,), offsets, sizes, strides = op.operand_groups()
    (offset,) = mixed(op.attr("static_offsets"), offsets)
    shape = mixed(op.attr("static_sizes"), sizes), mixed(op.attr("static_strides"), strides)
    return pure(view=Reinterpreted(source, offset, *shape))


def _expand(op: Op) -> Description:
    sizes = mixed(op.attr("static_output_shape"), op.operands[1:])
    view = Expanded(op.operands[0], op.attr("reassociation"), sizes)
    # With a dynamic size, the lowering divides by the others.
    return plain(safety=_always_if(op.result.type.is_static), view=view)


def _allocation(op: Op) -> Description:
    dynamic, symbols = op.operand_groups() if op.operands else ((), ())
    return plain(
        Effect(Kind.ALLOCATE, op.result, True),
        safety=_always_if(not dynamic and not symbols),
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


# An atomic orders the accesses around it, on any memory.
_ATOMIC = plain(Effect(Kind.READ), Effect(Kind.WRITE), pinned=True, captures=True)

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
    "memref.transpose": lambda op: pure(
        view=Permuted(op.operands[0], op.attr("permutation").selection)
    ),
    "memref.collapse_shape": lambda op: pure(
        view=Collapsed(op.operands[0], op.attr("reassociation"))
    ),
    "memref.expand_shape": _expand,
    "memref.reinterpret_cast": _reinterpret,
    **table("memref", "view memory_space_cast", _opaque),
    "memref.extract_strided_metadata": lambda op: pure(view=Opaque(op.operands[0], False)),
    "memref.reshape": _reshape,
    "memref.extract_aligned_pointer_as_index": pure(captures=True),
    "memref.distinct_objects": plain(distinct_results=True, captures=True, pinned=True),
    "memref.global": control.DEFINITION,
    "memref.get_global": lambda op: pure(global_buffer=op.attr("name"), cost=0),
    "memref.prefetch": pure(pinned=True),
    "memref.alloca_scope": pure(regions="once", sources=control.yielded, pinned=True),
    **table("memref", "alloca_scope.return atomic_yield", TERMINATOR),
    **table("memref", "atomic_rmw generic_atomic_rmw", _ATOMIC),
    **table("memref", "dma_start dma_wait", UNKNOWN),
}
