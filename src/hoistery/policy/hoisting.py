"""Whether a legal move out of a loop pays."""

from collections import Counter
from math import prod

from hoistery.analysis.facts import Facts
from hoistery.ir import types
from hoistery.ir.mirror import Op, Value
from hoistery.semantics.description import HEAVY
from hoistery.semantics.structure import Size

_MAX_REGISTER_BYTES = 4096
_MAX_STACK_BYTES = 1 << 14
_MAX_SPARE_BYTES = 1 << 22


class HoistingPolicy:
    """Subclass it to change what `licm` and `promote` do. It cannot make them unsound."""

    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self._live: Counter[Op] = Counter()

    def is_cheap(self, op: Op) -> bool:
        """Whether it may run once for nothing, from under a condition or a loop that never runs."""
        if op.regions:
            return all(self._is_cheap_alone(inner) for inner in (op, *op.inside()))
        return self.facts.describe(op).cost < HEAVY

    def _is_cheap_alone(self, op: Op) -> bool:
        described = self.facts.describe(op)
        return described.cost < HEAVY and (described.loop is None or op.body.first is op.body.last)

    def objection(self, op: Op, loop: Op) -> str | None:
        """Why `op` should stay in `loop`. A None is taken to mean that it then leaves."""
        options, described = self.facts.options, self.facts.describe(op)
        allocates = described.allocation is not None
        if allocates and self._size(op.result.type) > options.max_hoisted_bytes:
            return "it is larger than --max-hoisted-bytes"
        if described.structured and op.results and self._is_fresh_destination(op):
            return "each iteration writes into its result, and would have to copy it first"
        if options.max_live_values is not None and not described.constant:
            # What only this op used inside the loop stops being live there.
            freed = sum(len(value.users) == 1 for value in dict.fromkeys(op.operands))
            live = self._live[loop] + len(op.results) - min(freed, self._live[loop])
            if live > options.max_live_values:
                return "it would go past --max-live-values"
            self._live[loop] = live
        return None

    def may_enlarge(self, allocation: Op, sizes: list[int]) -> bool:
        """Whether a buffer may always take `sizes`, so that one serves all iterations."""
        limit = _MAX_STACK_BYTES if self.facts.describe(allocation).on_stack else _MAX_SPARE_BYTES
        size = self._size(allocation.result.type.scalar) * prod(sizes)
        return size <= min(limit, self.facts.options.max_hoisted_bytes)

    def objection_to_carrying(self, held: types.Type, transfers: list[Op]) -> str | None:
        """Why what `transfers` load and store should not become an `iter_arg`."""
        if held.kind == "vector" and self._size(held) > _MAX_REGISTER_BYTES:
            return "the value would not fit in registers"
        if held.kind == "tensor" and not all(self._updates(op, transfers) for op in transfers):
            return "the loop would yield a new tensor, which bufferization has to allocate"
        return None

    def _updates(self, op: Op, transfers: list[Op]) -> bool:
        """Whether what `op` stores, if anything, is made in place from one of the slices loaded."""
        transfer = self.facts.describe(op).transfer
        value, user = transfer.stored if transfer else None, op
        while value is not None:
            if value.op is None or not all(self._reads_first(u, user) for u in value.users):
                return False
            if value.op in transfers or not self.facts.program.is_registered(value.op):
                break
            user, value = value.op, self._destination(value)
            if value is None:
                return False
        return True

    def _reads_first(self, reader: Op, writer: Op) -> bool:
        """Whether `reader` is done with a tensor by the time that `writer` overwrites it."""
        described = self.facts.describe(reader)
        if reader is writer or isinstance(described.linear, Size):
            return True
        only_reads = described.transfer is not None and described.transfer.stored is None
        return only_reads and reader.block is writer.block and reader.is_before(writer)

    def _destination(self, result: Value) -> Value | None:
        """The operand whose buffer a tensor will share."""
        assert result.op is not None
        described = self.facts.describe(result.op)
        if described.structured:
            return described.structured.outputs[result.index]
        if described.loop and described.loop.inits:
            return described.loop.inits[result.index]
        transfer = described.transfer
        return transfer.buffer if transfer and transfer.stored else None

    def _size(self, of: types.Type) -> int:
        element = types.byte_size(of.scalar, self.facts.options.index_bits) or 1
        return element * prod(size or 1 for size in of.shape)

    def _is_fresh_destination(self, op: Op) -> bool:
        """A fill costs no more than the copy that bufferization would put in its place."""
        if any(operand.type.kind == "tensor" for operand in op.operands[:-1]):
            return False
        for user in op.result.users:
            structured = self.facts.describe(user).structured
            if structured and op.result in structured.outputs and self._varies(user, op):
                return True
        return False

    def _varies(self, user: Op, beside: Op) -> bool:
        return any(v.block is beside.block and v.op is not beside for v in user.operands)


def is_worth_an_early_test(op: Op, policy: HoistingPolicy) -> bool:
    """A test between loops keeps them from changing places. A nest or its buffer is worth that."""
    if policy.facts.describe(op).allocation is not None:
        return any(user.regions for user in op.result.users)
    return not policy.is_cheap(op)
