"""The vector dialect."""

from hoistery.domains.linear import Linear, Symbol
from hoistery.ir.mirror import Op, Value
from hoistery.ir.types import byte_size
from hoistery.semantics.description import (
    PURE,
    PURE_IF_DEFINED,
    TERMINATOR,
    Describer,
    Description,
    Effect,
    Kind,
    Resource,
    plain,
    pure,
    table,
)
from hoistery.semantics.memrefs import transferring
from hoistery.semantics.structure import Index, Opaque, Transfer

VSCALE = Symbol("vscale")
_OUTPUT = Resource("output")


def _counts(vector: Value) -> list[Index]:
    pairs = zip(vector.type.shape, vector.type.scalable, strict=True)
    return [Linear.of(VSCALE) * (n or 0) if scalable else n or 0 for n, scalable in pairs]


def _somewhere_in(buffer: Value, *, writes: bool) -> Description:
    if buffer.type.kind == "tensor":
        return PURE_IF_DEFINED
    return plain(Effect(Kind.INIT if writes else Kind.READ, buffer), cost=4)


def _by_address(buffer: Value, *, writes: bool) -> Description:
    """For lanes found by adding to an address. They may land between the cells of a view."""
    if buffer.type.kind == "memref" and buffer.type.layout != "identity":
        return plain(Effect(Kind.WRITE if writes else Kind.READ), captures=True, cost=4)
    return _somewhere_in(buffer, writes=writes)


def contiguous(transfer: Transfer, vector: Value) -> Description:
    """A load or store of `vector` along the last dimensions of the buffer."""
    buffer = transfer.buffer.type
    if buffer.element is vector.type:
        return transferring(transfer)
    first = len(buffer.shape) - len(vector.type.shape)
    if first < 0 or not _moves_cells(transfer.buffer, vector):
        return _unplaced(transfer)
    sizes = zip(vector.type.shape, buffer.shape[first:], strict=True)
    if transfer.is_whole and any(size is not None and (lanes or 0) > size for lanes, size in sizes):
        # It runs on past the end of the row, on targets that allow that.
        return _by_address(transfer.buffer, writes=transfer.stored is not None)
    axes = [(first + k, count, 1) for k, count in enumerate(_counts(vector))]
    return transferring(transfer._replace(axes=axes))


def _moves_cells(buffer: Value, vector: Value) -> bool:
    """Whether each lane is one cell. Narrow lanes are packed, and the cells of a buffer are not.

    That shows in a tensor too, once it is bufferized.
    """
    element = vector.type.scalar
    is_padded = byte_size(element, 64) != (element.width or 64) / 8
    return buffer.type.element is element and not is_padded


def _unplaced(transfer: Transfer) -> Description:
    """For a transfer whose lanes are no box of cells."""
    return _somewhere_in(transfer.buffer, writes=transfer.stored is not None)


def _transfer(op: Op) -> Description:
    if op.name == "vector.transfer_read":
        (buffer,), indices, (padding,), mask = op.operand_groups()
        vector, transfer = op.result, Transfer(buffer, indices, padding=padding)
    else:
        (vector,), (buffer,), indices, mask = op.operand_groups()
        transfer = Transfer(buffer, indices, vector)
    # Under `vector.mask`, which lanes take part is not the op's to say.
    if not _moves_cells(buffer, vector) or op.parent.name == "vector.mask":
        return _unplaced(transfer)
    dims = op.attr("permutation_map").selection
    return transferring(
        transfer._replace(
            axes=[(dim, count, 1) for dim, count in zip(dims, _counts(vector), strict=True)],
            mask=mask[0] if mask else None,
            clipped=[
                axis
                for axis, inside in enumerate(op.attr("in_bounds"))
                if not inside and dims[axis] is not None
            ],
        )
    )


def _masked(transfer: Transfer, vector: Value) -> Description:
    """Its lanes are next to each other in memory, and nothing verifies that the cells are."""
    buffer = transfer.buffer.type
    if buffer.layout == "identity" or buffer.strides[-1:] == (1,):
        return contiguous(transfer, vector)
    return _by_address(transfer.buffer, writes=transfer.stored is not None)


def _masked_load(op: Op) -> Description:
    buffer, *indices, mask, passthrough = op.operands
    return _masked(Transfer(buffer, indices, mask=mask, padding=passthrough), op.result)


def _masked_store(op: Op) -> Description:
    buffer, *indices, mask, stored = op.operands
    return _masked(Transfer(buffer, indices, stored, mask=mask), stored)


def _position(op: Op) -> Description:
    """A dynamic position may be lowered through memory, and then be out of bounds."""
    return PURE_IF_DEFINED if op.operands[1 if op.name == "vector.extract" else 2 :] else PURE


OPS: dict[str, Describer] = {
    **table(
        "vector",
        """broadcast bitcast shape_cast shuffle transpose from_elements to_elements fma step
        extract_strided_slice insert_strided_slice interleave deinterleave constant_mask
        create_mask scalable.extract scalable.insert""",
        PURE,
    ),
    **table("vector", "contract outerproduct reduction multi_reduction scan", pure(cost=8)),
    **table("vector", "extract insert", _position),
    "vector.vscale": pure(linear=Linear.of(VSCALE)),
    **table("vector", "transfer_read transfer_write", _transfer),
    "vector.load": lambda op: contiguous(Transfer(op.operands[0], op.operands[1:]), op.result),
    "vector.store": lambda op: contiguous(
        Transfer(op.operands[1], op.operands[2:], op.operands[0]), op.operands[0]
    ),
    "vector.maskedload": _masked_load,
    "vector.maskedstore": _masked_store,
    **table("vector", "gather expandload", lambda op: _by_address(op.operands[0], writes=False)),
    **table("vector", "scatter compressstore", lambda op: _by_address(op.operands[0], writes=True)),
    "vector.type_cast": lambda op: pure(view=Opaque(op.operands[0])),
    "vector.mask": PURE,
    "vector.yield": TERMINATOR,
    "vector.print": plain(Effect(Kind.WRITE, _OUTPUT), may_stop=True, pinned=True),
}
