"""Turn a crash in native code into a message that says what was being done.

The known ways to crash MLIR are refused beforehand, but its thousands of verifiers and folders
have others, and no process can catch its own segfault. So the program forks at its start. The
child does the work and notes each step in shared memory. The parent only waits.
"""

import mmap
import os
import signal
import threading
from types import FrameType

from hoistery.errors import HoisteryError, InputError, InternalError, Position

_STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_notes = mmap.mmap(-1, mmap.PAGESIZE)


def note(activity: str, *, blamed_file: str = "") -> None:
    """Record what is about to be done, and which file is at fault if that crashes."""
    record = f"{activity}\0{blamed_file}".encode(errors="replace")[: len(_notes) - 2]
    _notes[: len(record) + 2] = record + b"\0\0"


def watch() -> HoisteryError | None:
    """Return None in the child. The parent exits as the child did, or returns its crash."""
    lifeline, held_by_parent = os.pipe()
    stops = [stop for stop in _STOPS if signal.getsignal(stop) != signal.SIG_IGN]
    signal.pthread_sigmask(signal.SIG_BLOCK, stops)  # Until both sides have their handlers.
    child = os.fork()
    if not child:
        os.close(held_by_parent)
        threading.Thread(target=_stop_with_parent, args=[lifeline], daemon=True).start()
    for stop in stops:
        signal.signal(stop, (lambda number, _: os.kill(child, number)) if child else _interrupt)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, stops)
    if not child:
        return None
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if status >= 0 or -status in _STOPS:
        os._exit(status if status >= 0 else 128 - status)
    return _crash(signal.Signals(-status))


def _interrupt(_number: int, _frame: FrameType | None) -> None:
    # Ctrl-C arrives twice, from the terminal and from the parent. Clean-up must not be cut short.
    for stop in _STOPS:
        signal.signal(stop, lambda *_: None)
    raise KeyboardInterrupt


def _stop_with_parent(lifeline: int) -> None:
    os.read(lifeline, 1)
    os.kill(os.getpid(), signal.SIGTERM)


def _crash(cause: signal.Signals) -> HoisteryError:
    activity, blamed_file, *_ = _notes[:].decode(errors="replace").split("\0")
    during = f" while {activity}" if activity else ""
    if cause == signal.SIGKILL:
        return HoisteryError(f"killed{during}, perhaps for want of memory")
    if blamed_file:
        message = f"MLIR's own parser or verifier cannot handle this input ({cause.name})"
        return InputError(Position(blamed_file), message)
    return InternalError(f"{cause.name}{during}\nnote: the same command and input reproduce it")
