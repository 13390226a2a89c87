"""The public functions of a program and their types, as mlir-opt prints them."""

import functools
import re
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from hoistery.errors import HoisteryError
from hoistery.ir.lexical import item_bounds, unescaped
from hoistery.run.toolchain import run_tool

_DTYPES = {"i1": "?", "index": "i8", "f16": "f2", "f32": "f4", "f64": "f8"}
_DTYPES |= {f"{sign}i{8 * size}": f"i{size}" for sign in ("", "s", "u") for size in (1, 2, 4, 8)}
_ELEMENTS = (*_DTYPES, "bf16")
_FUNCTION = re.compile(
    r'^  "func\.func"\(\) <\{(?P<attributes>.*?)function_type = (?P<type>\(.*?), '
    r'(?:no_inline, )?(?:res_attrs = .*, )?sym_name = "(?P<name>[^"]*)"'
    r'(?:, sym_visibility = "public")?\}>',
    re.MULTILINE,
)
_PUBLIC_GLOBAL = re.compile(
    r'^  "memref\.global"\(\) <\{(?:alignment = [^,]*, )?initial_value\b.*?, '
    r'sym_name = "(?P<name>[^"]*)"(?:, sym_visibility = "public")?, '
    rf"type = (?P<type>memref<(?:\d+x)*(?:{'|'.join(_ELEMENTS)})>)",
    re.MULTILINE,
)
_SHAPED = re.compile(
    r"(?P<kind>memref|tensor)<(?P<shape>(?:[\d?]+x)*)(?P<element>\w+)"
    r"(?:, strided<\[(?P<strides>[-\d?, ]*)\](?:, offset: (?P<offset>[\d?]+))?>)?(?:, \d+ : i64)?>"
)
_PROMISES_NO_OVERLAP = re.compile(r'"memref\.distinct_objects"|to_tensor".*\brestrict\b')

Extent = int | None
"""A size, stride or offset; None where it is known only at run time."""


class CannotCallError(HoisteryError):
    """A type or an argument line for which no call can be made."""


@dataclass(frozen=True)
class Scalar:
    """An integer or floating-point type."""

    name: str

    @property
    def is_float(self) -> bool:
        return "f" in self.name

    @property
    def dtype(self) -> np.dtype[Any]:
        if self.name == "bf16":
            import ml_dtypes  # Slow to import, and seldom needed.

            bfloat16: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
            return bfloat16
        return np.dtype(_DTYPES[self.name])


@dataclass(frozen=True)
class Shaped:
    """A memref or tensor type. `strides` is None for the identity layout."""

    element: Scalar
    shape: tuple[Extent, ...]
    strides: tuple[Extent, ...] | None
    offset: Extent
    is_tensor: bool


Type = Scalar | Shaped


@dataclass(frozen=True)
class Function:
    """A public function. Its types are read on demand, as some cannot be passed."""

    name: str
    type: str
    arguments_may_overlap: bool
    watched_globals: dict[str, Shaped] = field(default_factory=dict, compare=False)
    """The globals that count among the outputs of a call."""

    @functools.cached_property
    def arguments(self) -> list[Type]:
        return _read_types(self.type)

    @functools.cached_property
    def results(self) -> list[Type]:
        text = self.type.encode()
        results = text[item_bounds(text, 0)[-1] :].decode().removeprefix(" -> ")
        return _read_types(results if results.startswith("(") else f"({results})")


@dataclass(frozen=True)
class Outline:
    """What must be known of a program to build it and call it."""

    functions: dict[str, Function]
    public_globals: dict[str, Shaped]
    """Those that are defined here and are not constant."""
    has_tensors: bool
    has_deallocs: bool
    integer_constants: tuple[int, ...]


@functools.lru_cache(maxsize=16)
def outline(text: str) -> Outline:
    """The outline of the MLIR program `text`."""
    flags = (
        "--mlir-print-op-generic --mlir-print-local-scope --mlir-elide-elementsattrs-if-larger=1"
    )
    generic = run_tool("mlir-opt", *flags.split(), text=text)
    may_overlap = not _PROMISES_NO_OVERLAP.search(generic)
    functions = [
        Function(
            unescaped(f["name"]), f["type"], may_overlap and "llvm.noalias" not in f["attributes"]
        )
        for f in _FUNCTION.finditer(generic)
    ]
    constants = re.findall(r'"arith\.constant"\(\) <\{value = (-?\d+) : i', generic)
    return Outline(
        functions={function.name: function for function in functions},
        public_globals={
            unescaped(name): _read_shaped(kind) for name, kind in _PUBLIC_GLOBAL.findall(generic)
        },
        # The literal of a global or an attribute has a tensor type but needs no bufferization.
        has_tensors="tensor<" in re.sub(r"dense\w*<[^>]*> : tensor<", "", generic),
        has_deallocs='"memref.dealloc"' in generic,
        integer_constants=tuple(sorted(set(map(int, constants)))),
    )


def _read_types(text: str) -> list[Type]:
    """The list in brackets that `text` starts with."""
    listed = text.encode()
    items = (listed[start : end - 1].strip() for start, end in pairwise(item_bounds(listed, 0)))
    return [_read_type(item.decode()) for item in items if item]


def _read_type(text: str) -> Type:
    return Scalar(text) if text in _ELEMENTS else _read_shaped(text)


def _read_shaped(text: str) -> Shaped:
    shaped = _SHAPED.fullmatch(text)
    if not shaped or shaped["element"] not in _ELEMENTS:
        raise CannotCallError(f"values of type {text} cannot be passed or returned")
    return Shaped(
        element=Scalar(shaped["element"]),
        shape=_read_extents(shaped["shape"]),
        strides=None if shaped["strides"] is None else _read_extents(shaped["strides"]),
        offset=_read_extents(shaped["offset"] or "0")[0],
        is_tensor=shaped["kind"] == "tensor",
    )


def _read_extents(text: str) -> tuple[Extent, ...]:
    return tuple(None if word == "?" else int(word) for word in re.findall(r"-?\d+|\?", text))
