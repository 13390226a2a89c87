"""Giving an allocation whose size varies the largest size that it can have."""

from hoistery.analysis.facts import Facts
from hoistery.analysis.views import row_major
from hoistery.domains.linear import Linear
from hoistery.ir import attributes, types
from hoistery.ir.mirror import Op
from hoistery.rewrite.context import Context

RESIZABLE = ("memref.alloc", "memref.alloca")


def largest_sizes(allocation: Op, facts: Facts) -> list[int] | None:
    """None unless it is an allocation that `enlarge` can change."""
    of = allocation.result.type
    if allocation.name not in RESIZABLE or of.layout != "identity" or of.memory_space:
        return None
    sizes = facts.describe(allocation).allocation or ()
    return [max(0, facts.ranges.of_index(size).smax) for size in sizes]


def enlarge(allocation: Op, sizes: list[int], frees: list[Op], context: Context) -> Op:
    """Replace it with a view of the start of a new allocation, which `frees` then free."""
    builder, of = context.before(allocation), allocation.result.type
    held = {**allocation.attributes, "operandSegmentSizes": attributes.segments(0, 0)}
    whole = builder.op(
        allocation.name, [], [types.shaped("memref", tuple(sizes), of.scalar)], **held
    )
    dynamic = iter(allocation.operands)
    strides = row_major([Linear.of(next(dynamic)) if n is None else Linear(n) for n in of.shape])
    computed = [builder.index(stride) for stride in strides if stride.terms]
    view = builder.value(
        "memref.reinterpret_cast",
        [whole.result, *allocation.operands, *computed],
        of,
        operandSegmentSizes=attributes.segments(1, 0, len(allocation.operands), len(computed)),
        static_offsets=attributes.array([0]),
        static_sizes=attributes.array(types.DYNAMIC if n is None else n for n in of.shape),
        static_strides=attributes.array(types.DYNAMIC if s.terms else s.constant for s in strides),
    )
    for free in frees:
        context.editor.set_operands(free, whole.results)
    context.editor.replace(allocation, [view])
    return whole
