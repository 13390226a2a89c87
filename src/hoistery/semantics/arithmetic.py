"""What elementwise ops compute, for those where NumPy gives the same bits as any IEEE target.

That leaves out libm, `rsqrt` and `fma`. Arrays are held as `ir.arrays` says.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from hoistery.domains.comparisons import PREDICATES
from hoistery.ir.arrays import Array, dtype_of, wrapped
from hoistery.ir.mirror import Op
from hoistery.ir.types import Type


class NotEvaluatedError(Exception):
    """The op is unknown here, or traps, gives poison or leaves its result to the target."""


def require(condition: object) -> None:
    if not condition:
        raise NotEvaluatedError


def compute(op: Op, operands: Sequence[Array], index_bits: int) -> Array:
    """The result of an elementwise op, for operands that broadcast against each other."""
    name = op.name
    if name == "arith.select":
        return np.where(operands[0] != 0, operands[1], operands[2])
    require(operands and len(op.results) == 1)
    source, target = op.operands[0].type.scalar, op.result.type.scalar
    dtype = dtype_of(target)
    require(dtype is not None)
    if source.is_integer and name in _ON_INTEGERS:
        result = _ON_INTEGERS[name](source.width or index_bits, *operands)
    elif name == "arith.cmpi":
        result = _compare_integers(PREDICATES[op.attr("predicate")], *operands)
    elif name in ("arith.bitcast", "tensor.bitcast"):
        result = operands[0].view(dtype)
    else:
        result = _with_floats(op, operands, source, target)
    result = np.asarray(result).astype(dtype, copy=False)
    return np.asarray(wrapped(result, target.width or index_bits)) if target.is_integer else result


def _unsigned(width: int, a: Array) -> Array:
    bits: Array = a.view(f"u{a.dtype.itemsize}") & ((1 << width) - 1)
    return bits


def _on_unsigned(function: Callable[[Array, Array], Any]) -> Callable[..., Any]:
    return lambda width, a, b: function(_unsigned(width, a), _unsigned(width, b))


def _on_signed(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda _width, *operands: function(*operands)


def _division(function: Callable[[Array, Array], Any], *, signed: bool) -> Callable[..., Any]:
    def divide(width: int, a: Array, b: Array) -> Any:
        require((b != 0).all())
        if not signed:
            return function(_unsigned(width, a), _unsigned(width, b))
        require(not ((a == -(1 << (width - 1))) & (b == -1)).any())
        return function(a, b)

    return divide


def _shift(function: Callable[[Array, Array], Any], *, signed: bool) -> Callable[..., Any]:
    def shift(width: int, a: Array, b: Array) -> Any:
        require(((b >= 0) & (b < width)).all())
        return function(a, b) if signed else function(_unsigned(width, a), _unsigned(width, b))

    return shift


def _ceiling(a: Array, b: Array) -> Any:
    return a // b + (a % b != 0)


_ON_INTEGERS: dict[str, Callable[..., Any]] = {
    "arith.addi": _on_signed(np.add),
    "arith.subi": _on_signed(np.subtract),
    "arith.muli": _on_signed(np.multiply),
    "arith.andi": _on_signed(np.bitwise_and),
    "arith.ori": _on_signed(np.bitwise_or),
    "arith.xori": _on_signed(np.bitwise_xor),
    "arith.minsi": _on_signed(np.minimum),
    "arith.maxsi": _on_signed(np.maximum),
    "arith.minui": _on_unsigned(np.minimum),
    "arith.maxui": _on_unsigned(np.maximum),
    "arith.divsi": _division(lambda a, b: (a - np.fmod(a, b)) // b, signed=True),
    "arith.remsi": _division(np.fmod, signed=True),
    "arith.floordivsi": _division(np.floor_divide, signed=True),
    "arith.ceildivsi": _division(_ceiling, signed=True),
    "arith.divui": _division(np.floor_divide, signed=False),
    "arith.remui": _division(np.remainder, signed=False),
    "arith.ceildivui": _division(_ceiling, signed=False),
    "arith.shli": _shift(np.left_shift, signed=True),
    "arith.shrsi": _shift(np.right_shift, signed=True),
    "arith.shrui": _shift(np.right_shift, signed=False),
    "arith.extsi": _on_signed(np.asarray),
    "arith.trunci": _on_signed(np.asarray),
    "arith.index_cast": _on_signed(np.asarray),
    "arith.extui": _unsigned,
    "arith.index_castui": _unsigned,
    "math.absi": _on_signed(np.abs),
    "math.ctpop": lambda width, a: np.bitwise_count(_unsigned(width, a)),
}


def _compare_integers(predicate: str, a: Array, b: Array) -> Any:
    if predicate[0] == "u":  # Sign extension keeps the unsigned order.
        a, b = (each.view(f"u{each.dtype.itemsize}") for each in (a, b))
    return getattr(operator, predicate[-2:])(a, b)


def _extremum(pick: Callable[[Array, Array], Any], *, keeps_nan: bool) -> Callable[..., Any]:
    """Lowerings differ on zeros of both signs, and on whether a signalling NaN is dropped."""

    def extremum(a: Array, b: Array) -> Any:
        require(not ((a == b) & (np.signbit(a) != np.signbit(b))).any())
        require(keeps_nan or not (np.isnan(a) | np.isnan(b)).any())
        return pick(a, b)

    return extremum


_ON_FLOATS: dict[str, Callable[..., Any]] = {
    "arith.addf": np.add,
    "arith.subf": np.subtract,
    "arith.mulf": np.multiply,
    "arith.divf": np.divide,
    "arith.negf": np.negative,
    "arith.maximumf": _extremum(np.maximum, keeps_nan=True),
    "arith.minimumf": _extremum(np.minimum, keeps_nan=True),
    "arith.maxnumf": _extremum(np.maximum, keeps_nan=False),
    "arith.minnumf": _extremum(np.minimum, keeps_nan=False),
    "arith.extf": np.asarray,
    "arith.truncf": np.asarray,
    "math.sqrt": np.sqrt,
    "math.absf": np.abs,
    "math.copysign": np.copysign,
    "math.floor": np.floor,
    "math.ceil": np.ceil,
    "math.trunc": np.trunc,
    "math.roundeven": np.rint,
}
_COMPUTED = ("f16", "bf16", "f32", "f64")
_SMALLEST_NORMAL_BF16 = 2.0**-126


def _with_floats(op: Op, operands: Sequence[Array], source: Type, target: Type) -> Any:
    require(all(of.is_integer or of.text in _COMPUTED for of in (source, target)))
    require("roundingmode" not in op.attributes and "denormal" not in op.attributes)
    name, a = op.name, operands[0]
    if name in ("arith.sitofp", "arith.uitofp"):
        whole = a if name == "arith.sitofp" else _unsigned(source.width, a)
        require(target.text != "bf16" or source.width <= 24)  # It would be rounded twice.
        return whole.astype(np.float32) if target.text == "bf16" else whole
    require(source.text in _COMPUTED)
    if source.width == 16:  # In f32 the first of the two roundings changes nothing.
        operands = [each.astype(np.float32) for each in operands]
    if name == "arith.cmpf":
        return _compare_floats(op.attr("predicate"), *operands)
    if name in ("arith.fptosi", "arith.fptoui"):
        signed, whole = name == "arith.fptosi", np.trunc(operands[0].astype(np.float64))
        limit = 2.0 ** (target.width - signed)
        require(((whole >= (-limit if signed else 0)) & (whole < limit)).all())
        return whole.astype(np.int64 if signed else np.uint64)
    require(name in _ON_FLOATS)
    result = _ON_FLOATS[name](*operands)
    if target.text == "bf16":  # Some processors flush its subnormals, and f64 is rounded twice.
        subnormal = (result != 0) & (np.abs(result) < _SMALLEST_NORMAL_BF16)
        require(source.width <= 32 and not subnormal.any())
    return result


def _compare_floats(predicate: int, a: Array, b: Array) -> Any:
    """The predicates are: false, six ordered ones, ord, the six unordered, uno, true."""
    unordered = np.isnan(a) | np.isnan(b)
    if predicate in (0, 7, 14, 15):
        return {0: unordered & False, 7: ~unordered, 14: unordered, 15: unordered | True}[predicate]
    holds = getattr(operator, ("eq", "gt", "ge", "lt", "le", "ne")[predicate % 7 - 1])(a, b)
    return holds & ~unordered if predicate < 7 else holds | unordered
