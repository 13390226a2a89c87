"""The names that the input gives to values. The parser drops them, so they come from the text."""

import re
from functools import cached_property
from itertools import islice

from hoistery.errors import Position
from hoistery.ir.document import Document
from hoistery.ir.lexical import is_bytecode
from hoistery.ir.mirror import Op, Value
from hoistery.ir.program import Program

_NAME = re.compile(rb"%[\w$.\-]+")
_PARAMETER = re.compile(rb"(%[\w$.\-]+)\s*:")
_RESULT = rb"%[\w$.\-]+(?:\s*:\s*\d+)?"
_RESULTS = re.compile(rb"(?:" + _RESULT + rb"\s*,\s*)*+" + _RESULT + rb"\s*=\s*\Z")
_LONGEST_RESULT_LIST = 400
_LONGEST_EXCERPT = 200


class Excerpts:
    """The lines of a document's input. Bytecode has none."""

    def __init__(self, document: Document) -> None:
        self.text = b"" if is_bytecode(document.source) else document.source

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer(b"\n", self.text)), len(self.text)]

    def offset(self, position: Position) -> int | None:
        if not self.text or not 0 < position.line < len(self._starts):
            return None
        return self._starts[position.line - 1] + position.column - 1

    def line(self, position: Position) -> str:
        """Cut short if it is long, and empty if there is no such line."""
        if self.offset(position) is None:
            return ""
        start, end = self._starts[position.line - 1 : position.line + 1]
        shown = self.text[start : min(end, start + _LONGEST_EXCERPT)].decode(errors="replace")
        return shown.rstrip() + " ..." * (end - start > _LONGEST_EXCERPT + 2)


class Names:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._known: dict[Value, str] = {}
        excerpts = Excerpts(program.document)
        self._text, self._offset = excerpts.text, excerpts.offset

    def of(self, value: Value) -> str:
        """Such as `%a`, or words if the input has no name for it."""
        if value not in self._known:
            if value.op is None:
                name = self._of_argument(value) or f"argument {value.index}"
            else:
                made_by = self._program.name_of(value.op)
                name = self._of_result(value, value.op) or f"the result of {made_by}"
            self._known[value] = name
        return self._known[value]

    def _of_result(self, value: Value, op: Op) -> str | None:
        position = self._program.position(op)
        if op.source.name != op.name or (end := self._offset(position)) is None:
            return None
        line = end - position.column + 1
        match = _RESULTS.search(self._text, max(line, end - _LONGEST_RESULT_LIST), end)
        names = []
        for item in match[0].decode().rstrip("= \t").split(",") if match else ():
            name, _, count = map(str.strip, item.partition(":"))
            names += [f"{name}#{k}" for k in range(int(count))] if count else [name]
        return names[value.index] if value.index < len(names) else None

    def _of_argument(self, value: Value) -> str | None:
        if value.handle is not None:
            start = self._offset(self._program.position_of_location(value.handle.location))
            if start is not None and (match := _NAME.match(self._text, start)):
                return match[0].decode()
        owner = value.block.parent
        start = self._offset(self._program.position(owner))
        if (
            start is None
            or "function_type" not in owner.attributes
            or value.block is not owner.body
        ):
            return None
        found = next(islice(_PARAMETER.finditer(self._text, start), value.index, None), None)
        return found and found[1].decode()
