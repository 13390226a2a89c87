"""Pass `hoist-constants`: compute constant expressions once, now or in an initializer.

The analysis finds the expressions, the oracle admits only those that can run anywhere, and the
policy picks among them; this file carries out its decisions. A tensor or scalar has no identity,
so an equal one may stand for it. A buffer is replaced only if it is private and no longer written.
"""

from __future__ import annotations

from collections.abc import Sequence

from hoistery.analysis.constants import ConstantExpressions, Expression
from hoistery.analysis.globals import Globals, is_private
from hoistery.ir.attributes import UNIT, Attribute
from hoistery.ir.mirror import Op, Value
from hoistery.legality.constants import ConstantOracle
from hoistery.legality.verdict import No, Reason
from hoistery.passes import constant_operands
from hoistery.policy.constants import Choice, ConstantPolicy, CostPolicy
from hoistery.rewrite.builder import Builder
from hoistery.rewrite.context import Context
from hoistery.rewrite.initializers import AFFINITY, AtStartUp, Definitions, Initializer, OnFirstCall

_LITERALS = {"tosa": ("tosa.const", "values"), "stablehlo": ("stablehlo.constant", "value")}
_STAYS = "is computed in every call"


def run(_module: Op, context: Context) -> None:
    oracle = ConstantOracle(context.facts)
    analysis = ConstantExpressions(context.facts, oracle)
    policy_class = context.options.constant_policy or CostPolicy
    adapts = policy_class.adapts_operands and context.options.level > 1
    if adapts and constant_operands.split_bodies(context, analysis):
        analysis = ConstantExpressions(context.facts, oracle)
    for op in analysis.may_trap:
        context.missed(op, _STAYS, No(Reason.CONDITIONAL, op, "this op may trap"))
    if not all(expression.is_root for expression in analysis.in_order):
        policy = policy_class(analysis)
        policy.run()
        _Hoister(context, analysis, oracle).hoist(policy)
    if adapts and context.options.fold_constants and oracle.form == "once":
        constant_operands.lay_out_weights(context)


class _Hoister:
    def __init__(
        self, context: Context, analysis: ConstantExpressions, oracle: ConstantOracle
    ) -> None:
        self.context = context
        self.editor = context.editor
        self.analysis = analysis
        self.oracle = oracle
        self._literals: dict[Value, Attribute | None] = {}
        self._buffers: dict[tuple[Op, Value], Op] = {}
        self._definitions: dict[Op, Definitions] = {}

    def hoist(self, policy: ConstantPolicy) -> None:
        folded, deferred = self._choose(policy)
        replacements: dict[Value, Value] = {}
        for (module, form, affinity), values in deferred.items():
            definitions, origin = self._definitions_of(module), self._expression(values[0]).op
            if form == "util":
                replacements |= self._initialize(AtStartUp(definitions, origin, affinity), values)
            else:
                replacements |= self._initialize(OnFirstCall(definitions, origin), values)
        for value in folded:
            replacements[value] = self._literal_at(
                self.context.before(self._expression(value).op), value
            )
        self._replace(replacements)

    def _choose(
        self, policy: ConstantPolicy
    ) -> tuple[list[Value], dict[tuple[Op, str, Attribute | None], list[Value]]]:
        """The values to evaluate now, and those for each initializer."""
        context, folded = self.context, []
        deferred: dict[tuple[Op, str, Attribute | None], list[Value]] = {}
        for value, expression in self.analysis.expressions.items():
            if expression.is_root:
                continue
            (outcome, reason), function = policy.decision(value), expression.function
            if outcome is not Choice.ENABLE:
                if (
                    context.journal
                    and value.type.element
                    and expression.inputs
                    and policy.escapes(value)
                ):
                    context.missed(expression.op, _STAYS, No(Reason.UNPROFITABLE, None, reason))
            elif self._folds(value, policy):
                if context.apply("fold", expression.op, f"is evaluated now: {reason}"):
                    folded.append(value)
            elif context.apply("initialize", expression.op, f"is computed once: {reason}"):
                form = self.oracle.form_for(value, expression)
                assert form is not None
                affinity = function.attributes.get(AFFINITY) if form == "util" else None
                deferred.setdefault((function.parent, form, affinity), []).append(value)
        return folded, deferred

    def _folds(self, value: Value, policy: ConstantPolicy) -> bool:
        if policy.is_too_large_to_print(value) and self.oracle.form_for(
            value, self._expression(value)
        ):
            return False
        return self.context.options.fold_constants and self._literal(value) is not None

    def _expression(self, value: Value) -> Expression:
        return self.analysis.expressions[value]

    def _definitions_of(self, module: Op) -> Definitions:
        if module not in self._definitions:
            self._definitions[module] = Definitions(module, self.context)
        return self._definitions[module]

    def _literal(self, value: Value) -> Attribute | None:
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
        literal, expression = self._literal(value), self._expression(value)
        assert literal is not None
        if value.type.kind != "memref":
            dialect = expression.op.name.partition(".")[0]
            name, key = _LITERALS.get(dialect, ("arith.constant", "value"))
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
        for expression in self._needed(list(stored)):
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

    def _needed(self, values: list[Value]) -> list[Expression]:
        found = dict.fromkeys(map(self._expression, values))
        pending = list(found)
        while pending:
            expression = pending.pop()
            for value in () if self._is_literal(expression) else expression.inputs:
                if (producer := self._expression(self.analysis.first_equal(value))) not in found:
                    found[producer] = None
                    pending.append(producer)
        return sorted(found, key=lambda expression: expression.position)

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
