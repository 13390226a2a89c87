"""Which globals keep their first value, and who names a symbol. A snapshot: edits make it stale."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property
from math import isfinite
from typing import TYPE_CHECKING, Any

from hoistery.analysis.buffers import uses_of
from hoistery.domains.footprint import Footprint
from hoistery.ir.attributes import Attribute, Elements, SymbolName
from hoistery.ir.mirror import Op
from hoistery.ir.types import Type
from hoistery.semantics.description import Kind

if TYPE_CHECKING:
    from hoistery.analysis.facts import Facts

_INITIAL_VALUE = {
    "memref.global": "initial_value",
    "util.global": "initial_value",
    "ml_program.global": "value",
}
LITERALS = {"tosa.const": "values", "stablehlo.constant": "value"}
"""Constants of dialects that have their own, with the attribute that holds the contents."""
_SYMBOL_IN_TEXT = re.compile(r'@(?:([\w$.\-]+)|"([^"]*)")')


class Globals:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._unchanging: dict[Op, bool] = {}

    def read_by(self, op: Op) -> Op | None:
        """The global that `op` loads or gives the buffer of, if that is all that it does."""
        described = self._facts.describe(op)
        name = described.global_buffer
        if len(described.effects) == 1 and op.name.split(".")[0] in ("util", "ml_program"):
            (effect,) = described.effects
            is_load = effect.kind is Kind.READ
            name = effect.on if is_load and isinstance(effect.on, SymbolName) else None
        return name and self._facts.symbols.resolve(name, op)

    def literal(self, op: Op) -> Attribute | None:
        """The attribute that holds the contents of a root, if one does."""
        if self._facts.describe(op).constant:
            return op.attributes.get("value")
        if op.name in LITERALS:
            return op.attributes.get(LITERALS[op.name])
        if (definition := self.read_by(op)) is None or definition.name not in _INITIAL_VALUE:
            return None
        if definition.name == "util.global" and not self._is_only_read(definition):
            return None  # An initializer may store even to an immutable one.
        return definition.attributes.get(_INITIAL_VALUE[definition.name])

    def is_unchanging(self, definition: Op) -> bool:
        """Whether a global holds one value from the end of start-up on."""
        if definition not in self._unchanging:
            self._unchanging[definition] = self._facts.aliases.is_immutable(definition) or (
                definition.name in _INITIAL_VALUE
                and is_private(definition)
                and not _is_external(definition)
                and self._is_only_read(definition)
            )
        return self._unchanging[definition]

    def _is_only_read(self, definition: Op) -> bool:
        for op in self.mentions(definition):
            if self.read_by(op) is not definition:
                return False
            if op.result.type.kind == "memref":
                uses = uses_of(op.result, self._facts)
                if uses is None or uses.writers or uses.frees:
                    return False
        return True

    def mentions(self, definition: Op) -> list[Op]:
        """The ops that name it, or another symbol of the same name."""
        return self._mentions.get(definition.attr("sym_name"), [])

    @cached_property
    def _mentions(self) -> dict[str, list[Op]]:
        found: dict[str, list[Op]] = {}
        for op in self._facts.program.module.walk():
            for name in self.named_by(op):
                found.setdefault(name, []).append(op)
        return found

    def named_by(self, op: Op) -> list[str]:
        if not self._facts.program.is_registered(op):  # Its properties show only in its text.
            return list(_names_in(self._facts.program.generic_text(op)))
        holds_data = self._facts.descriptions.describe(op).constant or op.name == "memref.global"
        held = op.attributes.items()
        return [
            name
            for key, attribute in held
            if not (holds_data and key in ("value", "initial_value"))
            for name in _names_in(attribute.value)
        ]


def number_in(cells: Footprint, facts: Facts) -> tuple[int | float, Type] | None:
    """The one finite number, with its type, that these cells of a constant global hold."""
    definition = cells.frame.base
    if not isinstance(definition, Op) or not facts.aliases.is_immutable(definition):
        return None
    held, layout = definition.attr("initial_value"), cells.layout()
    if not isinstance(held, Elements) or layout is None or held.type.scalar.width > 64:
        return None
    number, address = held.splat, layout.offset.value
    if held.integers and not cells.axes and address is not None:
        number = held.integers[address] if 0 <= address < len(held.integers) else None
    return None if number is None or not isfinite(number) else (number, held.type.scalar)


def is_private(definition: Op) -> bool:
    return bool(definition.attr("sym_visibility") == "private")


def _is_external(definition: Op) -> bool:
    """A `memref.global` without a value is defined elsewhere, whatever its visibility."""
    return definition.name == "memref.global" and "initial_value" not in definition.attributes


def _names_in(held: Any) -> Iterator[str]:
    if isinstance(held, SymbolName):
        yield from held.path
    elif isinstance(held, str):
        yield from (bare or quoted for bare, quoted in _SYMBOL_IN_TEXT.findall(held))
    elif isinstance(held, dict) or type(held) is tuple:
        for part in held.values() if isinstance(held, dict) else held:
            yield from _names_in(part)
