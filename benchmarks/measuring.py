"""Build one program in every way, check each build against the input's, and time them."""

import ctypes
import functools
import json
import math
import os
import re
import resource
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from peers import PEERS

from hoistery.errors import HoisteryError
from hoistery.run import THOROUGH, BuildError
from hoistery.run.building import OPTIMISED, PLAIN, build, cache_path, compile_llvm, lower
from hoistery.run.calling import Call
from hoistery.run.child import in_child
from hoistery.run.comparing import inputs_of
from hoistery.run.observing import Observation, Trap, difference
from hoistery.run.sandbox import Trial, observe
from hoistery.run.signature import outline
from hoistery.run.toolchain import run_program

# glibc's trim and mmap thresholds, raised so that a temporary costs nobody a page fault.
_KEEP_FREED_MEMORY = {-1: 1 << 30, -3: 32 << 20}
_FEWEST_ROUNDS = 3


@dataclass(frozen=True)
class Build:
    """A program compiled at -O3, or the `fault` for which it is not timed."""

    library: str = ""
    code_bytes: int = 0
    clang_seconds: float = 0
    optimiser_seconds: float = 0
    fault: str = ""


class Case:
    """A program with `// ARGS:` lines and one `// BENCH:` line."""

    def __init__(self, path: Path, side: int | None = None) -> None:
        """`side` caps every size and count in the `// BENCH:` line."""
        self._text = path.read_text(encoding="utf-8-sig")
        if side is not None:
            self._text = re.sub(r"// BENCH:.*", lambda line: _capped(line[0], side), self._text)
        inputs = inputs_of(self._text)
        timed = [(name, line) for name, lines in inputs.items() for line in lines if line.is_bench]
        if len(timed) != 1:
            raise HoisteryError(f"it has {len(timed)} `// BENCH:` lines, not one")
        name, self._timed_line = timed[0]
        self._function = outline(self._text).functions[name]
        self._trials = [Trial(line, int(line.is_bench), THOROUGH.seconds) for line in inputs[name]]
        self._seen: dict[str, list[Observation]] = {}

    def builds(self, flags: Sequence[str], with_peers: bool) -> dict[str, Build]:
        """The input, the peers and hoistery with `flags`. Only hoistery's is checked every time."""
        builds = {"input": self._input}
        for name, peer in PEERS.items() if with_peers else ():
            make = functools.partial(self._checked, peer.optimise, peer.flags)
            builds[name] = _remembered(make, self._input.library, self._text, repr(peer))
        return builds | {"hoistery": self._checked(functools.partial(_hoistery, flags), ())}

    def seconds(self, libraries: Sequence[str], runs: int, budget: float) -> dict[str, float]:
        """The best time of a call over `runs` processes, with about `budget` for each library."""
        work = functools.partial(self._take_turns, list(dict.fromkeys(libraries)), budget)
        results = [in_child(work)[-1] for _ in range(runs)]
        for result in results:
            if isinstance(result, Trap):
                raise HoisteryError(f"a timed call {result.reason}")
        return {library: min(result[library] for result in results) for library in libraries}

    @functools.cached_property
    def _input(self) -> Build:
        return compiled(self._text, ())

    def _checked(self, optimise: Callable[[str], str], flags: tuple[str, ...]) -> Build:
        try:
            started = _children_seconds()
            text = optimise(self._text)
            seconds = _children_seconds() - started
            built = replace(compiled(text, flags), optimiser_seconds=seconds)
        except BuildError as error:
            return Build(fault=f"failed: {error}")
        # clang may fold a libm call to another last bit, so the -O0 answer is right too.
        fault = self._difference(self._input.library, built.library)
        if fault and self._difference(str(build(self._text, PLAIN)), built.library):
            return replace(built, fault=f"wrong: {fault}")
        return built

    def _difference(self, reference: str, library: str) -> str:
        for each in (reference, library):
            if each not in self._seen:
                self._seen[each] = observe(
                    Path(each), self._function, self._trials, THOROUGH.memory
                )
        calls = zip(self._trials, self._seen[reference], self._seen[library], strict=False)
        for trial, wanted, got in calls:
            if isinstance(wanted, Trap):
                raise HoisteryError(f"the input {wanted.reason} on `{trial.line.tokens}`")
            if reason := difference(wanted, got):
                return f"{reason} on `{trial.line.tokens}`"
        return ""

    def _take_turns(self, libraries: list[str], budget: float) -> Iterator[dict[str, float]]:
        """The builds alternate on the same buffers, so that drift and alignment favour none."""
        for option, value in _KEEP_FREED_MEMORY.items():
            ctypes.CDLL(None).mallopt(option, value)
        call = Call(self._function, self._timed_line, seed=0)
        entries = {library: call.entry_in(ctypes.CDLL(library)) for library in libraries}
        contents = [(buffer, buffer.copy()) for buffer in call.storage.values()]
        best = dict.fromkeys(libraries, math.inf)
        deadline, rounds = time.perf_counter() + budget * len(libraries), 0
        while rounds < _FEWEST_ROUNDS or time.perf_counter() < deadline:
            rounds += 1
            for library, entry in entries.items():
                for buffer, content in contents:
                    buffer[:] = content
                started = time.perf_counter()
                entry(*call.c_arguments)
                best[library] = min(best[library], time.perf_counter() - started)
        yield best


def _capped(line: str, side: int) -> str:
    whole_numbers = r"(?<=[ x])\d+(?![\d.])"
    return re.sub(whole_numbers, lambda number: str(min(int(number[0]), side)), line)


def _hoistery(flags: Sequence[str], text: str) -> str:
    return run_program(Path(sys.executable), "-m", "hoistery", "opt", *flags, text=text)


def compiled(text: str, flags: tuple[str, ...]) -> Build:
    """Keyed by the LLVM IR, because many pipelines arrive at the same."""
    llvm, flags = lower(text, OPTIMISED), OPTIMISED.flags + flags

    def make() -> Build:
        library, started = cache_path(".so", llvm, *flags), _children_seconds()
        compile_llvm(llvm, flags, library)
        seconds = _children_seconds() - started
        sections = run_program(Path("size"), "-A", str(library), text="").split()
        return Build(str(library), int(sections[sections.index(".text") + 1]), seconds)

    return _remembered(make, llvm, *flags)


def _remembered(make: Callable[[], Build], *ingredients: str) -> Build:
    record = cache_path(".json", *ingredients)
    if not record.exists():
        draft = record.with_suffix(f".json.{os.getpid()}")
        draft.write_text(json.dumps(asdict(make())))
        draft.replace(record)
    return Build(**json.loads(record.read_text()))


def _children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
