"""Overlap guards for a small gain: used where they hold already, added where they would pay."""

from hoistery.ir.mirror import Op
from hoistery.legality.verdict import Verdict, tested_values
from hoistery.policy.memory import loop_to_guard
from hoistery.rewrite.context import Context


def secure_if_it_pays(verdict: Verdict, op: Op, context: Context, *, may_guard: bool) -> Verdict:
    """The verdict, once its guards hold at `op`."""
    if not verdict or not verdict.guards:
        return verdict
    if not (missing := context.versions.missing(verdict.guards, op)):
        return verdict
    loop = (
        loop_to_guard(op, tested_values(missing), len(missing), context.facts)
        if may_guard
        else None
    )
    return verdict.unguarded if loop is None else context.secure(verdict, loop)
