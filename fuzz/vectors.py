"""Vector loads, stores and transfers, with masks, padding and permutations."""

from __future__ import annotations

from dataclasses import replace

from fuzz import indices, scalars
from fuzz.builder import Builder, require
from fuzz.cells import address, any_cell, publish
from fuzz.loops import any_bounds, counted
from fuzz.values import Transfer


def type_of(transfer: Transfer, element: str) -> str:
    return f"vector<{''.join(f'{size}x' for size in transfer.shape)}{element}>"


def _mask(b: Builder, transfer: Transfer) -> str:
    limits = (indices.materialise(b, indices.any_form(b)) for _ in transfer.shape)
    return b.define(f"vector.create_mask {', '.join(limits)} : {type_of(transfer, 'i1')}")


def _transfer(b: Builder, shape: tuple[int, ...] | None, *, write: bool) -> Transfer:
    """One used before, perhaps under another mask, or a new one of this shape if it is given."""
    known = [
        transfer
        for transfer in b.scope.transfers
        if shape in (None, transfer.shape) and (not write or b.may_write(transfer.cell.buffer))
    ]
    if known and b.chance(0.6):
        transfer = b.recent(known)
        if b.chance(0.2):
            return replace(transfer, mask=None if transfer.mask else _mask(b, transfer))
        return transfer
    cell = any_cell(b, write=write)
    rank = cell.buffer.rank
    shape = shape or b.pick([s for s in ((2,), (4,), (4,), (3,), (2, 2), (2, 3)) if len(s) <= rank])
    minor = tuple(range(rank - len(shape), rank))
    # A square vector's mask has the same type under every permutation.
    may_permute = len(set(shape)) == 1 and b.chance(0.3)
    require(len(shape) <= rank)
    dims = tuple(b.rng.sample(range(rank), len(shape))) if may_permute else minor
    in_bounds = tuple(
        b.fits(cell.subscripts[d], cell.buffer.extents[d].sizes, width) and b.chance(0.85)
        for d, width in zip(dims, shape, strict=True)
    )
    transfer = Transfer(cell, shape, dims, in_bounds, None)
    if b.chance(0.25):
        transfer = replace(transfer, mask=_mask(b, transfer))
    b.remember(transfers=transfer)
    return transfer


def _is_contiguous(transfer: Transfer) -> bool:
    buffer = transfer.cell.buffer
    is_row = transfer.dims == (buffer.rank - 1,) and buffer.layout.strides[-1] == 1
    return is_row and all(transfer.in_bounds)


def _attributes(transfer: Transfer) -> str:
    dims = ", ".join(f"d{d}" for d in range(transfer.cell.buffer.rank))
    permutation = f"affine_map<({dims}) -> ({', '.join(f'd{d}' for d in transfer.dims)})>"
    in_bounds = str(list(transfer.in_bounds)).lower()
    return f"{{in_bounds = {in_bounds}, permutation_map = {permutation}}}"


def _splat(b: Builder, type: str) -> str:
    return b.define(f"vector.broadcast {scalars.atom(b)} : {b.element} to {type}")


def read(b: Builder, transfer: Transfer) -> str:
    type, mask, mask_type = type_of(transfer, b.element), transfer.mask, type_of(transfer, "i1")
    place, memory = address(b, transfer.cell), transfer.cell.buffer.type
    if _is_contiguous(transfer) and b.chance(0.4):
        if mask is None:
            return b.define(f"vector.load {place} : {memory}, {type}")
        types = f"{memory}, {mask_type}, {type} into {type}"
        return b.define(f"vector.maskedload {place}, {mask}, {_splat(b, type)} : {types}")
    op = f"vector.transfer_read {place}, {b.pick(b.scope.data[:2])}"
    rest = f"{_attributes(transfer)} : {memory}, {type}"
    if mask and b.chance(0.3):
        return b.define(f"vector.mask {mask} {{ {op} {rest} }} : {mask_type} -> {type}")
    return b.define(f"{op}, {mask} {rest}" if mask else f"{op} {rest}")


def write(b: Builder, vector: str, transfer: Transfer) -> None:
    type, mask, mask_type = type_of(transfer, b.element), transfer.mask, type_of(transfer, "i1")
    place, memory = address(b, transfer.cell), transfer.cell.buffer.type
    op = f"vector.transfer_write {vector}, {place}"
    rest = f"{_attributes(transfer)} : {type}, {memory}"
    if _is_contiguous(transfer) and b.chance(0.4):
        masked = f"vector.maskedstore {place}, {mask}, {vector} : {memory}, {mask_type}, {type}"
        b.emit(masked if mask else f"vector.store {vector}, {place} : {memory}, {type}")
    elif mask and b.chance(0.3):
        b.emit(f"vector.mask {mask} {{ {op} {rest} }} : {mask_type}")
    else:
        b.emit(f"{op}, {mask} {rest}" if mask else f"{op} {rest}")


def vector_assign(b: Builder) -> None:
    target = _transfer(b, None, write=True)
    type = type_of(target, b.element)
    is_copy = b.chance(0.5)
    vector = read(b, _transfer(b, target.shape, write=False)) if is_copy else _splat(b, type)
    if b.chance(0.5):
        vector = scalars.combine(b, read(b, target), vector, type)
    write(b, vector, target)


def vector_lane(b: Builder) -> None:
    source = _transfer(b, None, write=False)
    lane = [b.rng.randrange(size) for size in source.shape]
    op = f"vector.extract {read(b, source)}{lane}"
    publish(b, b.define_data(f"{op} : {b.element} from {type_of(source, b.element)}"))


def vector_accumulate(b: Builder) -> None:
    """A loop that updates one vector in memory, often under a mask from outside."""
    b.begin(20)
    target = _transfer(b, None, write=True)
    if b.chance(0.5):
        target = replace(target, mask=_mask(b, target))
    type = type_of(target, b.element)
    with counted(b, any_bounds(b)):
        write(b, scalars.combine(b, read(b, target), _splat(b, type), type), target)
        b.statements(b.pick((0, 0, 1)))
