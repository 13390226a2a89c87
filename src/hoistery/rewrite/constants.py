"""Replacing constant expressions with literals, or with globals that an initializer fills."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from hoistery.analysis.constants import ConstantExpressions, Expression
from hoistery.analysis.globals import LITERALS, Globals, is_private
from hoistery.ir.attributes import UNIT, Attribute
from hoistery.ir.mirror import Op, Value
from hoistery.rewrite.builder import Builder
from hoistery.rewrite.context import Context
from hoistery.rewrite.initializers import AFFINITY, AtStartUp, Definitions, Initializer, OnFirstCall

_BY_DIALECT = {name.partition(".")[0]: (name, key) for name, key in LITERALS.items()}


class _Home(NamedTuple):
    """Values that agree in all of this share an initializer."""

    module: Op
    form: str
    affinity: Attribute | None


class Replacer:
    """Tell it which values to `fold` and to `defer`. Nothing changes until `finish`."""

    def __init__(self, analysis: ConstantExpressions, context: Context) -> None:
        self.context = context
        self.editor = context.editor
        self.analysis = analysis
        self._folded: list[Value] = []
        self._deferred: dict[_Home, list[Value]] = {}
        self._literals: dict[Value, Attribute | None] = {}
        self._buffers: dict[tuple[Op, Value], Op] = {}
        self._definitions: dict[Op, Definitions] = {}

    def fold(self, value: Value) -> None:
        """It must have a `literal`."""
        self._folded.append(value)

    def defer(self, value: Value, form: str) -> None:
        """Leave it to an initializer of this form."""
        function = self._expression(value).function
        affinity = function.attributes.get(AFFINITY) if form == "util" else None
        self._deferred.setdefault(_Home(function.parent, form, affinity), []).append(value)

    def finish(self) -> None:
        replacements: dict[Value, Value] = {}
        for (module, form, affinity), values in self._deferred.items():
            definitions, origin = self._definitions_of(module), self._expression(values[0]).op
            if form == "util":
                replacements |= self._initialize(AtStartUp(definitions, origin, affinity), values)
            else:
                replacements |= self._initialize(OnFirstCall(definitions, origin), values)
        for value in self._folded:
            builder = self.context.before(self._expression(value).op)
            replacements[value] = self._literal_at(builder, value)
        self._replace(replacements)

    def _expression(self, value: Value) -> Expression:
        return self.analysis.expressions[value]

    def _definitions_of(self, module: Op) -> Definitions:
        if module not in self._definitions:
            self._definitions[module] = Definitions(module, self.context)
        return self._definitions[module]

    def literal(self, value: Value) -> Attribute | None:
        first, evaluator = self.analysis.first_equal(value), self.analysis.evaluator
        if first not in self._literals:
            array = evaluator.value(first)
            self._literals[first] = (
                None if array is None else evaluator.literals.make(array, first.type)
            )
            if not any(map(self.analysis.owner, first.users)):
                evaluator.forget(first)
        return self._literals[first]

    def _literal_at(self, builder: Builder, value: Value) -> Value:
        literal, expression = self.literal(value), self._expression(value)
        assert literal is not None
        if value.type.kind != "memref":
            dialect = expression.op.name.partition(".")[0]
            name, key = _BY_DIALECT.get(dialect, ("arith.constant", "value"))
            return builder.value(name, [], value.type, **{key: literal})
        module, first = expression.function.parent, self.analysis.first_equal(value)
        if (module, first) not in self._buffers or "alignment" in expression.op.attributes:
            held = {"initial_value": literal, "constant": UNIT}
            self._buffers[module, first] = self._definitions_of(module).buffer(
                value.type, expression.op, held
            )
        return builder.buffer(self._buffers[module, first])

    def _initialize(self, initializer: Initializer, values: Sequence[Value]) -> dict[Value, Value]:
        """Fill a global for each value, and give what to use instead of each."""
        first, builder = self.analysis.first_equal, initializer.builder
        stored = {
            value: initializer.declare(value.type, self._expression(value).op)
            for value in dict.fromkeys(map(first, values))
        }
        mapping: dict[Value, Value] = {}
        frees: list[Op] = []
        for expression in self.analysis.slice([*map(self._expression, stored)], self._inputs):
            builder.origin, ops = expression.op, expression.ops
            whole = expression.values[0]
            if self._is_literal(expression):
                mapping.update({v: self._literal_at(builder, v) for v in expression.values})
                ops = ()
            elif whole.type.kind == "memref" and whole in stored:
                mapping[whole], ops = builder.buffer(stored[whole]), ops[1:]
            elif expression.frees:
                frees.append(expression.op)
            if ops:
                mapping.update({value: mapping[first(value)] for value in expression.inputs})
            for op in ops:
                builder.clone(op, mapping)
        for value, definition in stored.items():
            if value.type.kind != "memref":
                initializer.store(mapping[value], definition)
            elif self._is_literal(self._expression(value)):
                builder.op("memref.copy", [mapping[value], builder.buffer(definition)])
        for allocation in frees:
            builder.op("memref.dealloc", [mapping[allocation.result]])
        initializer.finish()
        loaded: dict[tuple[Value, Op], Value] = {}
        for value in values:
            if (key := (first(value), self._expression(value).function)) not in loaded:
                loaded[key] = initializer.load(stored[key[0]], value.type, key[1])
        return {value: loaded[first(value), self._expression(value).function] for value in values}

    def _is_literal(self, expression: Expression) -> bool:
        """Whether an initializer takes its value instead of running it.

        An op that only its evaluation cleared is not run again: it may have read undefined cells.
        """
        return expression.may_trap or all(self._literals.get(v) for v in expression.values)

    def _inputs(self, expression: Expression) -> Iterable[Value]:
        """What an initializer needs in order to have the values of `expression`."""
        taken = () if self._is_literal(expression) else expression.inputs
        return map(self.analysis.first_equal, taken)

    def _replace(self, replacements: dict[Value, Value]) -> None:
        """Consumers first, so that what dies is erased in the same sweep."""
        loosened, definitions = set(map(self._expression, replacements)), dict[Op, None]()
        for expression in reversed(self.analysis.in_order):
            if expression not in loosened:
                continue
            if expression.is_root and (read := self.analysis.globals.read_by(expression.op)):
                definitions[read] = None
            # A view may be kept by its buffer's writers, which go with the buffer.
            if self._retire(expression, replacements) or expression.values[0].type.kind == "memref":
                loosened.update(map(self._expression, expression.inputs))
        names = Globals(self.context.facts)
        for definition in definitions:
            if is_private(definition) and not definition.skipped and not names.mentions(definition):
                self.editor.erase(definition)

    def _retire(self, expression: Expression, replacements: dict[Value, Value]) -> bool:
        """Whether it was erased."""
        editor, whole = self.editor, expression.values[0]
        if len(expression.ops) > 1 and (whole in replacements or self._is_unread(expression)):
            for op in reversed([*expression.ops[1:], *expression.frees]):
                if not op.erased and not any(result.users for result in op.results):
                    editor.erase(op)
        for value in expression.values:
            if value in replacements:
                editor.replace_uses(value, replacements[value])
        if expression.op.erased or any(value.users for value in expression.values):
            return False
        editor.erase(expression.op)
        return True

    def _is_unread(self, buffer: Expression) -> bool:
        users = (user for op in buffer.ops for result in op.results for user in result.users)
        own = set(buffer.ops)
        return all(user in own or self.analysis.owner(user) is buffer for user in users)
