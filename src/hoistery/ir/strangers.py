"""Get ops in generic form past a parser that would refuse them, or lose part of them.

MLIR refuses an op that it lacks in a dialect that it has, and silently drops a property that it
does not know from an op that it does. Both come from other releases. Such an op is renamed, from
`arith.new` to `arith$new`, which belongs to no dialect. MLIR then keeps all of it, and the passes
assume the worst of it, as they should: the property may change what the op does.
"""

import functools
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from hoistery.ir.bindings import ir
from hoistery.ir.lexical import COMMENT, OPAQUE, STRING, item_bounds, unescaped

# Dialects of every mlir-opt that the bindings lack. They need no permission to be unregistered.
_UPSTREAM = frozenset(
    {"acc", "amx", "async", "dlti", "irdl", "mesh", "mpi", "omp", "polynomial", "ptr", "shard"}
    | {"sparse_tensor", "wasmssa", "x86", "x86vector", "xegpu", "xevm"}
)
_GAP = rb"(?:\s|%s)*+" % COMMENT
_GENERIC_OP = re.compile(
    _GAP.join(
        [
            rb'"(?P<name>(?:[^"\\\n]{1,256}+|\\.){1,256}+)"',
            rb"\(",
            rb"(?:%%(?:[^()/]++|%s)*+)?\)" % COMMENT,  # Operands.
            rb"(?:\[(?:[^\[\]/]++|%s)*+\])?" % COMMENT,  # Successors.
            rb"(?P<properties><%s.)?|%s" % (_GAP, OPAQUE),
        ]
    )
)
_CUSTOM_OP = re.compile(rb"(?<![!#@%^\w.])\w++\.[\w.]++[ \t]++\Z")
_LONGEST_OP_NAME = 100
_KEY = re.compile(_GAP + rb"([\w$.]++|%s)" % STRING)
_PROBE = "#hoistery.probe"


class Stranger(NamedTuple):
    """An op that the bindings do not know, or not in full."""

    offset: int
    name: str
    """As the text spells it, with any escapes."""
    reason: str
    foreign: bool = False
    """It is of a dialect that no MLIR release has, so it parses as it is, if that is allowed."""


def find(source: bytes, context: ir.Context) -> Iterator[Stranger]:
    registered = functools.cache(context.is_registered_operation)
    has_dialect = functools.cache(functools.partial(_has_dialect, context))
    keeps = functools.cache(functools.partial(_keeps_property, context))
    plain = functools.cache(unescaped)
    for match in _GENERIC_OP.finditer(source):
        if not match["name"] or source.endswith(b"@", 0, match.start()):
            continue
        offset, name = match.start(), match["name"].decode(errors="replace")
        dialect = plain(name).partition(".")[0]
        if registered(plain(name)):
            if not match["properties"]:
                continue
            if not match["properties"].endswith(b"{"):
                yield Stranger(offset, name, f"the properties of '{name}' are not written out")
            elif lost := [key for key in _keys(source, match.end() - 1) if not keeps(name, key)]:
                yield Stranger(offset, name, f"'{name}' has the unknown property '{lost[0]}'")
        elif _CUSTOM_OP.search(source, offset - _LONGEST_OP_NAME, offset):
            continue  # No op, but a string in one, as in `emitc.call_opaque "f"(%x)`.
        elif has_dialect(dialect):
            yield Stranger(offset, name, f"'{name}' is an unknown op")
        elif dialect not in _UPSTREAM:
            yield Stranger(offset, name, f"'{name}' is of an unregistered dialect", foreign=True)


def disguise(source: bytes, strangers: list[Stranger]) -> tuple[bytes, dict[str, str]]:
    """The text with `strangers` renamed and nothing moved, and the true name of each new one."""
    view = memoryview(source)
    pieces: list[bytes | memoryview] = []
    true_names = {}
    done = 0
    for stranger in strangers:
        alias = re.sub(rb"\W", b"$", stranger.name.encode())
        true_names[alias.decode()] = stranger.name
        pieces += [view[done : stranger.offset + 1], alias]
        done = stranger.offset + 1 + len(alias)
    return b"".join([*pieces, view[done:]]) if pieces else source, true_names


def reveal(text: bytes, true_names: Mapping[str, str]) -> bytes:
    """Undo `disguise` in printed text."""
    for alias, name in true_names.items():
        text = text.replace(f'"{alias}"('.encode(), f'"{name}"('.encode())
    return text


def _keys(source: bytes, opening: int) -> list[str]:
    items = (_KEY.match(source, start) for start in item_bounds(source, opening)[:-1])
    return [item[1].decode() for item in items if item]


def _has_dialect(context: ir.Context, dialect: str) -> bool:
    try:
        context.get_dialect_descriptor(dialect)
    except ValueError:
        return False
    return True


def _keeps_property(context: ir.Context, name: str, key: str) -> bool:
    """Offer the op a value that fits nothing. An op that knows the key keeps or rejects it."""
    try:
        module = ir.Module.parse(f'"{name}"() <{{{key} = {_PROBE}}}> : () -> ()', context)
    except ir.MLIRError as error:
        return _PROBE in str(error) and "has empty properties" not in str(error)
    return _PROBE in module.operation.get_asm(print_generic_op_form=True)
