"""MLIR's native classes, without the Python layers over them that nothing here uses."""

# `iree.compiler.ir` has the same classes, but imports NumPy, which takes longer than a small file.
from iree.compiler._mlir_libs import _mlir
from iree.compiler._mlir_libs._mlir import ir

__all__ = ["ir"]

# The bindings would import a Python module for each dialect that they meet. That is slow, and some
# cannot be imported together.
_mlir.globals.dialect_search_modules = []
