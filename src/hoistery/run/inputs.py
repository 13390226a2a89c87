"""`// ARGS:` and `// BENCH:` lines, and the arguments that they describe."""

import io
import math
import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hoistery.ir.lexical import unescaped
from hoistery.run.signature import CannotCallError, Function, Scalar, Shaped

_LINE = re.compile(
    r'[ \t]*//+\s*(?P<kind>ARGS|BENCH)\s*(?:@(?:"(?P<quoted>[^"]*)"|(?P<name>[^:]+?))\s*)?:'
    r"(?P<tokens>.*?)(?://.*)?"
)
_BUFFER = re.compile(
    r"(?P<shape>_|\d+(?:x\d+)*)(?:/(?P<strides>-?\d+(?:x-?\d+)*))?"
    r"(?:@(?P<inside>\d+))?(?:\+(?P<start>\d+))?(?:\[(?P<low>\S+):(?P<high>\S+)\])?"
    r"(?:!(?P<edges>\d*))?"
)

Array = np.ndarray[Any, np.dtype[Any]]


@dataclass(frozen=True)
class Input:
    """The arguments of one call, one token each."""

    tokens: str
    is_bench: bool = False
    may_run_long: bool = False
    """It holds a huge invented integer, so a slow call is not worth waiting for."""
    number: int = field(default=0, compare=False)
    """The line of the program that gives it, if any."""


@dataclass(frozen=True)
class Buffer:
    """A memref or tensor argument, placed in the storage of the argument numbered `owner`."""

    type: Shaped
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    owner: int
    start: int
    """Elements from the start of the storage to the first of this buffer."""
    bounds: tuple[float, float]
    edge_draw: int | None
    """If half of the cells are to hold edge values, which choice of them."""

    @property
    def end(self) -> int:
        """The elements of storage that it needs."""
        if 0 in self.shape:
            return self.start
        return self.start + _reach(self.shape, self.strides, direction=1) + 1


Argument = Array | Buffer


def given_inputs(text: str, default_function: str) -> dict[str, list[Input]]:
    """The inputs that the comments of `text` give for each function."""
    inputs: dict[str, list[Input]] = {}
    for number, comment in enumerate(io.StringIO(text, newline=None), start=1):
        if match := _LINE.fullmatch(comment.rstrip()):
            name = unescaped(match["quoted"] or match["name"] or "") or default_function
            line = Input(" ".join(match["tokens"].split()), match["kind"] == "BENCH", number=number)
            inputs.setdefault(name, []).append(line)
    return inputs


def read_arguments(function: Function, line: Input) -> list[Argument]:
    """The scalars and the placed buffers that `line` describes."""
    tokens, types = line.tokens.split(), function.arguments
    where = f"`{line.tokens}`" + f" at line {line.number}" * bool(line.number)
    if len(tokens) != len(types):
        raise CannotCallError(f"{where} has {len(tokens)} arguments, not {len(types)}")
    arguments: list[Argument] = []
    for token, kind in zip(tokens, types, strict=True):
        try:
            if isinstance(kind, Scalar):
                arguments.append(_read_scalar(token, kind))
            else:
                arguments.append(_read_buffer(token, kind, arguments))
        except ValueError as error:
            raise CannotCallError(f"`{token}` in {where}: {error}") from None
    return arguments


def _read_scalar(token: str, kind: Scalar) -> Array:
    try:
        value = float(token) if kind.is_float else np.uint64(int(token) % 2**64)
    except ValueError:
        raise ValueError(f"expected a decimal number of type {kind.name}") from None
    with np.errstate(over="ignore"):
        return np.array([value]).astype(kind.dtype)


