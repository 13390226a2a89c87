"""The part of `dse` for tensors: inserts that a later one hides, or that change nothing."""

from hoistery.analysis.facts import Facts
from hoistery.domains.footprint import known_to_cover
from hoistery.ir.mirror import Op
from hoistery.rewrite.context import Context
from hoistery.rewrite.transfers import same_lanes
from hoistery.semantics.structure import Transfer

_INSERTS = ("tensor.insert", "tensor.insert_slice", "vector.transfer_write")
_MAX_INSERTS = 16


def erase_dead_inserts(function: Op, context: Context) -> None:
    if context.program.names.isdisjoint(_INSERTS):
        return
    facts = context.facts
    for op in context.walk(function):
        if op.name not in _INSERTS or not op.results or op.erased:
            continue
        if (write := facts.describe(op).transfer) is None or write.buffer.op is op:
            continue
        is_dead = _puts_back(write, facts) or _is_hidden(op, write, facts)
        if is_dead and context.apply("tensor", op, "inserts nothing that shows"):
            context.discard(op, [write.buffer])


def _same_place(a: Transfer, b: Transfer, facts: Facts) -> bool:
    cells = facts.views.of_transfer(a)
    return cells == facts.views.of_transfer(b._replace(buffer=a.buffer)) and same_lanes(a, b)


def _puts_back(write: Transfer, facts: Facts) -> bool:
    reader = write.stored and write.stored.op
    read = facts.describe(reader).transfer if reader else None
    if read is None or read.stored is not None or read.buffer is not write.buffer:
        return False
    return _same_place(write, read, facts)


def _is_hidden(op: Op, write: Transfer, facts: Facts) -> bool:
    """Whether only inserts use the result, one after another, until one covers this one."""
    cells, tensor = facts.views.of_transfer(write), op.result
    for _ in range(_MAX_INSERTS):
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
