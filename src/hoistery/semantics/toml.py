"""TOML whose entries know where they stand, so that a mistake in one can be pointed at."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Collection
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, NoReturn, TypeVar

from hoistery.errors import InputError, Position

_Held = TypeVar("_Held")
_Path = tuple[str | int, ...]
_WORDS = {
    bool: "true or false",
    int: "an integer",
    str: "a string",
    list: "an array",
    dict: "a table",
}
_SYNTAX_ERROR = re.compile(r"(.*) \(at (?:line (\d+), column (\d+)|end of document)\)", re.DOTALL)
_MAX_PROBES = 50


@dataclass(frozen=True)
class Entry:
    file: str
    text: str
    path: _Path
    value: Any

    def get(self, key: str) -> Entry | None:
        return self._child(key) if key in self.of_type(dict) else None

    def __getitem__(self, key: str) -> Entry:
        return self.get(key) or self.fail(f"'{key}' is missing")

    def field(self, key: str, of: type[_Held], default: _Held) -> _Held:
        return entry.of_type(of) if (entry := self.get(key)) else default

    def items(self) -> list[Entry]:
        return [self._child(index) for index in range(len(self.of_type(list)))]

    def of_type(self, of: type[_Held]) -> _Held:
        if type(self.value) is not of:
            self.fail(f"{self._title} must be {_WORDS[of]}")
        return self.value

    def one_of(self, words: Collection[str]) -> str:
        if self.of_type(str) not in words:
            self.fail(f"{self._title} cannot be {self.value!r}; {_advice(self.value, words)}")
        return self.of_type(str)

    def allow_only(self, keys: Collection[str]) -> None:
        for key in self.of_type(dict):
            if key not in keys:
                self[key].fail(f"unknown key {key!r}; {_advice(key, keys)}")

    def fail(self, message: str) -> NoReturn:
        raise InputError(_position(self.file, self.text, self._offset()), message)

    @property
    def _title(self) -> str:
        key = next(part for part in reversed(self.path) if isinstance(part, str))
        return repr(key) if self.path[-1] == key else f"each item of {key!r}"

    def _child(self, key: str | int) -> Entry:
        return Entry(self.file, self.text, (*self.path, key), self.value[key])

    def _offset(self) -> int:
        """tomllib keeps no positions. A key stands where misspelling it makes it disappear."""
        path, offset = self.path, 0
        if path and isinstance(path[-1], int) and isinstance(self.value, dict) and self.value:
            path += (next(iter(self.value)),)
        for length, key in enumerate(path, start=1):
            if isinstance(key, str):
                offset = self._find(key, path[:length], offset)
        return offset

    def _find(self, key: str, path: _Path, start: int) -> int:
        spelling = re.compile(rf"""(["']?)\b{re.escape(key)}(?=\1[ \t]*[.=\]])""")
        for _, found in zip(range(_MAX_PROBES), spelling.finditer(self.text, start), strict=False):
            try:
                held = tomllib.loads(f"{self.text[: found.end()]}_{self.text[found.end() :]}")
                for part in path[:-1]:
                    held = held[part]  # type: ignore[index]
            except (tomllib.TOMLDecodeError, LookupError):
                continue
            if f"{key}_" in held:
                return found.start()
        return start


def parse(source: bytes, file: str) -> Entry:
    try:
        text = source.decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError as error:
        before = error.object[: error.start].decode()
        raise InputError(_position(file, before, len(before)), "the file is not UTF-8") from None
    try:
        return Entry(file, text, (), tomllib.loads(text))
    except RecursionError:
        raise InputError(Position(file, 1, 1), "the file is nested too deeply") from None
    except ValueError as error:
        found = _SYNTAX_ERROR.fullmatch(str(error))
        message, line, column = found.groups() if found else (str(error), "1", "1")
        at = Position(file, int(line), int(column)) if line else _position(file, text, len(text))
        raise InputError(at, message[0].lower() + message[1:]) from None


def _position(file: str, text: str, offset: int) -> Position:
    return Position(file, text.count("\n", 0, offset) + 1, offset - text.rfind("\n", 0, offset))


def _advice(word: str, choices: Collection[str]) -> str:
    if close := get_close_matches(word, choices, 1):
        return f"did you mean {close[0]!r}?"
    return f"the choices are {', '.join(choices)}"
