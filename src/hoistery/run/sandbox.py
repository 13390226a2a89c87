"""Running native code in a child process, under caps on time and memory."""

import ctypes
import mmap
import os
import re
import resource
import signal
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from hoistery.run import heap
from hoistery.run.calling import Call
from hoistery.run.child import in_child
from hoistery.run.inputs import Input
from hoistery.run.observing import Observation, Return, snapshot
from hoistery.run.signature import CannotCallError, Function

GARBAGE = 0xA5
_PRINTED_BYTES = 64 << 20


@dataclass(frozen=True)
class Trial:
    """A call to be made, and the CPU time that it may take."""

    line: Input
    seed: int
    seconds: float


def observe(
    library: Path, function: Function, trials: Sequence[Trial], memory: int, garbage: int = GARBAGE
) -> list[Observation]:
    """Make the calls in order in one new process, up to the first that does not return."""
    return observe_calls(library, [(function, trial) for trial in trials], memory, garbage)


def observe_calls(
    library: Path, calls: Sequence[tuple[Function, Trial]], memory: int, garbage: int = GARBAGE
) -> list[Observation]:
    """The same for calls of several functions."""
    heap.hooks_library()  # Built and loaded once, here, for every child.

    def make_calls() -> Iterator[Observation]:
        _cap_memory(memory)
        printed = _capture_output()
        checked = heap.CheckedHeap(garbage)
        _cap_time(max(trial.seconds for _, trial in calls))
        loaded = _load(library)
        for function, trial in calls:
            yield _make_call(loaded, function, trial, checked, printed)

    return in_child(make_calls) if calls else []


def _load(library: Path) -> ctypes.CDLL:
    try:
        return ctypes.CDLL(str(library))
    except OSError as error:
        cause = str(error).removeprefix(f"{library}: ").replace("_mlir_ciface_", "@")
        raise CannotCallError(f"it does not link: {cause}") from None


def _make_call(
    library: ctypes.CDLL,
    function: Function,
    trial: Trial,
    checked: heap.CheckedHeap,
    printed: IO[bytes],
) -> Return:
    _cap_time(0)
    try:
        call = Call(function, trial.line, trial.seed)
    except (OSError, OverflowError):
        raise MemoryError from None
    held, start = checked.blocks_held, time.process_time()
    _cap_time(trial.seconds)
    checked.soil_stack()
    call.run(library)
    _cap_time(0)
    seconds = time.process_time() - start
    for address in call.returned_blocks():
        checked.note_returned(address)
    for block in call.storage.values():
        heap.check_fence(block)
    arrays = call.outputs() | call.globals_in(library)
    outputs = {name: snapshot(array) for name, array in arrays.items()}
    outputs["the printed text"] = _take_output(printed)
    return Return(outputs, checked.blocks_held - held, seconds)


def _cap_time(seconds: float) -> None:
    """End the process after `seconds` of CPU, or much later if it sleeps. 0 lifts the cap."""
    for timer, alarm, limit in (
        (signal.ITIMER_PROF, signal.SIGPROF, seconds),
        (signal.ITIMER_REAL, signal.SIGALRM, seconds and 30 + 10 * seconds),
    ):
        signal.signal(alarm, signal.SIG_DFL)
        signal.setitimer(timer, limit)


def _cap_memory(size: int) -> None:
    inherited = int(Path("/proc/self/statm").read_text().split()[0]) * mmap.PAGESIZE
    _lower_limit(resource.RLIMIT_AS, inherited + size)


def _lower_limit(kind: int, limit: int) -> None:
    _, hard = resource.getrlimit(kind)
    resource.setrlimit(kind, (limit if hard == resource.RLIM_INFINITY else min(limit, hard), hard))


def _capture_output() -> IO[bytes]:
    printed = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 - open until the child ends
    _lower_limit(resource.RLIMIT_FSIZE, _PRINTED_BYTES)
    os.dup2(printed.fileno(), 1)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    return printed


def _take_output(printed: IO[bytes]) -> bytes:
    heap.libc.fflush(ctypes.c_void_p.in_dll(heap.libc, "stdout"))
    printed.seek(0)
    text = printed.read()
    printed.seek(0)
    printed.truncate()
    return re.sub(rb"base@ = \w+|-(?=nan)", b"", text)
