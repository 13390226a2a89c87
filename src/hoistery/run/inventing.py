"""Inputs for a function that comes with none, from its signature and the program's constants.

Nothing tells which integers are sizes, so many of these inputs are undefined for the function;
the comparison sets those aside. Each is an `// ARGS:` line that a user can paste back.
"""

import math
from collections.abc import Sequence
from random import Random

from hoistery.run.inputs import Input, dense_strides, edge_values
from hoistery.run.signature import Function, Scalar, Shaped

_SIZES = (5, 0, 1, 8, 2, 3, 17, 4, 13, 37)
_INPUTS = 120
_FEWEST_INPUTS = 4
_ELEMENT_BUDGET = 1 << 21
_LARGEST_PLAIN_INTEGER = 4096


def invent_inputs(function: Function, constants: Sequence[int], overlap: bool) -> list[Input]:
    """The same varied inputs each time: plain ones of each size first, then ever odder ones."""
    shaped = [kind for kind in function.arguments if isinstance(kind, Shaped)]
    static = [size for kind in shaped for size in kind.shape if size is not None]
    read_back = [*shaped, *function.watched_globals.values()]
    elements = sum(math.prod(size or 1 for size in kind.shape) for kind in read_back)
    count = max(_FEWEST_INPUTS, min(_INPUTS, _ELEMENT_BUDGET // max(elements, 1)))
    overlap = overlap and function.arguments_may_overlap
    inputs = []
    for number in range(count):
        oddness = 0.0 if number < min(len(_SIZES), count // 2) else (0.25, 0.5, 0.8)[number % 3]
        inventor = _Inventor(number, oddness, static, constants)
        inputs.append(inventor.invent(function, overlap))
    return list(dict.fromkeys(inputs))


class _Inventor:
    """Makes one input. Each choice departs from the plain one with probability `oddness`."""

    def __init__(
        self, number: int, oddness: float, static_sizes: list[int], constants: Sequence[int]
    ) -> None:
        self._number = number
        self._random = Random(number)
        self._oddness = oddness
        self._size = _SIZES[number % len(_SIZES)]
        self._sizes = [*_SIZES[:6], *static_sizes]
        self._constants = constants or [0]
        if static_sizes and self._is_odd():
            self._size = self._random.choice(static_sizes)
        self._is_ragged = self._is_odd() and self._is_odd()
        self._has_huge_integer = False

    def invent(self, function: Function, overlap: bool) -> Input:
        tokens = []
        hosts: dict[Scalar, list[int]] = {}
        for position, kind in enumerate(function.arguments):
            if isinstance(kind, Scalar):
                tokens.append(str(self._float(kind) if kind.is_float else self._integer(kind)))
            elif kind.is_tensor or not overlap:
                tokens.append(self._buffer(kind, []))
            else:
                tokens.append(self._buffer(kind, hosts.setdefault(kind.element, [])))
                hosts[kind.element].append(position)
        return Input(" ".join(tokens), may_run_long=self._has_huge_integer)

    def _is_odd(self) -> bool:
        return self._random.random() < self._oddness

    def _float(self, kind: Scalar) -> float:
        if self._is_odd():
            return self._random.choice(edge_values(kind))
        return round(self._random.uniform(-3, 3), 3)

    def _integer(self, kind: Scalar) -> float:
        choose = self._random.choice
        if kind.name == "i1":
            return choose((0, 1))
        if not self._is_odd():
            return self._size
        small = choose((0, 0, 1, 2, 3, 7, -1, self._size - 1, self._size // 2))
        near_constant = choose(self._constants) + choose((-1, 0, 1))
        # An index is mostly a size or a subscript, for which a huge value is undefined.
        edges = [choose(edge_values(kind))] * (1 if kind.name == "index" else 4)
        value = choose([small, small, small, near_constant, *edges])
        self._has_huge_integer |= abs(value) > _LARGEST_PLAIN_INTEGER or value < 0
        return value

    def _buffer(self, kind: Shaped, hosts: list[int]) -> str:
        choose = self._random.choice
        shape = tuple(self._extent() if size is None else size for size in kind.shape)
        token = "x".join(map(str, shape)) or "_"
        if None in (kind.strides or ()) and self._is_odd():
            token += "/" + "x".join(map(str, dense_strides(kind, shape, gap=choose((1, 2)))))
        if hosts and self._is_odd():
            start = choose((0, 0, 1, 2, self._random.randrange(math.prod(shape) + self._size + 1)))
            return f"{token}@{choose(hosts)}+{start}"
        if kind.offset is None and self._is_odd():
            token += "+3"
        if self._is_odd() and self._is_odd():
            return f"{token}!{self._number}"
        if not kind.element.is_float and kind.element.name != "i1" and choose((True, False)):
            return f"{token}[0:{max(self._size, 1)}]"  # Fit to be subscripts.
        return token

    def _extent(self) -> int:
        return self._random.choice(self._sizes) if self._is_ragged else self._size
