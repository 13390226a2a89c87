"""What one call was seen to do, and how two such observations differ."""

import hashlib
from dataclasses import dataclass

import numpy as np

from hoistery.run.inputs import Array

_LARGEST_KEPT = 1 << 20


@dataclass(frozen=True)
class Trap:
    """A call that did not return."""

    reason: str


@dataclass(frozen=True)
class Return:
    """A call that returned. Large outputs are kept as digests."""

    outputs: dict[str, Array | bytes]
    blocks_gained: int
    seconds: float


Observation = Trap | Return


def snapshot(array: Array) -> Array | bytes:
    """`array` in a form in which equal values have equal bytes. All NaNs count as equal."""
    if array.dtype.kind == "b":
        array = np.asarray(array.view(np.uint8) & 1)  # The other bits of an i1 are unspecified.
    elif array.dtype.kind != "i":
        array = array.copy()
        with np.errstate(invalid="ignore"):
            array[np.isnan(array)] = np.nan
    if array.nbytes > _LARGEST_KEPT:
        return hashlib.sha256(repr(array.shape).encode() + array.tobytes()).digest()
    return array


def difference(expected: Return, seen: Observation) -> str | None:
    """How `seen` departs from `expected`, or None where they agree bit for bit."""
    if isinstance(seen, Trap):
        return seen.reason
    for name, wanted in expected.outputs.items():
        if found := _output_difference(wanted, seen.outputs[name]):
            return f"{name} {found}"
    return None


def _output_difference(wanted: Array | bytes, got: Array | bytes) -> str | None:
    if isinstance(wanted, bytes) or isinstance(got, bytes):
        return None if type(wanted) is type(got) and wanted == got else "differs"
    if wanted.shape != got.shape:
        return f"has shape {got.shape}, not {wanted.shape}"
    if wanted.tobytes() == got.tobytes():
        return None
    bits = f"u{wanted.itemsize}"
    first = int(np.argmax(wanted.view(bits) != got.view(bits)))
    place = f"at element {first} " if wanted.ndim else ""
    return f"{place}is {got.flat[first]!s}, not {wanted.flat[first]!s}"
