"""What the passes did and did not do, recorded from the verdicts that they acted on.

A pass may run twice, and another may deal with what it left. So a refusal counts only if it is the
last word of its pass on the op, and the op is still where it was.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import islice
from math import prod
from typing import Any, NamedTuple

from hoistery.analysis.facts import Facts
from hoistery.analysis.loops import trip_counts
from hoistery.errors import Position
from hoistery.ir.mirror import SKIP, Block, Op
from hoistery.legality.verdict import No, Reason
from hoistery.rewrite.hints import Hints

_ASSUMED_TRIPS = 100
_MOST_RUNS = 10**15
_OPS_COSTED = 64


@dataclass(frozen=True)
class Remark:
    pass_name: str
    applied: bool
    label: str
    """The rule that was applied, or the reason why none was."""
    message: str
    position: Position
    op_name: str
    function: str
    loop: Position | None
    loop_name: str = ""
    cost: int = field(default=0, compare=False)
    """A rough count of the op's work in one call of its function, by which misses are sorted."""
    origin: Position | None = None
    """The place in another file that the op's own `loc(...)` names."""
    note: str = ""
    blocker: Position | None = None
    blocker_name: str = ""
    hint: str = ""
    """What the user could do about a miss."""
    unknown_op: str = ""
    """The name of the op that the hint asks to declare."""

    @property
    def is_routine(self) -> bool:
        """Whether it only tells of tidying, or that an op varies with its loop, as most do."""
        return self.pass_name == "simplify" or self.label == Reason.VARIES.label


class _Miss(NamedTuple):
    remark: Remark
    run: int
    loop_around: Op | None


class _Surroundings(NamedTuple):
    function: str
    loop: Op | None
    runs: int


class Journal:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._hints = Hints(facts)
        self._applied: list[Remark] = []
        self._misses: dict[tuple[Op, str], list[_Miss]] = {}
        self._pass_name, self._run = "", 0
        self._surroundings: dict[Block, _Surroundings] = {}
        self._positions: dict[Op, Position] = {}
        for op in facts.program.module.walk():
            if op.skipped and not any(around.skipped for around in op.ancestors()):
                marked = No(Reason.PINNED, None, f"it is marked {SKIP}")
                loop = op if facts.describe(op).loop else None
                self.missed("all", op, "opted out of every pass", marked, loop)

    @property
    def remarks(self) -> list[Remark]:
        """The edits in order, then the refusals that still stand. Copies of an op count once."""
        standing = (
            miss.remark
            for (op, pass_name), misses in self._misses.items()
            for miss in misses
            if _stands(miss, op) and not self._repeats_outer_loop(miss, op, pass_name)
        )
        return list(dict.fromkeys([*self._applied, *standing]))

    def _repeats_outer_loop(self, miss: _Miss, op: Op, pass_name: str) -> bool:
        """One obstacle in a nest is met again at each of its loops."""
        if miss.loop_around is not op or miss.remark.blocker is None:
            return False
        outer = self._around(op).loop
        return outer is not None and any(
            (other.remark.label, other.remark.blocker) == (miss.remark.label, miss.remark.blocker)
            for other in self._misses.get((outer, pass_name), ())
            if other.loop_around is outer and not outer.erased
        )

    def applied(self, pass_name: str, rule: str, op: Op, message: str, loop: Op | None) -> None:
        self._earlier_misses(pass_name, op).clear()
        if not self._is_scaffolding(op):
            self._applied.append(self._remark(pass_name, True, rule, message, op, loop))

    def missed(self, pass_name: str, op: Op, what: str, refusal: No, loop: Op | None) -> None:
        misses = self._earlier_misses(pass_name, op)
        misses[:] = [miss for miss in misses if miss.run == self._run]
        if refusal.reason is Reason.VARIES and self._is_scaffolding(op):
            return
        blocker, hint = refusal.blocker, self._hints.for_refusal(op, refusal)
        remark = self._remark(
            *(pass_name, False, refusal.reason.label, what, op, loop),
            note=refusal.detail or refusal.reason.value,
            blocker=self._position(blocker) if blocker else None,
            blocker_name=self._name(blocker) if blocker else "",
            hint=hint.words,
            unknown_op=hint.unknown_op,
        )
        misses.append(_Miss(remark, self._run, loop if loop and loop.contains(op) else None))

    def _earlier_misses(self, pass_name: str, op: Op) -> list[_Miss]:
        if pass_name != self._pass_name:
            self._pass_name, self._run = pass_name, self._run + 1
        return self._misses.setdefault((op, family(pass_name)), [])

    def _is_scaffolding(self, op: Op) -> bool:
        """Arithmetic that a pass made, which the user would look for in the input in vain."""
        is_new = op.source.name != op.name
        return is_new and not op.regions and not self._facts.describe(op).effects

    def _remark(
        self,
        pass_name: str,
        applied: bool,
        label: str,
        message: str,
        op: Op,
        loop: Op | None,
        **more: Any,
    ) -> Remark:
        program, around = self._facts.program, self._around(op)
        loop = loop or around.loop
        return Remark(
            *(pass_name, applied, label, message),
            position=self._position(op),
            op_name=self._name(op),
            function=around.function or op.attr("sym_name", ""),
            loop=self._position(loop) if loop else None,
            loop_name=self._name(loop) if loop else "",
            cost=min(around.runs * self._cost(op), _MOST_RUNS),
            origin=None if label == Reason.VARIES.label else program.document.origin(op.source),
            **more,
        )

    def _name(self, op: Op) -> str:
        """That of the op in the input which `op` is or derives from."""
        return self._facts.program.document.op_name(op.source.name)

    def _position(self, op: Op) -> Position:
        if op not in self._positions:
            self._positions[op] = self._facts.program.position(op)
        return self._positions[op]

    def _around(self, op: Op) -> _Surroundings:
        """As they were when first asked for, so that costs are those of the input."""
        if (block := getattr(op, "block", None)) is None:
            return _Surroundings("", None, 1)
        if block not in self._surroundings:
            parent = block.parent
            function, loop, runs = self._around(parent)
            described = self._facts.describe(parent)
            if described.regions != "module":
                function = function or parent.attr("sym_name", "")
            if described.loop:
                loop, runs = parent, min(runs * self._trips(parent), _MOST_RUNS)
            self._surroundings[block] = _Surroundings(function, loop, runs)
        return self._surroundings[block]

    def _trips(self, loop: Op) -> int:
        return prod(_ASSUMED_TRIPS if n is None else n for n in trip_counts(loop, self._facts))

    def _cost(self, op: Op) -> int:
        describe, own = self._facts.describe, self._around(op).runs or 1
        inside = islice(op.inside(), _OPS_COSTED) if op.regions else ()
        work = sum(describe(inner).cost * self._around(inner).runs // own for inner in inside)
        return describe(op).cost + work


def _stands(miss: _Miss, op: Op) -> bool:
    loop = miss.loop_around
    return not op.erased and (loop is None or loop.erased or loop.contains(op))


def family(pass_name: str) -> str:
    """The name under which the variants of one pass are known."""
    return pass_name.removesuffix("-unguarded")
