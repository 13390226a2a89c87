"""Calling a built function through MLIR's C interface, and reading what it leaves behind."""

import ctypes
import math
from typing import Any

import numpy as np

from hoistery.run.heap import guarded_bytes
from hoistery.run.inputs import Array, Buffer, Input, fill, read_arguments
from hoistery.run.signature import CannotCallError, Function, Scalar, Shaped, Type

_WORD = 8


class _IntegerRegister(ctypes.Structure):
    _fields_ = (("bits", ctypes.c_int64),)


class _FloatRegister(ctypes.Structure):
    """Raw bits that travel in a floating-point register: ctypes has no 16-bit floats."""

    _fields_ = (("bits", ctypes.c_double),)


class Call:
    """One call of a function, with arguments made afresh from `line` and `seed`."""

    def __init__(self, function: Function, line: Input, seed: int) -> None:
        self._function = function
        self._arguments = read_arguments(function, line)
        self.storage = self._allocate(np.random.default_rng(seed))
        """The memory behind the buffers, by the number of the argument that owns it."""
        layout = [(f"f{n}", *_field(kind)) for n, kind in enumerate(function.results)]
        self._record = np.zeros((), np.dtype(layout, align=True))
        self._returns_scalar = [type(kind) for kind in function.results] == [Scalar]
        self.c_arguments = [
            self._descriptor(argument) if isinstance(argument, Buffer) else _register(argument)
            for argument in self._arguments
        ]
        if function.results and not self._returns_scalar:
            self.c_arguments.insert(0, ctypes.c_void_p(self._record.ctypes.data))

    def entry_in(self, library: ctypes.CDLL) -> Any:
        """The function in `library`, ready to take `c_arguments`."""
        try:
            entry = library[f"_mlir_ciface_{self._function.name}"]
        except AttributeError:
            raise CannotCallError("the build has no symbol of its name") from None
        entry.restype = _register_type(self._record.dtype[0]) if self._returns_scalar else None
        return entry

    def run(self, library: ctypes.CDLL) -> None:
        returned = self.entry_in(library)(*self.c_arguments)
        if self._returns_scalar:
            ctypes.memmove(self._record.ctypes.data, bytes(returned), self._record.nbytes)

    def returned_blocks(self) -> list[int]:
        """The addresses of the allocations behind the results."""
        results = enumerate(self._function.results)
        return [int(self._record[f"f{n}"][0]) for n, kind in results if isinstance(kind, Shaped)]

    def outputs(self) -> dict[str, Array]:
        """The results and the memrefs' storage. Tensor arguments are the callee's to reuse."""
        outputs = {}
        for number, kind in enumerate(self._function.results):
            field = self._record[f"f{number}"]
            outputs[f"result {number}"] = _view(field, kind) if isinstance(kind, Shaped) else field
        for number, argument in enumerate(self._arguments):
            is_memref = isinstance(argument, Buffer) and not argument.type.is_tensor
            if is_memref and number in self.storage:
                outputs[f"argument {number}"] = self.storage[number]
        return outputs

    def globals_in(self, library: ctypes.CDLL) -> dict[str, Array]:
        """The content of the watched globals."""
        found = {}
        for name, kind in self._function.watched_globals.items():
            size = math.prod(extent or 0 for extent in kind.shape) * kind.element.dtype.itemsize
            content = (ctypes.c_char * size).in_dll(library, name).raw
            found[f"@{name}"] = np.frombuffer(content, kind.element.dtype)
        return found

    def _allocate(self, random: np.random.Generator) -> dict[int, Array]:
        buffers = {n: a for n, a in enumerate(self._arguments) if isinstance(a, Buffer)}
        storage = {}
        for number, buffer in buffers.items():
            if buffer.owner == number:
                count = max(view.end for view in buffers.values() if view.owner == number)
                dtype = buffer.type.element.dtype
                storage[number] = guarded_bytes(count * dtype.itemsize).view(dtype)
                fill(storage[number], buffer, random)
        return storage

    def _descriptor(self, buffer: Buffer) -> Any:
        storage = self.storage[buffer.owner]
        offset = buffer.start if buffer.type.offset is None else buffer.type.offset
        base = storage.ctypes.data + (buffer.start - offset) * storage.itemsize
        fields = (base, base, offset, *buffer.shape, *buffer.strides)
        return (ctypes.c_int64 * len(fields))(*fields)


def _register_type(dtype: np.dtype[Any]) -> type[ctypes.Structure]:
    return _IntegerRegister if dtype.kind in "ib" else _FloatRegister


def _register(scalar: Array) -> Any:
    return _register_type(scalar.dtype).from_buffer_copy(scalar.tobytes().ljust(_WORD, b"\0"))


def _field(kind: Type) -> tuple[np.dtype[Any], tuple[int, ...]]:
    """The type and shape of a result within the record of all results."""
    if isinstance(kind, Scalar):
        return kind.dtype, ()
    return np.dtype(np.int64), (3 + 2 * len(kind.shape),)


def _view(descriptor: Array, kind: Shaped) -> Array:
    """A copy of the cells that a returned memref descriptor points at."""
    _, base, offset, *extents = map(int, descriptor)
    shape, strides = extents[: len(kind.shape)], extents[len(kind.shape) :]
    dtype = kind.element.dtype
    if 0 in shape:
        return np.empty(shape, dtype)
    first = (ctypes.c_char * dtype.itemsize).from_address(base + offset * dtype.itemsize)
    bits = np.frombuffer(memoryview(first), f"u{dtype.itemsize}")
    steps = [stride * dtype.itemsize for stride in strides]
    return np.lib.stride_tricks.as_strided(bits, shape, steps).copy().view(dtype)
