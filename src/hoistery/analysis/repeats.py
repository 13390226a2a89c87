"""A quick look for the bases on which a walk over memory might find something.

Walks follow only those, and most functions need none. To miss a base loses a gain, and no more.
"""

from hoistery.analysis import bulk
from hoistery.analysis.aliases import Base
from hoistery.analysis.facts import Facts
from hoistery.ir.mirror import Op, Value
from hoistery.semantics.description import Kind

LOADS = (
    "memref.load",
    "affine.load",
    "affine.vector_load",
    "vector.load",
    "vector.maskedload",
    "vector.transfer_read",
)


def reloaded(ops: list[Op], facts: Facts) -> set[Base]:
    """Those that are loaded after some other access, or copied after a fill."""
    found: set[Base] = set()
    touched: set[Base] = set()
    filled: set[Base] = set()
    sources: dict[Base, Base] = {}
    has_blocks = loads_buffers = False
    for op in ops:
        has_blocks |= bool(op.successors)
        if not (accesses := facts.effects.own(op)):
            continue
        first, last = accesses[0].base, accesses[-1].base
        if op.name in LOADS:
            loads_buffers |= op.result.type.kind == "memref"
            if has_blocks or first in touched or facts.aliases.is_immutable(first):
                found.update((first, sources.get(first, first)))
        elif bulk.copied(op, facts):
            sources[last] = first
            found.update([first] if first in filled else [])
        if accesses[-1].modifies and not facts.describe(op).transfer:
            (filled.add if bulk.filled(op, facts) else filled.discard)(last)
        if accesses[-1].kind is not Kind.ALLOCATE:
            touched.add(last)
    return found | touched if loads_buffers else found


def rewritten_alike(ops: list[Op], facts: Facts) -> set[Base]:
    """Those that are given a value which was loaded from them, or written to them not long ago."""
    found: set[Base] = set()
    seen: dict[Base, set[Value]] = {}
    for op in ops:
        value, access = bulk.written(op, facts), facts.effects.own(op)[-1]
        values = seen.setdefault(access.base, set())
        if value in values:
            found.add(access.base)
        if value is not None or facts.describe(op).transfer:
            values.add(value or op.result)
        elif access.modifies and access.must:
            values.clear()
    return found
