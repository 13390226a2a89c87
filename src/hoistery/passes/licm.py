"""Pass `licm`: move what every iteration of a loop does alike to before the loop.

`legality.motion` argues for each move. Ops are visited in the order of the text, so a chain leaves
in one sweep, and each goes to its outermost place in one step. An op with regions is considered as
a whole after its content. A pure op costs one look at its operands; any other costs one lookup in
the summary of each loop that it leaves.
"""

from __future__ import annotations

from collections.abc import Iterable

from hoistery.analysis.loop_walk import Level, LoopWalk
from hoistery.ir.mirror import Op
from hoistery.legality import bufferization, motion
from hoistery.legality.motion import Move
from hoistery.legality.verdict import YES, No, Reason, Verdict
from hoistery.policy.hoisting import is_worth_an_early_test
from hoistery.rewrite import enlarging, lifting
from hoistery.rewrite.builder import has_zero
from hoistery.rewrite.carrying import wrap_in_run_test
from hoistery.rewrite.context import Context
from hoistery.semantics.description import Description, Kind, Safety

_MOVED, _STAYS = "moved out of the loop", "stays in the loop"


def run(function: Op, context: Context) -> None:
    LoopWalk(context.facts, _Hoister(context, may_test=True).consider).through(function)


def run_without_guards(function: Op, context: Context) -> None:
    """Before loops are restructured: no test is put between loops that may yet change places."""
    LoopWalk(context.facts, _Hoister(context, may_test=False).consider).through(function)


