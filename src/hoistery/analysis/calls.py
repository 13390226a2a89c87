"""What a call does: the callee's effects, in terms of the caller's operands.

Each function is summarised once, callees first. A recursive function is unknown.
"""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from hoistery.analysis.accesses import Access
from hoistery.analysis.aliases import ANYTHING
from hoistery.ir.mirror import Op, Value
from hoistery.semantics.description import (
    HEAVY,
    UNKNOWN,
    Description,
    Effect,
    Kind,
    Resource,
    Safety,
)

if TYPE_CHECKING:
    from hoistery.analysis.facts import Facts

_Target = int | Op | Resource | None
"""A number is the position of an argument."""
_MAX_EFFECTS = 32


class _Behaviour(NamedTuple):
    effects: tuple[tuple[Kind, _Target], ...]
    description: Description


class Calls:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._behaviours: dict[Op, _Behaviour | None] = {}

    def callee(self, call: Op) -> Op | None:
        """The function that `call` runs, if its body is here."""
        descriptions = self._facts.descriptions
        name = descriptions.describe(call).callee
        function = name and self._facts.symbols.resolve(name, call)
        if not function or descriptions.describe(function).regions != "function":
            return None
        linkage = str(function.attr("llvm.linkage", ""))
        replaceable = "weak" in linkage or "linkonce" in linkage
        return function if function.regions[0] and not replaceable else None

    def describe(self, call: Op, described: Description) -> Description:
        function = self.callee(call)
        if function is not None and function not in self._behaviours:
            self._summarise_from(function)
        if function is None or (behaviour := self._behaviours[function]) is None:
            return replace(UNKNOWN, callee=described.callee)
        effects = tuple(
            Effect(kind, call.operands[on] if isinstance(on, int) else on)
            for kind, on in behaviour.effects
        )
        return replace(behaviour.description, effects=effects, callee=described.callee)

    def _summarise_from(self, root: Op) -> None:
        pending = [(root, False)]
        while pending:
            function, callees_done = pending.pop()
            if callees_done:
                self._behaviours[function] = self._summarise(function)
            elif function not in self._behaviours:
                self._behaviours[function] = None  # What a recursive call sees.
                pending.append((function, True))
                callees = (self.callee(op) for op in function.inside() if "call" in op.name)
                pending += [(callee, False) for callee in callees if callee]

    def _summarise(self, function: Op) -> _Behaviour | None:
        facts = self._facts
        effects: dict[tuple[Kind, _Target], None] = {}
        arguments = [a for a in function.body.arguments if a.type.kind == "memref"]
        captures = any(facts.aliases.escape(argument) for argument in arguments)
        # Blocks may form an endless loop.
        may_stop, safe, pinned, copyable, cost = _has_cycle(function), True, False, True, 5
        for op in function.inside():
            described = facts.describe(op)
            may_stop |= described.may_stop
            # Control may hang on poison, or on a step of zero, that only the real call rules out.
            has_control = described.regions in ("branch", "loop") or len(op.successors) > 1
            safe &= described.safety is Safety.ALWAYS and not has_control
            copyable &= described.copyable
            pinned |= facts.is_anchored(op)
            cost += HEAVY if described.loop else described.cost
            for access in facts.effects.own(op):
                if (targets := self._targets(access)) is None:
                    targets, captures = [None], True
                effects.update(((access.kind, target), None) for target in targets)
        if len(effects) > _MAX_EFFECTS:
            return None
        safety = Safety.ALWAYS if safe else Safety.UNKNOWN
        return _Behaviour(
            tuple(effects),
            Description((), safety, may_stop, pinned, copyable, captures, cost=min(cost, HEAVY)),
        )

    def _targets(self, access: Access) -> list[_Target] | None:
        """What the caller sees of an access. None if it may leave the view that was passed."""
        aliases, base = self._facts.aliases, access.base
        if not isinstance(base, Value):
            assert isinstance(base, Op | Resource)
            return [None if base == ANYTHING else base]
        if aliases.is_fresh(base):
            return [None] if access.kind is Kind.ALLOCATE and aliases.escape(base) else []
        within = access.kind is Kind.FREE or access.enclosure is base
        return [base.index] if aliases.is_argument(base) and within else None


def _has_cycle(function: Op) -> bool:
    """Whether some branch goes backwards in the text, as one in any cycle must."""
    seen = set()
    for block in function.regions[0]:
        seen.add(block)
        if any(successor in seen for successor in block.terminator.successors):
            return True
    return False
