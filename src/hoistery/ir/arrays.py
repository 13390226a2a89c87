"""Constants and resources as NumPy arrays, and back, with as few copies as the bindings allow.

An integer is held sign-extended in the signed type of its size in bytes, so true is -1.
A float that NumPy cannot compute with is held as its bits.
"""

from __future__ import annotations

import io
from functools import cache
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hoistery.ir import types
from hoistery.ir.attributes import Attribute
from hoistery.ir.bindings import ir
from hoistery.ir.program import Program
from hoistery.ir.types import Type

Array = NDArray[Any]

_SMALLEST_RESOURCE = 1024
_ALIGNMENT = 64
# From the bytecode format, which is stable across releases.
_ATTRIBUTE_SECTION, _RESOURCE_SECTION, _ALIGNED = 2, 5, 0x80
_DENSE_OF_FIRST_TYPE = b"\x25\x01"


@cache
def dtype_of(of: Type) -> np.dtype[Any] | None:
    """How the elements of `of` are held. None if they cannot be."""
    scalar = of.scalar
    width = 64 if scalar.kind == "index" else scalar.width
    if not 0 < width <= 64 or not of.is_static or (of.kind == "tensor" and of.layout != "identity"):
        return None
    if (size := (width + 7) // 8) not in (1, 2, 4, 8):
        return None
    if scalar.is_integer:
        return np.dtype((np.int8, np.int16, np.int32, np.int64)[size.bit_length() - 1])
    if scalar.text == "bf16":
        import ml_dtypes

        return np.dtype(ml_dtypes.bfloat16)  # type: ignore[no-any-return]
    if width != 8 * size:
        return None
    held: np.dtype[Any] = np.dtype(f"{'f' if scalar.text in ('f16', 'f32', 'f64') else 'u'}{size}")
    return held


def shape_of(of: Type) -> tuple[int, ...]:
    """Of a static type."""
    return of.shape  # type: ignore[return-value]


def wrapped(integers: Array, width: int) -> Array:
    """The low `width` bits, sign-extended."""
    spare = 8 * integers.dtype.itemsize - width
    return (integers << spare) >> spare if spare else integers


class Literals:
    """Reads and makes the constants of one program."""

    def __init__(self, program: Program) -> None:
        self._tables = program.tables
        self._context = program.document.context
        self._unknown = ir.Location.unknown(self._context)
        self._types: dict[Type, Any] = {}
        self._prefers_resources = False

    def read(self, attribute: Attribute, of: Type) -> Array | None:
        """The elements, not to be written. None for an elided resource or a type not held."""
        if (dtype := dtype_of(of)) is None:
            return None
        native, shape = attribute.native, shape_of(of)
        if native is None:
            native = ir.Attribute.parse(attribute.text, self._context)
        if isinstance(native, ir.IntegerAttr | ir.FloatAttr | ir.BoolAttr):
            native = ir.DenseElementsAttr.get_splat(self._tensor(of), native)
        if isinstance(native, ir.DenseElementsAttr):
            held = self._dense(native, dtype, shape)
        elif attribute.is_resource:
            self._prefers_resources = True
            # How a resource packs narrower elements is up to whoever wrote it.
            whole_bytes = of.scalar.width in (0, 1, 8 * dtype.itemsize)
            data = self._resource_bytes(native) if whole_bytes else None
            if data is None or len(data) != prod(shape) * dtype.itemsize:
                return None
            held = np.frombuffer(data, dtype).reshape(shape)
        else:
            return None
        return wrapped(held, of.scalar.width) if of.scalar.kind == "integer" else held

    def make(self, array: Array, of: Type) -> Attribute:
        """A scalar or a dense constant, or a resource if it is large and others were read."""
        scalar, size = of.scalar, array.dtype.itemsize
        bits = array.astype(np.int64) if scalar.kind == "index" else array.view(f"u{size}")
        narrow = 0 < scalar.width < 8 * size
        bits = bits & ((1 << scalar.width) - 1) if narrow else bits
        tensor = self._tensor(of)
        large = bits.nbytes >= _SMALLEST_RESOURCE and scalar.kind != "index" and not narrow
        if self._prefers_resources and large and not is_splat(bits):
            native = ir.DenseResourceElementsAttr.get_from_buffer(
                _aligned(bits), "hoisted", tensor, _ALIGNMENT, context=self._context
            )
        else:
            native = ir.DenseElementsAttr.get(bits.ravel(), type=tensor, context=self._context)
        return self._tables.attribute(native.get_splat_value() if of is scalar else native)

    def _tensor(self, of: Type) -> Any:
        if of not in self._types:
            text = types.shaped("tensor", of.shape, of.scalar).text
            self._types[of] = ir.Type.parse(text, self._context)
        return self._types[of]

    def _dense(self, native: Any, dtype: np.dtype[Any], shape: tuple[int, ...]) -> Array:
        if not prod(shape):
            return np.empty(shape, dtype)
        try:
            return np.asarray(memoryview(native)).view(dtype).reshape(shape)
        except BufferError:  # The bindings give no view of bf16, f8 or i4.
            section = self._section(native, _ATTRIBUTE_SECTION)
        start = bytes(section[:64]).index(_DENSE_OF_FIRST_TYPE) + len(_DENSE_OF_FIRST_TYPE)
        size, start = _varint(section, start)
        held = np.frombuffer(section[start : start + size], dtype)
        return np.broadcast_to(held[0], shape) if native.is_splat else held.reshape(shape)

    def _resource_bytes(self, native: Any) -> memoryview | None:
        if not (section := self._section(native, _RESOURCE_SECTION)):
            return None
        _alignment, start = _varint(section, 0)
        size, _ = _varint(section, start)
        return section[len(section) - size :]

    def _section(self, native: Any, wanted: int) -> memoryview:
        """A section of the bytecode of a module that holds nothing but this attribute."""
        holder, output = ir.Module.create(self._unknown), io.BytesIO()
        holder.operation.attributes["hoistery.held"] = native
        holder.operation.write_bytecode(output)
        data = output.getbuffer()
        at = bytes(data[:256]).index(0, 5) + 1  # Past the magic number, version and producer.
        while True:
            kind = data[at]
            size, at = _varint(data, at + 1)
            if kind & _ALIGNED:
                alignment, at = _varint(data, at)
                at += -at % alignment
            if kind & ~_ALIGNED == wanted:
                return data[at : at + size]
            at += size


def is_splat(array: Array) -> bool:
    """Whether all elements have the same bits."""
    bits = array.view(f"u{array.dtype.itemsize}")
    if not bits.size:
        return True
    first = bits.flat[0]
    return bool((bits.flat[:16] == first).all() and (bits == first).all())


def _aligned(array: Array) -> Array:
    """A copy in row-major order. MLIR takes a resource's alignment on trust."""
    room = np.empty(array.nbytes + _ALIGNMENT, np.uint8)
    start = -room.ctypes.data % _ALIGNMENT
    flat = room[start : start + array.nbytes].view(array.dtype)
    flat.reshape(array.shape)[...] = array
    return flat


def _varint(data: memoryview, at: int) -> tuple[int, int]:
    """A number, whose first byte has a trailing zero for each further one, and where it ends."""
    if not (length := (data[at] & -data[at]).bit_length()):
        return int.from_bytes(data[at + 1 : at + 9], "little"), at + 9
    return int.from_bytes(data[at : at + length], "little") >> length, at + length
