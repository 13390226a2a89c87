"""What a run has found so far, and its table."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from fuzz.checking import Findings

RULES = {
    "copies": "guard in-place source",
    "copy-to-loops": "loops",
    "delinearize": "guard rows",
    "divide": "guard multiply",
    "dse": "border buffer guard idle overwritten tensor unread unused",
    "forward": "carry constant copy fill guard merge part tensor value",
    "fuse": "delay-free fuse guard",
    "hoist-constants": "fold initialize lay-out split",
    "inline": "inline",
    "licm": "allocation emptied enlarge guard init may-trap pure read region",
    "promote": "guard mask promote subset",
    "ranges": "assert branch constant identity in-bounds narrow relation select unsigned",
    "reorder": "guard reorder",
    "scalarize": "values",
    "simplify": "dead merge",
    "split": "guard interior",
    "to-buffers": "to-buffers",
    "unswitch": "invariant",
}
"""The rules of each pass, so that the table can name those that never fired."""

_EXAMPLES = 5


@dataclass
class Tally:
    programs: int = 0
    changed: int = 0
    failed: int = 0
    fired: Counter[str] = field(default_factory=Counter)
    misbufferized: list[str] = field(default_factory=list)

    def add(self, programs: int, findings: Findings) -> None:
        self.programs += programs
        self.changed += findings.changed
        self.failed += len(findings.failures)
        self.fired += findings.fired
        self.misbufferized += findings.misbufferized

    def __str__(self) -> str:
        return (
            f"{self.programs} programs, {self.changed} changed and compared, {self.failed} failed"
        )

    def table(self) -> Iterator[str]:
        yield from (f"{times:9}  {name}" for name, times in sorted(self.fired.items()))
        yield f"{self.fired.total():9}  edits by {len(self.fired)} rules"
        known = (f"{name}/{rule}" for name, rules in RULES.items() for rule in rules.split())
        if idle := [name for name in known if name not in self.fired]:
            yield f"never fired: {' '.join(idle)}"
        if names := self.misbufferized:
            examples = " ".join(names[:_EXAMPLES])
            yield f"{len(names)} differ only where upstream bufferizes in place: {examples}"
        yield str(self)
