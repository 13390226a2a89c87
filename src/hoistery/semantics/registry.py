"""Finds the description of an op, among the built-in ones and the user's."""

from collections.abc import Mapping

from hoistery.ir.mirror import Op
from hoistery.semantics import (
    affine,
    bufferization,
    control,
    gpu,
    linalg,
    memrefs,
    runtimes,
    scalars,
    tensors,
    vectors,
)
from hoistery.semantics.description import UNKNOWN, Describer, Description

_DIALECTS = (
    scalars,
    control,
    affine,
    memrefs,
    bufferization,
    vectors,
    tensors,
    linalg,
    runtimes,
    gpu,
)
BUILT_IN: dict[str, Describer] = {
    name: describer for dialect in _DIALECTS for name, describer in dialect.OPS.items()
}


class Descriptions:
    """Keys are op names, or patterns such as `acme.*`, of which the longest match wins."""

    def __init__(self, declared: Mapping[str, Describer] | None = None) -> None:
        self.declared = dict(declared or {})
        self._table = {**BUILT_IN, **self.declared}
        self._found: dict[str, Describer] = {}

    def describer(self, name: str) -> Describer:
        if (found := self._found.get(name)) is None:
            found = self._found[name] = self._search(name)
        return found

    def is_declared(self, name: str) -> bool:
        return any(self.describer(name) is declared for declared in self.declared.values())

    def _search(self, name: str) -> Describer:
        # The reader writes `$` for `.` in ops that the bindings do not know in full.
        table = self.declared if "$" in name else self._table
        name = name.replace("$", ".")
        parts = name.split(".")
        patterns = (".".join([*parts[:count], "*"]) for count in range(len(parts) - 1, 0, -1))
        return next((table[key] for key in (name, *patterns) if key in table), UNKNOWN)

    def describe(self, op: Op) -> Description:
        describer = self._found.get(op.name) or self.describer(op.name)
        return describer if isinstance(describer, Description) else describer(op)
