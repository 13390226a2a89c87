"""The part of `forward` that reads a tensor's elements from the op that put them there.

A tensor never changes, so a read follows the chain of inserts that made it, past those that are
elsewhere. It is never just moved to an earlier tensor, which bufferization would have to copy.
"""

from hoistery.analysis import bulk
from hoistery.analysis.facts import Facts
from hoistery.domains.footprint import known_disjoint, known_to_cover, same_cells
from hoistery.ir.mirror import Op, Value
from hoistery.rewrite import lanes
from hoistery.rewrite.context import Context
from hoistery.rewrite.transfers import can_pad, padded, same_lanes
from hoistery.semantics.structure import Transfer

_READS = ("tensor.extract", "tensor.extract_slice", "vector.transfer_read")
_SOURCES = ("tensor.insert", "tensor.insert_slice", "vector.transfer_write", "linalg.fill")
_MAX_INSERTS = 64


def forward(function: Op, context: Context) -> None:
    names, facts = context.program.names, context.facts
    if names.isdisjoint(_READS) or names.isdisjoint(_SOURCES):
        return
    for op in context.walk(function):
        if op.name not in _READS or op.operands[0].type.kind != "tensor":
            continue
        read = facts.describe(op).transfer
        if read is None or not can_pad(read) or (found := _source(op, read, facts)) is None:
            continue
        if context.apply("tensor", op, "reads what was inserted there"):
            builder = context.before(op)
            context.discard(op, [padded(builder, read, lanes.take(builder, *found))])


def _source(op: Op, read: Transfer, facts: Facts) -> tuple[Value, list[lanes.Step]] | None:
    cells, wanted, writer = facts.views.of_transfer(read), op.result.type, read.buffer.op
    for _ in range(_MAX_INSERTS):
        if writer is None or writer.skipped or facts.scope(writer) is not facts.scope(op):
            return None
        if fill := bulk.filled(writer, facts):
            steps = lanes.spread(fill[0].type, wanted)
            return None if steps is None else (fill[0], steps)
        write = facts.describe(writer).transfer
        if write is None or write.stored is None:
            return None
        written = facts.views.of_transfer(write._replace(buffer=read.buffer))
        held, steps = write.stored.type, None
        if same_cells(written, cells) and held is wanted:
            steps = [] if write.is_whole or same_lanes(write, read) else None
            steps = steps if written.axes == cells.axes or wanted.is_static else None
        elif write.is_whole and known_to_cover(written, cells, facts.prove):
            steps = lanes.part(held, written, wanted, cells)
        if steps is not None:
            return write.stored, steps
        if not known_disjoint(written, cells, facts.prove):
            return None
        writer = write.buffer.op
    return None
