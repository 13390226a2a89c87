"""Do two programs compute the same bits?

Each function runs in a process of its own, which makes every call twice, on new data, so that
stale state shows. The original goes first: inputs on which it proves undefined are set aside, and
what it does on the rest is what the other program must do.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

from hoistery.run.baseline import Baseline
from hoistery.run.building import OPTIMISED, PLAIN, VERIFIED, Recipe, build, frees_its_buffers
from hoistery.run.comparison import Comparison, FunctionComparison, Outcome
from hoistery.run.inputs import Input, given_inputs, read_arguments
from hoistery.run.inventing import invent_inputs
from hoistery.run.observing import Return, difference
from hoistery.run.rigour import THOROUGH, Rigour
from hoistery.run.sandbox import observe
from hoistery.run.signature import CannotCallError, Function, outline
from hoistery.run.toolchain import BuildError


def compare(
    original: str,
    other: str,
    rigour: Rigour = THOROUGH,
    *,
    functions: Collection[str] = (),
    other_flags: tuple[str, ...] = (),
) -> Comparison:
    """Compare the MLIR programs on the `// ARGS:` lines of `original`, or else invented inputs.

    `functions` narrows the comparison to those named; `other_flags` go to clang for `other` at -O3.
    Raises `ToolchainError` if the native tools are missing.
    """
    try:
        side = "the original"
        names = list(functions) or _functions_to_compare(original, rigour)
        if not names:
            return Comparison(obstacle="the original has no public function")
        recipes = [PLAIN, OPTIMISED] if rigour.optimised else [PLAIN]
        references = {recipe: build(original, recipe) for recipe in recipes}
        side = "the other program"
        flags = {PLAIN: PLAIN.flags, OPTIMISED: OPTIMISED.flags + other_flags}
        candidates = {
            recipe: build(other, replace(recipe, flags=flags[recipe])) for recipe in recipes
        }
    except BuildError as error:
        return Comparison(obstacle=f"{side} does not build: {error}")
    pair = _Pair(original, other, references, candidates, rigour)
    results = {name: pair.compare(name) for name in names}
    if left_out := [f"@{name}" for name in outline(original).functions if name not in results]:
        pair.notes.append(f"not called directly: {', '.join(left_out)}")
    return Comparison(results, notes=tuple(pair.notes))


def inputs_of(text: str) -> dict[str, list[Input]]:
    """The given inputs. A line that names no function is for the only one, or else `@kernel`."""
    public = list(outline(text).functions)
    return given_inputs(text, public[0] if len(public) == 1 else "kernel")


def _functions_to_compare(text: str, rigour: Rigour) -> list[str]:
    given = inputs_of(text)
    return list({**given, **outline(text).functions} if rigour.invent or not given else given)


class _Pair:
    """Two programs, built."""

    def __init__(
        self,
        original: str,
        other: str,
        references: dict[Recipe, Path],
        candidates: dict[Recipe, Path],
        rigour: Rigour,
    ) -> None:
        self._original, self._other = outline(original), outline(other)
        self._given = inputs_of(original)
        self._references, self._candidates = dict(references), candidates
        self._rigour = rigour
        self.notes: list[str] = []
        self._counts_leaks = frees_its_buffers(original) and frees_its_buffers(other)
        if not self._counts_leaks:
            self.notes.append("leaks were not looked for: tensors are mixed with memref.dealloc")
        if rigour.screen:
            try:
                self._references = {VERIFIED: build(original, VERIFIED), **references}
            except BuildError as error:
                self.notes.append(f"the original ran without run-time verification: {error}")

    def compare(self, name: str) -> FunctionComparison:
        function, counterpart = self._original.functions.get(name), self._other.functions.get(name)
        if function is None:
            reason = "the original has no such public function"
            return FunctionComparison(name, Outcome.COULD_NOT_TELL, reason)
        if counterpart is None or counterpart.type != function.type:
            reason = f"the other program has no such public function of type {function.type}"
            return FunctionComparison(name, Outcome.DIFFERENT, reason)
        watched = self._original.public_globals
        if lost := [n for n, kind in watched.items() if self._other.public_globals.get(n) != kind]:
            reason = f"the other program has no public global like @{lost[0]}"
            return FunctionComparison(name, Outcome.DIFFERENT, reason)
        try:
            return self._compare_calls(replace(function, watched_globals=watched))
        except CannotCallError as error:
            return FunctionComparison(name, Outcome.COULD_NOT_TELL, str(error))

    def _compare_calls(self, function: Function) -> FunctionComparison:
        baseline = Baseline(function, self._inputs(function), self._references, self._rigour)
        result = FunctionComparison(
            function.name, Outcome.SAME, compared=len(baseline.lines), set_aside=baseline.set_aside
        )
        if not baseline.lines:
            return replace(result, outcome=Outcome.COULD_NOT_TELL, reason="no input to compare on")
        for recipe, library in self._candidates.items():
            for line, reason in self._faults(function, baseline, recipe, library):
                reason = f"{reason} at {recipe.name}"
                return replace(result, outcome=Outcome.DIFFERENT, reason=reason, input=line.tokens)
        return result

    def _inputs(self, function: Function) -> list[Input]:
        lines = self._given.get(function.name, [])
        if self._rigour.invent or not lines:
            constants = self._original.integer_constants
            lines = [*lines, *invent_inputs(function, constants, self._rigour.overlap)]
        for line in lines:
            read_arguments(function, line)
        return [line for line in lines if self._rigour.optimised or not line.is_bench]

    def _faults(
        self, function: Function, baseline: Baseline, recipe: Recipe, library: Path
    ) -> Iterator[tuple[Input, str]]:
        expected, plain = baseline.returns[recipe], baseline.returns[PLAIN]
        # Far slower than the original counts as never returning.
        patience = 2 + 100 * max((call.seconds for call in expected + plain), default=0)
        trials = [replace(trial, seconds=patience) for trial in baseline.trials(recipe)]
        seen = observe(library, function, trials, self._rigour.memory)
        leaks = []
        for number, (trial, wanted, got) in enumerate(zip(trials, expected, seen, strict=False)):
            # clang may fold a libm call to another last bit, so the -O0 answer is right too.
            is_plain = number < len(plain) and not difference(plain[number], got)
            if not is_plain and (reason := difference(wanted, got)):
                yield trial.line, reason + " on a repeated call" * trial.seed
            # A block that is kept from the first round on is a cache, not a leak.
            if trial.seed and isinstance(got, Return):
                leaks.append((got.blocks_gained - wanted.blocks_gained, trial.line))
        if self._counts_leaks and (total := sum(count for count, _ in leaks)) > 0:
            worst = max(leaks, key=lambda leak: leak[0])[1]
            yield worst, f"leaks {total} more heap block{'s' * (total != 1)}"
