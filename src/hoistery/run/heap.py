"""Memory on which mistakes show: it ends at a guard page, starts as garbage and dies when freed."""

import ctypes
import functools
import mmap
import os
from collections import deque

import numpy as np

from hoistery.run.building import cache_path, compile_llvm
from hoistery.run.inputs import Array

OUT_OF_MEMORY, BAD_FREE, OVERRUN, UNDERRUN = 101, 102, 103, 104
"""The exit statuses with which the heap ends a process."""

_ALIGNMENT = 16
_FENCE = b"\xfd" * 256
_FREED_BLOCKS_KEPT = 1024
libc = ctypes.CDLL(None)
libc.mprotect.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)

# A checked build calls these in place of malloc and free. They live in a library of their own so
# that they are ready before the program's constructors run.
_HOOKS = """
@hoistery_malloc_hook = global ptr null
@hoistery_free_hook = global ptr null

define ptr @hoistery_malloc(i64 %size) {
  %hook = load ptr, ptr @hoistery_malloc_hook
  %block = call ptr %hook(i64 %size)
  ret ptr %block
}

define void @hoistery_free(ptr %block) {
  %hook = load ptr, ptr @hoistery_free_hook
  call void %hook(ptr %block)
  ret void
}

define void @hoistery_soil_stack(i8 %garbage) {
  %stack = alloca [65536 x i8]
  call void @llvm.memset.p0.i64(ptr %stack, i8 %garbage, i64 65536, i1 true)
  ret void
}
"""


@functools.cache
def hooks_library() -> ctypes.CDLL:
    """The library through which checked builds reach a `CheckedHeap`."""
    path = cache_path(".so", _HOOKS)
    if not path.exists():
        compile_llvm(_HOOKS, ("-O0",), path)
    return ctypes.CDLL(str(path), ctypes.RTLD_GLOBAL)


def guarded_bytes(size: int) -> Array:
    """`size` bytes between a fence and a page which traps. They are unmapped with the array."""
    span = -(-(size + len(_FENCE)) // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = mmap.mmap(-1, span + mmap.PAGESIZE, mmap.MAP_PRIVATE)
    memory[span - size - len(_FENCE) : span - size] = _FENCE
    pages = np.frombuffer(memory, np.uint8)
    _forbid(pages.ctypes.data + span, mmap.PAGESIZE)
    return pages[span - size :][:size]


def check_fence(block: Array) -> None:
    """End the process if something was written just before these `guarded_bytes`."""
    if ctypes.string_at(block.ctypes.data - len(_FENCE), len(_FENCE)) != _FENCE:
        os._exit(UNDERRUN)


def _forbid(address: int, size: int) -> None:
    lead = address % mmap.PAGESIZE
    if libc.mprotect(address - lead, size + lead, 0):
        raise MemoryError


class CheckedHeap:
    """Serves the `malloc` and `free` of every checked build in this process."""

    def __init__(self, garbage: int) -> None:
        self._garbage = garbage
        self._live: dict[int, tuple[Array, int]] = {}
        self._returned: set[int] = set()
        self._freed: deque[Array] = deque(maxlen=_FREED_BLOCKS_KEPT)
        self._hooks = {
            "hoistery_malloc_hook": ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_size_t)(
                self._malloc
            ),
            "hoistery_free_hook": ctypes.CFUNCTYPE(None, ctypes.c_void_p)(self._free),
        }
        for name, hook in self._hooks.items():
            address = ctypes.cast(hook, ctypes.c_void_p).value
            ctypes.c_void_p.in_dll(hooks_library(), name).value = address

    @property
    def blocks_held(self) -> int:
        """How many blocks the program has neither freed nor returned."""
        return len(self._live) - len(self._returned)

    def note_returned(self, address: int) -> None:
        """Count the block at `address`, if it is one, as the caller's."""
        if address in self._live:
            self._returned.add(address)

    def soil_stack(self) -> None:
        """Leave garbage where the next call will have its `alloca`s."""
        hooks_library().hoistery_soil_stack(self._garbage)

    def _malloc(self, size: int) -> int:
        try:
            block = guarded_bytes(-(-size // _ALIGNMENT) * _ALIGNMENT)
        except (OSError, MemoryError, OverflowError):
            os._exit(OUT_OF_MEMORY)
        block[:] = self._garbage
        self._live[block.ctypes.data] = block, size
        return block.ctypes.data

    def _free(self, address: int | None) -> None:
        if address is None:
            return
        if address not in self._live:
            os._exit(BAD_FREE)
        block, size = self._live.pop(address)
        self._returned.discard(address)
        if (block[size:] != self._garbage).any():
            os._exit(OVERRUN)
        check_fence(block)
        self._freed.append(block)
        try:
            _forbid(address, block.size)
        except MemoryError:
            os._exit(OUT_OF_MEMORY)