class _Hoister:
    def __init__(self, context: Context, *, may_test: bool) -> None:
        self.context, self.facts, self.may_test = context, context.facts, may_test
        self.policy = context.hoisting_policy()
        self.tested: set[Level] = set()

    def consider(self, op: Op, walk: LoopWalk) -> None:
        context, depth = self.context, walk.outermost(op)
        if depth is None and not (op.regions or op.name in enlarging.RESIZABLE or context.journal):
            return  # Most ops end here, before the cost of describing them.
        described, loop = self.facts.describe(op), walk.levels[-1].op
        if described.pinned:
            if depth is not None and op.next and context.journal:
                context.missed(op, _STAYS, motion.why_pinned(op, self.facts), loop)
        elif motion.only_allocates(described):
            if depth is not None:
                self._move_allocation(op, depth, walk)
            elif enlarged := self._enlarged(op, walk):
                self._move_allocation(enlarged, 0, walk)
        elif described.loop and op.body.first is op.body.last and context.is_dead(op):
            if context.apply("emptied", op, "has nothing left to do"):
                context.editor.erase(op)
        elif depth is None:
            self._explain_variation(op, walk)
        elif self._goes_straight(op, described, walk.levels[depth]):
            if not (verdict := self._make([op], walk.levels[depth], YES)):
                context.missed(op, _STAYS, verdict, walk.levels[depth].op)
        elif any(effect.kind is Kind.FREE for effect in described.effects):
            return  # It moves with its allocation, or not at all.
        elif verdict := motion.may_move_at_all(op, self.facts):
            group, depth = motion.with_earlier_writers(op, depth, walk)
            self._choose(group, motion.moves(group, walk, depth), walk)
        else:
            context.missed(op, _STAYS, verdict, loop)

    def _goes_straight(self, op: Op, described: Description, level: Level) -> bool:
        """Whether it is cheap, pure and safe, so that the loops up to `level` need no look."""
        if described.effects or described.may_stop or not self.policy.is_cheap(op):
            return False
        if not op.regions:
            return described.safety is Safety.ALWAYS
        is_pure = self.facts.effects.is_effect_free(op) and motion.may_move_at_all(op, self.facts)
        return bool(is_pure) and motion.may_speculate([op], level)

    def _move_allocation(self, op: Op, depth: int, walk: LoopWalk) -> None:
        frees = motion.frees_of(op, walk.levels[-1])
        if left := self._choose([op], motion.allocation_moves(op, walk, depth), walk):
            for free in frees:
                self.context.editor.move_after(free, left.op)

    def _enlarged(self, op: Op, walk: LoopWalk) -> Op | None:
        """A buffer whose size varies up to a bound becomes a view of one with room for any."""
        level, sizes = walk.levels[-1], enlarging.largest_sizes(op, self.facts)
        if sizes is None or not self.policy.may_enlarge(op, sizes):
            self._explain_variation(op, walk)
        elif not (verdict := next(motion.allocation_moves(op, walk, 0)).verdict):
            self.context.missed(op, _STAYS, verdict, level.op)
        elif self.context.apply("enlarge", op, "takes its largest size", level.op):
            return enlarging.enlarge(op, sizes, motion.frees_of(op, level), self.context)
        return None

    def _explain_variation(self, op: Op, walk: LoopWalk) -> None:
        if self.context.journal and (value := walk.varying(op)):
            refusal = No(Reason.VARIES, value.op or value.block.parent)
            self.context.missed(op, _STAYS, refusal, walk.levels[-1].op)

    def _choose(self, group: list[Op], moves: Iterable[Move], walk: LoopWalk) -> Level | None:
        """Make the outermost move that can be made, and say what stood in the way of more."""
        left, obstacle = None, None
        for move in reversed(list(moves)):
            level = walk.levels[move.depth]
            if verdict := move.verdict and self._try(group, move, walk):
                left = level
                break
            obstacle = verdict, level.op
        if obstacle is not None:
            self.context.missed(group[-1], _STAYS, *obstacle)
        return left

    def _try(self, group: list[Op], move: Move, walk: LoopWalk) -> Verdict:
        """Settle which tests a legal move gets, and make it if those can be had."""
        op, level, tests = group[-1], walk.levels[move.depth], move.only_if
        # That a while loop goes on is no reason to doubt that its body runs.
        conditions = (v.condition for v in walk.levels[move.depth :] if v.condition is not v.op)
        if (condition := next(filter(None, conditions), None)) and not self.policy.is_cheap(op):
            detail = "it is costly, and runs only under this condition"
            return No(Reason.UNPROFITABLE, condition, detail)
        is_safe = bool(tests) and motion.may_speculate(group, level)
        if is_safe and self.policy.is_cheap(op):
            tests = ()
        inner = lifting.distinct_loops(
            (test.op for test in tests if test is not level),
            self.facts,
            level.op if level in tests else None,
        )
        if inner and not all(has_zero(r.type) for member in group for r in member.results):
            if not is_safe:
                return No(Reason.MAY_NOT_RUN, inner[0])
            inner = []
        wrap = level in tests and level not in self.tested
        if not self._may_test(op) and (inner or wrap):
            return No(Reason.MAY_NOT_RUN, level.op)
        return self._make(group, level, move.verdict, wrap, inner)

    def _make(
        self,
        group: list[Op],
        level: Level,
        verdict: Verdict,
        wrap: bool = False,
        inner: list[Op] | None = None,
    ) -> Verdict:
        """Move `group` before `level`: if `wrap`, only if that runs, and only if `inner` do."""
        context, op = self.context, group[-1]
        if not (outside := bufferization.may_define_outside(op, level.op, self.facts)):
            return outside
        if objection := self.policy.objection(op, level.op):
            return No(Reason.UNPROFITABLE, None, objection)
        if verdict and verdict.guards:
            can_guard = self._may_test(op) and not level.natural
            if not (can_guard and context.secure(verdict, level.op)):
                return verdict.unguarded
        if not context.apply(self._rule(op), op, _MOVED, level.op):
            return No(Reason.OVER_BUDGET)
        if wrap:
            wrap_in_run_test(level.op, context)
            self.tested.add(level)
        if inner and (runs := lifting.all_run(inner, builder := context.before(level.op, op))):
            lifting.move_under(runs, group, builder)
        else:
            for member in group:
                context.editor.move_before(member, level.op)
        return YES

    def _may_test(self, op: Op) -> bool:
        return self.may_test or is_worth_an_early_test(op, self.policy)

    def _rule(self, op: Op) -> str:
        described = self.facts.describe(op)
        if not (described.effects or op.regions):
            return "pure" if described.safety is Safety.ALWAYS else "may-trap"
        if described.allocation is not None:
            return "allocation"
        kinds = {access.kind for access in self.facts.effects.of(op)}
        return "init" if Kind.INIT in kinds else "read" if Kind.READ in kinds else "region"
