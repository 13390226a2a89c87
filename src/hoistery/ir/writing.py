"""A document to text or bytecode."""

import io

from hoistery.ir import positions
from hoistery.ir.document import Document


def render(
    document: Document, *, generic: bool = False, debuginfo: bool = False, bytecode: bool = False
) -> bytes:
    """The verified module. Ask for positions first: writing locations forgets them."""
    document.verify()
    if debuginfo or bytecode:
        positions.unmark(document.module, document.name)
    output = io.BytesIO()
    if bytecode:
        document.module.operation.write_bytecode(output)
    else:
        document.module.operation.print(
            file=output,
            binary=True,
            assume_verified=True,
            print_generic_op_form=generic,
            enable_debug_info=debuginfo,
        )
    return output.getvalue()
