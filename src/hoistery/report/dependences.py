"""The dependence graph as plain records, and as text, JSON and DOT."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from hoistery.analysis.aliases import ANYTHING
from hoistery.analysis.facts import Facts
from hoistery.analysis.graph import EVERY_KIND, DependenceGraph, Edge, EdgeKind
from hoistery.analysis.graph.edges import Offset
from hoistery.errors import Position
from hoistery.ir.mirror import Op, Value
from hoistery.ir.names import Names
from hoistery.report.words import printable
from hoistery.semantics.description import Resource

COLOURS = {"RAW": "#d1242f", "WAR": "#0969da", "WAW": "#9a6700", "RAR": "#8c959f"}


class Node(NamedTuple):
    name: str
    position: Position
    identity: int
    """Tells apart ops that have the same position, or none."""


class Arrow(NamedTuple):
    kind: str
    source: Node
    target: Node
    source_operand: str
    target_operand: str
    must: bool
    carrier: Node | None
    vector: tuple[Offset, ...]

    @property
    def is_inner(self) -> bool:
        """Whether it links iterations of one linalg op."""
        return self.carrier == self.source == self.target and bool(self.vector)

    @property
    def remark(self) -> str:
        """All but the kind and the two ends."""
        operands = dict.fromkeys((self.source_operand, self.target_operand))
        words = f"{'must' if self.must else 'may'}, on {' and '.join(operands)}"
        if self.is_inner:
            words += ", between its own iterations"
        elif self.carrier:
            words += f", carried by {self.carrier.name} at line {self.carrier.position.line}"
        return f"{words}, ({', '.join(map(str, self.vector))})" if self.vector else words


@dataclass(frozen=True)
class Drawing:
    """The graph of one function."""

    function: str
    position: Position
    arrows: list[Arrow]
    complete: bool

    @property
    def nodes(self) -> list[Node]:
        ends = {node: None for arrow in self.arrows for node in (arrow.source, arrow.target)}
        return sorted(ends, key=lambda node: (node.position, node.identity))


def drawings(
    functions: list[Op],
    facts: Facts,
    *,
    kinds: Collection[EdgeKind] = EVERY_KIND,
    every_pair: bool = False,
) -> list[Drawing]:
    program, names = facts.program, Names(facts.program)

    @cache
    def node(op: Op) -> Node:
        return Node(program.name_of(op), program.position(op), node.cache_info().currsize)

    def operand(value: Value | None, edge: Edge, end: int) -> str:
        if value is not None:
            return names.of(value)
        base = edge.accesses[end].base if edge.accesses else ANYTHING
        if isinstance(base, Op):
            return f"@{base.attr('sym_name')}"
        return base.name if isinstance(base, Resource) and base != ANYTHING else "anything"

    def arrow(edge: Edge) -> Arrow:
        operands = operand(edge.source_operand, edge, 0), operand(edge.target_operand, edge, 1)
        ends = node(edge.source), node(edge.target)
        carrier = node(edge.carrier) if edge.carrier else None
        return Arrow(edge.kind.name, *ends, *operands, edge.must, carrier, edge.vector)

    found = []
    for function in functions:
        graph = DependenceGraph(function, facts)
        edges = graph.all_edges() if every_pair else graph.edges
        arrows = [arrow(edge) for edge in edges + graph.inner_edges if edge.kind in kinds]
        name = function.attr("sym_name") or program.name_of(function)
        found.append(Drawing(name, node(function).position, arrows, every_pair or graph.complete))
    return found


def as_text(graphs: list[Drawing]) -> str:
    def lines() -> Iterator[str]:
        for graph in graphs:
            count = len(graph.arrows)
            yield f"{graph.position}: @{graph.function}: {count} edge{'s' * (count != 1)}"
            for arrow in graph.arrows:
                ends = (f"{end.position.line} {end.name}" for end in (arrow.source, arrow.target))
                yield f"  {arrow.kind} {' -> '.join(ends)}: {arrow.remark}"

    return "".join(f"{printable(line)}\n" for line in lines())


def as_json(graphs: list[Drawing]) -> str:
    """One edge to a line."""

    def listed(inner: bool) -> str:
        found = (_record(a, graph) for graph in graphs for a in graph.arrows if a.is_inner == inner)
        return "[" + ",".join(f"\n{json.dumps(record)}" for record in found) + "\n]"

    complete = json.dumps(all(graph.complete for graph in graphs))
    return f'{{"complete": {complete}, "edges": {listed(False)}, "inner_edges": {listed(True)}}}\n'


def _record(arrow: Arrow, graph: Drawing) -> dict[str, Any]:
    return {
        "kind": arrow.kind,
        "from_line": arrow.source.position.line,
        "to_line": arrow.target.position.line,
        "from_column": arrow.source.position.column,
        "to_column": arrow.target.position.column,
        "from_op": arrow.source.name,
        "to_op": arrow.target.name,
        "from_operand": arrow.source_operand,
        "to_operand": arrow.target_operand,
        "must": arrow.must,
        "loop_line": arrow.carrier and arrow.carrier.position.line,
        "distance": [offset.distance for offset in arrow.vector],
        "direction": [offset.direction for offset in arrow.vector],
        "function": graph.function,
    }


def as_dot(graphs: list[Drawing]) -> str:
    lines = ["digraph dependences {", '  node [shape=box, fontname="monospace"];']
    for index, graph in enumerate(graphs):
        lines += [f"  subgraph cluster_{index} {{", f"    label={_quoted('@' + graph.function)};"]
        for node in graph.nodes:
            label = _quoted(f"{node.position.line}: {node.name}")
            lines.append(f"    n{node.identity} [label={label}];")
        for arrow in graph.arrows:
            loop = f" ({', '.join(map(str, arrow.vector)) or 'carried'})" if arrow.carrier else ""
            attributes = {
                "label": f"{arrow.kind} {arrow.target_operand}{loop}",
                "tooltip": arrow.remark,
                "color": COLOURS[arrow.kind],
                "fontcolor": COLOURS[arrow.kind],
                "style": "solid" if arrow.must else "dashed",
            }
            listed = ", ".join(f"{key}={_quoted(value)}" for key, value in attributes.items())
            lines.append(f"    n{arrow.source.identity} -> n{arrow.target.identity} [{listed}];")
        lines.append("  }")
    return "\n".join([*lines, "}\n"])


def _quoted(text: str) -> str:
    escaped = printable(text).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
    return f'"{escaped}"'
