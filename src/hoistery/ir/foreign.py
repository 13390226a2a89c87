"""Modules that belong to other MLIR bindings, or to xDSL, to text and back.

Each set of bindings has its own copy of MLIR, so no object can cross. Generic text can.
"""

import io
import sys
from typing import Any

from hoistery.errors import UsageError
from hoistery.ir.document import Document
from hoistery.ir.writing import render


def generic_text(module: Any) -> str:
    """The generic form, with locations, of an `ir.Module`, an op, or an xDSL op."""
    operation = getattr(module, "operation", module)
    if hasattr(operation, "get_asm"):
        return str(operation.get_asm(print_generic_op_form=True, enable_debug_info=True))
    if _is_xdsl(module):
        return _xdsl_text(module)
    raise UsageError(f"expected MLIR text, a path or a module, not {type(module).__name__}")


def converted(document: Document, original: Any) -> Any:
    """`document` as a module of the library, and in the context, that `original` belongs to."""
    # xDSL cannot read the aliases that MLIR prints for locations.
    text = render(document, generic=True, debuginfo=not _is_xdsl(original)).decode()
    try:
        if _is_xdsl(original):
            return _xdsl_module(text)
        bindings = sys.modules[
            type(original.context).__module__.partition("._mlir_libs")[0] + ".ir"
        ]
        return bindings.Module.parse(text, context=original.context)
    except Exception as error:
        raise UsageError(f"the library of the input cannot read the result: {error}") from error


def _is_xdsl(module: Any) -> bool:
    return any(base.__module__ == "xdsl.ir.core" for base in type(module).__mro__)


def _xdsl_text(module: Any) -> str:
    from xdsl.printer import Printer

    stream = io.StringIO()
    Printer(stream, print_generic_format=True).print_op(module)
    return stream.getvalue()


def _xdsl_module(text: str) -> Any:
    from xdsl.context import Context
    from xdsl.dialects import get_all_dialects
    from xdsl.parser import Parser

    context = Context(allow_unregistered=True)
    for name, factory in get_all_dialects().items():
        context.register_dialect(name, factory)
    return Parser(context, text).parse_module()
