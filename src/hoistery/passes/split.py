"""Pass `split`: cut a loop where its tests flip, so that the interior has none.

The iterations keep their order. Only the interior is changed, and `legality.splitting` argues that
its tests are settled there. The loops before and after it keep their tests, so they are right for
any cut. A whole copy runs instead in a row at the edge, or if a number is too large.
A nest is split once, at its innermost long loop that has something to gain.
"""

from __future__ import annotations

from itertools import islice

from hoistery.analysis.choices import Choice, choices, clamped
from hoistery.analysis.choosers import BRANCHES, CHOOSERS, choosers_in
from hoistery.analysis.expansion import Expansion
from hoistery.analysis.loops import counters_of
from hoistery.domains.linear import Linear
from hoistery.ir.mirror import Op, Value
from hoistery.legality.lengths import runs_at_least
from hoistery.legality.splitting import Interior, may_cut
from hoistery.legality.verdict import No, Reason
from hoistery.policy.splitting import LOOPS, MAX_LEVELS, SplittingPolicy
from hoistery.rewrite.context import Context
from hoistery.rewrite.interiors import Cut, cut_out
from hoistery.rewrite.pieces import BORDER
from hoistery.semantics import integers

_MAX_OPS = 400
_STAYS = "stays in the interior of the loop"


def run(function: Op, context: Context) -> None:
    wanted = {*CHOOSERS, *BRANCHES}
    if context.program.names.isdisjoint(wanted) or context.program.names.isdisjoint(LOOPS):
        return
    ops, near = context.walk(function), {}
    for op in ops:
        if op.name in wanted:
            near.update(dict.fromkeys(islice(op.ancestors(), 2 * MAX_LEVELS)))
    done: set[Op] = set()
    for loop in reversed([op for op in ops if op.name in LOOPS and op in near]):
        if loop not in done and not loop.erased and _split(loop, context):
            done.update(loop.ancestors())


def _split(loop: Op, context: Context) -> bool:
    facts, body = context.facts, list(islice(loop.inside(), _MAX_OPS))
    if len(body) == _MAX_OPS or not may_cut(loop, body, facts) or _is_split(loop, body):
        return False
    policy = SplittingPolicy(loop, body, facts)
    if not policy.is_long() or (cut := _plan(loop, body, policy, context)) is None:
        return False
    if not context.grow(loop, 3 * len(body)):
        context.missed(next(iter(cut.settled)), _STAYS, No(Reason.OVER_BUDGET), loop)
        return False
    # If its length cannot be tested, it is more often long than not.
    if enough := policy.length_to_test(cut.settled):
        context.secure(runs_at_least(cut.interior.counter, enough, facts), loop)
    if not context.apply("interior", loop, "split, so that its interior has fewer tests"):
        return False
    cut_out(cut, context)
    return True


def _is_split(loop: Op, body: list[Op]) -> bool:
    nest = (*islice(loop.ancestors(), MAX_LEVELS), loop, *body)
    return any(op.name in LOOPS and BORDER in op.attributes for op in nest)


def _plan(loop: Op, body: list[Op], policy: SplittingPolicy, context: Context) -> Cut | None:
    """Narrows the interior by each choice in turn, to where it goes its usual way."""
    facts = context.facts
    counter = counters_of(loop, facts)[-1]
    interior = Interior(loop, counter, policy.windows(), facts, 1 << (facts.options.index_bits - 4))
    choosers, logic = choosers_in(loop, body, facts)
    cut = Cut(interior, {}, {}, logic)
    clamps: dict[Value, Linear] = {}
    for op, hint in choosers.items():
        expansion = Expansion(facts, clamps)
        found = choices(op, expansion, facts)
        if not found or (choice := policy.usual_choice(op, found, hint)) is None:
            continue
        if policy.is_for_the_loop_around(choice):
            return None
        if not policy.is_worth_settling(op, choice):
            continue
        parts = clamped(op, facts)
        result = expansion.of(parts[choice.pick]) if parts else None
        if not (verdict := interior.narrow(choice.constraints, expansion)):
            if any(form.coefficient(counter.variable) for form in choice.constraints):
                context.missed(op, _STAYS, verdict, loop)
            continue
        cut.settled[op] = choice
        if result is not None:
            clamps[op.result] = result
        # What is known of the clamps holds only in the interior.
        if not clamps and (other := _opposite(op, choice, found)):
            cut.opposites[op] = other
    if not any(form.coefficient(counter.variable) for form in interior.constraints):
        return None
    _face_up(cut)
    return cut


def _opposite(op: Op, choice: Choice, found: list[Choice]) -> Choice | None:
    if integers.MNEMONICS.get(op.name) != "cmpi" or len(found) != 2:
        return None
    other = found[1] if choice is found[0] else found[0]
    return other if len(other.constraints) == 1 else None


def _face_up(cut: Cut) -> None:
    """A lone test is settled on both sides of the cut, if the interior is the later side."""
    if len(cut.settled) == 1 and cut.opposites:
        ((op, choice),), (other,) = cut.settled.items(), cut.opposites.values()
        is_sharp = tuple(cut.interior.constraints) == choice.constraints
        if is_sharp and other.constraints[0].coefficient(cut.interior.counter.variable) > 0:
            cut.settled[op], cut.opposites[op] = other, choice
            cut.interior.constraints = dict.fromkeys(other.constraints)
