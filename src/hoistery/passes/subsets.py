"""Part of `promote`: a slice, tile or cell of a carried tensor becomes an `iter_arg` of its own.

`legality.subsets` argues for it. Each version of the tensor gets a companion value, which holds
the part. A tensor that a loop then hands on unchanged is no longer carried.
"""

from __future__ import annotations

from hoistery.analysis.facts import Facts
from hoistery.ir.mirror import Op, Value
from hoistery.legality import subsets
from hoistery.legality.subsets import Versions
from hoistery.legality.verdict import YES, No, Reason, Verdict
from hoistery.policy.hoisting import HoistingPolicy
from hoistery.rewrite import carrying, lifting
from hoistery.rewrite.builder import Builder, has_zero
from hoistery.rewrite.context import Context
from hoistery.rewrite.transfers import can_pad, load_ahead, padded, recipe

_MAX_PER_LOOP = 64
_STAYS = "updates the tensor in each iteration"


def promote_parts(loop: Op, context: Context, policy: HoistingPolicy) -> None:
    """A new `iter_arg` comes last, so a part of a part is found in the same sweep."""
    position, room = 0, _MAX_PER_LOOP
    while position < len(loop.results) and room:
        is_tensor = loop.results[position].type.kind == "tensor"
        if is_tensor and _promote_one(loop, position, context, policy):
            room -= 1
        else:
            position += 1


def _promote_one(loop: Op, position: int, context: Context, policy: HoistingPolicy) -> bool:
    facts = context.facts
    versions = subsets.versions_of(loop, position, facts)
    if isinstance(versions, No):
        yielded = loop.body.terminator.operands[position].op
        if yielded is not None and facts.describe(yielded).transfer:
            context.missed(yielded, _STAYS, versions, loop)
        return False
    for part in subsets.parts_of(versions, facts):
        if verdict := _promote(part, versions, position, context, policy):
            return True
        context.missed(part[0], _STAYS, verdict, loop)
    return False


def _promote(
    part: list[Op], versions: Versions, position: int, context: Context, policy: HoistingPolicy
) -> Verdict:
    facts, loop, store, load = context.facts, versions.loop, part[0], part[-1]
    verdict, tests = subsets.may_carry(part, versions, facts)
    if not verdict:
        return verdict
    held, stored = load.result.type, versions.transfers[store].stored
    if blocker := _in_the_way(part, versions, facts):
        return No(Reason.UNSUPPORTED, blocker)
    if objection := policy.objection_to_carrying(held, part):
        return No(Reason.UNPROFITABLE, None, objection)
    # With no value to stand in for the part, the whole loop goes under the test.
    wrap = bool(tests) and not has_zero(held)
    if wrap and lifting.distinct_loops(tests, facts, loop):
        return No(Reason.MAY_NOT_RUN, tests[-1])
    needed = [v for v in store.operands[1:] + load.operands if v not in versions.values]
    if (setup := recipe(needed, loop, facts)) is None:
        return No(Reason.UNSUPPORTED, store)
    if not context.apply("subset", store, "is kept in a value while the loop runs", loop):
        return No(Reason.OVER_BUDGET)
    if wrap:
        carrying.wrap_in_run_test(loop, context)
    before, result = context.before(loop, store), loop.results[position]
    mapping: dict[Value, Value] = {versions.transfers[load].buffer: versions.initial}
    for op in setup:
        before.clone(op, mapping)
    touched = None if wrap else lifting.all_run(tests, before)
    first = load_ahead(load, touched, before, mapping)
    companions = _Companions(part, versions, first, context)
    final = companions.of(result)
    loads = [op for op in part if versions.transfers[op].stored is None]
    contents = {op: companions.of(versions.transfers[op].buffer) for op in loads}

    def store_back(builder: Builder) -> list[Value]:
        assert stored is not None
        target = versions.transfers[store].buffer
        return builder.clone(store, {**mapping, stored: final, target: result}).results

    users = list(result.users)
    (whole,) = lifting.only_if(touched, context.after(loop, store), store_back, [result])
    context.editor.replace_uses(result, whole, users)
    _retire(part, contents, context)
    _stop_carrying([*reversed(versions.values), result], context)
    return YES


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


def _in_the_way(part: list[Op], versions: Versions, facts: Facts) -> Op | None:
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
