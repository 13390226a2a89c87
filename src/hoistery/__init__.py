"""An optimiser for MLIR. The API is imported on first use, so that the command starts at once."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hoistery.options import Options

if TYPE_CHECKING:
    from hoistery.api import Result, optimize

__all__ = ["Options", "Result", "optimize"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'hoistery' has no attribute '{name}'")
    return getattr(import_module("hoistery.api"), name)
