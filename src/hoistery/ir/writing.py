"""A document to text or bytecode."""

import io

from hoistery.errors import UsageError
from hoistery.ir import positions, strangers
from hoistery.ir.document import Document


def render(
    document: Document, *, generic: bool = False, debuginfo: bool = False, bytecode: bool = False
) -> bytes:
    """The verified module. Ask for positions first: writing locations forgets them."""
    document.verify()
    located = debuginfo or bytecode
    if located:
        positions.unmark(document.module, document.name)
    if document.via:
        text = _text(document, generic=True, debuginfo=located)
        return document.via.from_generic(
            text, generic=generic, debuginfo=debuginfo, bytecode=bytecode
        )
    return _bytecode(document) if bytecode else _text(document, generic, debuginfo)


def _text(document: Document, generic: bool, debuginfo: bool) -> bytes:
    output = io.BytesIO()
    document.module.operation.print(
        file=output,
        binary=True,
        assume_verified=True,
        print_generic_op_form=generic,
        enable_debug_info=debuginfo,
    )
    return strangers.reveal(output.getvalue(), document.disguises)


def _bytecode(document: Document) -> bytes:
    if document.disguises:
        raise UsageError(
            f"'{min(document.disguises.values())}' is from another MLIR release, and only that "
            "release can write its bytecode: add --via with your own mlir-opt"
        )
    output = io.BytesIO()
    document.module.operation.write_bytecode(output)
    return output.getvalue()
