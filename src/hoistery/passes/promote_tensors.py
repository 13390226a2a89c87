"""Part of `promote`: a slice, tile or cell of a carried tensor becomes an `iter_arg` of its own.

`legality.subsets` argues for it.
"""

from __future__ import annotations

from hoistery.ir.mirror import Op
from hoistery.legality import subsets
from hoistery.legality.subsets import Versions
from hoistery.legality.verdict import YES, No, Reason, Verdict
from hoistery.policy.hoisting import HoistingPolicy
from hoistery.rewrite import carrying, lifting
from hoistery.rewrite.builder import has_zero
from hoistery.rewrite.context import Context
from hoistery.rewrite.subsets import carry_part, in_the_way
from hoistery.rewrite.transfers import recipe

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
    held = load.result.type
    if blocker := in_the_way(part, versions, facts):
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
    carry_part(part, versions, position, setup, () if wrap else tests, context)
    return YES
