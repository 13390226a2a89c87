"""Text from a module that belongs to other MLIR bindings, or to xDSL.

Each set of bindings has its own copy of MLIR, so no object can cross. Generic text can.
"""

import io
from typing import Any

from hoistery.errors import UsageError


def generic_text(module: Any) -> str:
    """The generic form, with locations, of an `ir.Module`, an op, or an xDSL op."""
    operation = getattr(module, "operation", module)
    if hasattr(operation, "get_asm"):
        return str(operation.get_asm(print_generic_op_form=True, enable_debug_info=True))
    if any(base.__module__ == "xdsl.ir.core" for base in type(module).__mro__):
        return _xdsl_text(module)
    raise UsageError(f"expected an MLIR or xDSL module, not {type(module).__name__}")


def _xdsl_text(module: Any) -> str:
    from xdsl.printer import Printer

    stream = io.StringIO()
    Printer(stream, print_generic_format=True).print_op(module)
    return stream.getvalue()
