"""Pass `copy-to-loops`: a `memref.copy` that cannot be a `memcpy` becomes a nest of loops.

MLIR lowers such a copy to a call that moves one cell at a time, working out each address from the
descriptors. The loops visit the cells in the same order, and a compiler can vectorise them.
"""

from hoistery.analysis import bulk
from hoistery.domains.linear import ONE
from hoistery.ir.mirror import Op
from hoistery.ir.types import Type
from hoistery.policy.memory import is_contiguous
from hoistery.rewrite.builder import may_hold_control
from hoistery.rewrite.context import Context
from hoistery.semantics.structure import Index, Size


def run(function: Op, context: Context) -> None:
    if "memref.copy" not in context.program.names:
        return
    facts = context.facts
    for op in context.walk(function):
        if op.name != "memref.copy" or (pair := bulk.copied(op, facts)) is None:
            continue
        source, target = pair
        if _suits_memcpy(source.type) and _suits_memcpy(target.type):
            continue
        # Elsewhere a copy may stand for a transfer that all threads share, or that hardware does.
        if source.type.memory_space or target.type.memory_space or facts.on_accelerator(op):
            continue
        if facts.describe(facts.scope(op)).regions != "function" or not may_hold_control(op.block):
            continue
        if not context.apply("loops", op, "becomes loops, to avoid a slow call"):
            return
        builder = context.before(op)
        shapes = enumerate(zip(source.type.shape, target.type.shape, strict=True))
        sizes = [builder.index(own or other or Size(source, dim)) for dim, (own, other) in shapes]
        indices: list[Index] = []
        for size in sizes:
            if facts.forms.of(size) == ONE:
                indices.append(0)
            else:
                loop, builder = builder.loop(0, size)
                indices.append(loop.body.arguments[0])
        builder.store(builder.load(source, indices), target, indices)
        context.editor.erase(op)


def _suits_memcpy(of: Type) -> bool:
    return of.layout == "identity" or (of.is_static and is_contiguous(of))
