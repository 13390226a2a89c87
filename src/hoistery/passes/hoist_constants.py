"""Pass `hoist-constants`: compute constant expressions once, now or in an initializer.

The analysis finds the expressions, the oracle admits only those that can run anywhere, and the
policy picks among them. A tensor or scalar has no identity, so an equal one may stand for it. A
buffer is replaced only if it is private and no longer written.

A step before and one after give linalg ops better constant operands. Neither changes which
operations run on which numbers, nor the order of a reduction.
"""

from __future__ import annotations

from hoistery.analysis.constant_parts import constant_parts, loops_of
from hoistery.analysis.constants import ConstantExpressions
from hoistery.analysis.globals import Globals
from hoistery.ir import types
from hoistery.ir.mirror import Op
from hoistery.legality.constants import ConstantOracle, may_transpose
from hoistery.legality.verdict import No, Reason
from hoistery.policy.constants import Choice, ConstantPolicy, CostPolicy
from hoistery.policy.operands import better_order, is_worth_a_table
from hoistery.rewrite import linalg
from hoistery.rewrite.constants import Replacer
from hoistery.rewrite.context import Context

_REDUCTIONS = ("linalg.generic", "linalg.matmul", "linalg.batch_matmul")
_MAX_BODY_OPS = 256
_STAYS = "is computed in every call"


def run(module: Op, context: Context) -> None:
    oracle = ConstantOracle(context.facts)
    analysis = ConstantExpressions(context.facts, oracle)
    policy_class = context.options.constant_policy or CostPolicy
    adapts = policy_class.adapts_operands and context.options.level > 1
    if adapts and _split_bodies(analysis, context):
        analysis = ConstantExpressions(context.facts, oracle)
    for op in analysis.may_trap:
        context.missed(op, _STAYS, No(Reason.CONDITIONAL, op, "this op may trap"))
    if not all(expression.is_root for expression in analysis.in_order):
        _hoist(policy_class(analysis), oracle, context)
    if adapts and context.options.fold_constants and oracle.form == "once":
        _lay_out_weights(module, context)


def _hoist(policy: ConstantPolicy, oracle: ConstantOracle, context: Context) -> None:
    policy.run()
    replacer = Replacer(policy.analysis, context)
    for value, expression in policy.analysis.expressions.items():
        if expression.is_root:
            continue
        outcome, reason = policy.decision(value)
        if outcome is not Choice.ENABLE:
            is_notable = context.journal and value.type.element and expression.inputs
            if is_notable and policy.escapes(value):
                context.missed(expression.op, _STAYS, No(Reason.UNPROFITABLE, None, reason))
            continue
        form = oracle.form_for(value, expression)
        may_fold = context.options.fold_constants and not (
            form and policy.is_too_large_to_print(value)
        )
        if may_fold and replacer.literal(value) is not None:
            if context.apply("fold", expression.op, f"is evaluated now: {reason}"):
                replacer.fold(value)
        elif context.apply("initialize", expression.op, f"is computed once: {reason}"):
            assert form is not None  # Or the oracle would have overruled the policy.
            replacer.defer(value, form)
    replacer.finish()


def _split_bodies(analysis: ConstantExpressions, context: Context) -> bool:
    """Make an operand of each costly constant part of a body. Whether there was any.

    The op that computes the operand is a constant expression like any other.
    """
    if "linalg.generic" not in context.program.names:
        return False
    facts, changed = context.facts, False
    users = (
        (user, expression.function)
        for value, expression in analysis.expressions.items()
        if value.type.shape
        for user in value.users
        if user.name == "linalg.generic" and analysis.owner(user) is None
    )
    for op, function in dict.fromkeys(users):
        place = op.ancestor_in(function.body)  # It is outside all loops.
        if place is None or facts.opted_out(op) or facts.on_accelerator(op):
            continue
        # An unknown region may run after the function has returned, and a table on its stack gone.
        if len(op.body.ops) > _MAX_BODY_OPS or facts.scope(op) is not function:
            continue
        is_split = False
        for part in constant_parts(op, place, analysis):
            if not is_worth_a_table(part, facts):
                continue
            if context.apply("split", op, "has a part that depends only on constants"):
                linalg.read_from_table(op, part, place, context)
                is_split = changed = True
        if is_split:
            linalg.drop_unused_inputs(op, context)
    return changed


def _lay_out_weights(module: Op, context: Context) -> None:
    """Transpose a literal that only one reduction reads, so that it can be vectorised."""
    if context.program.names.isdisjoint(_REDUCTIONS):
        return
    facts, known = context.facts, Globals(context.facts)
    for op in context.walk(module):
        for index, weight in enumerate(op.operands[:-1] if op.name in _REDUCTIONS else ()):
            root = weight.op
            if root is None or root.operands or len(weight.type.shape) < 2:
                continue
            order = better_order(op, index, facts)
            if order and may_transpose(op, index, known, facts) and not facts.on_accelerator(op):
                _transpose(op, index, root, order, known, context)


def _transpose(
    op: Op, index: int, root: Op, order: list[int], known: Globals, context: Context
) -> None:
    from hoistery.ir.arrays import Literals  # It brings in NumPy.

    literals, literal, old = Literals(context.program), known.literal(root), root.result.type
    array = None if literal is None else literals.read(literal, old)
    if array is None or not context.apply("lay-out", op, "reads a weight across its rows"):
        return
    new = types.shaped(old.kind, tuple(old.shape[dim] for dim in order), old.scalar)
    loops = loops_of(op, context.facts) or []
    loops[index] = tuple(loops[index][dim] for dim in order)
    linalg.replace_literal(
        op, index, literals.make(array.transpose(order), new), new, loops, context
    )