def _read_buffer(token: str, kind: Shaped, earlier: list[Argument]) -> Buffer:
    if not (spec := _BUFFER.fullmatch(token)):
        raise ValueError("expected a buffer, such as 8x8, _, 8x8[1:9] or 8@0+4")
    shape = _fit("shape", kind.shape, kind.shape if spec["shape"] == "_" else _sizes(spec["shape"]))
    strides = dense_strides(kind, shape)
    if spec["strides"]:
        strides = _fit("strides", kind.strides or strides, _sizes(spec["strides"]))
    owner, start = len(earlier), int(spec["start"] or 0)
    if spec["inside"]:
        host = earlier[int(spec["inside"])] if int(spec["inside"]) < owner else None
        if not isinstance(host, Buffer) or _width(host.type) != _width(kind):
            raise ValueError("a view needs an earlier buffer with elements of its width")
        owner, start = host.owner, host.start + start
    else:
        start += kind.offset or 0
    start = max(start, _reach(shape, strides, direction=-1))
    low, high = (-1, 1) if kind.element.is_float else (0, 2 if kind.element.name == "i1" else 100)
    bounds = float(spec["low"] or low), float(spec["high"] or high)
    if not 0 < bounds[1] - bounds[0] < math.inf:
        raise ValueError("the range of its content must be finite and not empty")
    if not (kind.element.is_float or -(2**63) <= bounds[0] < bounds[1] <= 2**63):
        raise ValueError("the range of its content must fit in 64 bits")
    edge_draw = None if spec["edges"] is None else int(spec["edges"] or 0)
    return Buffer(kind, shape, strides, owner, start, bounds, edge_draw)


def dense_strides(kind: Shaped, shape: tuple[int, ...], gap: int = 0) -> tuple[int, ...]:
    """Row-major strides that obey `kind`, with `gap` added to each that it leaves open."""
    if kind.strides is None:
        return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
    strides = [stride or 0 for stride in kind.strides]
    for axis in reversed(range(len(shape))):
        if kind.strides[axis] is None:
            sizes_and_strides = zip(shape, strides, strict=True)
            strides[axis] = 1 + gap + sum(max(n - 1, 0) * abs(s) for n, s in sizes_and_strides)
    return tuple(strides)


def _reach(shape: tuple[int, ...], strides: tuple[int, ...], direction: int) -> int:
    """How far the cells lie after (1) or before (-1) the first."""
    return sum(max(n - 1, 0) * max(s * direction, 0) for n, s in zip(shape, strides, strict=True))


def _width(kind: Shaped) -> int:
    return kind.element.dtype.itemsize


def _sizes(text: str) -> tuple[int, ...]:
    return tuple(map(int, text.split("x")))


def _fit(
    what: str, wanted: tuple[int | None, ...], given: tuple[int | None, ...]
) -> tuple[int, ...]:
    known = tuple(extent for extent in given if extent is not None)
    if len(known) != len(wanted) or any(
        w not in (None, g) for w, g in zip(wanted, known, strict=True)
    ):
        pattern = "x".join("?" if extent is None else str(extent) for extent in wanted)
        raise ValueError(f"the type needs the {what} {pattern or '_'}")
    return known


def edge_values(kind: Scalar) -> list[float] | list[int]:
    """The values of a type on which arithmetic most often goes wrong."""
    if kind.is_float:
        return [math.nan, -0.0, 0.0, math.inf, -math.inf, 1.0, -1.0, 3e38, 1e-40]
    if kind.name == "i1":
        return [0, 1]
    top = 2 ** (8 * kind.dtype.itemsize - 1)
    return [-top, -1, top - 1, 0, 1, 1 - top, top - 2, top // 2, -2, -7]


def fill(storage: Array, buffer: Buffer, random: np.random.Generator) -> None:
    """Give `storage` the random content that `buffer` asks for."""
    low, high = buffer.bounds
    if buffer.type.element.is_float:
        storage[:] = random.uniform(low, high, storage.size)
    else:
        storage[:] = random.integers(math.floor(low), math.ceil(high), storage.size)
    if buffer.edge_draw is not None:
        random = np.random.default_rng([buffer.edge_draw, int(random.integers(2**32))])
        chosen = random.random(storage.size) < 0.5
        with np.errstate(over="ignore"):
            storage[chosen] = random.choice(edge_values(buffer.type.element), int(chosen.sum()))
