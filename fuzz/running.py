"""Runs a module of many programs in one build and one process."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence

from hoistery.run import BuildError
from hoistery.run.building import Recipe, build, frees_its_buffers
from hoistery.run.comparing import inputs_of
from hoistery.run.observing import Observation, Return, Trap, difference
from hoistery.run.sandbox import Trial, observe_calls
from hoistery.run.signature import CannotCallError, outline
from hoistery.run.toolchain import run_tool

_SECONDS = 2
_MEMORY = 1 << 30
_LEAKS = "leaks"
_BUFFERIZE_BY_COPYING = (
    "--pass-pipeline=builtin.module(convert-elementwise-to-linalg,one-shot-bufferize{"
    "copy-before-write allow-return-allocs-from-loops bufferize-function-boundaries "
    "function-boundary-type-conversion=identity-layout-map})"
)

Record = list[tuple[Trial, Observation]]


class UndefinedError(Exception):
    """A generated program trapped or could not be built, which is a fault of the generator."""


def differences(original: str, other: str, recipe: Recipe) -> dict[str, str]:
    """How each function of `other` that departs from `original` does so."""
    expected = _expected(original, recipe)
    seen = _run(original, other, recipe)
    counts_leaks = frees_its_buffers(original) and frees_its_buffers(other)
    found = {name: _difference(expected[name], seen[name], counts_leaks) for name in expected}
    return {name: reason for name, reason in found.items() if reason}


def due_to_bufferization(
    original: str, other: str, recipe: Recipe, wrong: dict[str, str]
) -> list[str]:
    """The `wrong` functions whose original changes, to agree, once writes to tensors go to copies.

    MLIR 22 can bufferize a loop's write to a tensor from outside the loop in place, and so let one
    iteration see what another wrote. If only the output is hit, that is no excuse.
    """
    if not wrong or not outline(original).has_tensors:
        return []
    inputs = "".join(re.findall(r"// ARGS.*\n", original))
    before, after = (run_tool("mlir-opt", _BUFFERIZE_BY_COPYING, text=t) for t in (original, other))
    still = differences(inputs + before, after, recipe)
    # The copies are never freed, so this run can neither show a leak nor excuse one.
    agree = (name for name in wrong if still.get(name, _LEAKS).startswith(_LEAKS))
    changed = differences(inputs + before, original, recipe)
    hit = (name for name in agree if not changed.get(name, _LEAKS).startswith(_LEAKS))
    return [name for name in hit if not wrong[name].startswith(_LEAKS)]


@functools.lru_cache(maxsize=1)
def _expected(original: str, recipe: Recipe) -> dict[str, list[Return]]:
    try:
        records = _run(original, original, recipe)
    except (BuildError, CannotCallError) as error:
        raise UndefinedError(str(error)) from None
    for name, record in records.items():
        trial, last = record[-1]
        if isinstance(last, Trap):
            raise UndefinedError(f"@{name} {last.reason} on `{trial.line.tokens}`")
    return {
        name: [call for _, call in record if isinstance(call, Return)]
        for name, record in records.items()
    }


def _run(original: str, text: str, recipe: Recipe) -> dict[str, Record]:
    """Call each function of `text` on the inputs of `original`, up to its first trap."""
    functions, inputs = outline(original).functions, inputs_of(original)
    # The first input comes again on new data, so that stale state and leaks show.
    calls = [
        (functions[name], Trial(line, seed, _SECONDS))
        for name, lines in inputs.items()
        for line, seed in [*((line, 0) for line in lines), (lines[0], 1)]
    ]
    records: dict[str, Record] = {name: [] for name in inputs}
    library = build(text, recipe)
    while calls:
        seen = observe_calls(library, calls, _MEMORY)
        for (function, trial), observation in zip(calls, seen, strict=False):
            records[function.name].append((trial, observation))
        calls = [call for call in calls[len(seen) :] if call[0] is not function]
    library.unlink()  # A long run would fill the disk.
    return records


def _difference(expected: Sequence[Return], seen: Record, counts_leaks: bool) -> str | None:
    for wanted, (trial, got) in zip(expected, seen, strict=False):
        if reason := difference(wanted, got):
            return f"{reason} on `{trial.line.tokens}`"
        is_repeat = counts_leaks and trial.seed
        if is_repeat and isinstance(got, Return) and got.blocks_gained > wanted.blocks_gained:
            return f"{_LEAKS} on `{trial.line.tokens}`"
    return None
