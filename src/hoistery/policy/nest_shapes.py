"""The arrangements of a band of loops that are worth an estimate."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from hoistery.analysis.nest_lanes import can_vectorise, is_reduction
from hoistery.analysis.nests import Loop, Var, band, deepest, height, refs, statements
from hoistery.policy.nest_trips import Typical

_TILES = (64, 256)
_COPIES = (2, 4, 8)
_REGISTERS = (1, 2, 4)  # LLVM takes a vector of any other length apart, lane by lane.
_MAX_UNROLLED = 16


class Shape(NamedTuple):
    """One way to arrange a band."""

    order: tuple[Var, ...]
    vector: Var | None
    jammed: Var | None
    lanes: int
    """How many fill a register."""
    registers: int = 2
    copies: int = 4
    tile: int = 0
    mixed: bool = False
    """Only the reductions are vectors. The other statements find theirs in inner loops."""

    def in_all_sizes(self) -> list[Shape]:
        return [
            self._replace(registers=registers, copies=copies)
            for registers in (_REGISTERS if self.vector and not self.mixed else (1,))
            for copies in (dict.fromkeys((*_COPIES, self.copies)) if self.jammed else (1,))
        ]

    def in_tiles(self) -> list[Shape]:
        return [self._replace(tile=tile) for tile in _TILES if len(self.order) > 1]

    def tile_sizes(self, loop: Loop, typical: Typical) -> dict[Var, int]:
        """For the loops that are long enough to cut. A tile holds whole strips."""
        units = {self.vector: self.lanes * self.registers, self.jammed: self.copies}
        return {
            header.var: max(unit := units.get(header.var, 1), self.tile - self.tile % unit)
            for header in band(loop)
            if typical.extent(header) > 1.5 * self.tile
        }

    def widths(self, loop: Loop) -> list[int]:
        """Those of the strips of the vector or jammed loop, and of its remainders."""
        most = min((gap.constant for gap in loop.gaps if not gap.terms), default=1 << 30)
        lanes = self.lanes
        if loop.var is not self.vector:
            wanted = [min(self.copies, most)]
        elif self.mixed:
            wanted = [lanes] if lanes <= _MAX_UNROLLED else []
        else:
            wanted = [lanes * self.registers, lanes * min(self.registers, 2), lanes]
            wanted += [lanes // 2, lanes // 4]
        return [width for width in dict.fromkeys(wanted) if 1 < width <= most]


def shapes(loop: Loop, lanes: int, *, jam: bool) -> list[Shape]:
    """Each in a size or two, which is enough to judge it by."""
    headers = band(loop)
    variables = tuple(header.var for header in headers)
    stores = [ref for ref, is_store in refs([loop]) if is_store]
    spread = [var for var in variables if any(var in ref.variables for ref in stores)]
    reduced = [var for var in variables if var not in spread]
    vectors = [
        var
        for var in spread[-3:]
        if all(var in ref.variables for ref in stores)
        and all(can_vectorise(statement, var) for statement, _ in statements([loop]))
    ]
    jammable = spread[-3:] + reduced[-1:] if jam else []
    is_leaf = not height(headers[-1].body)
    found: list[Shape] = []
    for vector, jammed in product((*vectors, None), (None, *jammable)):
        if vector and jammed is vector:
            continue
        for order in _orders(variables, reduced, vector, jammed):
            only_unrolls = is_leaf and order[-1] is jammed
            if not only_unrolls and (vector or jammed or order != variables):
                found += _first_sizes(Shape(order, vector, jammed, lanes), loop)
    last, inner = variables[-1], statements(headers[-1].body)
    if jam and any(around and is_reduction(s, last, around[-1].var) for s, around in inner):
        found.append(Shape(variables, last, None, lanes, 1, mixed=True))
    return list(dict.fromkeys(found))


def _orders(
    variables: tuple[Var, ...], reduced: list[Var], vector: Var | None, jammed: Var | None
) -> Iterator[tuple[Var, ...]]:
    """As it is, with a register tile around the reductions, and with the vector innermost."""
    yield variables
    if jammed not in reduced:
        tile = [var for var in (jammed, vector) if var]
        others = [var for var in variables if var not in tile + reduced]
        yield (*others, *tile, *reduced)
        yield (*others, *tile[::-1], *reduced)
    if vector:
        yield (*(var for var in variables if var is not vector), vector)


def _first_sizes(shape: Shape, loop: Loop) -> list[Shape]:
    """Lanes that are loaded one by one want many copies to share them."""
    if (vector := shape.vector) is None:
        return [shape]
    narrow = shape._replace(registers=1)
    if shape.jammed is None:
        return [shape, narrow]
    if all(ref.is_contiguous_in(vector) for ref, _ in refs([loop]) if vector in ref.variables):
        is_register_tile = shape.order[-1] not in (vector, shape.jammed)
        return [shape, shape._replace(tile=_TILES[0])] if is_register_tile else [shape]
    square = narrow._replace(copies=min(shape.lanes, _MAX_UNROLLED), tile=_TILES[0])
    return [shape, narrow._replace(copies=8), square]


def lanes_of_deepest(loop: Loop) -> Var | None:
    """The variable along which the most deeply nested statement stores."""
    statement, around = deepest([loop])
    stores = [ref for ref, is_store in statement.refs if is_store]
    variables = (each.var for each in reversed(around))
    return next((v for v in variables if all(ref.is_contiguous_in(v) for ref in stores)), None)


def is_batch(loop: Loop, lanes: Var) -> bool:
    """Whether its iterations share no cell, so that each had better pack its own."""
    return loop.var is not lanes and all(loop.var in ref.variables for ref, _ in refs([loop]))
