"""Which values are constant expressions: the same in every call, because they come from roots.

A root is a literal, or a global that never changes. An expression is one op, with its regions, or
a private buffer with the ops that fill it before anything else reads it. One walk in the order of
the text finds them all, and each keeps only its direct inputs. A snapshot: edits make it stale.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from operator import attrgetter
from typing import TYPE_CHECKING, Protocol

from hoistery.analysis.buffers import BufferUses, uses_of
from hoistery.analysis.globals import Globals
from hoistery.ir.mirror import Block, Op, Value
from hoistery.semantics.description import OPEN

if TYPE_CHECKING:
    from hoistery.analysis.evaluation import Evaluator
    from hoistery.analysis.facts import Facts


@dataclass(eq=False, slots=True)
class Expression:
    ops: Sequence[Op]
    """What computes it, in order: one op, or an allocation with its views and writers."""
    values: Sequence[Value]
    inputs: Sequence[Value]
    """Operands, and the values that regions capture."""
    function: Op
    is_root: bool = False
    frees: Sequence[Op] = ()
    may_trap: bool = False
    """Only evaluating it showed that it does not."""
    uses_stack: bool = False
    """It, or something that it needs, is a buffer on the stack."""
    position: int = 0

    @property
    def op(self) -> Op:
        return self.ops[0]


class Oracle(Protocol):
    """What the analysis and the policy ask about ops. See `legality.constants.ConstantOracle`."""

    def is_root(self, op: Op, analysis: ConstantExpressions) -> bool: ...
    def may_be_part(
        self, op: Op, filled: Collection[Value], analysis: ConstantExpressions
    ) -> bool: ...
    def cannot_trap(self, op: Op) -> bool: ...
    def why_no_leaf(self, expression: Expression) -> str | None: ...
    def why_not_replaced(self, value: Value, analysis: ConstantExpressions) -> str | None: ...
    def may_take_hoisted(self, user: Op, value: Value) -> bool: ...


@dataclass(eq=False)
class _Buffer:
    """An allocation whose writers have not all been reached yet."""

    uses: BufferUses
    views: dict[Value, None]
    writers: list[Op]
    """The ops in the allocation's block that write it, in order."""
    reached: int = 0
    inputs: dict[Value, None] = field(default_factory=dict)


