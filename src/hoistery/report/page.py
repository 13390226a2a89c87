"""One self-contained HTML page: input and output side by side, with remarks and facts."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from importlib.resources import files
from itertools import islice
from string import Template

from hoistery.analysis.facts import Facts
from hoistery.errors import Position
from hoistery.ir.document import Document
from hoistery.ir.mirror import Op
from hoistery.ir.program import Program
from hoistery.ir.reading import read
from hoistery.ir.writing import render
from hoistery.report import arcs, dependences, remarks, values
from hoistery.report.words import markup
from hoistery.rewrite.remarks import Remark

_LONGEST_LINE = 400
_MOST_ROWS = 5000
_MOST_ARROWS = 1500


@dataclass(frozen=True)
class Before:
    """What the page shows of the input. Take it before the program is optimised."""

    text: str
    ranges: list[values.Row]
    aliases: list[values.Row]
    graphs: list[dependences.Drawing]

    @staticmethod
    def of(functions: list[Op], facts: Facts) -> Before:
        return Before(
            facts.program.document.text or "",
            list(islice(values.ranges(functions, facts), _MOST_ROWS + 1)),
            list(islice(values.aliases(functions, facts), _MOST_ROWS + 1)),
            [graph for graph in dependences.drawings(functions, facts) if graph.arrows],
        )


def as_html(before: Before, optimised: Document, found: list[Remark]) -> str:
    output, sources = _output_with_sources(optimised)
    marks = {r.position.line: "applied" for r in found if r.applied}
    marks |= {r.position.line: "missed" for r in found if not r.applied and not r.is_routine}
    missed = sum(not remark.applied for remark in found)
    assets = files(__package__) / "assets"
    return Template((assets / "page.html").read_text("utf-8")).substitute(
        style=(assets / "page.css").read_text("utf-8"),
        script=(assets / "page.js").read_text("utf-8"),
        name=markup(optimised.name),
        summary=f"{len(found) - missed} applied, {missed} missed",
        input=_listing(before.text, None, marks),
        output=_listing(output, sources, marks),
        remarks="\n".join(_remarks(found)) or "<p>No pass had anything to say.</p>",
        ranges=_table(("Value", "Op", "Range"), before.ranges),
        aliases=_table(("Memref", "Buffer", "May overlap"), before.aliases),
        graph=_graphs(before.graphs),
    )


def _output_with_sources(document: Document) -> tuple[str, dict[int, int]]:
    """The printer does not say where it puts an op, so its text is read again."""
    program = Program(document)
    origins = [program.position(op).line for op in program.module.walk()]
    text = render(document).decode(errors="replace")
    via = document.via.command if document.via else None
    reread = read(text, "the output", allow_unregistered=True, via=via)
    reread.remember_positions()
    printed = Program(reread)
    sources: dict[int, int] = {}
    for op, origin in zip(printed.module.walk(), origins, strict=False):
        sources.setdefault(printed.position(op).line, origin)
    return text, sources


def _listing(text: str, sources: dict[int, int] | None, marks: dict[int, str]) -> str:
    rows = []
    for number, line in enumerate(text.rstrip().split("\n"), start=1):
        source = number if sources is None else sources.get(number, 0)
        shown = line.rstrip() if len(line) <= _LONGEST_LINE else line[:_LONGEST_LINE] + " ..."
        link = f' data-line="{source}"' if source else ""
        mark = f' class="{marks[source]}"' if source in marks else ""
        rows.append(f"<li{link}{mark}>{markup(shown)}</li>")
    return "".join(rows)


def _remarks(found: list[Remark]) -> Iterator[str]:
    for group in remarks.grouped(found):
        yield f"<h3>{_link(group.position)} {markup(group.title)}</h3>"
        for remark in group.remarks:
            blocker = f' data-blocker="{remark.blocker.line}"' if remark.blocker else ""
            yield (
                f'<div class="remark {"applied" if remark.applied else "missed"}" '
                f'data-line="{remark.position.line}"{blocker}>'
                f"{_link(remark.position)} {markup(remarks.headline(remark))}"
            )
            if remark.note:
                where = _link(remark.blocker) if remark.blocker else ""
                yield f'<div class="note">{where} {markup(remarks.note(remark))}</div>'
            if remark.hint:
                yield f'<div class="hint">Hint: {markup(remark.hint)}</div>'
            yield "</div>"


def _link(position: Position) -> str:
    return f'<button class="line" data-line="{position.line}">line {position.line}</button>'


def _table(titles: Iterable[str], rows: list[values.Row]) -> str:
    if not rows:
        return "<p>Nothing to show.</p>"
    head = "".join(f"<th>{title}</th>" for title in ("Line", *titles))
    body = "".join(
        f'<tr data-line="{position.line}"><td>{_link(position)}</td>'
        + "".join(f"<td>{markup(cell)}</td>" for cell in cells)
        + "</tr>"
        for position, *cells in rows[:_MOST_ROWS]
    )
    cut = "<p>There are more. Choose a function with --function.</p>" * (len(rows) > _MOST_ROWS)
    return f"<table><tr>{head}</tr>{body}</table>{cut}"


def _graphs(graphs: list[dependences.Drawing]) -> str:
    shown, room = [], _MOST_ARROWS
    for graph in graphs:
        if len(graph.arrows) <= room:
            shown.append(graph)
            room -= len(graph.arrows)
    cut = "<p>Some functions have too many edges to draw here. Use hoistery deps.</p>"
    picture = arcs.as_svg(shown) if shown else "" if graphs else "<p>There are no edges.</p>"
    return picture + cut * (len(shown) < len(graphs))
