"""Where an op stands in the input, kept apart from the location that it carries.

The parser gives an op without `loc(...)` its place in a file that it calls `-`. An op with a
`loc(...)` gets no place, so `mark` finds it by parsing the text again without locations, and
wraps it around the op's own. It then follows the op through moves, clones and MLIR's own passes,
until `unmark` takes it off for output.
"""

import functools
import re
from collections.abc import Iterator

from hoistery.errors import Position
from hoistery.ir.bindings import ir
from hoistery.ir.lexical import OPAQUE, item_bounds, unescaped

INPUT = "-"
_MARK = "<hoistery position>"

# After `=`, `,` or an opening bracket, a location is an attribute's value and has to stay.
_LOCATION = re.compile(OPAQUE + rb"|[=,(\[<]\s*+loc\(|(?<![\w$.@%#!^])(loc\s*+\()")
_BLANK = bytes(byte if byte == ord("\n") else ord(" ") for byte in range(256))


def without_locations(source: bytes) -> bytes | None:
    """The text with blanks for each trailing `loc(...)`, or None if it has none."""
    spans = [
        (match.start(), item_bounds(source, match.end() - 1)[-1])
        for match in (_LOCATION.finditer(source) if b"loc" in source else ())
        if match.lastindex
    ]
    if not spans:
        return None
    blanked = bytearray(source)
    for start, end in spans:
        blanked[start:end] = blanked[start:end].translate(_BLANK)
    return bytes(blanked)


def mark(module: ir.Module, bare: ir.Module) -> None:
    """Give each op of `module` the place of its twin in `bare`, unless `module` was edited."""
    ops, twins = _operations(module), _operations(bare)
    if [op.name for op in ops] != [twin.name for twin in twins]:
        return
    for op, twin in zip(ops, twins, strict=True):
        if place := in_input(twin.location, INPUT):
            label = ir.Location.file(_MARK, place.line, place.column, context=module.context)
            op.location = ir.Location.callsite(label, [op.location], context=module.context)


def unmark(module: ir.Module, name: str) -> None:
    """Leave every location as the user knows it: no marks, and the input called `name`."""

    @functools.cache
    def restored(attribute: ir.Attribute) -> ir.Location:
        location = ir.Location.from_attr(attribute)
        if location.is_a_callsite() and _file(location.callee) == _MARK:
            return restored(location.caller.attr)
        if _file(location) == INPUT:
            return ir.Location.file(name, location.start_line, location.start_col)
        if location.is_a_name() or not in_input(location, name):
            return location
        children = [restored(child.attr) for child in _children(location)]
        if location.is_a_callsite():
            return ir.Location.callsite(children[0], children[1:])
        return ir.Location.fused(children)

    with module.context:
        for op in _operations(module):
            op.location = restored(op.location.attr)
            for region in op.regions:
                for block in region.blocks:
                    for argument in block.arguments:
                        argument.set_location(restored(argument.location.attr))


def in_input(location: ir.Location, name: str) -> Position | None:
    """The first place in the input, which is called `name`, that `location` holds."""
    for part in _parts(location):
        if _file(part) in (_MARK, INPUT):
            return Position(name, part.start_line, part.start_col)
    return None


def elsewhere(location: ir.Location) -> Position | None:
    """The first place in another file that `location` holds."""
    for part in _parts(location):
        if (file := _file(part)) and file not in (_MARK, INPUT):
            return Position(file, part.start_line, part.start_col)
    return None


def _file(location: ir.Location) -> str | None:
    """Taken from the printed form, because `.filename` aborts the process if it is not UTF-8."""
    return unescaped(str(location).split('"')[1]) if location.is_a_file() else None


def _children(location: ir.Location) -> list[ir.Location]:
    if location.is_a_name():
        return [location.child_loc]
    if location.is_a_callsite():
        return [location.callee, location.caller]
    return list(location.locations) if location.is_a_fused() else []


def _parts(location: ir.Location) -> Iterator[ir.Location]:
    """`location` and those within it, each once, outermost first."""
    pending, seen = [location], set()
    while pending:
        part = pending.pop()
        if part.attr not in seen:
            seen.add(part.attr)
            yield part
            pending += reversed(_children(part))


def _operations(module: ir.Module) -> list[ir.Operation]:
    found = []

    def visit(op: ir.Operation) -> ir.WalkResult:
        found.append(op)
        return ir.WalkResult.ADVANCE

    module.operation.walk(visit)
    return found
