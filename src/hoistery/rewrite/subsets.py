"""Carrying a part of a tensor through a loop as a value of its own.

Each version of the tensor gets a companion value, which holds the part. A tensor that a loop then
hands on unchanged is no longer carried.
"""

from __future__ import annotations

from collections.abc import Sequence

from hoistery.analysis.facts import Facts
from hoistery.ir.mirror import Op, Value
from hoistery.legality.subsets import Versions
from hoistery.rewrite import carrying, lifting
from hoistery.rewrite.builder import Builder
from hoistery.rewrite.context import Context
from hoistery.rewrite.transfers import can_pad, load_ahead, padded


def carry_part(
    part: list[Op],
    versions: Versions,
    position: int,
    setup: list[Op],
    tests: Sequence[Op],
    context: Context,
) -> None:
    """It is loaded before the loop, after `setup`, and stored back, if the loops `tests` run."""
    loop, store, load = versions.loop, part[0], part[-1]
    before, result = context.before(loop, store), loop.results[position]
    mapping: dict[Value, Value] = {versions.transfers[load].buffer: versions.initial}
    for op in setup:
        before.clone(op, mapping)
    touched = lifting.all_run(tests, before)
    first = load_ahead(load, touched, before, mapping)
    companions = _Companions(part, versions, first, context)
    final = companions.of(result)
    loads = [op for op in part if versions.transfers[op].stored is None]
    contents = {op: companions.of(versions.transfers[op].buffer) for op in loads}

    def store_back(builder: Builder) -> list[Value]:
        stored, target = versions.transfers[store].stored, versions.transfers[store].buffer
        assert stored is not None
        return builder.clone(store, {**mapping, stored: final, target: result}).results

    users = list(result.users)
    (whole,) = lifting.only_if(touched, context.after(loop, store), store_back, [result])
    context.editor.replace_uses(result, whole, users)
    _retire(part, contents, context)
    _stop_carrying([*reversed(versions.values), result], context)


def _retire(part: list[Op], contents: dict[Op, Value], context: Context) -> None:
    """Replace each load by the content that it would give, and each store by its tensor."""
    renamed: dict[Value, Value] = {}
    for op in part:
        transfer = context.facts.describe(op).transfer
        assert transfer is not None
        new = transfer.buffer
        if op in contents:
            content = contents[op]
            while content in renamed:  # What one load gave, a store may have put back.
                content = renamed[content]
            new = renamed[op.result] = padded(context.before(op), transfer, content)
        context.editor.replace(op, [new])


def _stop_carrying(versions: list[Value], context: Context) -> None:
    """Remove the results that can only be one tensor. An inner one may free an outer one."""
    results = [value for value in versions if value.op and value.op.regions]
    while kept := [r for r in results if not carrying.drop_if_unchanged(r, context)]:
        if len(kept) == len(results):
            break
        results = kept


def in_the_way(part: list[Op], versions: Versions, facts: Facts) -> Op | None:
    """An op that cannot be changed as it would have to be."""
    for op in part:
        if not can_pad(versions.transfers[op]):
            return op
    for op in (*part, *(value.op or value.block.parent for value in versions.values)):
        if op not in versions.transfers and op.name not in carrying.LOOPS + carrying.BRANCHES:
            return op
        if skipped := facts.opted_out(op):
            return skipped
    return None


class _Companions:
    """For each version of the tensor, the value that holds its part."""

    def __init__(self, part: list[Op], versions: Versions, first: Value, context: Context) -> None:
        self.members, self.versions, self.context = set(part), versions, context
        self.held = {versions.initial: first}

    def of(self, version: Value) -> Value:
        transfers = self.versions.transfers
        while version.op in transfers and version.op not in self.members:
            version = transfers[version.op].buffer
        if version.op in self.members:
            stored = transfers[version.op].stored
            assert stored is not None
            return stored
        if version not in self.held:
            owner = version.op or version.block.parent
            if owner.name in carrying.LOOPS:
                self._carry(owner, version)
            else:
                ends = [self.of(end) for end in self.context.facts.sources(version) or ()]
                self.held[version] = carrying.merge(owner, ends, self.context)
        return self.held[version]

    def _carry(self, loop: Op, version: Value) -> None:
        described = self.context.facts.describe(loop).loop
        assert described is not None and described.inits is not None
        position = version.index if version.op else described.carried.index(version)
        (argument,), result = carrying.carry(loop, self.of(described.inits[position]), self.context)
        self.held[described.carried[position]], self.held[loop.results[position]] = argument, result
        end = loop.body.terminator
        self.context.editor.set_operand(end, result.index, self.of(end.operands[position]))
