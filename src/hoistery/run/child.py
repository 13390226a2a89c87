"""Work in a forked process, whose death is a result like any other."""

import faulthandler
import os
import pickle
import resource
import signal
from collections.abc import Callable, Iterator
from typing import IO, NoReturn, TypeVar

from hoistery.run import heap
from hoistery.run.observing import Trap

T = TypeVar("T")

TIMED_OUT = Trap("ran out of time")
_ENDINGS = {
    heap.OUT_OF_MEMORY: Trap("ran out of memory"),
    heap.BAD_FREE: Trap("freed what is no live heap block"),
    heap.OVERRUN: Trap("wrote past the end of a heap block"),
    heap.UNDERRUN: Trap("wrote before the start of a buffer"),
    -signal.SIGPROF: TIMED_OUT,
    -signal.SIGALRM: TIMED_OUT,
    -signal.SIGSEGV: Trap("trapped with SIGSEGV (an overrun, a use after free or a bad address)"),
    -signal.SIGFPE: Trap("trapped with SIGFPE (a bad division)"),
    -signal.SIGABRT: Trap("trapped with SIGABRT (a failed assertion)"),
}


def in_child(work: Callable[[], Iterator[T]]) -> list[T | Trap]:
    """What `work` yields in a forked process, and then a `Trap` if that died."""
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        os.close(reader)
        _serve(work, writer)
    os.close(writer)
    try:
        with os.fdopen(reader, "rb") as pipe:
            messages = list(_receive(pipe))
    except BaseException:
        os.kill(child, signal.SIGKILL)
        raise
    finally:
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    items: list[T | Trap] = []
    for message in messages:
        if message is None:
            return items
        if isinstance(message, Exception):
            raise message
        items.append(message)  # type: ignore[arg-type]
    cause = f"trapped with signal {-status}" if status < 0 else f"exited with status {status}"
    return [*items, _ENDINGS.get(status, Trap(cause))]


def _serve(work: Callable[[], Iterator[object]], writer: int) -> NoReturn:
    """Send each item, and then None or the exception that ended the work."""
    try:
        faulthandler.disable()
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with os.fdopen(writer, "wb") as pipe:
            try:
                for item in work():
                    pickle.dump(item, pipe)
                    pipe.flush()
                pickle.dump(None, pipe)
            except MemoryError:
                os._exit(heap.OUT_OF_MEMORY)
            except Exception as error:
                pickle.dump(error, pipe)
    finally:
        os._exit(0)


def _receive(pipe: IO[bytes]) -> Iterator[object]:
    while True:
        try:
            yield pickle.load(pipe)
        except (EOFError, pickle.UnpicklingError):
            return
