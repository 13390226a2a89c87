"""The answer to "may I?": yes, yes under guards, or no with the reason."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum
from typing import Literal, NamedTuple

from hoistery.analysis.forms import values_in
from hoistery.domains.linear import Linear
from hoistery.ir.mirror import Op, Value


class Reason(Enum):
    """A stable name for tools, and the words for people. "This" is the op in the way."""

    VARIES = "it uses this value, which changes from one iteration to the next"
    MAY_BE_OVERWRITTEN = "this op may write the same memory"
    MAY_BE_READ = "this op may read the same memory"
    MAY_OVERLAP = "this op uses a buffer that may overlap"
    UNKNOWN_OP = "nothing is known of this op, so it may do anything"
    PINNED = "this op must stay where it is"
    NOT_IDEMPOTENT = "this op may leave a different state each time that it runs"
    CONDITIONAL = "it runs only under this condition, and is not safe otherwise"
    MAY_NOT_RUN = "this loop may not run, and it is not safe otherwise"
    MAY_STOP = "this op may stop the program first"
    PARALLEL = "the iterations of this loop may run at the same time"
    ESCAPES = "the buffer escapes through this op"
    DEPENDENCE = "that would reverse a dependence on this op"
    NOT_AFFINE = "this op is not affine"
    UNPROFITABLE = "it would not pay"
    OVER_BUDGET = "it would take too long to decide, or add too much code"
    UNSUPPORTED = "this form is not handled"

    @property
    def label(self) -> str:
        return self.name.lower().replace("_", "-")


class Disjoint(NamedTuple):
    """A guard: two memrefs, or globals, share no byte."""

    first: Value | Op
    second: Value | Op


class AtLeastZero(NamedTuple):
    """A guard on a linear form."""

    form: Linear


Guard = Disjoint | AtLeastZero


def tested_values(guards: Iterable[Guard]) -> list[Value]:
    """The values that must be at hand to test `guards`."""
    found: list[Value] = []
    for guard in guards:
        sides = values_in(guard.form) if isinstance(guard, AtLeastZero) else guard
        found += [side for side in sides if isinstance(side, Value)]
    return found


@dataclass(frozen=True, slots=True)
class Yes:
    guards: tuple[Guard, ...] = ()
    """What must be tested at run time first: see `Context.secure`."""
    otherwise: No | None = None
    """The answer if the guards cannot be had."""

    @property
    def unguarded(self) -> No:
        """The refusal to give where overlap cannot be tested."""
        return No(Reason.MAY_OVERLAP) if self.otherwise is None else self.otherwise

    def __bool__(self) -> Literal[True]:
        return True

    def __and__(self, other: Verdict) -> Verdict:
        if not other or not self.guards:
            return other
        guards = tuple(dict.fromkeys(self.guards + other.guards))
        return Yes(guards, self.otherwise)


@dataclass(frozen=True, slots=True)
class No:
    reason: Reason
    blocker: Op | None = None
    detail: str = ""
    """Replaces the words of the reason."""

    def __bool__(self) -> Literal[False]:
        return False

    def __and__(self, other: Verdict) -> No:
        return self


Verdict = Yes | No
YES = Yes()
