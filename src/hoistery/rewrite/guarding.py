"""Relying on a claim about memory, under overlap guards where they hold already or would pay."""

from collections.abc import Iterable

from hoistery.analysis.accesses import Access
from hoistery.ir.mirror import Op, Value
from hoistery.legality import overlap
from hoistery.legality.verdict import YES, Disjoint, Guard, No, Reason, Verdict
from hoistery.policy.memory import loop_to_guard
from hoistery.rewrite.context import Context


def unthreatened(access: Access, threats: Iterable[Access], start: Op) -> Verdict:
    """Whether none of `threats`, which run after `start`, touches the memory of `access`."""
    verdict: Verdict = YES
    for threat in threats:
        if not (verdict := verdict & overlap.apart(access, threat)):
            return verdict
    # A buffer that is defined later may be another one each time that the threat runs.
    if verdict and not all(side.is_visible_at(start) for side in _sides(verdict.guards)):
        return _unguarded(verdict)
    return verdict


def secure_if_it_pays(verdict: Verdict, op: Op, context: Context, *, may_guard: bool) -> Verdict:
    """The verdict, once its guards hold at `op`."""
    if not verdict or not verdict.guards:
        return verdict
    if not (missing := context.versions.missing(verdict.guards, op)):
        return verdict
    loop = loop_to_guard(op, _sides(missing), len(missing), context.facts) if may_guard else None
    return _unguarded(verdict) if loop is None else context.secure(verdict, loop)


def _sides(guards: Iterable[Guard]) -> list[Value]:
    return [s for g in guards if isinstance(g, Disjoint) for s in g if isinstance(s, Value)]


def _unguarded(verdict: Verdict) -> No:
    otherwise = verdict.otherwise if verdict else verdict
    return No(Reason.MAY_OVERLAP) if otherwise is None else otherwise
