"""What the passes did and did not do, recorded from the verdicts that they acted on."""

from __future__ import annotations

from dataclasses import dataclass

from hoistery.analysis.facts import Facts
from hoistery.errors import Position
from hoistery.ir.mirror import Op
from hoistery.legality.verdict import No


@dataclass(frozen=True)
class Remark:
    pass_name: str
    applied: bool
    label: str
    """The rule that was applied, or the reason why none was."""
    message: str
    position: Position
    op_name: str
    function: str
    loop: Position | None
    note: str = ""
    blocker: Position | None = None
    blocker_name: str = ""


class Journal:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self.remarks: list[Remark] = []

    def applied(self, pass_name: str, rule: str, op: Op, message: str, loop: Op | None) -> None:
        self.remarks.append(Remark(pass_name, True, rule, message, *self._about(op, loop)))

    def missed(self, pass_name: str, op: Op, what: str, refusal: No, loop: Op | None) -> None:
        program, blocker = self._facts.program, refusal.blocker
        self.remarks.append(
            Remark(
                pass_name,
                False,
                refusal.reason.label,
                what,
                *self._about(op, loop),
                refusal.detail or refusal.reason.value,
                program.position(blocker) if blocker else None,
                program.name_of(blocker) if blocker else "",
            )
        )

    def _about(self, op: Op, loop: Op | None) -> tuple[Position, str, str, Position | None]:
        program = self._facts.program
        names = (around.attr("sym_name") for around in op.ancestors())
        function = next((name for name in names if name), "")
        around = program.position(loop) if loop else None
        return program.position(op), program.name_of(op), function, around
