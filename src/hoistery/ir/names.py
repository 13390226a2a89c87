"""The names that the input gives to values. The parser drops them, so they come from the text."""

import re
from functools import cached_property
from itertools import accumulate, islice

from hoistery.errors import Position
from hoistery.ir.mirror import Op, Value
from hoistery.ir.program import Program

_NAME = re.compile(rb"%[\w$.\-]+")
_PARAMETER = re.compile(rb"(%[\w$.\-]+)\s*:")
_RESULT = rb"%[\w$.\-]+(?:\s*:\s*\d+)?"
_RESULTS = re.compile(rb"(?:" + _RESULT + rb"\s*,\s*)*+" + _RESULT + rb"\s*=\s*\Z")
_LONGEST_RESULT_LIST = 400
_LONGEST_EXCERPT = 400


class Names:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._known: dict[Value, str] = {}
        document = program.document
        self._text = b"" if document.text is None else document.source

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *accumulate(len(line) + 1 for line in self._text.split(b"\n"))]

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

    def excerpt(self, position: Position) -> str:
        """The start of a line of the input, or nothing if the input has no such line."""
        if not self._text or not 0 < position.line < len(self._line_starts):
            return ""
        start, end = self._line_starts[position.line - 1 : position.line + 1]
        line = self._text[start : min(end, start + _LONGEST_EXCERPT)]
        return line.decode(errors="replace").rstrip()

    def _offset(self, position: Position) -> int | None:
        if not self._text or not 0 < position.line < len(self._line_starts):
            return None
        return self._line_starts[position.line - 1] + position.column - 1

    def _of_result(self, value: Value, op: Op) -> str | None:
        if op.source.name != op.name or (end := self._offset(self._program.position(op))) is None:
            return None
        line = self._line_starts[self._program.position(op).line - 1]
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
