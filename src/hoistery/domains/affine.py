"""Affine maps and integer sets, as linear forms over numbered inputs."""

from collections.abc import Sequence
from typing import NamedTuple

from hoistery.domains.linear import Atom, Linear, Symbol


def map_input(position: int) -> Linear:
    return Linear.of(Symbol("input", position))


class AffineMap(NamedTuple):
    """Inputs are numbered through the dimensions and then the symbols."""

    dimensions: int
    symbols: int
    results: tuple[Linear, ...]
    divisors: tuple[Linear, ...] = ()
    """The divisors that must be positive for the map to be defined, other than evident ones."""

    def apply(self, inputs: Sequence[Atom]) -> tuple[Linear, ...]:
        return apply(self.results, inputs) if inputs else self.results

    @property
    def selection(self) -> tuple[int | None, ...]:
        """For each result the input that it is, or None where it is anything else."""
        atoms = [result.atom for result in self.results]
        return tuple([atom.position if isinstance(atom, Symbol) else None for atom in atoms])

    @property
    def is_permutation(self) -> bool:
        chosen = self.selection
        return None not in chosen and len(set(chosen)) == len(chosen) == self.dimensions


class IntegerSet(NamedTuple):
    """The inputs where each result of `constraints` is zero or, if no equality, at least zero."""

    constraints: AffineMap
    equalities: tuple[bool, ...]


def apply(forms: Sequence[Linear], inputs: Sequence[Atom]) -> tuple[Linear, ...]:
    def replace(symbol: Symbol) -> Linear:
        return Linear.of(inputs[symbol.position])

    return tuple([form.substitute(replace) for form in forms])
