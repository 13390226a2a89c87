"""Grows the tree of `nests` one step at a time, and keeps each statement whole by itself.

A step may use a value that another statement computes. It is then computed again if that is cheap,
and otherwise handed over in a local array.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from hoistery.analysis.facts import Facts
from hoistery.analysis.nests import (
    SLOW,
    Array,
    Loop,
    Node,
    NotANestError,
    Ref,
    Statement,
    Step,
    Var,
    steps_behind,
    substitute,
)
from hoistery.domains.linear import ONE, Linear, Symbol
from hoistery.ir.mirror import Op, Value
from hoistery.ir.types import INDEX, Type
from hoistery.semantics.structure import Index

_MAX_RECOMPUTED = 12


class _Level(NamedTuple):
    header: Loop
    body: list[_Part]


_Part = list[Step] | _Level


class _Definition(NamedTuple):
    step: Step
    statement: list[Step]
    home: tuple[Linear, ...]


class Draft:
    def __init__(self, ops: tuple[Op, ...], facts: Facts) -> None:
        self._ops, self._facts = ops, facts
        self._blocks = {block for op in ops for inner in op.walk() for block in inner.blocks()}
        self._written = {a.base for op in ops for a in facts.effects.of(op) if a.modifies}
        self.counters: dict[Any, Linear] = {}
        """What stands for the counters of the IR."""
        self.held: dict[Value, Ref] = {}
        """Where to find a value in a statement other than its own."""
        self.around: tuple[Var, ...] = ()
        """The variables of the loops around the next step."""
        self.statement: list[Step] = []
        self._statements = [self.statement]
        self._body: list[_Part] = [self.statement]
        self._definitions: dict[Value, _Definition] = {}
        self._at_hand: set[Value] = set()

    @property
    def home(self) -> tuple[Linear, ...]:
        return tuple(var.form for var in self.around)

    def is_outside(self, value: Value) -> bool:
        return value.block not in self._blocks and value.op not in self._ops

    def form(self, index: Index) -> Linear:
        return self._facts.forms.of(index).substitute(self.counters.get)

    def local(self, element: Type, sizes: tuple[Linear, ...] = ()) -> Ref:
        """A new array, of which each iteration of the loops around has its own copy."""
        return Ref(Array(object(), element, sizes), (), self.home)

    @contextmanager
    def inside(self, headers: Sequence[Loop]) -> Iterator[None]:
        """Steps go into new loops, each inside the last."""
        outer = self._body, self.around
        for header in headers:
            level = _Level(header, [])
            self._body.append(level)
            self._body, self.around = level.body, (*self.around, header.var)
        self._begin_statement()
        yield
        self._body, self.around = outer
        self._begin_statement()

    def _begin_statement(self) -> None:
        self.statement, self._at_hand = [], set()
        self._statements.append(self.statement)
        self._body.append(self.statement)

    def add(self, step: Step) -> None:
        for leaf in step.inputs():
            if isinstance(leaf, Value):
                self.need(leaf, step.op)
            elif not isinstance(leaf, Var | Symbol) and not self.is_outside(leaf.value):
                raise NotANestError(step.op)
        self.statement.append(step)
        for result in step.results:
            self._at_hand.add(result)
            self._definitions.setdefault(result, _Definition(step, self.statement, self.home))

    def need(self, value: Value, user: Op) -> None:
        """Make `value` available in the current statement."""
        if value in self._at_hand or self.is_outside(value):
            return
        if value in self.held:
            self.add(Step("load", user, (value,), ref=self.held[value]))
        elif value.type is INDEX and (form := self.form(value)).atom is not value:
            self.add(Step("index", user, (value,), form=form))
        elif value not in self._definitions:
            raise NotANestError(user)
        elif self._can_recompute(value):
            self.add(self._definitions[value].step)
        else:
            step, statement, home = self._definitions[value]
            self.held[value] = Ref(Array(object(), value.type, ()), (), home)
            statement.append(Step("store", step.op, (), (value,), self.held[value]))
            self.need(value, user)

    def _can_recompute(self, value: Value) -> bool:
        """Doing so keeps a nest perfect, and hoisting can undo it."""
        pending = [value]
        for count, each in enumerate(pending):
            if self.is_outside(each) or each in self.counters:
                continue
            if count >= _MAX_RECOMPUTED:
                return False
            step = self._definitions[each].step
            if step.ref and (step.ref.array.frame is None or step.ref.array.base in self._written):
                return False
            if self._facts.describe(step.op).cost >= SLOW:
                return False
            pending += (leaf for leaf in step.inputs() if isinstance(leaf, Value))
        return True

    def finished(self, results: Sequence[Ref]) -> tuple[Node, ...]:
        """The tree, without what only fills local arrays that nothing reads."""
        live: set[Array] = set()
        found = {ref.array for ref in results}
        while True:
            live |= found
            steps = (step for statement in self._statements for step in _pruned(statement, live))
            found = {step.ref.array for step in steps if step.ref and step.kind == "load"} - live
            if not found:
                return _tree(self._body, live)


def _pruned(statement: list[Step], live: set[Array]) -> tuple[Step, ...]:
    return steps_behind(statement, lambda array: array.frame is not None or array in live)


def _runs_once(loop: Loop) -> bool:
    """One from a value of the IR stays a loop, so that it gets a guard against wrapping."""
    return loop.gaps == (ONE,) and not any(isinstance(v, Value) for v in loop.lower[0].leaves())


def _tree(parts: list[_Part], live: set[Array]) -> tuple[Node, ...]:
    nodes: list[Node] = []
    for part in parts:
        if isinstance(part, list):
            if steps := _pruned(part, live):
                nodes.append(Statement(steps))
        elif _runs_once(part.header):
            once = {part.header.var: part.header.lower[0]}
            nodes += [substitute(node, once) for node in _tree(part.body, live)]
        elif body := _tree(part.body, live):
            nodes.append(part.header.holding(body))
    return tuple(nodes)