class ConstantExpressions:
    """Linear in time and memory."""

    def __init__(self, facts: Facts, oracle: Oracle) -> None:
        self.facts = facts
        self.oracle = oracle
        self.globals = Globals(facts)
        self.expressions: dict[Value, Expression] = {}
        self.in_order: list[Expression] = []
        """Producers before consumers."""
        self.may_trap: list[Op] = []
        """The ops that are left out only because they might trap."""
        self._owners: dict[Op, Expression] = {}
        self._writes: dict[Op, _Buffer] = {}
        self._refused: set[Op] = set()
        for function in facts.functions():
            is_function = facts.describe(function).regions == "function"
            if is_function and not function.skipped and not facts.on_accelerator(function):
                for block in function.blocks():
                    self._visit(block, function)

    def is_constant(self, value: Value) -> bool:
        return value in self.expressions

    def producers(self, value: Value) -> Sequence[Value]:
        """The values that a constant one is computed from."""
        return self.expressions[value].inputs

    def consumers(self, value: Value) -> list[Expression | Op]:
        """The expressions that use a constant value, and the ops outside any that do."""
        position, found = self.expressions[value].position, dict[Expression | Op, None]()
        for user in value.users:
            owner = self._owners.get(user)
            if owner is None or owner.position > position:  # Not what fills the buffer itself.
                found[owner or user] = None
        return list(found)

    def roots(self, value: Value) -> list[Value]:
        """Found afresh, in time linear in the size of the expression."""
        slice_ = self.slice([self.expressions[value]])
        return [root for each in slice_ if each.is_root for root in each.values]

    def slice(
        self,
        wanted: Sequence[Expression],
        inputs: Callable[[Expression], Iterable[Value]] = attrgetter("inputs"),
    ) -> list[Expression]:
        """These expressions and all that they need, producers first."""
        found, pending = dict.fromkeys(wanted), list(wanted)
        while pending:
            for value in inputs(pending.pop()):
                if (producer := self.expressions[value]) not in found:
                    found[producer] = None
                    pending.append(producer)
        return sorted(found, key=lambda expression: expression.position)

    def owner(self, op: Op) -> Expression | None:
        """The expression that `op` is a part of."""
        return self._owners.get(op)

    @cached_property
    def evaluator(self) -> Evaluator:
        from hoistery.analysis.evaluation import Evaluator  # It brings in NumPy.

        return Evaluator(self)

    def first_equal(self, value: Value) -> Value:
        """The first value in the same module that is computed in the same way."""
        return self._equals.get(value, value)

    @cached_property
    def _equals(self) -> dict[Value, Value]:
        equals: dict[Value, Value] = {}
        known: dict[Hashable, Expression] = {}
        for each in self.slice([each for each in self.in_order if not each.is_root]):
            inputs = [equals.get(value, value) for value in each.inputs]
            key: Hashable = (each.function.block, each.op.name, each.values[0].type, *inputs)
            if each.is_root:
                key = (key, self._spelling(each))
            first = known.setdefault(key, each)
            if first is not each and not each.is_root:  # Attributes are slow: read them only now.
                if (key, None) not in known:
                    known[key, None] = known[key, self._spelling(first)] = first
                first = known.setdefault((key, self._spelling(each)), each)
            if first is not each:
                equals.update(zip(each.values, first.values, strict=True))
        return equals

    def _spelling(self, expression: Expression) -> Hashable:
        numbers = {value: k for k, value in enumerate(expression.inputs)}
        program, words = self.facts.program, list[Hashable]()
        for op in (inner for top in expression.ops for inner in top.walk()):
            defined = [*op.results, *(value for block in op.blocks() for value in block.arguments)]
            words += [
                op.name if program.is_registered(op) else op,  # Its properties cannot be read.
                tuple(op.attributes.items()),
                tuple([numbers.get(operand, operand) for operand in op.operands]),
                tuple([value.type for value in defined]),
                tuple([len(block.ops) for block in op.blocks()]),
            ]
            for value in defined:
                numbers[value] = len(numbers)
        return tuple(words)

    def _visit(self, block: Block, function: Op) -> None:
        expressions = self.expressions
        for op in block.ops:
            if op in self._writes:
                self._reach_writer(op, function)
                continue
            for operand in op.operands:
                if operand not in expressions:
                    break
            else:
                if op.results and self._admit(op, function):
                    continue
            if op.regions:
                self._enter(op, function)

    def _enter(self, op: Op, function: Op) -> None:
        described = self.facts.describe(op)
        if described.regions in OPEN and not described.accelerator and not op.skipped:
            for block in op.blocks():
                self._visit(block, function)

    def _admit(self, op: Op, function: Op) -> bool:
        if op.skipped or op.next is None:
            return False
        if not op.operands and self.oracle.is_root(op, self):
            return self._add(Expression((op,), op.results, (), function, is_root=True))
        if op.results[0].type.kind == "memref" and self.facts.aliases.is_fresh(op.result):
            self._plan_buffer(op)
            return False
        if self.facts.describe(op).pinned or (inputs := self._inputs(op, ())) is None:
            return False
        return self._add(Expression((op,), op.results, inputs, function))

    def _inputs(self, op: Op, filled: Collection[Value]) -> list[Value] | None:
        """What `op` takes from outside, if all of that is constant and `op` may be a part."""
        if not op.regions and not filled:
            return [*dict.fromkeys(op.operands)] if self.oracle.may_be_part(op, (), self) else None
        if op in self._refused and not filled:
            return None
        inputs: dict[Value, None] = {}
        inside: set[Block] = set()
        for inner in chain((op,), op.inside()):
            taken = [v for v in inner.operands if v.block not in inside and v not in filled]
            if not all(map(self.is_constant, taken)) or not self.oracle.may_be_part(
                inner, filled, self
            ):
                # The ops in between fail in the same way: do not search each of them again.
                while inner is not op:
                    self._refused.add(inner := inner.parent)
                return None
            inputs.update(dict.fromkeys(taken))
            inside.update(inner.blocks())
        return list(inputs)

    def _add(self, expression: Expression) -> bool:
        if not expression.is_root and not all(map(self.oracle.cannot_trap, expression.ops)):
            expression.may_trap = True
            if not self.evaluator.runs(expression):
                self.may_trap.append(expression.ops[-1])
                return False
        expression.position = len(self.in_order)
        if expression.values[0].type.kind == "memref":
            expression.uses_stack = self.facts.describe(expression.op).on_stack
        for value in expression.inputs:
            expression.uses_stack |= self.expressions[value].uses_stack
        self.in_order.append(expression)
        for value in expression.values:
            self.expressions[value] = expression
        for op in (*expression.ops, *expression.frees):
            self._owners[op] = expression
            if op.regions:
                self._owners.update(dict.fromkeys(op.inside(), expression))
        return True

    def _plan_buffer(self, op: Op) -> None:
        of, block = op.result.type, op.block
        if op.operands or of.layout != "identity" or of.memory_space:
            return
        uses = uses_of(op.result, self.facts)
        if uses is None or self.facts.describe(op).allocation is None:
            return
        lifted = dict.fromkeys(writer.ancestor_in(block) for writer in uses.writers)
        writers = block.in_order(writer for writer in lifted if writer is not None)
        if not writers or None in lifted or any(f.name != "memref.dealloc" for f in uses.frees):
            return
        if any(w in self._writes or w.skipped or any(r.users for r in w.results) for w in writers):
            return
        for user in (*uses.readers, *uses.frees):
            there = user.ancestor_in(block)  # None in a later block.
            if there is not None and there not in lifted and there.is_before(writers[-1]):
                return
        self._writes.update(
            dict.fromkeys(writers, _Buffer(uses, dict.fromkeys(uses.views), writers))
        )

    def _reach_writer(self, writer: Op, function: Op) -> None:
        buffer = self._writes[writer]
        buffer.reached += 1
        if (inputs := self._inputs(writer, buffer.views)) is not None:
            buffer.inputs.update(dict.fromkeys(inputs))
            if writer is not buffer.writers[-1] or self._complete(buffer, function):
                return
        for each in buffer.writers:
            del self._writes[each]
        for each in buffer.writers[: buffer.reached]:
            if each.regions:
                self._enter(each, function)

    def _complete(self, buffer: _Buffer, function: Op) -> bool:
        whole, last = buffer.uses.views[0], buffer.writers[-1]
        views = [v.op for v in buffer.views if v.op and v.block is last.block]
        earlier = [op for op in views if op.is_before(last)]
        if not all(self.oracle.may_be_part(op, buffer.views, self) for op in earlier[1:]):
            return False
        ops = last.block.in_order([*earlier, *buffer.writers])
        if not self._add(
            Expression(ops, [whole], [*buffer.inputs], function, False, buffer.uses.frees)
        ):
            return False
        for view in earlier[1:]:  # Later ops may read through them.
            self._add(Expression((view,), view.results, view.operands[:], function))
        return True
