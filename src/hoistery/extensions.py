"""What users add to hoistery: descriptions of ops, passes and policies."""

from __future__ import annotations

import runpy
import traceback
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from hoistery import pipeline
from hoistery.errors import HoisteryError, InputError, InternalError, Position, UsageError
from hoistery.ir.document import Document
from hoistery.options import Options
from hoistery.pipeline import PASSES, Outcome, Pass
from hoistery.semantics import declarations
from hoistery.semantics.description import Describer
from hoistery.semantics.registry import Descriptions

ENTRY_POINTS = "hoistery.extensions"
VARIABLE = "extension"


@dataclass(frozen=True)
class Extension:
    descriptions: Mapping[str, Describer] = field(default_factory=dict)
    """By op name or pattern, as in a declaration file."""
    passes: Mapping[str, Pass] = field(default_factory=dict)
    options: Mapping[str, Any] = field(default_factory=dict)
    """Fields of `Options` to set, such as `hoisting_policy`."""

    def __or__(self, later: Extension) -> Extension:
        """Both. Where they clash, `later` wins."""
        return Extension(
            {**self.descriptions, **later.descriptions},
            {**self.passes, **later.passes},
            {**self.options, **later.options},
        )

    @property
    def all_passes(self) -> dict[str, Pass]:
        return {**PASSES, **self.passes}

    def all_descriptions(self) -> Descriptions:
        return Descriptions(self.descriptions)

    def all_options(self, options: Options) -> Options:
        if unknown := [name for name in self.options if not hasattr(options, name)]:
            raise UsageError(f"an extension sets '{unknown[0]}', which is no field of Options")
        return replace(options, **self.options)

    def check_pass_names(self, names: Iterable[str]) -> None:
        pipeline.check_pass_names(names, self.all_passes)

    def run(
        self,
        document: Document,
        options: Options,
        *,
        remarks: bool = False,
        on_pass: Callable[[str], None] | None = None,
        after_pass: Callable[[str], None] | None = None,
    ) -> Outcome:
        """Run the pipeline, with these additions."""
        return pipeline.run(
            document,
            self.all_options(options),
            self.all_descriptions(),
            remarks=remarks,
            on_pass=on_pass,
            after_pass=after_pass,
            passes=self.all_passes,
        )


Source = Extension | str | PathLike[str]


def gather(sources: Iterable[Source], declare: Iterable[str | PathLike[str]] = ()) -> Extension:
    """Several extensions as one, with declaration files on top."""
    merged = Extension()
    for source in sources:
        merged |= _answerable(source if isinstance(source, Extension) else load(source))
    return merged | Extension(declarations.load(declare).declared)


def load(source: str | PathLike[str]) -> Extension:
    """From a Python file that defines `extension`, or by the name of an installed entry point.

    Nothing is loaded unasked, so that the output does not depend on what else is installed.
    """
    name = fspath(source)
    found = _from_file(name) if name.endswith(".py") else _from_entry_point(name)
    if not isinstance(found, Extension):
        raise UsageError(f"{name} must give a hoistery.Extension, as in '{VARIABLE} = Extension()'")
    return found


def _from_file(path: str) -> object:
    try:
        return runpy.run_path(path).get(VARIABLE)
    except SyntaxError as error:
        where = Position(error.filename or path, error.lineno or 0, error.offset or 0)
        raise InputError(where, error.msg) from error
    except FileNotFoundError as error:
        raise UsageError(f"{error.filename}: {error.strerror}") from error
    except Exception as error:
        raise _blame(error) from error


def _from_entry_point(name: str) -> object:
    from importlib.metadata import entry_points

    installed = entry_points(group=ENTRY_POINTS)
    if name not in installed.names:
        names = ", ".join(sorted(installed.names)) or "none"
        raise UsageError(f"'{name}' is no .py file and no installed extension (there are: {names})")
    try:
        return installed[name].load()
    except Exception as error:
        raise _blame(error) from error


def _answerable(extension: Extension) -> Extension:
    """The same, but a fault in its code is reported as the user's, at its line."""
    descriptions = {
        name: _blaming(each) if callable(each) else each
        for name, each in extension.descriptions.items()
    }
    passes = {
        name: replace(each, run=_blaming(each.run)) for name, each in extension.passes.items()
    }
    return Extension(descriptions, passes, extension.options)


def _blaming(function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        try:
            return function(*arguments)
        except Exception as error:
            if isinstance(error, HoisteryError) and not isinstance(error, InternalError):
                raise
            raise _blame(error) from error

    return call


def _blame(error: Exception) -> InputError:
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [f for f in frames if not Path(f.filename).is_relative_to(Path(__file__).parent)]
    last = (theirs or frames)[-1]
    where = Position(last.filename, last.lineno or 0, (last.colno or 0) + 1)
    return InputError(where, f"{type(error).__name__}: {error}")
