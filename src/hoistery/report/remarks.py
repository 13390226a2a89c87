"""Remarks, grouped by loop with the costliest misses first, as text and as JSON."""

from __future__ import annotations

import json
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from hoistery.errors import Position
from hoistery.legality.verdict import Reason
from hoistery.report.words import printable
from hoistery.rewrite.remarks import Remark, family


@dataclass(frozen=True)
class Filter:
    """An empty collection lets everything through."""

    passes: Collection[str] = ()
    functions: Collection[str] = ()
    lines: Collection[range] = ()
    missed_only: bool = False
    routine: bool = False
    """Keep the routine remarks. Asking for a line does so too."""

    def keeps(self, remark: Remark) -> bool:
        if self.passes and family(remark.pass_name) not in ("all", *map(family, self.passes)):
            return False
        if self.functions and remark.function not in self.functions:
            return False
        if self.missed_only and remark.applied:
            return False
        is_asked_for = self.routine or not remark.is_routine or "simplify" in self.passes
        if not self.lines:
            return is_asked_for
        if any(remark.position.line in lines for lines in self.lines):
            return True
        in_loop = remark.loop and any(remark.loop.line in lines for lines in self.lines)
        return bool(in_loop) and is_asked_for


class Group(NamedTuple):
    """The remarks on one loop, or on what lies outside the loops of one function."""

    remarks: list[Remark]

    @property
    def position(self) -> Position:
        return self.remarks[0].loop or min(remark.position for remark in self.remarks)

    @property
    def title(self) -> str:
        first, applied = self.remarks[0], sum(remark.applied for remark in self.remarks)
        function = f" in @{first.function}" if first.function else ""
        where = first.loop_name or "outside loops"
        return f"{where}{function}: {applied} applied, {len(self.remarks) - applied} missed"


def grouped(remarks: Iterable[Remark]) -> list[Group]:
    groups: dict[tuple[str, Position | None], Group] = {}
    for remark in sorted(remarks, key=_urgency):
        groups.setdefault((remark.function, remark.loop), Group([])).remarks.append(remark)
    return list(groups.values())


def _urgency(remark: Remark) -> tuple[int, int, Position]:
    """What would not have paid is no loss, so it comes after the other misses."""
    if remark.is_routine or remark.applied:
        return 2 + remark.is_routine, 0, remark.position
    return int(remark.label == Reason.UNPROFITABLE.label), -remark.cost, remark.position


def headline(remark: Remark) -> str:
    outcome = "applied" if remark.applied else "missed"
    said = f"{remark.op_name} {remark.message}"
    return f"{said} [{family(remark.pass_name)}, {outcome}: {remark.label}]"


def note(remark: Remark) -> str:
    return f"{remark.note} ({remark.blocker_name})" if remark.blocker_name else remark.note


def as_text(
    remarks: Iterable[Remark],
    excerpt: Callable[[Position], str] = lambda _position: "",
    paint: Callable[[str, str], str] = lambda text, _role: text,
) -> str:
    """`excerpt` gives a line of the input, and `paint` colours a text by its role."""

    def line(position: Position, role: str, text: str, shade: str = "") -> str:
        place = paint(printable(f"{position}:"), "place")
        return f"{place} {paint(f'{role}:', shade or role)} {printable(text)}"

    def quoted(position: Position) -> Iterator[str]:
        if text := excerpt(position).strip():
            yield paint(f"{position.line:6} | {printable(text)}", "excerpt")

    def lines(group: Group) -> Iterator[str]:
        yield paint(printable(f"{group.position}: {group.title}"), "place")
        for remark in group.remarks:
            outcome = "applied" if remark.applied else "missed"
            yield line(remark.position, "remark", headline(remark), outcome)
            if remark.applied:
                continue
            yield from quoted(remark.position)
            if remark.origin:
                yield line(remark.origin, "note", "the op comes from here")
            yield line(remark.blocker or remark.position, "note", note(remark))
            if remark.blocker and remark.blocker.line != remark.position.line:
                yield from quoted(remark.blocker)
            if remark.hint:
                yield line(remark.blocker or remark.position, "hint", remark.hint)

    return "\n".join("\n".join(lines(group)) + "\n" for group in grouped(remarks))


def as_json(remarks: Iterable[Remark]) -> str:
    """One remark to a line, the costliest miss first."""
    listed = ",\n".join(json.dumps(_record(remark)) for remark in sorted(remarks, key=_urgency))
    return f'{{"remarks": [\n{listed}\n]}}\n'


def _record(remark: Remark) -> dict[str, Any]:
    def place(position: Position | None, **more: str) -> dict[str, Any] | None:
        return None if position is None else {**position._asdict(), **more}

    return {
        **remark.position._asdict(),
        "status": "applied" if remark.applied else "missed",
        "pass": family(remark.pass_name),
        "label": remark.label,
        "op": remark.op_name,
        "message": remark.message,
        "function": remark.function,
        "loop": place(remark.loop, op=remark.loop_name),
        "cost": remark.cost,
        "origin": place(remark.origin),
        "note": remark.note or None,
        "blocker": place(remark.blocker, op=remark.blocker_name),
        "hint": remark.hint or None,
    }
