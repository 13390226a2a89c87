"""The bufferization dialect. Its ops stay: their places decide which buffer a tensor gets."""

from hoistery.ir.mirror import Op
from hoistery.semantics.description import HEAVY, Describer, Description, Effect, Kind, plain


def _materialize(op: Op) -> Description:
    """Into a tensor, it writes the buffer behind that, which may have come from a memref."""
    target = op.operands[1]
    effect = Effect(Kind.WRITE) if op.results else Effect(Kind.WRITE, target, True)
    return plain(effect, pinned=True, captures=True, cost=HEAVY)


OPS: dict[str, Describer] = {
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
