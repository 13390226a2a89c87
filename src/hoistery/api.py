"""Optimising and analysing from Python."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import Any

from hoistery import extensions
from hoistery.analysis.facts import Facts
from hoistery.errors import InputError, Position, UsageError
from hoistery.extensions import Extension
from hoistery.ir import foreign, limits
from hoistery.ir.document import Document
from hoistery.ir.editor import Edit
from hoistery.ir.names import Excerpts
from hoistery.ir.program import Program
from hoistery.ir.reading import read
from hoistery.ir.writing import render
from hoistery.library import Analysis
from hoistery.options import Options
from hoistery.pipeline import room_for_large_programs
from hoistery.report import remarks as reports
from hoistery.report.blame import naming_the_pass
from hoistery.rewrite.remarks import Remark
from hoistery.semantics.registry import Descriptions

FileName = str | os.PathLike[str]
_SUFFIXES = (".mlir", ".mlirbc")


@dataclass(frozen=True)
class Result:
    text: str = field(repr=False)
    """The optimised program."""
    edits: list[Edit] = field(repr=False)
    remarks: list[Remark] = field(repr=False)
    _document: Document = field(repr=False)
    _source: Any = field(repr=False)

    def __str__(self) -> str:
        return self.text

    @cached_property
    def module(self) -> Any:
        """A new module of the library, and in the context, that the input was a module of."""
        if isinstance(self._source, str | bytes | os.PathLike):
            raise UsageError("the input was not a module; parse Result.text with your bindings")
        return foreign.converted(self._document, self._source)

    def explain(self) -> str:
        """What `hoistery explain` prints."""
        shown = filter(reports.Filter().keeps, self.remarks)
        return reports.as_text(shown, Excerpts(self._document).line)


def optimize(
    source: Any,
    options: Options | None = None,
    *,
    declare: FileName | Iterable[FileName] = (),
    load: extensions.Source | Iterable[extensions.Source] = (),
    descriptions: Descriptions | None = None,
    via: str | None = None,
    remarks: bool = True,
) -> Result:
    """Optimise MLIR text, bytecode, a path, or a module of any MLIR bindings or of xDSL.

    The input is left as it is. `declare`, `load` and `via` are the flags of `hoistery opt`.
    Recording remarks takes time, which `remarks=False` saves.
    """
    extension = _extension(load, declare, descriptions)
    document, options = _read(source, via), _checked(options)
    outcome = extension.run(document, options, remarks=remarks)
    with naming_the_pass(document, extension, options):
        text = render(document).decode()
    return Result(text, outcome.edits, outcome.remarks, document, source)


def analyze(
    source: Any,
    options: Options | None = None,
    *,
    declare: FileName | Iterable[FileName] = (),
    load: extensions.Source | Iterable[extensions.Source] = (),
    descriptions: Descriptions | None = None,
    via: str | None = None,
) -> Analysis:
    """The facts about a program, which is given as to `optimize`."""
    extension = _extension(load, declare, descriptions)
    document = _read(source, via)
    document.remember_positions()
    options = extension.all_options(_checked(options))
    with room_for_large_programs():
        return Analysis(Facts(Program(document), extension.all_descriptions(), options))


def _checked(options: Options | None) -> Options:
    if options is None:
        return Options()
    if not isinstance(options, Options) or isinstance(options.passes, str):
        raise UsageError('expected options such as Options(passes=("licm", "promote"))')
    if options.level not in (1, 2):
        raise UsageError("the level is 1 or 2")
    for each in fields(options):
        value = getattr(options, each.name)
        is_count = each.type is int or (each.type == int | None and value is not None)
        if is_count and not (isinstance(value, Integral) and int(value) >= 0):
            raise UsageError(f"{each.name} is a whole number from 0 up, not {value!r}")
    return options


def _extension(load: Any, declare: Any, descriptions: Descriptions | None) -> Extension:
    def several(given: Any) -> Any:
        return [given] if isinstance(given, str | os.PathLike | Extension) else given

    try:
        gathered = extensions.gather(several(load), several(declare))
    except OSError as error:
        raise _unreadable(error) from error
    return gathered | Extension(descriptions.declared) if descriptions else gathered


def _read(source: Any, via: str | None) -> Document:
    # No program is one line that ends like the name of a file.
    is_name = isinstance(source, str) and source.endswith(_SUFFIXES) and "\n" not in source
    if is_name or isinstance(source, os.PathLike):
        path = Path(source)
        try:
            limits.check_size(path.stat().st_size, str(path))
            content, name = path.read_bytes(), str(path)
        except OSError as error:
            raise _unreadable(error) from error
        return read(content, name, allow_unregistered=True, via=via)
    if isinstance(source, str | bytes):
        return read(source, "<string>", allow_unregistered=True, via=via)
    return read(foreign.generic_text(source), "<module>", allow_unregistered=True, via=via)


def _unreadable(error: OSError) -> InputError:
    return InputError(Position(str(error.filename)), error.strerror or str(error))
