"""Names that the IR resolves for us nowhere: symbols, and the branches that lead to a block."""

from __future__ import annotations

from typing import TYPE_CHECKING

from hoistery.analysis.cfg import successors
from hoistery.ir.attributes import SymbolName
from hoistery.ir.mirror import Block, Op

if TYPE_CHECKING:
    from hoistery.analysis.facts import Facts


class Symbols:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._tables: dict[Op, dict[str, Op]] = {}
        self._edges: dict[Op, dict[Block, list[tuple[Op, int]]]] = {}

    def table(self, module: Op) -> dict[str, Op]:
        if module not in self._tables:
            named = ((op.attr("sym_name"), op) for block in module.blocks() for op in block.ops)
            self._tables[module] = {name: op for name, op in named if name is not None}
        return self._tables[module]

    def resolve(self, name: SymbolName, user: Op) -> Op | None:
        """The definition that `name` means at `user`. None if that is in any doubt."""
        for around in user.ancestors():
            regions = self._facts.descriptions.describe(around).regions
            # An unknown op may be a symbol table of its own.
            if regions == "module" or (regions == "unknown" and name.path[0] in self.table(around)):
                found: Op | None = around
                for part in name.path:
                    found = found and self.table(found).get(part)
                return None if found is None or found.erased else found
        return None

    def edges_into(self, block: Block) -> list[tuple[Op, int]]:
        """Each branch to `block`, with the position of `block` among its successors."""
        if block.parent not in self._edges:
            edges = self._edges[block.parent] = {}
            for source in block.parent.blocks():
                for index, successor in enumerate(successors(source)):
                    edges.setdefault(successor, []).append((source.terminator, index))
        return [edge for edge in self._edges[block.parent].get(block, ()) if not edge[0].erased]

    def recheck(self, op: Op) -> None:
        parent = op.block.parent
        if op.successors:
            self._edges.pop(parent, None)
        if parent in self._tables and (name := op.attr("sym_name")) is not None:
            self._tables[parent][name] = op
