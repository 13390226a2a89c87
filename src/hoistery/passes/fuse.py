"""Pass `fuse`: run neighbouring nests in one, where that saves trips to memory.

Nests are fused from the outermost loop inwards, as deep as no two accesses to a cell change order
(`legality.schedules`). A private temporary that only the fused nest uses then needs one cell, or
one row, for each iteration in flight. Sizes that should be equal and buffers that might overlap
are tested once, before the first nest.

The fused nest stands where the last of its members did, so the earlier ones move down, past ops
with which they have no conflict.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from hoistery.analysis.accesses import may_conflict
from hoistery.analysis.nest_reading import is_root, read_nest
from hoistery.analysis.nests import Array, Loop, Nest, Node, NotANestError, refs
from hoistery.domains.linear import Linear
from hoistery.ir.mirror import Op, Value
from hoistery.legality.schedules import assumptions
from hoistery.legality.verdict import YES, AtLeastZero, No, Reason, Verdict, Yes
from hoistery.policy.fusion import depth_to_fuse, may_be_large
from hoistery.rewrite.context import Context
from hoistery.rewrite.fusion import fusions, shrunk
from hoistery.rewrite.nest_writing import replace_nest, size_of
from hoistery.semantics.description import Kind

_MAX_MEMBERS = 24
_MAX_BETWEEN = 48
_MAX_PAIRS = 2000
_MAX_ATTEMPTS = 1000
_APART = "is not fused with the nest before it"


def run(function: Op, context: Context) -> None:
    fuser = _Fuser(context)
    for op in context.walk(function):
        if fuser.attempts > _MAX_ATTEMPTS:
            return
        if op.regions and not op.erased and fuser.is_candidate(op) and _may_be_large(op):
            fuser.grow_from(op)


def _may_be_large(op: Op) -> bool:
    buffers = [value.type for value in op.operands if value.type.kind == "memref"]
    return not buffers or any(may_be_large(of.shape) for of in buffers)


class _Group(NamedTuple):
    ops: list[Op]
    depths: list[int]
    """How many loops deep each op after the first is fused with those before it."""
    frees: list[Op]


class _Fuser:
    def __init__(self, context: Context) -> None:
        self.context, self.facts = context, context.facts
        self.attempts = 0

    def is_candidate(self, op: Op) -> bool:
        return not (op.skipped or op.results) and is_root(op, self.facts)

    def can_wait(self, free: Op) -> bool:
        return not (
            free.regions or free.results or free.skipped or self.facts.describe(free).pinned
        )

    def grow_from(self, first: Op) -> None:
        group: _Group | None = None
        members, frees, op = [first], [], first
        accesses = None
        for _ in range(_MAX_BETWEEN * _MAX_MEMBERS):
            assert op.next is not None
            op = op.next
            if op.next is None or len(members) == _MAX_MEMBERS or self.facts.effects.may_stop(op):
                break
            if not (own := self.facts.effects.of(op)):
                continue
            accesses = accesses or self.facts.effects.of(first)
            if len(accesses) * len(own) > _MAX_PAIRS:
                break
            if all(access.kind is Kind.FREE for access in own) and self.can_wait(op):
                frees.append(op)
                continue
            shares = not {a.base for a in accesses}.isdisjoint(a.base for a in own)
            if shares and self.is_candidate(op) and (wider := self.extended(group, members, op)):
                group = wider._replace(frees=list(frees))
                members, accesses = group.ops, [*accesses, *own]
            elif any(may_conflict(a, b, self.facts) for a in accesses for b in own):
                break
        if group and not (verdict := self.commit(group)):
            self.context.missed(first, "is not fused with the nests after it", verdict)

    def extended(self, group: _Group | None, members: list[Op], op: Op) -> _Group | None:
        self.attempts += 1
        try:
            nest = read_nest([*members, op], self.facts)
        except NotANestError:
            return None
        if len(nest.nodes) != len(members) + 1 or self.facts.on_accelerator(op):
            return None
        depths = group.depths if group else []
        fused, last = self.fused(nest.nodes[:-1], depths), nest.nodes[-1]
        if fused is None or not isinstance(last, Loop):
            return None
        if not (ways := fusions(fused[0], last)):
            self.context.missed(op, _APART, No(Reason.DEPENDENCE, members[-1]))
            return None

        if not (depth := depth_to_fuse(fused[0], last, len(ways), self.is_private, self.facts)):
            self.context.missed(op, _APART, No(Reason.UNPROFITABLE))
            return None
        return _Group([*members, op], [*depths, depth], [])

    def is_private(self, array: Array) -> bool:
        return array.frame is None or self.facts.aliases.is_private(array.base)

    def fused(self, nodes: Sequence[Node], depths: list[int]) -> tuple[Loop, list[Linear]] | None:
        loop = nodes[0]
        zeros: list[Linear] = []
        for node, depth in zip(nodes[1:], depths, strict=True):
            assert isinstance(loop, Loop) and isinstance(node, Loop)
            loop, more = fusions(loop, node)[depth - 1]
            zeros += more
        return (loop, zeros) if isinstance(loop, Loop) else None

    def contracted(self, loop: Loop, nest: Nest) -> Loop:
        for array in {ref.array: None for ref, stores in refs([loop]) if stores}:
            if self.is_temporary(array, nest):
                assert isinstance(array.base, Value)
                loop = shrunk(loop, array, is_fresh=array.base.block is nest.ops[0].block)
        return loop

    def is_temporary(self, array: Array, nest: Nest) -> bool:
        """Whether only the nest uses it, and always as this array."""
        base, facts = array.base, self.facts
        if not isinstance(base, Value) or not facts.aliases.is_private(base):
            return False
        assert base.op is not None
        summary, whole = (
            facts.effects.inside(base.block.parent),
            facts.effects.own(base.op)[0].whole(),
        )
        return all(
            access.kind is Kind.FREE
            or (
                access.op.ancestor_in(nest.ops[0].block) in nest.ops
                and access.footprint is not None
                and access.footprint.frame is array.frame
            )
            for accesses in (summary.reads, summary.writes)
            for access in accesses.on_same_base(whole)
        )

    def commit(self, group: _Group) -> Verdict:
        context, first, last = self.context, group.ops[0], group.ops[-1]
        nest = read_nest(group.ops, self.facts)
        fused = self.fused(nest.nodes, group.depths)
        assert fused is not None
        loop = self.contracted(fused[0], nest)
        tests = tuple(AtLeastZero(form) for zero in fused[1] for form in (zero, -zero))
        equal = Yes(tests, No(Reason.UNSUPPORTED, last, "its sizes may differ")) if tests else YES
        if not (verdict := assumptions(nest, self.facts) & equal):
            return verdict
        if not context.grow(first, size_of([loop])):
            return No(Reason.OVER_BUDGET)
        if group.frees and context.apply("delay-free", last, "has deallocations moved after it"):
            for free in reversed(group.frees):
                context.editor.move_after(free, last)
        verdict = context.secure(verdict, first, last)
        if verdict and context.apply("fuse", first, f"is fused with {len(group.ops) - 1} more"):
            replace_nest(nest, [loop], context, rows_stay_local=True)
        return verdict
