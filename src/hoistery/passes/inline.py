"""Pass `inline`: a call in a loop, of a small function that is a loop nest, becomes that nest.

A nest grows when it is reordered, and clang would then no longer inline it. Inside the caller's
loop, its guards run once instead of at each call. A stack allocation would pile up there, so a
function with one stays a call, and so does one that makes calls, which rules out recursion.
"""

from itertools import islice

from hoistery.analysis.nest_reading import is_root
from hoistery.ir.mirror import Op
from hoistery.rewrite.context import Context

_MAX_OPS = 60


def run(function: Op, context: Context) -> None:
    if "func.call" not in context.program.names:
        return
    facts = context.facts
    for call in context.walk(function):
        if call.name != "func.call" or not facts.describe(call.parent).loop:
            continue
        callee = facts.calls.callee(call)
        if callee is None or not _may_inline(call, callee, context):
            continue
        *ops, end = callee.body.ops
        if context.grow(call, _MAX_OPS) and context.apply("inline", call, "is inlined"):
            builder = context.before(call)
            mapping = dict(zip(callee.body.arguments, call.operands, strict=True))
            for op in ops:
                builder.clone(op, mapping)
            context.editor.replace(call, [mapping[value] for value in end.operands])


def _may_inline(call: Op, callee: Op, context: Context) -> bool:
    facts = context.facts
    ops = list(islice(callee.inside(), _MAX_OPS))
    if len(ops) == _MAX_OPS or len(callee.regions[0]) > 1:
        return False
    # Any other attribute, such as `no_inline`, `hoistery.skip` or a target, would be lost.
    known = {"sym_name", "sym_visibility", "function_type", "callee"}
    if not known.issuperset([*callee.attributes, *call.attributes]):
        return False
    if callee.parent is not facts.scope(call).parent or facts.on_accelerator(call):
        return False
    described = [facts.describe(op) for op in ops]
    if any(each.on_stack or each.callee or not each.copyable for each in described):
        return False
    return any(op.regions and is_root(op, facts) for op in callee.body.ops)
