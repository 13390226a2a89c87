"""One line on a terminal that says what long work is being done."""

import shutil
import sys
import time
from typing import Self

from hoistery.cli import supervisor

_PATIENCE_SECONDS = 1.0
_ERASE_LINE = "\r\033[K"


class Progress:
    """Silent for short work and in pipes. Leaves no trace on the screen when it ends."""

    def __init__(self) -> None:
        self._started = time.monotonic()
        self._shown = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.clear()

    def step(self, activity: str, *, blamed_file: str = "") -> None:
        supervisor.note(activity, blamed_file=blamed_file)
        seconds = time.monotonic() - self._started
        if seconds > _PATIENCE_SECONDS and sys.stderr.isatty():
            line = f"hoistery: {activity} ({seconds:.0f} s)"
            width = shutil.get_terminal_size().columns - 1
            print(_ERASE_LINE + line[:width], end="", file=sys.stderr, flush=True)
            self._shown = True

    def clear(self) -> None:
        """Make room for other output."""
        if self._shown:
            print(_ERASE_LINE, end="", file=sys.stderr, flush=True)
            self._shown = False
