"""Globals that are filled before their first use: by IREE's initializer, or by the first call."""

from __future__ import annotations

from abc import ABC, abstractmethod

from hoistery.analysis.aliases import FILLED_ONCE
from hoistery.ir import attributes, types
from hoistery.ir.attributes import UNIT, Attribute
from hoistery.ir.mirror import Op, Value
from hoistery.ir.types import I32, I64, Type
from hoistery.rewrite.builder import Builder
from hoistery.rewrite.context import Context

AFFINITY = "stream.affinity"
_PRIVATE = attributes.string("private")
_NO_ARGUMENTS = attributes.literal("() -> ()")
_ALIGNMENT = 64
_UNTOUCHED, _RUNNING, _DONE = range(3)
_ASSIGN = attributes.literal("3 : i64", 3)
_SIGNED_MAXIMUM = attributes.literal("6 : i64", 6)


class Definitions:
    """Adds symbols to a module, after the globals and initializers that it has."""

    def __init__(self, module: Op, context: Context) -> None:
        self.context = context
        self._module = module
        self._taken = context.facts.symbols.table(module)
        self._count = 0
        ops = module.body.ops
        earlier = [op for op in ops if op.name.endswith((".global", ".initializer"))]
        self._next = earlier[-1].next if earlier else ops[0]

    def name(self, stem: str) -> str:
        while (name := f"__{stem}_{self._count}") in self._taken:
            self._count += 1
        self._count += 1
        return name

    def create(self, kind: str, name: str, origin: Op, held: dict[str, Attribute]) -> Op:
        held = {"sym_name": attributes.string(name), "sym_visibility": _PRIVATE, **held}
        return self.context.editor.create(kind, [], [], held, origin)

    def add(self, op: Op) -> Op:
        return self.context.editor.insert(op, self._module.body, self._next)

    def buffer(self, of: Type, origin: Op, held: dict[str, Attribute], stem: str = "hoisted") -> Op:
        """A private `memref.global`, aligned at least as `origin` asks."""
        asked = origin.attr("alignment", 0)
        alignment = attributes.number(max(_ALIGNMENT, asked if isinstance(asked, int) else 0), I64)
        held = {"type": attributes.of_type(of), "alignment": alignment, **held}
        return self.add(self.create("memref.global", self.name(stem), origin, held))


class Initializer(ABC):
    """Compute values through `builder`, `store` them, and `finish`; then `load` them anywhere."""

    builder: Builder

    def __init__(self, definitions: Definitions) -> None:
        self.definitions = definitions
        self.context = definitions.context
        self._entries: dict[Op, Builder] = {}

    @abstractmethod
    def declare(self, of: Type, origin: Op) -> Op:
        """A global for a value of this type."""

    @abstractmethod
    def store(self, value: Value, definition: Op) -> None: ...

    @abstractmethod
    def load(self, definition: Op, of: Type, function: Op) -> Value:
        """The value, at the start of `function`."""

    @abstractmethod
    def finish(self) -> None: ...

    def _entry(self, function: Op) -> Builder:
        if function not in self._entries:
            assert function.body.first is not None
            self._entries[function] = self.context.before(function.body.first)
        return self._entries[function]

    def _start(self, holder: Op, ending: str) -> Builder:
        """Put `holder` in the module with an empty body, and give a builder for that."""
        editor = self.context.editor
        end = editor.create(ending, [], [], None, holder)
        editor.add_region(holder).link(end, None)
        self.definitions.add(holder)
        return self.context.before(end)


class AtStartUp(Initializer):
    """`util.global` and `util.initializer`, which follow all that they may depend on."""

    def __init__(self, definitions: Definitions, origin: Op, affinity: Attribute | None) -> None:
        super().__init__(definitions)
        self._placement = {} if affinity is None else {AFFINITY: affinity}
        held = {"function_type": _NO_ARGUMENTS, **self._placement}
        self._holder = self.context.editor.create("util.initializer", [], [], held, origin)
        self.builder = self._start(self._holder, "util.return")

    def declare(self, of: Type, origin: Op) -> Op:
        held = {"type": attributes.of_type(of), **self._placement}
        made = self.definitions.create(
            "util.global", self.definitions.name("hoisted"), origin, held
        )
        return self.context.before(self._holder).insert(made)

    def store(self, value: Value, definition: Op) -> None:
        self.builder.op("util.global.store", [value], [], **_naming(definition))

    def load(self, definition: Op, of: Type, function: Op) -> Value:
        entry = self._entry(function)
        return entry.value("util.global.load", [], of, is_immutable=UNIT, **_naming(definition))

    def finish(self) -> None:
        """The runtime sees to the rest."""


