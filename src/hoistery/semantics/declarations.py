"""Users' declaration files."""

from collections.abc import Iterable
from os import PathLike

from hoistery.errors import UsageError
from hoistery.semantics.registry import Descriptions

__all__ = ["Descriptions", "load"]


def load(paths: Iterable[str | PathLike[str]]) -> Descriptions:
    if list(paths):
        raise UsageError("declaration files are not supported yet")
    return Descriptions()
