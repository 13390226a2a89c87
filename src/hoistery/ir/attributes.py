"""Attributes, decoded into Python values on first use so that weights are never copied."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

from hoistery.domains.affine import AffineMap, IntegerSet, map_input
from hoistery.domains.linear import Linear
from hoistery.ir import types
from hoistery.ir.bindings import ir
from hoistery.ir.types import Type

_UNDECODED: Any = object()
_MAX_LISTED_ELEMENTS = 1024


class SymbolName(NamedTuple):
    """A reference to a symbol, through the tables that it is nested in."""

    path: tuple[str, ...]


class Elements(NamedTuple):
    """A dense constant or resource."""

    type: Type
    splat: int | float | None = None
    integers: tuple[int, ...] | None = None
    """The elements of a short integer constant, signed."""


class Attribute:
    """An attribute of the input (`native`), or one that a pass made (`text`).

    `value` is an int, float, bool, str, Type, AffineMap, IntegerSet, SymbolName, Elements, or a
    tuple or dict of those. Unit is True. Any other attribute gives its text.
    """

    __slots__ = ("_value", "native", "text")

    def __init__(self, *, native: Any = None, text: str = "", value: Any = _UNDECODED) -> None:
        self.native = native
        self.text = text
        self._value = value

    @property
    def value(self) -> Any:
        if self._value is _UNDECODED:
            self._value = _decode(self.native)
        return self._value

    @property
    def is_resource(self) -> bool:
        """Whether it names data that is kept apart from the ops, and only once."""
        try:
            ir.DenseResourceElementsAttr(self.native)  # The bindings do not downcast to this.
        except (TypeError, ValueError):
            return False
        return True


@cache
def literal(text: str, value: Any = None) -> Attribute:
    """The attribute that MLIR spells `text`."""
    return Attribute(text=text, value=text if value is None else value)


UNIT = literal("unit", True)


def number(value: int | float, of: Type) -> Attribute:
    """An integer, or a float that its type holds exactly; a splat if `of` is shaped."""
    scalar = of.scalar
    if scalar.kind == "float":
        value = float(value)
        text = f"{value:.17e}"
    else:
        half = 1 << ((scalar.width or 64) - 1)
        value = (int(value) + half) % (2 * half) - half
        text = str(value) if scalar is not types.I1 else "true" if value else "false"
    if of is not scalar:
        return literal(f"dense<{text}> : {of.text}", Elements(of, value))
    return literal(text if of is types.I1 else f"{text} : {of.text}", value)


def array(values: Iterable[int], of: Type = types.I64) -> Attribute:
    """A dense array, such as `array<i64: 1, 2>`."""
    items = tuple(values)
    listed = f": {', '.join(map(str, items))}" if items else ""
    return literal(f"array<{of.text}{listed}>", items)


def segments(*sizes: int) -> Attribute:
    """The `operandSegmentSizes` of an op."""
    return array(sizes, types.I32)


def flags(values: Iterable[bool]) -> Attribute:
    items = tuple(values)
    return literal(f"[{', '.join(str(item).lower() for item in items)}]", items)


def string(text: str) -> Attribute:
    return literal(_quoted(text), text)


def symbol(name: str) -> Attribute:
    return literal(f"@{_quoted(name)}", SymbolName((name,)))


def of_type(held: Type) -> Attribute:
    return literal(held.text, held)


def selection(dimensions: int, chosen: Iterable[int]) -> Attribute:
    """The affine map that picks some of its dimensions."""
    results = tuple(chosen)
    inputs, outputs = (", ".join(f"d{k}" for k in ks) for ks in (range(dimensions), results))
    value = AffineMap(dimensions, 0, tuple(map(map_input, results)))
    return literal(f"affine_map<({inputs}) -> ({outputs})>", value)


def selections(dimensions: int, rows: Iterable[Iterable[int]]) -> Attribute:
    """The `indexing_maps` of a linalg op whose subscripts are all plain loops."""
    maps = [selection(dimensions, row) for row in rows]
    return literal(f"[{', '.join(m.text for m in maps)}]", tuple(m.value for m in maps))


def _quoted(text: str) -> str:
    plain = (chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:02X}" for b in text.encode())
    return f'"{"".join(plain)}"'


def _decode(native: Any) -> Any:
    match native:
        case ir.BoolAttr():
            return -1 if native.value else 0
        case ir.IntegerAttr():
            return _integer(native)
        case ir.FloatAttr():
            return native.value
        case ir.StringAttr():
            return native.value_bytes.decode(errors="surrogateescape")
        case ir.UnitAttr():
            return True
        case ir.DenseI32ArrayAttr() | ir.DenseI64ArrayAttr() | ir.DenseBoolArrayAttr():
            return tuple(native)
        case ir.ArrayAttr():
            return tuple(_decode(native[k]) for k in range(len(native)))
        case ir.DictAttr():
            entries = (native[k] for k in range(len(native)))
            return {entry.name: _decode(entry.attr) for entry in entries}
        case ir.AffineMapAttr():
            return _affine_map(native.value)
        case ir.IntegerSetAttr():
            return _integer_set(native)
        case ir.FlatSymbolRefAttr():
            return SymbolName((native.value,))
        case ir.SymbolRefAttr():
            return SymbolName(tuple(native.value))
        case ir.TypeAttr():
            return types.from_native(native.value)
        case ir.DenseElementsAttr():
            return _elements(native)
        case ir.DenseResourceElementsAttr():
            return Elements(types.from_native(native.type))
    return str(native)


def _integer(native: Any) -> int:
    if getattr(native.type, "width", 64) > 64:
        return int(str(native).partition(" ")[0])
    return int(native.value)


def _elements(native: Any) -> Elements:
    held = types.from_native(native.type)
    if native.is_splat and held.scalar.is_number:
        return Elements(held, _decode(native.get_splat_value()))
    if held.scalar.is_integer and len(native) <= _MAX_LISTED_ELEMENTS:
        text = str(native)
        if '"' not in text:
            words = re.findall(r"-?\d+|true|false", text[: text.index(">")])
            return Elements(
                held, None, tuple(int({"true": -1, "false": 0}.get(w, w)) for w in words)
            )
    return Elements(held)


def _affine_map(native: Any) -> AffineMap:
    divisors: list[Linear] = []

    def form(expression: Any) -> Linear:
        match expression:
            case ir.AffineConstantExpr():
                return Linear(expression.value)
            case ir.AffineDimExpr():
                return map_input(expression.position)
            case ir.AffineSymbolExpr():
                return map_input(native.n_dims + expression.position)
        left, right = form(expression.lhs), form(expression.rhs)
        match expression:
            case ir.AffineAddExpr():
                return left + right
            case ir.AffineMulExpr():
                return left * right
        if right.terms or right.constant <= 0:
            divisors.append(right)
        if isinstance(expression, ir.AffineModExpr):
            return left % right
        return (
            left.ceildiv(right) if isinstance(expression, ir.AffineCeilDivExpr) else left // right
        )

    results = tuple(form(result) for result in native.results)
    return AffineMap(native.n_dims, native.n_symbols, results, tuple(divisors))


def _integer_set(native: Any) -> IntegerSet:
    # The bindings do not open a set, but its constraints read as the results of a map.
    text = str(native)
    as_map = re.sub(
        r" [>=]= 0", "", text.replace("affine_set", "affine_map").replace(" : ", " -> ")
    )
    constraints = _affine_map(ir.Attribute.parse(as_map, native.context).value)
    return IntegerSet(constraints, tuple(sign == "=" for sign in re.findall(r" ([>=])= 0", text)))
