"""Loads and stores in new places, and what a load gives in lanes that it does not load."""

from hoistery.analysis.facts import Facts
from hoistery.analysis.loops import counters_of, known_to_run
from hoistery.domains.linear import Linear
from hoistery.ir.mirror import Op, Value
from hoistery.ir.types import I1, like
from hoistery.rewrite import carrying
from hoistery.rewrite.builder import Builder
from hoistery.rewrite.context import Context
from hoistery.rewrite.lifting import only_if
from hoistery.semantics.description import Safety
from hoistery.semantics.structure import Size, Transfer

_MAX_REBUILT = 32


def recipe(
    values: list[Value], place: Op, facts: Facts, given: Value | None = None
) -> list[Op] | None:
    """The pure ops to copy, in order, so as to have `values` just before `place`.

    The caller has something to put in the place of `given`.
    """
    found: dict[Op, None] = {}

    def gather(value: Value, room: int) -> bool:
        op = value.op
        if op in found or value is given or value.is_visible_at(place):
            return True
        if op is None or op.regions or not room or len(found) > _MAX_REBUILT:
            return False
        described = facts.describe(op)
        if described.effects or described.pinned or described.safety is not Safety.ALWAYS:
            return False
        if not all(gather(operand, room - 1) for operand in op.operands):
            return False
        found[op] = None
        return True

    return list(found) if all(gather(value, _MAX_REBUILT) for value in values) else None


def load_ahead(
    load: Op, condition: Value | None, builder: Builder, mapping: dict[Value, Value]
) -> Value:
    """A copy of `load`, with mapped operands. It gives zero where the condition is false."""
    zero = [builder.constant(0, load.result.type)] if condition else []
    return only_if(condition, builder, lambda at: at.clone(load, dict(mapping)).results, zero)[0]


def can_pad(transfer: Transfer) -> bool:
    """Whether `padded` handles it. A mask is in the order of memory, not of the vector."""
    dims = [dim for dim, _, _ in transfer.axes]
    return transfer.is_whole or (None not in dims and dims == sorted(dims))  # type: ignore[type-var]


def padded(builder: Builder, load: Transfer, content: Value) -> Value:
    """What `load` gives if the cells that it touches hold `content`."""
    if load.is_whole:
        return content
    assert load.padding is not None
    masks = [load.mask] if load.mask else []
    if load.clipped:
        form = builder.context.facts.forms.of
        limits = [
            Linear.of(Size(load.buffer, dim or 0)) - form(load.indices[dim or 0])
            if axis in load.clipped
            else count
            for axis, (dim, count, _) in enumerate(load.axes)
        ]
        lanes = [builder.index(limit) for limit in limits]
        masks.append(builder.value("vector.create_mask", lanes, like(content.type, I1)))
    mask = masks[0] if len(masks) == 1 else builder.arith("andi", *masks)
    padding = load.padding
    if padding.type is not content.type:
        padding = builder.value("vector.broadcast", [padding], content.type)
    return builder.arith("select", mask, content, padding)


def carry_to_load(load: Op, stored: Value, loop: Op, setup: list[Op], context: Context) -> None:
    """Give `load` what the last iteration stored. `setup` is the recipe for its first run."""
    builder, (counter,) = context.before(loop, load), counters_of(loop, context.facts)
    mapping = {counter.variable: builder.greatest(counter.lower)}
    for op in setup:
        builder.clone(op, mapping)
    runs = None if known_to_run(loop, context.facts) else builder.runs([counter])
    (argument,), _ = carrying.carry(loop, load_ahead(load, runs, builder, mapping), context)
    carrying.hand_on(loop, 0, stored, context)
    context.editor.replace(load, [argument])
