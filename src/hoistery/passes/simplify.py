"""Pass `simplify`: merge equal pure ops, and erase those that nothing uses.

The other passes compare subscripts by the values in them, so equal values should be one value.
An op is replaced only by one that dominates it, which has run already. Tensors are left alone,
because merging them can force a copy in bufferization.
"""

from collections.abc import Hashable

from hoistery.analysis.cfg import FlowGraph
from hoistery.ir.attributes import Attribute
from hoistery.ir.mirror import Block, Op
from hoistery.rewrite.context import Context
from hoistery.semantics.description import OPEN

_Known = dict[Hashable, Op]


def run(function: Op, context: Context) -> None:
    _Merger(context).in_regions(function, {})
    _erase_unused(function, context)


def _erase_unused(function: Op, context: Context) -> None:
    """An op that is there only for its effect stays, and so does each op around it."""
    needed: set[Op] = set()
    for op in reversed(context.walk(function)):
        if op.next is None:
            continue
        if op in needed or (not op.results and _is_statement(op)):
            needed.add(op.block.parent)
        elif context.is_dead(op) and context.apply("dead", op, "is unused"):
            context.editor.erase(op)


def _is_statement(op: Op) -> bool:
    """Whether an op without results is plainly no loop or branch, which might be empty."""
    return not op.regions or any(operand.type.kind == "memref" for operand in op.operands)


class _Merger:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.identities: dict[Op, Hashable] = {}
        self.loads: set[Hashable] = set()
        """Kinds of op found to read memory, which need no closer look."""

    def in_regions(self, op: Op, known: _Known) -> None:
        regions = self.context.facts.describe(op).regions
        for region in op.regions:
            visible = known if regions in OPEN else {}
            if regions in ("unknown", "module"):  # It may be a graph, where order means nothing.
                for inner in (inner for block in region for inner in block.ops):
                    if inner.regions and not inner.skipped:
                        self.in_regions(inner, {})
            elif len(region) == 1:
                for key in self.in_block(region[0], visible):
                    del visible[key]
            elif region:
                self.in_graph(self.context.facts.graphs.of(region), visible)

    def in_graph(self, graph: FlowGraph, known: _Known) -> None:
        added: list[list[Hashable]] = []
        for block in graph.down_and_up():
            if block is not None:
                added.append(self.in_block(block, known))
                continue
            for key in added.pop():
                del known[key]

    def in_block(self, block: Block, known: _Known) -> list[Hashable]:
        """Gives the keys that it added."""
        added: list[Hashable] = []
        for op in block.ops:
            if op.regions:
                if not op.skipped and _may_hold_twins(op):
                    self.in_regions(op, known)
            elif op.results and op.results[0].type.kind != "tensor" and not op.skipped:
                key: Hashable = (op.name, op.results[0].type, *op.operands)
                # Attributes are slow to read, so they are compared only when all else is equal.
                if twin := known.get(key):
                    if not self.is_mergeable(op):
                        continue
                    if self.identity(twin) != self.identity(op):
                        twin = known.get(key := (key, self.identity(op)))
                if twin is None:
                    known[key] = op
                    added.append(key)
                elif self.context.apply("merge", op, "is computed already"):
                    self.context.editor.replace(op, twin.results)
        return added

    def identity(self, op: Op) -> Hashable:
        if op not in self.identities:
            held = op.attributes
            number = self.context.facts.constant(op.result) if len(held) == 1 else None
            spelt = (item for item in held.items() if not _is_default(*item))
            exact = number if isinstance(number, int) else (*(r.type for r in op.results), *spelt)
            self.identities[op] = exact
        return self.identities[op]

    def is_mergeable(self, op: Op) -> bool:
        kind = (op.name, op.operands[0].type.kind if op.operands else None)
        if kind in self.loads:
            return False
        described = self.context.facts.describe(op)
        if described.effects and described.transfer:
            self.loads.add(kind)
        if described.effects or described.pinned or described.may_stop:
            return False
        return self.context.program.is_registered(op)  # Otherwise its properties may differ.


def _may_hold_twins(op: Op) -> bool:
    """Most linalg ops have one op in their body, and are slow to describe."""
    return not op.name.startswith("linalg.") or len(op.walk()) > 3


def _is_default(name: str, attribute: Attribute) -> bool:
    """Ops that passes make leave out the flags that parsed ones spell as `none`."""
    return name in ("overflowFlags", "fastmath") and str(attribute.value).endswith("<none>")
