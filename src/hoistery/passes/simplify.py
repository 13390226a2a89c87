"""Pass `simplify`: merge equal pure ops, and erase those that nothing uses.

The other passes compare subscripts by the values in them, so equal values should be one value.
An op is replaced only by one that dominates it, which has run already. Tensors are left alone,
because merging them can force a copy in bufferization.
"""

from collections.abc import Hashable

from hoistery.analysis.cfg import FlowGraph
from hoistery.ir.mirror import Block, Op
from hoistery.rewrite.context import Context
from hoistery.semantics.description import OPEN

_Known = dict[Hashable, Op]


def run(function: Op, context: Context) -> None:
    _merge_in_regions(function, {}, context)
    for op in reversed(context.walk(function)):
        if context.is_dead(op) and context.apply("dead", op, "is unused"):
            context.editor.erase(op)


def _merge_in_regions(op: Op, known: _Known, context: Context) -> None:
    regions = context.facts.describe(op).regions
    for region in op.regions:
        visible = known if regions in OPEN else {}
        if regions in ("unknown", "module"):  # It may be a graph, where order means nothing.
            for inner in (inner for block in region for inner in block.ops):
                if inner.regions and not inner.skipped:
                    _merge_in_regions(inner, {}, context)
        elif len(region) == 1:
            for key in _merge_in_block(region[0], visible, context):
                del visible[key]
        elif region:
            _merge_in_graph(FlowGraph(region), visible, context)


def _merge_in_graph(graph: FlowGraph, known: _Known, context: Context) -> None:
    pending: list[Block | list[Hashable]] = [graph.order[0]]
    while pending:
        step = pending.pop()
        if isinstance(step, Block):
            pending += [_merge_in_block(step, known, context), *reversed(graph.children[step])]
        else:
            for key in step:
                del known[key]


def _merge_in_block(block: Block, known: _Known, context: Context) -> list[Hashable]:
    """Gives the keys that it added."""
    added: list[Hashable] = []
    for op in block.ops:
        if op.regions:
            if not op.skipped:
                _merge_in_regions(op, known, context)
            continue
        if not op.results or op.results[0].type.kind == "tensor" or op.skipped:
            continue
        key: Hashable = (op.name, op.results[0].type, *op.operands)
        # Attributes are slow to read, so they are compared only when all else is equal.
        if (twin := known.get(key)) and _identity(twin, context) != _identity(op, context):
            twin = known.get(key := (key, _identity(op, context)))
        if twin is None:
            known[key] = op
            added.append(key)
        elif _is_mergeable(op, context) and context.apply("merge", op, "is computed already"):
            context.editor.replace(op, twin.results)
    return added


def _identity(op: Op, context: Context) -> Hashable:
    if isinstance(number := context.facts.constant(op.result), int) and len(op.attributes) == 1:
        return number
    held = op.attributes.items()
    return (*(r.type for r in op.results), *(item for item in held if not _is_default(*item)))


def _is_default(name: str, attribute: object) -> bool:
    """Ops that passes make leave out the flags that parsed ones spell as `none`."""
    return name in ("overflowFlags", "fastmath") and str(getattr(attribute, "value", "")).endswith(
        "<none>"
    )


def _is_mergeable(op: Op, context: Context) -> bool:
    described = context.facts.describe(op)
    if described.effects or described.pinned or described.may_stop:
        return False
    return context.program.is_registered(op)  # Otherwise it may have properties that differ.
