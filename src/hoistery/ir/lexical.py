"""The little that must be known of MLIR's text before its parser may see it.

Everything here works on bytes with regular expressions, so that hundreds of megabytes of weights
are passed over at the speed of C and never copied.
"""

import re

from hoistery.errors import Position

STRING = rb'"(?:[^"\\\n]++|\\.)*+"'
COMMENT = rb"//[^\n\r]*+"
OPAQUE = STRING + b"|" + COMMENT
"""Text in which brackets and keywords mean nothing."""

_BRACKET = re.compile(OPAQUE + rb"|->|[<>]=|[(\[{<>}\]),]")
_ESCAPE = re.compile(rb"\\(?:([0-9A-Fa-f]{2})|(.))")
_ESCAPED = {b"n": b"\n", b"t": b"\t"}
_SHORTEST_BLOB = 4096


def is_bytecode(source: bytes) -> bool:
    return source.startswith(b"ML\xefR")


def unescaped(spelled: str) -> str:
    """The text that MLIR spells so between quotes."""
    raw = _ESCAPE.sub(
        lambda m: bytes([int(m[1], 16)]) if m[1] else _ESCAPED.get(m[2], m[2]), spelled.encode()
    )
    return raw.decode(errors="replace")


def position_at(source: bytes, offset: int, name: str) -> Position:
    """The position of a byte. Like MLIR's, the column counts bytes."""
    line = source.count(b"\n", 0, offset) + 1
    return Position(name, line, offset - source.rfind(b"\n", 0, offset))


def item_bounds(source: bytes, opening: int) -> list[int]:
    """The offsets just past the bracket at `opening`, each of its own commas, and its closing."""
    bounds: list[int] = []
    depth = 0
    for token in _BRACKET.finditer(source, opening):
        if token.end() - token.start() > 1:
            continue
        depth += (token[0] in b"([{<") - (token[0] in b")]}>")
        if depth == 0 or not bounds or (depth == 1 and token[0] == b","):
            bounds.append(token.end())
        if depth == 0:
            break
    return bounds


def without_blobs(source: bytes) -> bytes:
    """The text with long hex strings emptied, which a pattern would take seconds to cross."""
    view, pieces, done, start = memoryview(source), [], 0, 0
    while (start := source.find(b'"0x', start) + 1) and (end := source.find(b'"', start)) > 0:
        is_long = end - start > _SHORTEST_BLOB
        if is_long and source.find(b"\n", start, end) == source.find(b"\\", start, end) == -1:
            pieces.append(view[done:start])
            done = end
        start = end
    return b"".join([*pieces, view[done:]]) if pieces else source
