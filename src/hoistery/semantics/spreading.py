"""The operands of a linalg op as NumPy views over its loops, without copies."""

from collections.abc import Iterable, Sequence
from typing import Any

from numpy.lib.stride_tricks import as_strided

from hoistery.domains.affine import AffineMap
from hoistery.domains.linear import Symbol
from hoistery.ir.arrays import Array
from hoistery.semantics.arithmetic import NotEvaluatedError, require


def loop_sizes(maps: Sequence[AffineMap], operands: Sequence[Array]) -> list[int]:
    found = {
        loop: size
        for held, array in zip(maps, operands, strict=True)
        for loop, size in zip(held.selection, array.shape, strict=True)
    }
    require(all(loop in found for loop in range(maps[0].dimensions)))
    return [found[loop] for loop in range(maps[0].dimensions)]


def written_loops(output: AffineMap) -> list[int]:
    """The loops along which each point has a cell of its own."""
    pairs = zip(output.selection, output.results, strict=True)
    require(all(loop is not None or not form.terms for loop, form in pairs))
    return sorted({loop for loop in output.selection if loop is not None})


def over_loops(array: Array, held: AffineMap, sizes: Sequence[int]) -> Array:
    """A view with one dimension for each loop, of size one where the loop makes no difference."""
    strides, shape, origin = [0] * len(sizes), [1] * len(sizes), []
    for form, extent, stride in zip(held.results, array.shape, array.strides, strict=True):
        low = high = form.constant
        for atom, factor in form.terms:
            if not isinstance(atom, Symbol) or atom.position >= len(sizes):
                raise NotEvaluatedError
            shape[atom.position] = sizes[atom.position]
            strides[atom.position] += factor * stride
            reach = factor * (sizes[atom.position] - 1)
            low, high = low + min(reach, 0), high + max(reach, 0)
        require(low >= 0 and high < extent)
        origin.append(slice(form.constant, None))
    # As bits, because the interface that `as_strided` goes through does not know bf16.
    bits = cut_view(array, origin).view(f"u{array.dtype.itemsize}")
    return as_strided(bits, shape, strides).view(array.dtype)


def at_point(spread: Array, fixed: dict[int, int]) -> Array:
    cuts = (
        slice(fixed[loop], fixed[loop] + 1) if loop in fixed and size > 1 else slice(None)
        for loop, size in enumerate(spread.shape)
    )
    return cut_view(spread, cuts)


def cut_view(array: Array, cuts: Iterable[slice]) -> Array:
    """A view, even of an array without dimensions."""
    index: Any = (*cuts, ...)
    view: Array = array[index]
    return view
