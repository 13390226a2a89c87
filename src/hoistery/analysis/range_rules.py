"""The range of one value, given a way to ask for the ranges of others."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import reduce
from typing import TYPE_CHECKING, Any

from hoistery.domains import comparisons, transfer
from hoistery.domains.form_ranges import range_of_form
from hoistery.domains.linear import Linear
from hoistery.domains.ranges import IntRange, covering
from hoistery.ir.attributes import Elements
from hoistery.ir.mirror import Op, Value
from hoistery.semantics import integers
from hoistery.semantics.structure import Counter, Index, Size, mixed

if TYPE_CHECKING:
    from hoistery.analysis.facts import Facts

Lookup = Callable[[Value], IntRange]


class Rules:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._bits = facts.options.index_bits
        self._size = IntRange.signed(self._bits, 0, 1 << self._bits)

    def width(self, value: Value) -> int:
        return value.type.scalar.width or self._bits

    def computed(self, value: Value, of: Lookup) -> IntRange | None:
        """For arithmetic and induction variables. None for any other value."""
        if (op := value.op) is None:
            counter = self._facts.counter(value)
            return counter and self._counted(counter, of)
        if (mnemonic := integers.MNEMONICS.get(op.name)) is None:
            return self._affine(value, op, of) if op.name.startswith("affine.") else None
        operands = tuple([of(operand) for operand in op.operands])
        if mnemonic == "cmpi":
            outcome = comparisons.decide(integers.predicate(op), *operands)
            return IntRange.full(1) if outcome is None else IntRange.constant(1, outcome)
        may_flag = mnemonic in transfer.OVERFLOWING or mnemonic == "trunci"
        flags = integers.overflow_flags(op) if may_flag else ()
        return transfer.infer(mnemonic, operands, self.width(op.result), *flags)[value.index]

    def stated(self, value: Value, of: Lookup) -> IntRange | None:
        """For constants, sizes, rearranged elements and promises. None for any other value."""
        facts, width = self._facts, self.width(value)
        if (op := value.op) is None:
            return self._launched(value, of) if value.block.parent.name == "gpu.launch" else None
        described = facts.describe(op)
        if described.constant:
            held = op.attr("value")
            listed = held.integers if isinstance(held, Elements) else None
            numbers: Iterable[Any] = listed or [facts.constant(value)]
            return covering(width, [(n, n, 0) for n in numbers if isinstance(n, int)])
        for index, low, high in described.ranges:
            if index == value.index:
                return covering(width, [(low, high, 1)] if low <= high else [])
        if sources := integers.element_sources(op):
            return reduce(IntRange.join, map(of, sources))
        match op.name:
            case "memref.dim" | "tensor.dim":
                return self._dimension(op, of)
            case "memref.rank" | "tensor.rank" | "linalg.index":
                return self._size
            case "vector.vscale":
                return self._size.clamp(1, self._size.smax)
            case "vector.step" if value.type.is_static:
                return covering(width, [(0, (value.type.shape[0] or 1) - 1, 1)])
            case "util.assume.int":
                return integers.assumed_range(value, width).meet(of(op.operands[value.index]))
            case "test.with_bounds":
                return integers.bounded_range(facts.program.generic_text(op), width)
            case "test.reflect_bounds" if len(op.operands) == 1:
                return of(op.operands[0]) if op.operands[0].type is value.type else None
        is_gpu = op.name.startswith("gpu.") and not op.operands
        return integers.gpu_range(op, width) if is_gpu else None

    def of_index(self, index: Index, of: Lookup) -> IntRange:
        def leaf(atom: Any) -> IntRange:
            if isinstance(atom, Value):
                return of(atom)
            return self._size if isinstance(atom, Size) else IntRange.full(self._bits)

        if isinstance(index, int):
            return IntRange.constant(self._bits, index)
        return range_of_form(index, self._bits, leaf) if isinstance(index, Linear) else leaf(index)

    def _extreme(self, mnemonic: str, indices: Iterable[Index], of: Lookup) -> IntRange:
        return reduce(transfer.TRANSFER[mnemonic], (self.of_index(i, of) for i in indices))

    def _counted(self, counter: Counter, of: Lookup) -> IntRange | None:
        lower = self._extreme("maxsi", counter.lower, of)
        upper = self._extreme("minsi", counter.upper, of)
        step = self.of_index(counter.step, of)
        # If the body never runs, any range is true.
        return comparisons.induction_variable(lower, upper, step, counter.signed) or lower

    def _affine(self, value: Value, op: Op, of: Lookup) -> IntRange | None:
        described = self._facts.describe(op)
        if described.linear is not None:
            return self.of_index(described.linear, of)
        if parts := described.least_of or described.greatest_of:
            return self._extreme("minsi" if described.least_of else "maxsi", parts, of)
        if op.name != "affine.delinearize_index":
            return None
        basis = [self.of_index(n, of) for n in mixed(op.attr("static_basis"), op.operands[1:])]
        position = len(basis) - len(op.results) + value.index
        found = of(op.operands[0])
        if inner := basis[position + 1 :]:
            found = transfer.TRANSFER["floordiv"](found, reduce(transfer.muli, inner))
        return transfer.TRANSFER["mod"](found, basis[position]) if value.index else found

    def _dimension(self, op: Op, of: Lookup) -> IntRange:
        source, chosen = op.operands[0], of(op.operands[1])
        sizes = [n for k, n in enumerate(source.type.shape) if chosen.contains(k)]
        if sizes and None not in sizes:
            return covering(self._bits, [(n or 0, n or 0, 0) for n in sizes])
        allocation = source.op and self._facts.describe(source.op).allocation
        if allocation and sizes and chosen.value is not None:
            return self.of_index(allocation[chosen.value], of).meet(self._size) or self._size
        return self._size

    def _launched(self, argument: Value, of: Lookup) -> IntRange | None:
        if (found := integers.launch_size(argument)) is None:
            return None
        size = of(found[0]).clamp(1, self._size.smax)
        return size and (self._size.clamp(0, size.smax - 1) if found[1] else size)