class OnFirstCall(Initializer):
    """Private buffers, and a function that fills them, which each of their users calls first.

    One atomic maximum both reads the state and claims the work. The thread that finds it untouched
    fills the buffers and then sets it to done; any other waits for that. `memref.atomic_rmw` has
    acquire and release order, so a thread that sees done sees the contents too.
    """

    def __init__(self, definitions: Definitions, origin: Op) -> None:
        super().__init__(definitions)
        cell = types.shaped("memref", (), I32)
        untouched = attributes.number(_UNTOUCHED, types.shaped("tensor", (), I32))
        state = definitions.buffer(cell, origin, {"initial_value": untouched}, "hoisted_state")
        self._name = definitions.name("fill_hoisted")
        held = {"function_type": _NO_ARGUMENTS}
        self._holder = definitions.create("func.func", self._name, origin, held)
        top = self._start(self._holder, "func.return")
        self._state = top.buffer(state)
        first = top.branch(
            self._is(top, "eq", _UNTOUCHED, before := self._claim(top)), otherwise=True
        )
        self.builder = top.arm(first)
        self._wait(top.arm(first, 1), before)

    def _claim(self, builder: Builder) -> Value:
        operands = [builder.constant(_RUNNING, I32), self._state]
        return builder.value("memref.atomic_rmw", operands, I32, kind=_SIGNED_MAXIMUM)

    def _is(self, builder: Builder, predicate: str, state: int, seen: Value) -> Value:
        return builder.compare(predicate, seen, builder.constant(state, I32))

    def _wait(self, builder: Builder, seen: Value) -> None:
        editor = self.context.editor
        loop = editor.create("scf.while", [seen], [], None, builder.origin)
        test, again = editor.add_region(loop, [I32]), editor.add_region(loop)
        for block, ending in ((test, "scf.condition"), (again, "scf.yield")):
            block.link(editor.create(ending, [], [], None, builder.origin), None)
        builder.insert(loop)
        testing, retrying = builder.arm(loop, 0), builder.arm(loop, 1)
        testing.yields([self._is(testing, "ne", _DONE, test.arguments[0])])
        retrying.yields([self._claim(retrying)])

    def declare(self, of: Type, origin: Op) -> Op:
        buffer = types.shaped("memref", of.shape, of.scalar)
        made = self.definitions.buffer(buffer, origin, {"initial_value": UNIT, FILLED_ONCE: UNIT})
        self.context.editor.move_before(made, self._holder)
        return made

    def store(self, value: Value, definition: Op) -> None:
        """Of a scalar or tensor. A buffer is filled in place."""
        buffer = self.builder.buffer(definition)
        if value.type.kind == "tensor":
            self.builder.op(
                "bufferization.materialize_in_destination", [value, buffer], writable=UNIT
            )
        else:
            self.builder.store(value, buffer, [])

    def load(self, definition: Op, of: Type, function: Op) -> Value:
        if function not in self._entries:
            self._entry(function).op("func.call", callee=attributes.symbol(self._name))
        entry = self._entry(function)
        buffer = entry.buffer(definition)
        if of.kind == "tensor":
            return entry.value("bufferization.to_tensor", [buffer], of, restrict=UNIT)
        return buffer if of.kind == "memref" else entry.load(buffer, [])

    def finish(self) -> None:
        operands = [self.builder.constant(_DONE, I32), self._state]
        self.builder.op("memref.atomic_rmw", operands, [I32], kind=_ASSIGN)
        self.context.editor.skip(self._holder)  # It runs once, and is not to be hoisted from again.


def _naming(definition: Op) -> dict[str, Attribute]:
    return {"global": attributes.symbol(definition.attr("sym_name"))}
