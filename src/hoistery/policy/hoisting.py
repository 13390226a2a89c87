"""Whether a legal move out of a loop pays."""

from collections import Counter
from math import prod

from hoistery.analysis.facts import Facts
from hoistery.ir import types
from hoistery.ir.mirror import Op
from hoistery.semantics.description import HEAVY

_MAX_REGISTER_BYTES = 4096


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
        if described.allocation is not None and self._bytes(op) > options.max_hoisted_bytes:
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

    def fits_in_registers(self, of: types.Type) -> bool:
        return of.kind != "vector" or self._size(of) <= _MAX_REGISTER_BYTES

    def _bytes(self, op: Op) -> int:
        return self._size(op.result.type)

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
