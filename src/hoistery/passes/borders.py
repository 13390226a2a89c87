"""The part of `dse` that shrinks a fill to the cells that are not overwritten, as in padding."""

from hoistery.analysis import bulk
from hoistery.analysis.accesses import Access
from hoistery.analysis.overwrites import Overwrites
from hoistery.domains.footprint_parts import position_in
from hoistery.ir import attributes
from hoistery.policy.memory import is_worth_trimming
from hoistery.rewrite import buffers
from hoistery.rewrite.context import Context
from hoistery.rewrite.substitution import may_take_subview, subview_type
from hoistery.semantics.structure import Window


def trim(write: Access, overwrites: Overwrites, context: Context) -> bool:
    """Whether it replaced the op of `write` by smaller fills."""
    op, cells = write.op, write.footprint
    if cells is None or (fill := bulk.filled(op, context.facts)) is None:
        return False
    scalar, target = fill
    of = target.type
    if not of.is_static or of.layout == "other" or of.memory_space or not of.scalar.is_number:
        return False
    if not may_take_subview(target):
        return False
    claims, pieces = overwrites.subtract(cells)
    if not claims or any(map(overwrites.state.threats, claims)):
        return False
    windows = []
    for piece in pieces:
        position = position_in(cells, piece)
        if position is None or any(form.terms for form in (*position.indices, *piece.sizes)):
            return False
        offsets = [index.constant for index in position.indices]
        windows.append((offsets, [size.constant for size in piece.sizes]))
    if not is_worth_trimming(of, [sizes for _, sizes in windows], context.options):
        return False
    if not context.apply("border", op, "fills only the cells that are not overwritten"):
        return False
    builder, steps = context.before(op), [1] * len(of.shape)
    for offsets, sizes in windows:
        window = Window(target, offsets, sizes, steps, range(len(sizes)))
        part = builder.value(
            "memref.subview",
            [target],
            subview_type(of, window, tuple(sizes)),
            static_offsets=attributes.array(offsets),
            static_sizes=attributes.array(sizes),
            static_strides=attributes.array(steps),
            operandSegmentSizes=attributes.segments(1, 0, 0, 0),
        )
        buffers.fill(builder, scalar, part)
    context.discard(op)
    return True
