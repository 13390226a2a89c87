"""The one way to change a program: it counts edits, and announces them so that facts stay true."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Protocol

from hoistery.errors import InternalError, Position, StaleHandleError
from hoistery.ir.attributes import UNIT, Attribute
from hoistery.ir.mirror import SKIP, Block, Op, Value
from hoistery.ir.program import Program
from hoistery.ir.types import Type


class Listener(Protocol):
    def leaving(self, op: Op) -> None:
        """`op`, with all that it holds, is about to be moved or erased."""

    def arrived(self, op: Op) -> None:
        """`op`, with all that it holds, has been made or moved."""

    def changed(self, op: Op) -> None:
        """The operands, results, attributes or blocks of `op` have changed."""


@dataclass(frozen=True, slots=True)
class Edit:
    """One step of a pass, after which the program is whole again."""

    pass_name: str
    rule: str
    message: str
    _program: Program = field(repr=False)
    _location: Any = field(repr=False)

    @property
    def position(self) -> Position:
        return self._program.position_of_location(self._location)


class Editor:
    def __init__(self, program: Program, limit: int | None = None) -> None:
        self.program = program
        self.limit = limit
        self.pass_name = ""
        self.edits: list[Edit] = []
        self.listeners: list[Listener] = []
        # What `commit` has to do:
        self.reordered: dict[Block, None] = {}
        self.rewired: dict[Op, None] = {}
        self.discarded: list[Any] = []

    @property
    def exhausted(self) -> bool:
        return self.limit is not None and len(self.edits) >= self.limit

    def record(self, rule: str, op: Op, message: str) -> bool:
        """Ask before each edit. False means that the limit is reached, and nothing may change."""
        self.program.tables.require_fresh()
        if self.exhausted:
            return False
        self.edits.append(Edit(self.pass_name, rule, message, self.program, op.source.location))
        return True

    def create(
        self,
        name: str,
        operands: Sequence[Value],
        results: Sequence[Type],
        attributes: dict[str, Attribute] | None,
        origin: Op,
    ) -> Op:
        """An op with the location of `origin`. Give it any regions, and then `insert` it."""
        op = Op(name, None, origin.source)
        op._attributes = attributes or {}
        op.operands = list(operands)
        for operand in operands:
            if operand.op is not None and operand.op.erased:
                raise StaleHandleError(f"an operand of the new '{name}' has been erased")
            operand.users[op] = None
        op.results = [Value(of, op, index) for index, of in enumerate(results)]
        self.program.names.add(name)
        return op

    def add_region(self, op: Op, arguments: Sequence[Type] = ()) -> Block:
        """Give an op that is not yet inserted one more region, of one block."""
        op.regions += ([],)
        return self._new_block(op, op.regions[-1], arguments)

    def add_block(self, op: Op, region: int, arguments: Sequence[Type] = ()) -> Block:
        block = self._new_block(op, op.regions[region], arguments)
        self._retouch(op)
        return block

    def _new_block(self, op: Op, region: list[Block], arguments: Sequence[Type]) -> Block:
        block = Block(op, region, self.program.tables)
        block.arguments = [Value(of, block, index) for index, of in enumerate(arguments)]
        region.append(block)
        return block

    def clone(self, op: Op, mapping: dict[Value, Value]) -> Op:
        """A deep copy to `insert`, with operands mapped. `mapping` learns the values it defines."""
        blocks: dict[Block, Block] = {}
        pairs: list[tuple[Op, Op]] = []
        copy = self._copy(op, mapping, blocks, pairs)
        for old, new in pairs:  # Afterwards, because a block may use a later block's values.
            new.operands = [mapping.get(operand, operand) for operand in old.operands]
            for operand in new.operands:
                operand.users[new] = None
            if old.successors:
                new.successors = tuple([blocks.get(to, to) for to in old.successors])
        return copy

    def _copy(
        self,
        op: Op,
        mapping: dict[Value, Value],
        blocks: dict[Block, Block],
        pairs: list[tuple[Op, Op]],
    ) -> Op:
        copy = Op(op.name, None, op.source)
        copy.template, copy.retouched, copy.skipped = op.template, op.retouched, op.skipped
        copy._attributes = op._attributes
        for result in op.results:
            mapping[result] = Value(result.type, copy, result.index)
            copy.results.append(mapping[result])
        pairs.append((op, copy))
        for region in op.regions:
            copy.regions += ([],)
            for block in region:
                twin = self._new_block(copy, copy.regions[-1], [a.type for a in block.arguments])
                blocks[block] = twin
                mapping.update(zip(block.arguments, twin.arguments, strict=True))
                for inner in block.ops:
                    twin.link(self._copy(inner, mapping, blocks, pairs), None)
        return copy

    def insert(self, op: Op, block: Block, before: Op | None = None) -> Op:
        """Put a new op before another, or at the end of `block`."""
        if block.parent.erased or (before is not None and before.erased):
            raise StaleHandleError(f"the place for '{op.name}' has been erased")
        block.link(op, before)
        self.reordered[block] = None
        for listener in self.listeners:
            listener.arrived(op)
        return op

    def move(self, op: Op, block: Block, before: Op | None = None) -> None:
        if op is not before:
            self._unlink(op)
            self.insert(op, block, before)

    def move_before(self, op: Op, anchor: Op) -> None:
        self.move(op, anchor.block, anchor)

    def move_after(self, op: Op, anchor: Op) -> None:
        self.move(op, anchor.block, anchor.next)

    def _unlink(self, op: Op) -> None:
        _require_alive(op)
        for listener in self.listeners:
            listener.leaving(op)
        op.block.unlink(op)

    def erase(self, op: Op) -> None:
        """Erase an op whose results are unused."""
        for result in op.results:
            if result.users:
                raise InternalError(f"'{op.name}' is erased while it is in use")
        self._unlink(op)
        self._bury(op.walk())

    def erase_blocks(self, blocks: Sequence[Block]) -> None:
        """Erase blocks of one region, to which no other block leads."""
        ops = [op for block in blocks for op in block.ops]
        for op in ops:
            self._unlink(op)
        self._bury([inner for op in ops for inner in op.walk()])
        gone, region = set(blocks), blocks[0].region
        region[:] = [block for block in region if block not in gone]
        self._retouch(blocks[0].parent)

    def _bury(self, ops: Iterable[Op]) -> None:
        for op in ops:
            op.erased = True
            for operand in op.operands:
                operand.users.pop(op, None)
            if op.handle is not None:
                self.discarded.append(op.handle)

    def replace(self, op: Op, values: Sequence[Value]) -> None:
        """Use `values` for the results of `op`, and erase it."""
        for old, new in zip(op.results, values, strict=True):
            self.replace_uses(old, new)
        self.erase(op)

    def replace_uses(self, old: Value, new: Value, users: Iterable[Op] | None = None) -> None:
        """In all users of `old`, or only in those given."""
        if old.type is not new.type:
            raise InternalError(f"a value of type {old.type} is replaced by one of {new.type}")
        for user in list(old.users if users is None else users):
            self.set_operands(user, [new if v is old else v for v in user.operands])

    def set_operand(self, op: Op, index: int, value: Value) -> None:
        self.set_operands(op, [*op.operands[:index], value, *op.operands[index + 1 :]])

    def set_operands(self, op: Op, operands: Sequence[Value]) -> None:
        """If their number changes, so may `operandSegmentSizes`, which is the caller's to set."""
        _require_alive(op)
        resized = len(operands) != len(op.operands)
        for operand in op.operands:
            operand.users.pop(op, None)
        op.operands = list(operands)
        for operand in operands:
            operand.users[op] = None
        if resized:
            self._retouch(op)
            return
        self.rewired[op] = None
        for listener in self.listeners:
            listener.changed(op)

    def set_attribute(self, op: Op, name: str, attribute: Attribute | None) -> None:
        """None removes it."""
        others = {key: held for key, held in op.attributes.items() if key != name}
        op._attributes = others if attribute is None else {**others, name: attribute}
        self._retouch(op)

    def transmute(
        self, op: Op, name: str, operands: Sequence[Value], attributes: dict[str, Attribute]
    ) -> None:
        """Make `op` another kind of op, with the same results, regions and successors."""
        for listener in self.listeners:
            listener.leaving(op)
        with self.as_one_change(op):
            self.set_operands(op, operands)
            op.name, op.template, op._attributes = name, None, attributes
            self.program.names.add(name)
            self._retouch(op)
        for listener in self.listeners:
            listener.arrived(op)

    @contextmanager
    def as_one_change(self, *ops: Op) -> Iterator[None]:
        """For steps that change only `ops`, and between which those are not whole."""
        listeners, self.listeners = self.listeners, []
        yield
        self.listeners = listeners
        for op in ops:
            for listener in listeners:
                listener.changed(op)

    def set_successors(self, op: Op, successors: Sequence[Block]) -> None:
        op.successors = tuple(successors)
        self._retouch(op)

    def skip(self, op: Op) -> None:
        """Keep all passes out of `op`, in this run and in later ones."""
        op.skipped = True
        self.set_attribute(op, SKIP, UNIT)

    def add_result(self, op: Op, of: Type) -> Value:
        op.results.append(Value(of, op, len(op.results)))
        self._retouch(op)
        return op.results[-1]

    def add_argument(self, block: Block, of: Type, index: int | None = None) -> Value:
        """Last, or at `index`. The caller gives every branch to the block the new operand."""
        argument = Value(of, block, len(block.arguments) if index is None else index)
        for later in block.arguments[argument.index :]:
            later.index += 1
        block.arguments.insert(argument.index, argument)
        self._renew(block)
        return argument

    def remove(self, value: Value) -> None:
        """Take an unused result from its op, or an unused argument from its block."""
        if value.users:
            raise InternalError(f"{value} is removed while it is in use")
        owner = value.owner
        siblings = owner.results if isinstance(owner, Op) else owner.arguments
        del siblings[value.index]
        for index, sibling in enumerate(siblings):
            sibling.index = index
        if isinstance(owner, Op):
            self._retouch(owner)
        else:
            self._renew(owner)

    def _renew(self, block: Block) -> None:
        block.handle = None
        self._retouch(block.parent)

    def _retouch(self, op: Op) -> None:
        """The native op cannot take the change, so `commit` will make a new one."""
        _require_alive(op)
        op.retouched = True
        if op.handle is not None:
            self.discarded.append(op.handle)
            op.handle = None
        self.reordered[op.block] = None
        for listener in self.listeners:
            listener.changed(op)


def _require_alive(op: Op) -> None:
    if op.erased:
        raise StaleHandleError(f"this '{op.name}' has been erased")
