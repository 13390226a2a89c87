"""The rules of `motion` and `inits`, asked of a single op from outside a pass."""

from hoistery.analysis.effects import Summary
from hoistery.analysis.facts import Facts
from hoistery.analysis.loop_walk import Level, LoopWalk
from hoistery.ir.mirror import Op
from hoistery.legality import inits, motion
from hoistery.legality.verdict import No, Reason, Verdict
from hoistery.semantics.description import Kind


class _Alone(Level):
    """As if `op` were the whole body of a loop."""

    @property
    def summary(self) -> Summary:
        return self.facts.effects.summarise([self.op])


def is_init(op: Op, facts: Facts) -> bool:
    if not any(access.modifies for access in inits.visible_accesses(op, facts)):
        return False
    verdict = inits.may_run_once([op], _Alone(op, facts))
    return not verdict.guards if verdict else False


def may_leave(op: Op, loop: Op, facts: Facts, *, with_tests: bool) -> Verdict:
    """Takes one walk over `loop`."""
    found: list[Verdict] = []

    def visit(each: Op, where: LoopWalk) -> None:
        if each is op and where is walk:
            found.append(_may_leave(op, walk, with_tests))

    walk = LoopWalk(facts, visit)
    walk.levels.append(Level(loop, facts))
    walk.through(loop)
    closed = No(Reason.UNSUPPORTED, op.parent, "it opts out, or no code may leave this op")
    return found[0] if found else closed


def _may_leave(op: Op, walk: LoopWalk, with_tests: bool) -> Verdict:
    facts, levels = walk.facts, walk.levels
    described, loop = facts.describe(op), levels[0].op
    if described.pinned or any(effect.kind is Kind.FREE for effect in described.effects):
        return motion.why_pinned(op, facts)
    for value in op.captured():
        if value.is_inside(loop):
            return No(Reason.VARIES, value.op or value.block.parent)
    if motion.only_allocates(described):
        if (frees := motion.frees_of(op, levels[-1])) and not with_tests:
            return No(Reason.UNSUPPORTED, frees[0], "this op would have to move too")
        *_, move = motion.allocation_moves(op, walk, 0)
    elif verdict := motion.may_move_at_all(op, facts):
        *_, move = motion.moves([op], walk, 0)
    else:
        return verdict
    if with_tests or not move.verdict:
        return move.verdict
    if move.verdict.guards:
        return move.verdict.unguarded
    if move.only_if and not motion.may_speculate([op], levels[0]):
        return No(Reason.MAY_NOT_RUN, move.only_if[0].op)
    return move.verdict
