"""The result of comparing two programs."""

from collections import Counter
from dataclasses import dataclass, field
from enum import Enum


class Outcome(Enum):
    """The values are the exit statuses of `hoistery check`."""

    SAME = 0
    DIFFERENT = 1
    COULD_NOT_TELL = 2

    def __str__(self) -> str:
        return self.name.lower().replace("_", " ")


@dataclass(frozen=True)
class FunctionComparison:
    """The outcome for one function."""

    name: str
    outcome: Outcome
    reason: str = ""
    input: str | None = None
    """The tokens of the `// ARGS:` line on which the two differ."""
    compared: int = 0
    set_aside: dict[str, str] = field(default_factory=dict)
    """Why the original is undefined on each input that was not compared."""

    def __str__(self) -> str:
        detail = self.reason or f"{self.compared} input{'s' * (self.compared != 1)}"
        lines = [f"@{self.name}: {self.outcome}: {detail}"]
        if self.input is not None:
            lines.append(f"  // ARGS @{self.name}: {self.input}")
        examples = {reason: tokens for tokens, reason in reversed(self.set_aside.items())}
        for reason, count in Counter(self.set_aside.values()).items():
            lines.append(f"  set aside {count} such as `{examples[reason]}`: the original {reason}")
        return "\n".join(lines)


@dataclass(frozen=True)
class Comparison:
    """The outcomes by function, or the `obstacle` that kept all of them from running."""

    functions: dict[str, FunctionComparison] = field(default_factory=dict)
    obstacle: str = ""
    notes: tuple[str, ...] = ()
    """What was left unchecked."""

    @property
    def outcome(self) -> Outcome:
        """Same only if something was compared and every function is the same."""
        return self._worst.outcome if self._worst else Outcome.COULD_NOT_TELL

    @property
    def reason(self) -> str:
        return self._worst.reason if self._worst else self.obstacle

    @property
    def input(self) -> str | None:
        return self._worst.input if self._worst else None

    @property
    def _worst(self) -> FunctionComparison | None:
        gravity = (Outcome.DIFFERENT, Outcome.COULD_NOT_TELL, Outcome.SAME)
        return min(self.functions.values(), key=lambda f: gravity.index(f.outcome), default=None)

    def __str__(self) -> str:
        verdict = f"{self.outcome}: {self.obstacle}" if self.obstacle else str(self.outcome)
        notes = (f"note: {note}" for note in self.notes)
        return "\n".join([*map(str, self.functions.values()), *notes, verdict])
