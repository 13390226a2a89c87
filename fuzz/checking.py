"""Optimises a batch of programs as one module, and finds those that come out wrong."""

from __future__ import annotations

import bisect
import itertools
import re
import signal
import traceback
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from fuzz.program import Program
from fuzz.races import with_parallel_loops_reversed
from fuzz.running import UndefinedError, differences, due_to_bufferization
from hoistery.run import BuildError
from hoistery.run.building import PLAIN, Recipe
from hoistery.run.child import in_child
from hoistery.run.observing import Trap
from hoistery.run.signature import CannotCallError

_OPTIMISER_SECONDS = 120
_ENTRY = re.compile(r"^( *)func\.func @(?P<name>p\d+)\(.*?^\1\}\n", re.MULTILINE | re.DOTALL)


class Rewrite(NamedTuple):
    """One edit: its pass and rule, and the input line at which it was made."""

    name: str
    line: int


class Optimised(NamedTuple):
    text: str
    rewrites: Sequence[Rewrite]


Optimiser = Callable[[str], Optimised]


class Fault(StrEnum):
    CRASH = "crash"
    UNBUILDABLE = "unbuildable"
    MISCOMPILE = "miscompile"
    UNDEFINED = "undefined"
    """The original traps or cannot be built, which is a fault of the generator."""


@dataclass(frozen=True)
class Failure:
    """It names several programs only if they fail together and not apart."""

    programs: tuple[Program, ...]
    fault: Fault
    reason: str


@dataclass
class Findings:
    changed: int = 0
    fired: Counter[str] = field(default_factory=Counter)
    failures: list[Failure] = field(default_factory=list)
    misbufferized: list[str] = field(default_factory=list)
    """The programs that differ only because upstream bufferizes one side wrongly."""


def module_of(programs: Sequence[Program]) -> str:
    return "".join(program.text() for program in programs)


def check(programs: Sequence[Program], optimiser: Optimiser, recipe: Recipe = PLAIN) -> Findings:
    """A fault that stops the whole batch is traced to one program, and the rest go unchecked."""
    texts = {program.name: program.text() for program in programs}
    optimised = optimise_safely("".join(texts.values()), optimiser)
    if isinstance(optimised, str):
        return _trace(Failure(tuple(programs), Fault.CRASH, optimised), optimiser, recipe)
    if not (changed := _changed(texts, optimised.rewrites)):
        return Findings()
    original = "".join(changed.values())
    output = _ENTRY.sub(lambda entry: entry[0] * (entry["name"] in changed), optimised.text)
    output = with_parallel_loops_reversed(output)
    try:
        wrong = differences(original, output, recipe)
        excused = due_to_bufferization(original, output, recipe, wrong)
    except UndefinedError as error:
        return _trace(Failure(tuple(programs), Fault.UNDEFINED, str(error)), optimiser, recipe)
    except (BuildError, CannotCallError) as error:
        return _trace(Failure(tuple(programs), Fault.UNBUILDABLE, str(error)), optimiser, recipe)
    failed = (p for p in programs if p.name in wrong and p.name not in excused)
    failures = [Failure((p,), Fault.MISCOMPILE, wrong[p.name]) for p in failed]
    fired = Counter(rewrite.name for rewrite in optimised.rewrites)
    return Findings(len(changed), fired, failures, excused)


def _changed(texts: dict[str, str], rewrites: Sequence[Rewrite]) -> dict[str, str]:
    """The programs that hold an edit: all of them, if some edit has no position."""
    if not all(rewrite.line for rewrite in rewrites):
        return texts
    ends = list(itertools.accumulate(text.count("\n") for text in texts.values()))
    edited = {bisect.bisect_left(ends, rewrite.line) for rewrite in rewrites}
    return {name: text for number, (name, text) in enumerate(texts.items()) if number in edited}


def _trace(failure: Failure, optimiser: Optimiser, recipe: Recipe) -> Findings:
    middle = len(failure.programs) // 2
    for half in (failure.programs[:middle], failure.programs[middle:]) if middle else ():
        if found := check(half, optimiser, recipe).failures:
            return Findings(failures=found)
    return Findings(failures=[failure])


def optimise_safely(text: str, optimiser: Optimiser) -> Optimised | str:
    """The result, or else how the optimiser failed. It may raise, hang or crash the process."""

    def work() -> Iterator[Optimised | str]:
        signal.setitimer(signal.ITIMER_PROF, _OPTIMISER_SECONDS)
        try:
            yield optimiser(text)
        except Exception as error:
            summary = f"{type(error).__name__}: {error}".partition("\n")[0]
            yield f"{summary}\n{traceback.format_exc()}"

    result = in_child(work)[0]
    return f"the optimiser {result.reason}" if isinstance(result, Trap) else result
