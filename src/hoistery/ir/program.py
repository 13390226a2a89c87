"""A document's mirror, and the tables that turn native types and attributes into ours."""

from __future__ import annotations

from sys import intern
from typing import Any

from hoistery.domains.affine import AffineMap
from hoistery.errors import Position, StaleHandleError
from hoistery.ir import positions, types
from hoistery.ir.attributes import Attribute
from hoistery.ir.document import Document
from hoistery.ir.lexical import item_bounds
from hoistery.ir.mirror import SKIP, Block, Op, Value
from hoistery.ir.types import Type

_MEMOIZED_MAPS = "linalg.memoized_indexing_maps"


class Tables:
    """Decodes each native type and attribute once."""

    def __init__(self) -> None:
        self.types: dict[Any, Type] = {}
        self._attributes: dict[Any, Attribute] = {}
        self.spent = False
        """Set once native ops may have been destroyed, when a look at one could crash."""

    def require_fresh(self) -> None:
        if self.spent:
            raise StaleHandleError("this op belongs to a run of the passes that has ended")

    def type_of(self, native: Any) -> Type:
        if (known := self.types.get(native)) is None:
            known = self.types[native] = types.from_native(native)
        return known

    def attribute(self, native: Any) -> Attribute:
        if (known := self._attributes.get(native)) is None:
            known = self._attributes[native] = Attribute(native=native)
        return known

    def attributes_of(self, native_op: Any) -> dict[str, Attribute]:
        self.require_fresh()
        held, found = native_op.attributes, {}
        for name in held if len(held) else ():
            try:
                found[name] = self.attribute(held[name])
            except (TypeError, ValueError, RuntimeError):  # The bindings lack a class for it.
                found[name] = Attribute(text=_attribute_text(native_op, name), value=None)
        return found

    def indexing_maps_of(self, op: Op) -> tuple[AffineMap, ...] | None:
        from iree.compiler._mlir_libs._mlirDialectsLinalg import get_indexing_maps

        self.require_fresh()
        if op.template is None:
            return None
        held = op.template.attributes
        had_memo = _MEMOIZED_MAPS in held
        maps = get_indexing_maps(op.template)
        if not had_memo and _MEMOIZED_MAPS in held:
            del held[_MEMOIZED_MAPS]
        return None if maps is None else tuple(self.attribute(maps).value)


def _attribute_text(native_op: Any, name: str) -> str:
    """An attribute's text, cut from that of its op."""
    text: str = native_op.get_asm(print_generic_op_form=True, skip_regions=True)
    listed = b"{" + text.partition(f"{name} = ")[2].encode()
    return listed[1 : item_bounds(listed, 0)[1] - 1].decode()


class Program:
    """Read it through `module`, and change it through an `Editor`."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.tables = Tables()
        self._registered: dict[str, bool] = {}
        self.names: set[str] = set()
        """The name of every kind of op that the program has, or has had."""
        self.module = _Loader(self).load(document.module.operation)
        self.module._attributes = self.tables.attributes_of(self.module.handle)

    @property
    def has_tensors(self) -> bool:
        return any(of.kind == "tensor" for of in self.tables.types.values())

    def name_of(self, op: Op) -> str:
        """An op's name as the user wrote it."""
        return self.document.op_name(op.name)

    def position(self, op: Op) -> Position:
        """Where `op`, or the op that it derives from, stands in the input."""
        self.tables.require_fresh()
        return self.position_of_location(op.source.location)

    def position_of_location(self, location: Any) -> Position:
        name = self.document.name
        return positions.in_input(location, name) or Position(name)

    def is_registered(self, op: Op) -> bool:
        """Whether the bindings know the op. If not, `attributes` lacks its properties."""
        if op.name not in self._registered:
            self._registered[op.name] = self.document.context.is_registered_operation(op.name)
        return self._registered[op.name]

    def generic_text(self, op: Op) -> str:
        """An op of the input without its regions. Slow: for what `attributes` cannot show."""
        self.tables.require_fresh()
        text: str = op.source.get_asm(
            print_generic_op_form=True,
            skip_regions=True,
            large_elements_limit=16,
            use_local_scope=True,
            assume_verified=True,
        )
        return text


class _Loader:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.values: dict[Any, Value] = {}
        self.unresolved: list[Op] = []
        self.may_skip = SKIP.encode() in program.document.source

    def load(self, native: Any) -> Op:
        module = Op(native.name, native, native)
        module.skipped = SKIP in native.attributes
        self.regions(module)
        for op in self.unresolved:
            op.operands = [self.values[operand] for operand in op.handle.operands]
            for operand in op.operands:
                operand.users[op] = None
        return module

    def regions(self, op: Op) -> None:
        tables, regions = self.program.tables, []
        for native_region in op.handle.regions:
            region: list[Block] = []
            for native in native_region.blocks:
                block = Block(op, region, tables, native)
                for index, argument in enumerate(native.arguments):
                    value = Value(tables.type_of(argument.type), block, index, argument)
                    self.values[argument] = value
                    block.arguments.append(value)
                region.append(block)
            regions.append(region)
            by_handle = {block.handle: block for block in region} if len(region) > 1 else None
            for block in region:
                self.fill(block)
                if by_handle and (last := block.last):
                    last.successors = tuple([by_handle[to] for to in last.handle.successors])
        op.regions = tuple(regions)

    def fill(self, block: Block) -> None:
        # This loop runs once for every op of the input, and each call into the bindings counts.
        values, known_types = self.values, self.program.tables.types
        type_of, names, previous = self.program.tables.type_of, self.program.names, None
        for native in [view.operation for view in block.handle.operations]:
            op = Op(intern(native.name), native, native)
            names.add(op.name)
            op.block, op.previous = block, previous
            if previous is None:
                block.first = op
            else:
                previous.next = op
            previous = op
            held = native.operands
            try:
                op.operands = [values[held[k]] for k in range(len(held))]
            except KeyError:  # Defined further on, in another block or a graph region.
                self.unresolved.append(op)
            for operand in op.operands:
                operand.users[op] = None
            held = native.results
            for index in range(len(held)):
                result = held[index]
                of = result.type
                values[result] = value = Value(
                    known_types.get(of) or type_of(of), op, index, result
                )
                op.results.append(value)
            if len(native.regions):
                self.regions(op)
            if self.may_skip:
                op.skipped = SKIP in native.attributes
        block.last = previous
