"""What is known of a program's values, as rows of a table."""

from collections.abc import Iterator
from itertools import islice

from hoistery.analysis.accesses import Access, AccessSet
from hoistery.analysis.aliases import Base
from hoistery.analysis.facts import Facts
from hoistery.domains.ranges import IntRange
from hoistery.errors import Position
from hoistery.ir.mirror import Op, Value
from hoistery.ir.names import Names
from hoistery.semantics.description import Kind

Row = tuple[Position, str, str, str]
_MOST_ALIASES = 8


def ranges(functions: list[Op], facts: Facts) -> Iterator[Row]:
    """The integers of which more is known than their type, apart from constants."""
    program, names = facts.program, Names(facts.program)
    for function in functions:
        for op, value in _values(function):
            if value.type.is_integer and facts.constant(value) is None:
                known = facts.ranges.of(value)
                if not known.is_full:
                    yield program.position(op), names.of(value), program.name_of(op), _words(known)


def _words(known: IntRange) -> str:
    if known.umax - known.umin < known.smax - known.smin or known.width == 1:
        return f"{known.umin} to {known.umax}, unsigned"
    return f"{known.smin} to {known.smax}"


def aliases(functions: list[Op], facts: Facts) -> Iterator[Row]:
    """Each memref, the buffer that it is a view of, and the other buffers that may be the same."""
    names = Names(facts.program)

    def name(base: Base) -> str:
        assert isinstance(base, Value | Op)
        return names.of(base) if isinstance(base, Value) else f"@{base.attr('sym_name')}"

    for function in functions:
        memrefs = [(op, value) for op, value in _values(function) if value.type.kind == "memref"]
        wholes = {
            base: Access(Kind.READ, function, base, None, False)
            for base in (facts.aliases.base(value) for _, value in memrefs)
        }
        buffers = AccessSet(facts)
        for whole in wholes.values():
            buffers.add(whole)
        for op, value in memrefs:
            base = facts.aliases.base(value)
            others = islice(buffers.on_other_bases(wholes[base]), _MOST_ALIASES + 1)
            listed = [name(other.base) for other in others]
            listed[_MOST_ALIASES:] = ["..."] * (len(listed) > _MOST_ALIASES)
            overlaps = ", ".join(listed) or "no other"
            yield facts.program.position(op), names.of(value), name(base), overlaps


def _values(function: Op) -> Iterator[tuple[Op, Value]]:
    for op in function.walk():
        yield from ((op, result) for result in op.results)
        yield from ((op, argument) for block in op.blocks() for argument in block.arguments)
