"""Which buffers may be the same memory.

Views lead to a *base*. Each base publishes some tags and looks for others, and two bases may
overlap if one looks for a tag that the other publishes. So the bases that may overlap a given one
are found by lookup, however many there are.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING, NamedTuple

from hoistery.ir.mirror import Op, Value
from hoistery.semantics.description import OPEN, Kind, Resource

if TYPE_CHECKING:
    from hoistery.analysis.facts import Facts

Base = Hashable
"""A memref that is no view, the definition of a global, a `Resource`, or `ANYTHING`."""
ANYTHING = Resource("<anything>")
_ARGUMENT, _GLOBAL, _ESCAPED, _UNKNOWN, _STATE = "argument", "global", "escaped", "unknown", "state"
FILLED_ONCE = "hoistery.filled_once"
"""Marks a global that `hoist-constants` made. Only its initializer writes it."""
_MAX_ORIGINS = 16


class Tags(NamedTuple):
    publishes: tuple[Hashable, ...]
    looks_for: tuple[Hashable, ...]


_OF_UNKNOWN = Tags((_UNKNOWN,), (_UNKNOWN, _ARGUMENT, _GLOBAL, _ESCAPED))
_OF_ANYTHING = Tags((_UNKNOWN, ANYTHING), (*_OF_UNKNOWN.looks_for, _STATE))
_OF_ARGUMENT = Tags((_ARGUMENT,), (_ARGUMENT, _GLOBAL, _UNKNOWN))


class Aliases:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._tags: dict[Base, Tags] = {}
        self._escapes: dict[Value, Op | None] = {}
        self._synchronising: dict[Op, bool] = {}

    def base(self, memref: Value) -> Base:
        return self._facts.views.of(memref).frame.base

    def may_alias(self, a: Base, b: Base) -> bool:
        if a == b:
            return True
        published = self.tags(b).publishes
        return any(tag in published for tag in self.tags(a).looks_for) and not self.promised(a, b)

    def promised(self, a: Base, b: Base) -> bool:
        """Whether the IR promises that these two different bases are distinct objects."""
        if not (isinstance(a, Value) and isinstance(b, Value) and a.op and a.op is b.op):
            return False
        return self._facts.describe(a.op).distinct_results

    def is_fresh(self, base: Base) -> bool:
        """Whether it is allocated where it is defined."""
        if not isinstance(base, Value) or base.op is None:
            return False
        described = self._facts.describe(base.op)
        return not described.captures and any(
            effect.kind is Kind.ALLOCATE and effect.on is base for effect in described.effects
        )

    def is_private(self, base: Base) -> bool:
        """Whether it is fresh, and reached only through views, by ops that we understand."""
        return isinstance(base, Value) and self.is_fresh(base) and self.escape(base) is None

    def is_immutable(self, base: Base) -> bool:
        """Whether it is a global that keeps its initial value."""
        if not isinstance(base, Op):
            return False
        if base.name == "memref.global":
            return "constant" in base.attributes
        known = base.name in ("util.global", "ml_program.global")
        return known and "is_mutable" not in base.attributes

    def is_argument(self, base: Base) -> bool:
        if not isinstance(base, Value) or base.op is not None:
            return False
        block = base.block
        return block is block.region[0] and self._facts.describe(block.parent).regions == "function"

    def escape(self, base: Value) -> Op | None:
        """The first op through which `base` may get another name, or reach another thread."""
        known = self._escapes.get(base)
        if base not in self._escapes or (known is not None and known.erased):
            self._escapes[base] = self._find_escape(base)
        return self._escapes[base]

    def _find_escape(self, base: Value) -> Op | None:
        space = base.type.memory_space
        if space and "private" not in space and base.op is not None:
            return base.op  # It may be shared by the threads of a workgroup.
        pending = [base]
        while pending:
            value = pending.pop()
            for user in value.users:
                if self._lets_escape(user, value):
                    return user
                if (view := self._facts.describe(user).view) and view.source is value:
                    pending.append(user.result)
        return None

    def _lets_escape(self, user: Op, value: Value) -> bool:
        describe = self._facts.describe
        described = describe(user)
        if described.captures and (
            described.transfer is None or described.transfer.stored is value
        ):
            return True
        home, block = value.block.parent, getattr(user, "block", None)
        while block is not None and block.parent is not home:
            around = describe(block.parent)
            if around.regions not in (*OPEN, "sealed"):
                return True
            if around.loop and around.loop.parallel and self._may_synchronise(block.parent):
                kinds = {effect.kind for effect in described.effects}
                if kinds != {Kind.READ}:
                    return True
            block = getattr(block.parent, "block", None)
        return False

    def _may_synchronise(self, loop: Op) -> bool:
        """Whether an iteration may see what another wrote, by way of a barrier or an atomic."""
        if loop not in self._synchronising:
            effects = (e for op in loop.inside() for e in self._facts.describe(op).effects)
            self._synchronising[loop] = any(effect.on is None for effect in effects)
        return self._synchronising[loop]

    def origins(self, base: Base) -> list[Base] | None:
        """The bases that a select, region result or block argument may be. None if too many."""
        found, seen, pending = [], {base}, [base]
        while pending:
            each = pending.pop()
            sources = self._sources(each) if isinstance(each, Value) else None
            if sources is None:
                found.append(each)
            for source in map(self.base, sources or ()):
                if source not in seen:
                    seen.add(source)
                    pending.append(source)
            if len(seen) > _MAX_ORIGINS:
                return None
        return found

    def _sources(self, value: Value) -> list[Value] | None:
        if value.op and self._facts.describe(value.op).distinct_results:
            return [value.op.operands[value.index]]
        return self._facts.sources(value)

    def tags(self, base: Base) -> Tags:
        if (tags := self._tags.get(base)) is None:
            origins = self.origins(base)
            parts = [_OF_UNKNOWN] if origins is None else [self._own_tags(o) for o in origins]
            merged = (tuple(dict.fromkeys(t for part in parts for t in part[k])) for k in (0, 1))
            tags = self._tags[base] = parts[0] if len(parts) == 1 else Tags(*merged)
        return tags

    def _own_tags(self, base: Base) -> Tags:
        if base == ANYTHING:
            return _OF_ANYTHING
        if self.is_immutable(base):
            return Tags((base,), (base,))
        if isinstance(base, Op) and base.name == "memref.global":
            if FILLED_ONCE in base.attributes:
                return Tags((base, _STATE), (base, ANYTHING))
            return Tags((base, _GLOBAL), (base, _ARGUMENT, _UNKNOWN))
        if not isinstance(base, Value):
            return Tags((base, _STATE), (base, ANYTHING))
        if self.is_argument(base):
            if not self._is_noalias(base):
                return _OF_ARGUMENT
            return Tags((base, _ESCAPED), (base, _UNKNOWN))
        if not self.is_fresh(base):
            return _OF_UNKNOWN
        if self.escape(base) is None:
            return Tags((base,), (base,))
        return Tags((base, _ESCAPED), (base, _UNKNOWN))

    def _is_noalias(self, argument: Value) -> bool:
        if self._facts.options.assume_noalias_args:
            return True
        attributes = argument.block.parent.attr("arg_attrs", ())
        return argument.index < len(attributes) and "llvm.noalias" in attributes[argument.index]

    def recheck(self, op: Op) -> None:
        """An edit may hand a private buffer on, or give a select or region another source."""
        if not (self._escapes or self._tags):
            return
        for user in op.walk() if op.regions else (op,):
            for operand in user.operands:
                if operand.type.kind == "memref" and self._lets_escape(user, operand):
                    base = self.base(operand)
                    was_private = isinstance(base, Value) and self._escapes.get(base, op) is None
                    if was_private or user.next is None or self._facts.describe(user).sources:
                        self._escapes.pop(base, None)  # type: ignore[call-overload]
                        self._tags.clear()
                        self._facts.effects.forget_aliasing()
