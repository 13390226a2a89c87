"""Valid programs that MLIR 22's `one-shot-bufferize` gets wrong, and which no edit may lead to.

When a loop makes a tensor from one that is defined outside it, each iteration must start from that
one's content. Bufferization may instead update it in place, so that an iteration sees what the last
one wrote. That can happen

1. in any loop that is not of `scf`, because it does not know that those repeat; and
2. in an `scf` loop too, if the update inserts a slice.

So no tensor leaves a loop that would then update it in one of these ways. An affine loop that does
so already is lowered to `scf` once its function is edited, because whether the fault shows can turn
on any edit nearby.
"""

from itertools import takewhile

from hoistery.analysis.facts import Facts
from hoistery.ir.mirror import Op, Value
from hoistery.legality.verdict import YES, No, Reason, Verdict


def may_define_outside(op: Op, loop: Op, facts: Facts) -> Verdict:
    """Whether the results of `op` may be made once, before `loop`."""
    tensors = [result for result in op.results if result.type.kind == "tensor"]
    if not tensors or facts.describe(op).allocation is not None:  # It has no content to lose.
        return YES
    if not facts.describe(op).constant and any(_repeats_unseen(t, loop, facts) for t in tensors):
        detail = "bufferization would let each iteration overwrite its result"
    elif any(_takes_slices(tensor, loop, facts) for tensor in tensors):
        detail = "each iteration inserts a slice into it, which MLIR 22 may then do in place"
    else:
        return YES
    return No(Reason.UNPROFITABLE, None, detail)


def _repeats_unseen(tensor: Value, loop: Op, facts: Facts) -> bool:
    for user in tensor.users:
        structured = facts.describe(user).structured
        if (structured and tensor not in structured.outputs) or not _makes_tensor(user):
            continue
        inner = takewhile(lambda around: around is not loop.parent, user.ancestors())
        loops = [loop, *(around for around in inner if facts.describe(around).loop)]
        if not all(each.name.startswith("scf.") for each in loops):
            return True
    return False


def _takes_slices(tensor: Value, loop: Op, facts: Facts) -> bool:
    for user in tensor.users:
        transfer = facts.describe(user).transfer
        stored = transfer.stored if transfer and transfer.buffer is tensor else None
        if stored and stored.type.kind == "tensor" and stored.is_inside(loop):
            return True
    return False


def misread_loops(function: Op, facts: Facts) -> set[Op]:
    """The affine loops that make a tensor from one that is defined outside them."""
    found: set[Op] = set()
    for op in filter(_makes_tensor, function.walk() if facts.program.has_tensors else ()):
        homes = {value.block.parent for value in op.operands if value.type.kind == "tensor"}
        for around in op.ancestors():
            homes.discard(around)
            if not homes:
                break
            if around.name.startswith("affine.") and facts.describe(around).loop:
                found.add(around)
    return found


def _makes_tensor(op: Op) -> bool:
    return any(result.type.kind == "tensor" for result in op.results)
