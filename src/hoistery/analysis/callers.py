"""The calls of a private function, where those are the only way into it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from hoistery.ir.mirror import Op
from hoistery.semantics.description import UNKNOWN

if TYPE_CHECKING:
    from hoistery.analysis.facts import Facts

_MAX_STRANGERS = 32


class Callers:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._calls: dict[Op, dict[Op, None]] | None = None
        self._mentions: str | None = None
        """The text of the ops that may name a function in another way. None if there are many."""

    def of(self, function: Op) -> list[Op] | None:
        """None if it may be entered in any other way."""
        if function.attr("sym_visibility") != "private":
            return None
        if "llvm.emit_c_interface" in function.attributes:
            return None
        calls = self._scan() if self._calls is None else self._calls
        name = function.attr("sym_name")
        if self._mentions is None or f"@{name}" in self._mentions or '@"' in self._mentions:
            return None
        return [call for call in calls.get(function, ()) if not call.erased]

    def _scan(self) -> dict[Op, dict[Op, None]]:
        facts, strangers, unresolved = self._facts, [], []
        self._calls = {}
        describer, declared = facts.descriptions.describer, facts.descriptions.declared.values()
        strange = {
            name
            for name in facts.program.names
            if any(describer(name) is other for other in (UNKNOWN, *declared))
        }
        for op in facts.program.module.walk():
            if op.name in strange or op.name == "func.constant":
                strangers.append(op)
            elif op.name.endswith(".call") and not self._note(op):
                unresolved.append(f"@{op.attr('callee').path[-1]}")
        if len(strangers) <= _MAX_STRANGERS:
            self._mentions = " ".join([*unresolved, *map(facts.program.generic_text, strangers)])
        return self._calls

    def _note(self, call: Op) -> Op | None:
        assert self._calls is not None
        if (callee := self._facts.calls.callee(call)) is not None:
            self._calls.setdefault(callee, {})[call] = None
        return callee

    def update(self, op: Op) -> list[Op]:
        """Learn of the calls in an op that is new or changed, and give the functions called."""
        if self._calls is None:
            return []
        callees = (self._note(inner) for inner in op.walk() if inner.name.endswith(".call"))
        return [callee for callee in callees if callee]
