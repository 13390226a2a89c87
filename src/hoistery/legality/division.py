"""How far out the constants for a division by an invariant may be computed.

Computing them cannot trap unless the divisor is poison. If it may be, the division must be certain
to run after them, and then the original is undefined too.
"""

from hoistery.analysis.facts import Facts
from hoistery.analysis.loops import bound_values, counters_of, known_to_run
from hoistery.analysis.poison import known_not_poison
from hoistery.ir.mirror import Op
from hoistery.legality.lengths import runs_at_least
from hoistery.legality.verdict import YES, No, Reason, Verdict


def may_prepare(division: Op, loops: list[Op], facts: Facts) -> tuple[list[Op], Verdict]:
    """Those of `loops`, innermost first, that the constants may leave; and on what terms."""
    if known_not_poison(division.operands[1], facts, loops[-1]):
        return loops, YES
    certain: list[Op] = []
    verdict: Verdict = YES
    for inner, loop in zip([division, *loops], loops, strict=False):
        counters = counters_of(loop, facts)
        if inner.parent is not loop or not counters or facts.effects.may_stop(loop):
            break
        if not all(v.is_visible_at(loop) for each in certain for v in bound_values(each, facts)):
            break
        certain.append(loop)
        for counter in () if known_to_run(loop, facts) else counters:
            verdict &= runs_at_least(counter, 1, facts)
    if certain:
        return certain, verdict
    detail = "it may not run, and its divisor may be poison"
    return loops, No(Reason.CONDITIONAL, division.parent, detail)
