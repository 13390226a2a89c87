"""The oracle: which ops may be part of a constant expression, be its leaf, or take its value.

A hoisted expression runs before the program would have run it, and even if it never would have.
So it must have no effect but filling its own buffer, and must be unable to trap.
"""

from __future__ import annotations

from collections.abc import Collection
from functools import cached_property

from hoistery.analysis.constants import ConstantExpressions, Expression
from hoistery.analysis.facts import Facts
from hoistery.analysis.globals import Globals, is_private
from hoistery.analysis.loops import controls
from hoistery.analysis.poison import known_not_poison
from hoistery.analysis.work import element_count, iterations
from hoistery.errors import UsageError
from hoistery.ir.attributes import SymbolName
from hoistery.ir.mirror import Op, Value
from hoistery.ir.types import Type, byte_size
from hoistery.legality.speculation import known_safe_at
from hoistery.semantics.description import OPEN, Kind, Safety
from hoistery.semantics.structure import Opaque, Reinterpreted, Structured
from hoistery.semantics.tensors import SCANS

FORMS = ("auto", "util", "once", "none")
_IREE = ("util.", "flow.", "stream.", "hal.", "iree_linalg_ext.", "iree_tensor_ext.")
_WITHOUT_MEMORY = ("tosa.", "stablehlo.", "torch.")
_WIDENING = ("arith.extf", "arith.extsi", "arith.extui", "arith.sitofp", "arith.uitofp")


