"""The exceptions that hoistery raises, and the positions that they point at."""

from typing import NamedTuple


class Position(NamedTuple):
    """A place in a file. Lines and columns count from 1; 0 means that the file has none."""

    file: str
    line: int = 0
    column: int = 0

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


class HoisteryError(Exception):
    """The base of every error that hoistery raises on purpose."""


class InputError(HoisteryError):
    """A mistake in a user's program or declaration file."""

    def __init__(self, position: Position, message: str) -> None:
        super().__init__(position, message)
        self.position = position
        self.message = message

    def __str__(self) -> str:
        return f"{self.position}: error: {self.message}"


class UsageError(HoisteryError):
    """A request that cannot be met as it was made, such as an unknown pass."""


class StaleHandleError(HoisteryError):
    """An op or value was used after it had been erased."""


class InternalError(HoisteryError):
    """A fault of hoistery's own. No output is produced."""
