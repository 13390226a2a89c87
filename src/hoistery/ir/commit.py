"""Bring the native module up to date with the mirror, at a cost in proportion to what changed.

Whatever is no longer wanted is moved into one scratch op and destroyed with it, so the order in
which dead ops use each other does not matter. The mirror is spent afterwards.
"""

from typing import Any

from hoistery.ir.attributes import Attribute
from hoistery.ir.bindings import ir
from hoistery.ir.editor import Editor
from hoistery.ir.mirror import Block, Op, Value
from hoistery.ir.types import Type


def commit(editor: Editor) -> None:
    if editor.reordered or editor.rewired or editor.discarded:
        with editor.program.document.context, ir.Location.unknown():
            _Commit(editor).run()


class _Commit:
    def __init__(self, editor: Editor) -> None:
        self.editor = editor
        self.types = {ours: native for native, ours in editor.program.tables.types.items()}
        self.parsed: dict[str, Any] = {}
        self.done: set[Block] = set()
        self.scratch = ir.Operation.create("builtin.module", regions=1, ip=False)
        self.bin = self.scratch.regions[0].blocks.append(ir.IndexType.get())
        self.placeholder = self.bin.arguments[0]

    def run(self) -> None:
        editor = self.editor
        for block in editor.reordered:
            if block.handle is not None and not block.parent.erased:
                self.fill(block)
        for op in editor.rewired:
            if not op.erased:
                held = op.handle.operands
                for index, operand in enumerate(op.operands):
                    held[index] = operand.handle
        for native in editor.discarded:
            self.bin.append(native)
        self.scratch.erase()

    def fill(self, block: Block) -> None:
        if block in self.done:
            return
        self.done.add(block)
        append, op = block.handle.append, block.first
        while op is not None:
            if op.handle is None:
                self.make(op)
            append(op.handle)
            op = op.next

    def make(self, op: Op) -> None:
        operands = [self.operand(value, op) for value in op.operands]
        if op.template is not None and not (op.retouched or op.regions or op.successors):
            op.handle = op.template.clone(ip=False).operation
            held = op.handle.operands
            for index, operand in enumerate(operands):
                held[index] = operand
        else:
            op.handle = ir.Operation.create(
                op.name,
                results=[self.type(result.type) for result in op.results],
                operands=operands,
                attributes={name: self.attribute(a) for name, a in op.attributes.items()},
                successors=[self.block(successor) for successor in op.successors],
                regions=len(op.regions),
                loc=op.source.location,
                ip=False,
            ).operation
        results = op.handle.results
        for value in op.results:
            _rebind(value, results[value.index])
        for index, region in enumerate(op.regions):
            for block in region:
                self.block(block).append_to(op.handle.regions[index])
            for block in region:
                self.fill(block)

    def operand(self, value: Value, user: Op) -> Any:
        if value.handle is None:
            self.editor.rewired[user] = None
            return self.placeholder
        return value.handle

    def block(self, block: Block) -> Any:
        if block.handle is None:
            near = block.parent.source.location
            block.handle = self.scratch.regions[0].blocks.append(
                *(self.type(argument.type) for argument in block.arguments),
                arg_locs=[near if a.handle is None else a.handle.location for a in block.arguments],
            )
            for argument in block.arguments:
                _rebind(argument, block.handle.arguments[argument.index])
        return block.handle

    def type(self, of: Type) -> Any:
        if of not in self.types:
            self.types[of] = ir.Type.parse(of.text)
        return self.types[of]

    def attribute(self, attribute: Attribute) -> Any:
        if attribute.native is not None:
            return attribute.native
        if attribute.text not in self.parsed:
            self.parsed[attribute.text] = ir.Attribute.parse(attribute.text)
        return self.parsed[attribute.text]


def _rebind(value: Value, native: Any) -> None:
    if value.handle is not None:
        value.handle.replace_all_uses_with(native)
    value.handle = native