class ConstantOracle:
    """Answers from op descriptions, so a declared op takes part like any other."""

    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        if facts.options.initializer not in FORMS:
            raise UsageError(f"the initializer is one of: {', '.join(FORMS)}")

    def is_root(self, op: Op, analysis: ConstantExpressions) -> bool:
        described = self.facts.describe(op)
        if described.constant:
            return True
        if op.operands or op.regions or described.pinned or len(op.results) != 1:
            return False
        if described.effects or described.global_buffer:
            definition = analysis.globals.read_by(op)
            return definition is not None and analysis.globals.is_unchanging(definition)
        # What costs something without any operand asks the machine, as a thread's number does.
        is_free = described.cost == 0 and described.safety is Safety.ALWAYS
        return is_free and described.allocation is None and op.result.type.kind != "memref"

    def may_be_part(self, op: Op, filled: Collection[Value], analysis: ConstantExpressions) -> bool:
        """Given constant operands, and without its regions. It may write the buffers `filled`."""
        described = self.facts.describe(op)
        if op.skipped or described.callee or op.successors:
            return False
        if not op.operands and not op.regions and op.next is not None:
            is_empty = described.allocation is not None and not described.effects
            return is_empty or op.name == "linalg.index" or self.is_root(op, analysis)
        if op.regions and described.regions not in (*OPEN, "sealed"):
            return False
        if described.pinned and op.next is not None and op.name != "cf.assert":
            return False
        for kind, target, _, _ in described.effects:
            if not isinstance(target, Value) or target.type.kind != "memref":
                return False
            if kind is not Kind.READ and (
                kind not in (Kind.WRITE, Kind.INIT) or target not in filled
            ):
                return False
        if described.view:  # Only then has the verifier checked that it is within its source.
            is_checked = len(op.operands) == 1 and op.result.type.is_static
            return is_checked and not isinstance(described.view, Opaque | Reinterpreted)
        if described.captures and any(value.type.kind == "memref" for value in op.operands):
            return False
        if described.loop and iterations(op, self.facts) is None:
            return False
        return all(result.type.kind != "memref" for result in op.results)

    def cannot_trap(self, op: Op) -> bool:
        """With its regions, wherever it runs, given buffers that are alive."""
        return all(map(self._is_safe, op.walk())) if op.regions else self._is_safe(op)

    def _is_safe(self, op: Op) -> bool:
        described = self.facts.describe(op)
        if described.may_stop:
            return False
        if described.structured:
            return described.structured.is_verified
        if op.name == "memref.copy":
            source, target = map(self.facts.aliases.base, op.operands)
            return source is not target
        if described.safety is Safety.ALWAYS:
            if described.regions not in ("branch", "loop"):
                return True
            return all(known_not_poison(value, self.facts) for value in controls(op, self.facts))
        # Only literals and counters count: what is known of other values may come from a guard.
        facts, indices = self.facts, described.transfer.indices if described.transfer else ()
        leaves = (leaf for index in indices for leaf in facts.forms.of(index).leaves())
        if not all(isinstance(leaf, Value) and facts.counter(leaf) for leaf in leaves):
            return False
        if described.safety is Safety.DIVISORS:
            divisors = (facts.forms.of(each.divisor).value for each in described.divisions)
            return all(divisor is not None and divisor > 0 for divisor in divisors)
        return known_safe_at(op, op, facts)

    def why_no_leaf(self, expression: Expression) -> str | None:
        """Why its value is not one to store, however costly its inputs are."""
        if expression.is_root:
            return "it is a constant already"
        working = [op for op in expression.ops if not self._is_metadata(op)]
        if not working:
            return "it only names or reshapes data"
        if all(map(self._is_cheaper_than_a_load, working)):
            return "making it costs less than loading it"
        return None

    def _is_metadata(self, op: Op) -> bool:
        described = self.facts.describe(op)
        is_slice = described.transfer and op.results and op.result.type.kind == "tensor"
        if is_slice and described.transfer and described.transfer.stored is None:
            return True
        return bool(described.view or described.allocation is not None)

    def _is_cheaper_than_a_load(self, op: Op) -> bool:
        described = self.facts.describe(op)
        if described.structured:
            return self._only_spreads(op, described.structured)
        return not described.leaf or (op.name in _WIDENING and _widens(op))

    def _only_spreads(self, op: Op, structured: Structured) -> bool:
        """Whether it is a fill, a broadcast, a widening or a sequence of integers."""
        body = [inner for inner in op.body.ops[:-1] if not self.facts.describe(inner).constant]
        pairs = zip(op.operands, op.body.arguments, strict=True)
        read = [v for v, argument in pairs if argument.users and v.type.element is not None]
        if not body:
            written = element_count(structured.outputs[0].type)
            return all(element_count(value.type) < written for value in read)
        if all(inner.name in _WIDENING for inner in body):
            return any(map(_widens, body))
        return not read and all(self.facts.describe(inner).cost <= 1 for inner in body)

    def may_take_hoisted(self, user: Op, value: Value) -> bool:
        """Not where it is updated in place: a constant would have to be copied first."""
        if value.type.kind != "tensor":
            return True
        described = self.facts.describe(user)
        if described.structured:
            return value not in described.structured.outputs
        if described.transfer and described.transfer.stored is not None:
            return value is not described.transfer.buffer
        if described.loop:
            return value not in (described.loop.inits or user.operands)
        if user.name == "bufferization.to_buffer":
            return "read_only" in user.attributes
        if user.name in SCANS:
            return value not in user.operands[1:]
        is_into = user.name.startswith(("linalg.", "bufferization.materialize"))
        return not (is_into and value in user.operands[1:2])

    def why_not_replaced(self, value: Value, analysis: ConstantExpressions) -> str | None:
        """Why it cannot be hoisted, whatever a policy says."""
        expression = analysis.expressions[value]
        if expression.is_root:
            return "it is a constant already"
        if value.type.kind == "memref" and self.facts.describe(expression.op).view:
            return "it is a view"
        if not self._skipped.isdisjoint((*value.users, *expression.frees)):
            return "an op that must not be edited uses it"
        if value.type.kind == "memref" and expression.function in self._called_specially:
            return "the function may run at start-up or on an accelerator"
        if self.form_for(value, expression) is not None:
            return None
        if self.facts.options.fold_constants and analysis.evaluator.value(value) is not None:
            return None
        return "it cannot be evaluated now, and no initializer can store it"

    @cached_property
    def _skipped(self) -> set[Op]:
        tops = (op for op in self.facts.program.module.inside() if op.skipped)
        return {inner for op in tops for inner in op.walk()}

    def form_for(self, value: Value, expression: Expression) -> str | None:
        """The kind of initializer that can compute `value`, if any can."""
        of, form, function = value.type, self.form, expression.function
        if form == "none" or function.name not in ("func.func", "util.func"):
            return None
        if function in self._called_specially or not of.is_static or of.kind == "vector":
            return None
        has_bytes = byte_size(of.scalar, self.facts.options.index_bits) is not None
        if form == "util" and of.kind != "memref" and not expression.uses_stack:
            fits = has_bytes or of.text == "!util.buffer" or _is_packed(of)
            return "util" if fits else None
        return "once" if has_bytes and of.layout == "identity" else None

    @cached_property
    def form(self) -> str:
        """The kind of initializer that suits the program."""
        options, names = self.facts.options, self.facts.program.names
        if options.initializer != "auto":
            return options.initializer
        if any(name.startswith(_IREE) for name in names):
            return "util"
        # The compilers that take such programs would not expect buffers and atomics in them.
        is_abstract = options.level < 2 or any(name.startswith(_WITHOUT_MEMORY) for name in names)
        return "none" if is_abstract else "once"

    @cached_property
    def _called_specially(self) -> set[Op]:
        """The functions that may run before our initializer has, or on an accelerator."""
        facts, starts = self.facts, ("util.initializer", "gpu.launch")
        if facts.program.names.isdisjoint(starts):
            return set()
        pending = [op for op in facts.program.module.inside() if op.name in starts]
        found, names = set(pending), Globals(facts)
        while pending:
            for op in pending.pop().walk():
                for name in names.named_by(op):
                    callee = facts.symbols.resolve(SymbolName((name,)), op)
                    if callee is not None and callee not in found:
                        found.add(callee)
                        pending.append(callee)
        return found


def may_transpose(op: Op, index: int, known: Globals, facts: Facts) -> bool:
    """Whether an input of a linalg op is a literal that nothing else sees, and may change map."""
    weight = op.operands[index]
    root, of = weight.op, weight.type
    if root is None or root.skipped or of.layout != "identity" or of.memory_space:
        return False
    if len(weight.users) > 1 or op.operands.count(weight) > 1:
        return False
    if op.name != "linalg.generic" and index != 1:
        return False
    if (definition := known.read_by(root)) is None:
        return root.name == "arith.constant"
    is_own = definition.name == "memref.global" and is_private(definition)
    if not is_own or definition.skipped:
        return False
    return known.is_unchanging(definition) and known.mentions(definition) == [root]


def _widens(op: Op) -> bool:
    source, target = op.operands[0].type, op.result.type
    return target.scalar.width > source.scalar.width


def _is_packed(of: Type) -> bool:
    return of.kind == "tensor" and of.scalar.width > 0
