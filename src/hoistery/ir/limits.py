"""Refuse at once the input on which MLIR's recursive parser or printer would overflow its stack.

The checks run on the text without its strings and comments. They count with `bytes` methods, and
look for the offending place only once they know that there is one.
"""

import itertools
import re
from array import array
from collections.abc import Iterable, Iterator

from hoistery.errors import InputError, Position
from hoistery.ir.lexical import OPAQUE, position_at, without_blobs

MAX_BYTES = 2**31
MAX_NESTING = 1000
MAX_ALIAS_DEPTH = 1000
MAX_ALIAS_BYTES = 2**28
MAX_OPERATORS = 1000

_INERT = re.compile(OPAQUE)
_PAIRS = (b"{}", b"()", b"[]", b"<>")
_STEPS = bytes.maketrans(b"{([<})]>", b"\x01" * 4 + b"\xff" * 4)
_ALIAS = re.compile(rb"[#!][\w$-]++(?![.<])")
_ALIAS_HEAD = re.compile(b"(" + _ALIAS.pattern + rb")\s*+=\s*+")
_LIKE_AN_OP = re.compile(rb"\n[a-z%]")
_SEPARATORS = b",=:<>{}"
_OPERATORS = bytes.maketrans(b"-*", b"++")


def check_size(size: int, name: str) -> None:
    if size > MAX_BYTES:
        raise InputError(Position(name), f"the input is over the limit of {MAX_BYTES >> 30} GiB")


def check_text(source: bytes, name: str) -> None:
    code = _without_arrows(_INERT.sub(b"", without_blobs(source)))
    for offset, message in itertools.chain(_nests(code), _aliases(code), _expressions(code)):
        raise InputError(position_at(source, _offset_in(source, offset), name), message)


def _without_arrows(code: bytes) -> bytes:
    return code.replace(b"->", b"::").replace(b">=", b"==").replace(b"<=", b"==")


def _offset_in(source: bytes, offset: int) -> int:
    """Where an offset into the text without strings and comments lies in the whole text."""
    for skipped in _INERT.finditer(source):
        if skipped.start() > offset:
            break
        offset += skipped.end() - skipped.start()
    return offset


def _all_but(kept: bytes) -> bytes:
    return bytes(range(256)).translate(None, kept)


_NOT_BRACKETS = _all_but(b"".join(_PAIRS))


def _steps(code: bytes, ignored: bytes) -> Iterable[int]:
    """1 for each bracket that opens, and -1 for each that closes."""
    return array("b", code.translate(_STEPS, ignored))


def _depths(code: bytes, ignored: bytes) -> Iterator[int]:
    return itertools.accumulate(_steps(code, ignored))


def _nests(code: bytes) -> Iterator[tuple[int, str]]:
    # Each kind counts alone, so that a region is one level in generic form too, where it is `({`.
    brackets = code.translate(None, _NOT_BRACKETS)
    for pair in _PAIRS:
        if max(_depths(brackets, _all_but(pair)), default=0) > MAX_NESTING:
            found = re.finditer(b"[%s]" % re.escape(pair), code)
            levels = zip(found, _depths(brackets, _all_but(pair)), strict=True)
            offset = next(bracket.start() for bracket, depth in levels if depth > MAX_NESTING)
            yield offset, f"nesting is deeper than the limit of {MAX_NESTING:,} levels"


def _aliases(code: bytes) -> Iterator[tuple[int, str]]:
    """An alias is as deep and as long as it would be if those that it uses were written out."""
    depths: dict[bytes, int] = {}
    sizes: dict[bytes, int] = {}
    heads = list(_ALIAS_HEAD.finditer(code))
    ends = [*(head.start() for head in heads[1:]), len(code)]
    for definition, end in zip(heads, ends, strict=False):
        alias, body = definition[1], _first_value(code[definition.end() : end])
        used = [other for other in _ALIAS.findall(body) if other in depths]
        own_depth = max(_depths(body, _NOT_BRACKETS), default=0)
        depths[alias] = own_depth + max((depths[other] for other in used), default=0)
        if used and depths[alias] > MAX_ALIAS_DEPTH:
            yield definition.start(), f"aliases nest past the limit of {MAX_ALIAS_DEPTH:,} levels"
        # MLIR prints locations and debug information as aliases again, never written out.
        expansion = 0 if body.startswith((b"loc", b"#llvm.")) else sum(map(sizes.__getitem__, used))
        sizes[alias] = len(body) + expansion
        if expansion > MAX_ALIAS_BYTES:
            yield definition.start(), f"alias expands past the limit of {MAX_ALIAS_BYTES >> 20} MiB"


def _first_value(code: bytes) -> bytes:
    """Up to a line that starts like an op, outside all brackets and after no `:` or arrow."""
    depth = done = 0
    for line in _LIKE_AN_OP.finditer(code):
        piece, done = code[done : line.start()], line.start()
        depth += sum(_steps(piece, _NOT_BRACKETS))
        if depth <= 0 and not piece.rstrip().endswith(b":"):
            return code[:done]
    return code


def _expressions(code: bytes) -> Iterator[tuple[int, str]]:
    """An affine expression is a tree as deep as it has operators, with or without brackets."""
    marked = code.replace(b"mod", b"+  ").replace(b"div", b"+  ").translate(_OPERATORS)
    outline = marked.translate(None, _all_but(b"+" + _SEPARATORS))
    if (index := outline.find(b"+" * (MAX_OPERATORS + 1))) >= 0:
        marks = re.finditer(b"[+%s]" % _SEPARATORS, marked)
        offset = next(itertools.islice(marks, index, None)).start()
        yield offset, f"an affine expression has over the limit of {MAX_OPERATORS:,} operators"
