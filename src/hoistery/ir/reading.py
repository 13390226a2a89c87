"""Bytes to a verified module, or to an error that says where and why."""

import codecs
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field

from hoistery.errors import InputError, Position
from hoistery.ir import limits, positions, screening, strangers
from hoistery.ir.bindings import ir
from hoistery.ir.document import Document
from hoistery.ir.lexical import is_bytecode, position_at, without_blobs
from hoistery.ir.via import Tool

_SPLIT_MARKER = re.compile(rb"^[ \t]*// -----(?!-)", re.MULTILINE)
_LONGEST_MESSAGE = 500
_SOUNDS_LIKE_DRIFT = re.compile(
    r"^(custom op|Dialect|expected|unknown|invalid prop|unregistered op)"
    r"|requires attribute|failed to satisfy constraint|failed to parse"
)


def read(
    source: bytes | str, name: str, *, allow_unregistered: bool = False, via: str | None = None
) -> Document:
    """Parse and verify text or bytecode. `name` is what messages call it."""
    limits.check_size(len(source), name)
    data = source.encode(errors="surrogatepass") if isinstance(source, str) else source
    data = data.removeprefix(codecs.BOM_UTF8)
    if not is_bytecode(data):
        screening.check_encoding(data, name)
        limits.check_text(data, name)
    elif via is None:
        screening.check_bytecode(data, name)
    tool = Tool(via, allow_unregistered) if via else None
    parser = _Parser(name, allow_unregistered, tool)
    try:
        module = parser.parse(data)
    except InputError as error:
        # The fault is at an op that carries a `loc(...)`. Without them, it is found in place.
        unplaced = not error.position.line and not is_bytecode(data)
        if unplaced and (bare := positions.without_locations(data)) is not None:
            parser.parse(bare)
        raise
    return Document(name, module, data, parser.parse, parser.disguises, tool)


def split(source: bytes) -> Iterator[bytes]:
    """The chunks between `// -----` lines, each led by blank lines that keep its line numbers."""
    source = source.removeprefix(codecs.BOM_UTF8)
    markers = () if is_bytecode(source) else _SPLIT_MARKER.finditer(source)
    start = lines = 0
    for end in [*(marker.start() for marker in markers), len(source)]:
        yield b"\n" * lines + source[start:end]
        lines += source.count(b"\n", start, end)
        start = end


@dataclass
class _Parser:
    name: str
    allow_unregistered: bool
    tool: Tool | None
    disguises: dict[str, str] = field(default_factory=dict)

    def parse(self, source: bytes) -> ir.Module:
        if self.tool:
            source = self.tool.to_generic(source, self.name)
            limits.check_text(source, f"{self.name} (in generic form)")
        context = ir.Context()
        context.enable_multithreading(False)
        context.allow_unregistered_dialects = True
        found = [] if is_bytecode(source) else self._strangers(source, context)
        disguised, self.disguises = strangers.disguise(source, found)
        try:
            return ir.Module.parse(disguised, context)
        except ir.MLIRError as error:
            raise self._explain(error.error_diagnostics, source, found) from None
        except RuntimeError:  # The bindings cannot even hand over a message that is not UTF-8.
            message = "MLIR refuses an op with a name or string that is not UTF-8"
            raise InputError(Position(self.name), message) from None

    def _strangers(self, source: bytes, context: ir.Context) -> list[strangers.Stranger]:
        found: list[strangers.Stranger] = []
        if not any(strangers.find(without_blobs(source), context)):
            return found
        for stranger in strangers.find(source, context):
            if not stranger.foreign:
                found.append(stranger)
            elif not (self.allow_unregistered or self.tool):
                raise InputError(
                    position_at(source, stranger.offset, self.name),
                    f"{stranger.reason}; pass --allow-unregistered-dialect to keep such ops",
                )
        return found

    def _explain(
        self, faults: list[ir.DiagnosticInfo], source: bytes, found: list[strangers.Stranger]
    ) -> InputError:
        if not faults:
            return InputError(Position(self.name), "MLIR refused the input and gave no reason")
        fault = faults[0]
        where = positions.in_input(fault.location, self.name) or Position(self.name)
        lines = [_message(fault)]
        parsed = any(_message(note).startswith("see current operation") for note in fault.notes)
        if parsed:
            reasons = dict.fromkeys(stranger.reason for stranger in found)
            lines += [f"note: {reason}, so MLIR sees an opaque op" for reason in reasons][:3]
        if self.tool and not parsed:
            lines.append(f"note: at line {where.line} of the generic form that the tool printed")
            where = Position(self.name)
        elif is_bytecode(source):
            where = Position(self.name)
            lines.append(self._advice("the bytecode is damaged, or it is"))
        elif _is_at_end(where, source) and source.count(b"{") > source.count(b"}"):
            lines.append("note: the file ends inside a '{'; it may have been cut short")
        elif not self.tool and _SOUNDS_LIKE_DRIFT.search(lines[0]):
            lines.append(self._advice("hoistery reads the syntax of MLIR 22, and this may be"))
        return InputError(where, "\n".join(lines))

    def _advice(self, cause: str) -> str:
        file = "-" if self.name == "<stdin>" else shlex.quote(self.name)
        return (
            f"note: {cause} from another release or dialect. "
            f"Read it through the tool that wrote it:\n  hoistery opt --via mlir-opt {file}"
        )


def _is_at_end(where: Position, source: bytes) -> bool:
    return where.line > source.rstrip().count(b"\n")


def _message(fault: ir.DiagnosticInfo) -> str:
    """What MLIR said, cut short because it may quote a whole constant."""
    message: str = fault.message.strip()
    return message if len(message) <= _LONGEST_MESSAGE else message[:_LONGEST_MESSAGE] + "..."
