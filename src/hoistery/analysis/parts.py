"""The parts into which loads and stores with constant subscripts split a buffer."""

from collections.abc import Hashable

from hoistery.analysis import bulk
from hoistery.analysis.accesses import AccessSet
from hoistery.analysis.facts import Facts
from hoistery.domains.footprint import cells_key, known_to_cover
from hoistery.ir.mirror import Op, Value
from hoistery.ir.types import Type

_MAX_PARTS = 32
Parts = dict[tuple[Hashable, Type], list[Op]]
"""By their cells and by the type that is moved."""


def parts_of(buffer: Value, users: list[Op], facts: Facts) -> Parts | None:
    """The accesses of each part, if any two parts are apart. A fill belongs to all of them."""
    parts: Parts = {}
    taken, fills = AccessSet(facts), []
    for op in users:
        accesses, transfer = facts.effects.own(op), facts.describe(op).transfer
        if len(accesses) != 1 or (cells := accesses[0].footprint) is None:
            return None
        if bulk.filled(op, facts) and known_to_cover(cells, facts.views.of(buffer)):
            fills.append(op)
            continue
        if transfer is None or not transfer.is_whole or any(form.terms for form in cells.forms()):
            return None
        held, layout = (transfer.stored or op.result).type, cells.layout()
        if layout is None or not cells.frame.distinct_cells:
            return None
        if any(form.terms for form in (layout.offset, *layout.strides)):
            return None
        if (key := (cells_key(cells), held)) not in parts:
            if len(parts) == _MAX_PARTS or any(taken.on_same_base(accesses[0])):
                return None
            taken.add(accesses[0])
        parts.setdefault(key, []).append(op)
    return {key: accesses + fills for key, accesses in parts.items()}
