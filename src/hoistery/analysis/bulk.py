"""Ops that fill or copy a whole buffer, however they are spelled."""

from typing import NamedTuple

from hoistery.analysis.facts import Facts
from hoistery.ir.mirror import Op, Value
from hoistery.semantics.structure import Structured


class Temporary(NamedTuple):
    """A private buffer that is one side of a copy."""

    buffer: Value
    copy: Op
    side: int
    """0 if it is the source of the copy, and 1 if it is the target."""
    users: list[Op]
    """The ops that access it, without the copy."""
    stretch: list[Op]
    """The ops of the copy's block from the first access to the last."""

    @property
    def other(self) -> Value:
        return self.copy.operands[1 - self.side]


def filled(op: Op, facts: Facts) -> tuple[Value, Value] | None:
    """The scalar that `op` writes to every cell of a memref or tensor, and that operand."""
    if (yielded := _yielded(op)) is None or facts.describe(op).structured is None:
        return None
    if yielded.block is op.body:
        yielded = op.operands[yielded.index]
    target = op.operands[-1]
    is_fill = yielded.type is target.type.element and _covering(op, facts)
    return (yielded, target) if is_fill else None


def written(op: Op, facts: Facts) -> Value | None:
    """The value that a store or a fill writes."""
    if transfer := facts.describe(op).transfer:
        return transfer.stored
    fill = filled(op, facts)
    return fill[0] if fill else None


def copied(op: Op, facts: Facts) -> tuple[Value, Value] | None:
    """The source and the target, if `op` only copies one memref to another of the same shape."""
    if op.name != "memref.copy":
        yielded = _yielded(op) if len(op.operands) == 2 else None
        if yielded is None or yielded.owner is not op.body or yielded.index:
            return None
        structured = _covering(op, facts)
        if structured is None or structured.maps[0].results != structured.maps[1].results:
            return None
    source, target = op.operands
    both = all(v.type.kind == "memref" and v.type.ranked for v in op.operands)
    return (source, target) if both and source.type.element is target.type.element else None


def _yielded(op: Op) -> Value | None:
    """What an op yields if its body does nothing else. Most ops fail this, and cheaply."""
    if not op.regions or not op.regions[0]:
        return None
    body = op.body
    end = body.last
    return end.operands[0] if end and end is body.first and end.operands else None


def _covering(op: Op, facts: Facts) -> Structured | None:
    """For a linalg op that writes each cell of one output once."""
    structured = facts.describe(op).structured
    if structured is None or len(structured.outputs) != 1:
        return None
    return structured if structured.maps[-1].is_permutation else None
