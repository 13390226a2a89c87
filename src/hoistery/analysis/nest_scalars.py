"""Which cells in memory are only the scalar variables of a nest."""

from collections.abc import Sequence

from hoistery.analysis.facts import Facts
from hoistery.domains.footprint import Frame
from hoistery.ir.mirror import Op, Value


def is_variable_of(nest: Sequence[Op], frame: Frame, facts: Facts) -> bool:
    """Whether it is a private scalar, and no load outside the nest wants what the nest stores."""
    base = frame.base
    if frame.sizes or not isinstance(base, Value) or not facts.aliases.is_private(base):
        return False
    transfers = {user: facts.describe(user).transfer for user in base.users}
    if any(not transfer and user.name != "memref.dealloc" for user, transfer in transfers.items()):
        return False
    stores = [user for user, transfer in transfers.items() if transfer and transfer.stored]
    loads = (u for u in transfers if u.results and u.ancestor_in(nest[0].block) not in nest)
    return all(any(_feeds(store, load, nest) for store in stores) for load in loads)


def _feeds(store: Op, load: Op, nest: Sequence[Op]) -> bool:
    """Whether `store` runs before `load` on every path, with the nest not in between."""
    reader = load.ancestor_in(store.block)
    if reader is None or not store.is_before(reader):
        return False
    first, last = nest[0].ancestor_in(store.block), nest[-1].ancestor_in(store.block)
    return first is None or last is None or last.is_before(store) or reader.is_before(first)
