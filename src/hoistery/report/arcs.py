"""The dependence graph as SVG: ops in the order of the text, and an arc for each edge.

That order is the layout that a reader of the program expects, and it needs no layout engine.
Edges within an iteration go on the left, and those that a loop carries on the right.
"""

from collections import Counter
from collections.abc import Iterator

from hoistery.report.dependences import COLOURS, Arrow, Drawing, Node
from hoistery.report.words import markup

_ROW, _BOX, _CHARACTER, _MARGIN = 34, 24, 7.3, 14
_LONGEST_LABEL = 60
_LEGEND = "dashed: may   left: in one iteration   right: carried by a loop"


def as_svg(graphs: list[Drawing]) -> str:
    labels = [_label(node) for graph in graphs for node in graph.nodes]
    box = round(max(map(len, labels), default=0) * _CHARACTER) + 20
    layouts = [_reaches(graph) for graph in graphs]
    left, right = (
        max((r for each in layouts for a, r in each if bool(a.carrier) == side), default=0)
        for side in (False, True)
    )
    x, y = _MARGIN + left, _ROW + _MARGIN
    parts = [*_markers(), *_legend()]
    for graph, reaches in zip(graphs, layouts, strict=True):
        parts.append(_text(_MARGIN, y + 14, f"@{graph.function}", 'font-weight="bold"'))
        rows = {node: y + _ROW * (row + 1) for row, node in enumerate(graph.nodes)}
        parts += [_arc(arrow, reach, rows, x, box) for arrow, reach in reaches]
        parts += [_box(node, x, middle, box) for node, middle in rows.items()]
        y += _ROW * (len(rows) + 1)
    width = max(x + box + right + _MARGIN, 680)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{y + _MARGIN}" '
        'font-family="monospace" font-size="12">\n<rect width="100%" height="100%" fill="#fff"/>\n'
        + "\n".join(parts)
        + "\n</svg>\n"
    )


def _label(node: Node) -> str:
    return f"{node.position.line}: {node.name}"[:_LONGEST_LABEL]


def _reaches(graph: Drawing) -> list[tuple[Arrow, int]]:
    """How far each arc swings out: further if it is long, or shares its ends with others."""
    row = {node: index for index, node in enumerate(graph.nodes)}
    drawn: Counter[tuple[int, int, bool]] = Counter()
    found = []
    for arrow in graph.arrows:
        low, high = sorted((row[arrow.source], row[arrow.target]))
        key = low, high, arrow.carrier is None
        found.append((arrow, round(34 + 38 * min(high - low, 40) ** 0.6 + 12 * drawn[key])))
        drawn[key] += 1
    return found


def _arc(arrow: Arrow, reach: int, rows: dict[Node, int], x: int, box: int) -> str:
    edge = x + box if arrow.carrier else x
    out = edge + reach if arrow.carrier else edge - reach
    start, end = rows[arrow.source] + 6, rows[arrow.target] - 6
    dashes = "" if arrow.must else ' stroke-dasharray="5 3"'
    ends = f"{arrow.source.position.line} {arrow.target.position.line}"
    return (
        f'<path d="M{edge} {start}C{out} {start} {out} {end} {edge} {end}" fill="none" '
        f'stroke="{COLOURS[arrow.kind]}" stroke-width="1.4"{dashes} data-ends="{ends}" '
        f'marker-end="url(#{arrow.kind})">'
        f"<title>{arrow.kind}: {markup(arrow.remark)}</title></path>"
    )


def _box(node: Node, x: int, middle: int, width: int) -> str:
    return (
        f'<g data-line="{node.position.line}"><rect x="{x}" y="{middle - _BOX // 2}" '
        f'width="{width}" height="{_BOX}" rx="4" fill="#f6f8fa" stroke="#d0d7de"/>'
        f"{_text(x + 10, middle + 4, _label(node))}</g>"
    )


def _text(x: int, y: int, text: str, attributes: str = "") -> str:
    return f'<text x="{x}" y="{y}" xml:space="preserve" {attributes}>{markup(text)}</text>'


def _markers() -> Iterator[str]:
    for kind, colour in COLOURS.items():
        yield (
            f'<marker id="{kind}" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="5" '
            f'markerHeight="5" orient="auto"><path d="M0 0L8 4L0 8z" fill="{colour}"/></marker>'
        )


def _legend() -> Iterator[str]:
    for index, (kind, colour) in enumerate(COLOURS.items()):
        yield _text(_MARGIN + 40 * index, 22, kind, f'fill="{colour}" font-weight="bold"')
    yield _text(_MARGIN + 170, 22, _LEGEND, 'fill="#57606a"')
