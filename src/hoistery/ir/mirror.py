"""A Python mirror of the IR, with the use lists and order numbers that the bindings lack.

Passes read the mirror and change it through `Editor`. The native module stays as it was parsed
until `commit` brings it up to date, so no pass can touch a dangling native handle.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any

from hoistery.domains.affine import AffineMap
from hoistery.ir.attributes import Attribute
from hoistery.ir.types import Type

_serial = count()
SKIP = "hoistery.skip"


class Value:
    """A result of an op, or an argument of a block."""

    __slots__ = ("handle", "index", "op", "order", "owner", "type", "users")

    def __init__(self, of: Type, owner: Op | Block, index: int, handle: Any = None) -> None:
        self.type = of
        self.owner = owner
        self.op = owner if isinstance(owner, Op) else None
        """The op that defines it, or None for a block argument."""
        self.index = index
        self.users: dict[Op, None] = {}
        """The ops that use it, as an ordered set."""
        self.order: tuple[int] = (next(_serial),)
        self.handle = handle

    def __repr__(self) -> str:
        return f"<value {self.index} of {self.owner!r}: {self.type}>"

    @property
    def block(self) -> Block:
        owner = self.owner
        return owner.block if isinstance(owner, Op) else owner

    def is_inside(self, op: Op) -> bool:
        """Whether it is defined in a region of `op`."""
        return self.block.parent is op or op.contains(self.block.parent)

    def is_visible_at(self, op: Op) -> bool:
        """Whether it is defined before `op`, in the same block or one that encloses it.

        A no does not mean that it comes later: its block may be another that dominates `op`.
        """
        ancestor = op.ancestor_in(self.block)
        return ancestor is not None and (self.op is None or self.op.is_before(ancestor))


class Op:
    __slots__ = (
        "_attributes",
        "block",
        "erased",
        "handle",
        "name",
        "next",
        "operands",
        "previous",
        "rank",
        "regions",
        "results",
        "retouched",
        "skipped",
        "source",
        "successors",
        "template",
    )
    block: Block
    """Unset only for the top module."""

    def __init__(self, name: str, handle: Any, source: Any) -> None:
        self.name = name
        self.operands: list[Value] = []
        self.results: list[Value] = []
        self.regions: tuple[list[Block], ...] = ()
        self.successors: tuple[Block, ...] = ()
        self.previous: Op | None = None
        self.next: Op | None = None
        self.rank = 0.0
        self.erased = False
        self.handle = handle
        """The native op, or None if `commit` has yet to make one."""
        self.template = handle
        """The native op that this one is or copies, if any."""
        self.retouched = False
        """Whether it differs from its template in more than the values of its operands."""
        self.skipped = False
        """Whether it carries the attribute that keeps passes out of it."""
        self.source = source
        """The native op of the input that this one is, or derives from."""
        self._attributes: dict[str, Attribute] | None = None

    def __repr__(self) -> str:
        return f"<{self.name}>"

    @property
    def result(self) -> Value:
        return self.results[0]

    @property
    def parent(self) -> Op:
        return self.block.parent

    @property
    def body(self) -> Block:
        """The first block of the first region."""
        return self.regions[0][0]

    @property
    def attributes(self) -> dict[str, Attribute]:
        """Inherent and discardable alike. Change them through `Editor` only."""
        if self._attributes is None:
            self._attributes = self.block.tables.attributes_of(self.template)
        return self._attributes

    def attr(self, name: str, default: Any = None) -> Any:
        """The decoded value of an attribute: see `Attribute`."""
        attribute = self.attributes.get(name)
        return default if attribute is None else attribute.value

    def operand_groups(self) -> list[list[Value]]:
        """The operands, split by `operandSegmentSizes`."""
        groups, start = [], 0
        for size in self.attr("operandSegmentSizes"):
            groups.append(self.operands[start : start + size])
            start += size
        return groups

    def blocks(self) -> list[Block]:
        return [block for region in self.regions for block in region]

    def walk(self) -> list[Op]:
        """This op and all those inside it, in the order of the text."""
        found = [self]
        _collect(self, found, with_skipped=True)
        return found

    def unskipped(self) -> list[Op]:
        """The ops inside this one in the order of the text, without those that opt out."""
        found: list[Op] = []
        _collect(self, found, with_skipped=False)
        return found

    def inside(self) -> Iterator[Op]:
        """The ops inside this one, lazily. Do not edit them while reading."""
        pending = [block.first for block in reversed(self.blocks())]
        while pending:
            if (op := pending.pop()) is not None:
                yield op
                pending.append(op.next)
                if op.regions:
                    pending += [block.first for block in reversed(op.blocks())]

    def indexing_maps(self) -> tuple[AffineMap, ...] | None:
        """For each operand of a structured linalg op, the map from loops to its indices."""
        maps: tuple[AffineMap, ...] | None = self.attr("indexing_maps")
        return maps or self.block.tables.indexing_maps_of(self)

    def ancestors(self) -> Iterator[Op]:
        """The ops around this one, innermost first."""
        op = self
        while (block := getattr(op, "block", None)) is not None:
            op = block.parent
            yield op

    def contains(self, other: Op) -> bool:
        """Whether `other` is this op or lies inside it."""
        return other is self or self in other.ancestors()

    def ancestor_in(self, block: Block) -> Op | None:
        """This op or the op around it that lies directly in `block`."""
        op = self
        while (own := getattr(op, "block", None)) is not block:
            if own is None:
                return None
            op = own.parent
        return op

    def is_before(self, other: Op) -> bool:
        """The order of two ops in one block."""
        if not self.block.ranked:
            self.block.rerank()
        return self.rank < other.rank

    def captured(self) -> list[Value]:
        """The operands, and the values from outside that the regions use."""
        if not self.regions:
            return self.operands
        ops = self.walk()
        inside = {block for op in ops if op.regions for block in op.blocks()}
        return list({v: None for op in ops for v in op.operands if v.block not in inside})


class Block:
    __slots__ = ("arguments", "first", "handle", "last", "parent", "ranked", "region", "tables")

    def __init__(self, parent: Op, region: list[Block], tables: Any, handle: Any = None) -> None:
        self.parent = parent
        self.region = region
        self.arguments: list[Value] = []
        self.first: Op | None = None
        self.last: Op | None = None
        self.ranked = False
        self.handle = handle
        self.tables = tables

    def __repr__(self) -> str:
        return f"<block of {self.parent!r}>"

    @property
    def ops(self) -> list[Op]:
        """A snapshot, which later edits do not change."""
        ops, op = [], self.first
        while op is not None:
            ops.append(op)
            op = op.next
        return ops

    @property
    def terminator(self) -> Op:
        assert self.last is not None
        return self.last

    def in_order(self, ops: Iterable[Op]) -> list[Op]:
        """Some ops of this block, sorted."""
        if not self.ranked:
            self.rerank()
        return sorted(ops, key=lambda op: op.rank)

    def rerank(self) -> None:
        for rank, op in enumerate(self.ops):
            op.rank = float(rank)
        self.ranked = True

    def link(self, op: Op, before: Op | None) -> None:
        previous = self.last if before is None else before.previous
        op.block, op.previous, op.next = self, previous, before
        if previous is None:
            self.first = op
        else:
            previous.next = op
        if before is None:
            self.last = op
        else:
            before.previous = op
        if self.ranked:
            low = previous.rank if previous else before.rank - 2 if before else 0.0
            high = before.rank if before else low + 2
            # Ops mostly arrive in order, so leave most of the gap after this one.
            op.rank = low + (high - low) / 64
            self.ranked = low < op.rank < high

    def unlink(self, op: Op) -> None:
        if op.previous is None:
            self.first = op.next
        else:
            op.previous.next = op.next
        if op.next is None:
            self.last = op.previous
        else:
            op.next.previous = op.previous


def _collect(parent: Op, found: list[Op], with_skipped: bool) -> None:
    for region in parent.regions:
        for block in region:
            op = block.first
            while op is not None:
                if with_skipped or not op.skipped:
                    found.append(op)
                    if op.regions:
                        _collect(op, found, with_skipped)
                op = op.next


def text_order(a: Op, b: Op) -> bool:
    """Whether `a` comes wholly before `b` in the text. False if either holds the other."""
    around_b = {op.block: op for op in (b, *b.ancestors()) if hasattr(op, "block")}
    inner = None
    while a.block not in around_b:
        inner, a = a.block, a.parent
    other = around_b[a.block]
    if other is not a:
        return a.is_before(other)
    if inner is None or other is b:
        return False
    blocks = a.blocks()
    return any(block in around_b for block in blocks[blocks.index(inner) + 1 :])
