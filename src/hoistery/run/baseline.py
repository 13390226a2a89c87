"""The inputs on which the original is defined, and what each of its builds does on them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from hoistery.run.building import OPTIMISED, PLAIN, Recipe
from hoistery.run.child import TIMED_OUT
from hoistery.run.inputs import Input
from hoistery.run.observing import Observation, Return, Trap, difference
from hoistery.run.rigour import Rigour
from hoistery.run.sandbox import GARBAGE, Trial, observe
from hoistery.run.signature import Function

_OTHER_GARBAGE = 0x3C
_BRIEF_SECONDS = 0.05


class Baseline:
    def __init__(
        self, function: Function, lines: list[Input], builds: dict[Recipe, Path], rigour: Rigour
    ) -> None:
        self._function, self._builds, self._rigour = function, builds, rigour
        self._seconds = rigour.seconds
        self.lines = list(dict.fromkeys(lines))
        self.set_aside: dict[str, str] = {}
        self.returns: dict[Recipe, list[Return]] = {}
        # Dropping a call can change the state that later ones meet, so the rest run again.
        while undefined := self._run_builds() or self._screen():
            self.set_aside |= {line.tokens: reason for line, reason in undefined.items()}
            self.lines = [line for line in self.lines if line not in undefined]

    def trials(self, recipe: Recipe) -> list[Trial]:
        """Two rounds of small calls, then at -O3 the large ones: all builds start alike."""
        calls = [(line, seed) for seed in (0, 1) for line in self.lines if not line.is_bench]
        if recipe == OPTIMISED:
            calls += [(line, 0) for line in self.lines if line.is_bench]
        return [
            Trial(line, seed, _BRIEF_SECONDS if line.may_run_long else self._seconds)
            for line, seed in calls
        ]

    def _run_builds(self) -> dict[Input, str]:
        """Record each build's returns, or stop at the first that traps and say on what."""
        for recipe in self._builds:
            seen = self._observe(recipe, self.trials(recipe))
            self.returns[recipe] = [call for call in seen if isinstance(call, Return)]
            if len(self.returns[recipe]) < len(seen):
                return self._traps(recipe, seen)
        return {}

    def _traps(self, recipe: Recipe, seen: list[Observation]) -> dict[Input, str]:
        """The input that ended `seen`, and those after it that trap as well."""
        traps: dict[Input, str] = {}
        trials = self.trials(recipe)
        while seen and isinstance(trap := seen[-1], Trap):
            line = trials[len(seen) - 1].line
            traps[line] = trap.reason
            if trap == TIMED_OUT and not line.may_run_long:
                # Bounds the wait for a function that never returns.
                self._seconds = max(self._seconds / 2, _BRIEF_SECONDS)
            trials = [
                replace(trial, seconds=min(trial.seconds, self._seconds))
                for trial in trials[len(seen) :]
                if trial.line not in traps
            ]
            seen = self._observe(recipe, trials)
        return traps

    def _screen(self) -> dict[Input, str]:
        """The inputs on which the original's answer is not fixed."""
        if not self._rigour.screen:
            return {}
        trials = self.trials(PLAIN)
        second_opinions: dict[str, Sequence[Observation]] = {
            "differs between -O0 and -O3": self.returns.get(OPTIMISED, []),
            "depends on uninitialised memory": self._observe(PLAIN, trials, _OTHER_GARBAGE),
        }
        return {
            trial.line: reason
            for reason, seen in second_opinions.items()
            for trial, plain, got in zip(trials, self.returns[PLAIN], seen, strict=False)
            if difference(plain, got)
        }

    def _observe(
        self, recipe: Recipe, trials: list[Trial], garbage: int = GARBAGE
    ) -> list[Observation]:
        return observe(self._builds[recipe], self._function, trials, self._rigour.memory, garbage)
