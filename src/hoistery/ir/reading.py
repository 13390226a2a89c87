"""Bytes to a verified module, or to an error that says where and why."""

import codecs

from iree.compiler import ir

from hoistery.errors import InputError, Position
from hoistery.ir import positions
from hoistery.ir.document import Document


def read(
    source: bytes | str, name: str, *, allow_unregistered: bool = False, via: str | None = None
) -> Document:
    """Parse and verify text or bytecode. `name` is what messages call it."""
    data = source.encode() if isinstance(source, str) else source
    data = data.removeprefix(codecs.BOM_UTF8)

    def parse(text: bytes) -> ir.Module:
        context = ir.Context()
        context.enable_multithreading(False)
        context.allow_unregistered_dialects = allow_unregistered
        try:
            return ir.Module.parse(text, context)
        except ir.MLIRError as error:
            fault = error.error_diagnostics[0]
            where = positions.in_input(fault.location, name) or Position(name)
            raise InputError(where, fault.message) from None

    return Document(name, parse(data), data, parse, via=via)
