"""Chains of inserts into a tensor: where a read's elements came from, and which inserts never show.

A tensor never changes, and all those in a chain have one shape. So the cells of each insert can be
taken for cells of any of them, and compared as those of a buffer are.
"""

from typing import NamedTuple

from hoistery.analysis import bulk
from hoistery.analysis.facts import Facts
from hoistery.domains.footprint import Footprint, known_disjoint, known_to_cover, same_cells
from hoistery.ir.mirror import Op, Value
from hoistery.semantics.structure import Transfer

INSERTS = ("tensor.insert", "tensor.insert_slice", "vector.transfer_write")
_MAX_EARLIER, _MAX_LATER = 64, 16


class Source(NamedTuple):
    value: Value
    is_fill: bool = False
    cells: Footprint | None = None
    """Where it was inserted, if the read takes only a part of it, or takes it in another shape."""


def source_of(op: Op, read: Transfer, facts: Facts) -> Source | None:
    """What was last put in the cells that `op` reads, past inserts that are elsewhere."""
    cells, wanted, writer = facts.views.of_transfer(read), op.result.type, read.buffer.op
    for _ in range(_MAX_EARLIER):
        if writer is None or writer.skipped or facts.scope(writer) is not facts.scope(op):
            return None
        if fill := bulk.filled(writer, facts):
            return Source(fill[0], is_fill=True)
        write = facts.describe(writer).transfer
        if write is None or write.stored is None:
            return None
        written = facts.views.of_transfer(write._replace(buffer=read.buffer))
        if same_cells(written, cells) and write.stored.type is wanted:
            same_shape = written.axes == cells.axes or wanted.is_static
            if same_shape and (write.is_whole or _same_lanes(write, read)):
                return Source(write.stored)
        elif write.is_whole and known_to_cover(written, cells, facts.prove):
            return Source(write.stored, cells=written)
        if not known_disjoint(written, cells, facts.prove):
            return None
        writer = write.buffer.op
    return None


def never_shows(op: Op, write: Transfer, facts: Facts) -> bool:
    """Whether an insert puts back what was there, or is hidden by a later one."""
    if write.buffer.op is op:  # A cycle, in a graph region.
        return False
    return _puts_back(write, facts) or _is_hidden(op, write, facts)


def _same_place(a: Transfer, b: Transfer, facts: Facts) -> bool:
    cells = facts.views.of_transfer(a)
    return cells == facts.views.of_transfer(b._replace(buffer=a.buffer)) and _same_lanes(a, b)


def _puts_back(write: Transfer, facts: Facts) -> bool:
    reader = write.stored and write.stored.op
    read = facts.describe(reader).transfer if reader else None
    if read is None or read.stored is not None or read.buffer is not write.buffer:
        return False
    return _same_place(write, read, facts)


def _is_hidden(op: Op, write: Transfer, facts: Facts) -> bool:
    """Whether only inserts use the result, one after another, until one covers this one."""
    cells, tensor = facts.views.of_transfer(write), op.result
    for _ in range(_MAX_LATER):
        if len(tensor.users) != 1:
            return False
        (user,) = tensor.users
        later = facts.describe(user).transfer
        if later is None or later.stored in (None, tensor) or later.buffer is not tensor:
            return False
        if user.block is not op.block or user.skipped:
            return False
        covering = facts.views.of_transfer(later._replace(buffer=write.buffer))
        if later.is_whole and known_to_cover(covering, cells, facts.prove):
            return True
        if _same_place(write, later, facts):
            return True
        tensor = user.result
    return False


def _same_lanes(a: Transfer, b: Transfer) -> bool:
    """For transfers at one place of buffers of one shape: whether they leave out the same lanes."""
    dims = [[dim for dim, _, _ in transfer.axes] for transfer in (a, b)]
    return a.mask is b.mask and list(a.clipped) == list(b.clipped) and dims[0] == dims[1]
