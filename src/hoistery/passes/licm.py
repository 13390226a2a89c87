"""Pass `licm`: move what every iteration of a loop does alike to before the loop.

`legality.motion` argues for each move. Ops are visited in the order of the text, so a chain leaves
in one sweep, and each goes to its outermost place in one step. An op with regions is considered as
a whole after its content. A pure op costs one look at its operands; any other costs one lookup in
the summary of each loop that it leaves.
"""

from __future__ import annotations

from collections.abc import Iterable
from itertools import islice

from hoistery.analysis.nesting import Level, Nest
from hoistery.ir.mirror import Op, Value
from hoistery.legality import bufferization, inits, motion
from hoistery.legality.motion import Move
from hoistery.legality.verdict import YES, No, Reason, Verdict
from hoistery.rewrite import enlarging, lifting
from hoistery.rewrite.builder import has_zero
from hoistery.rewrite.carrying import wrap_in_run_test
from hoistery.rewrite.context import Context
from hoistery.semantics.description import Description, Kind, Safety

_MAX_REGION_OPS = 512
_MOVED, _STAYS = "moved out of the loop", "stays in the loop"


def run(function: Op, context: Context) -> None:
    Nest(context.facts, _Hoister(context, may_test=True).consider).walk(function)


def run_without_guards(function: Op, context: Context) -> None:
    """Before loops are restructured: no test is put between loops that may yet change places."""
    Nest(context.facts, _Hoister(context, may_test=False).consider).walk(function)


class _Hoister:
    def __init__(self, context: Context, *, may_test: bool) -> None:
        self.context, self.facts, self.may_test = context, context.facts, may_test
        self.policy = context.hoisting_policy()
        self.tested: set[Level] = set()

    def consider(self, op: Op, nest: Nest) -> None:
        depth = self._outermost(op, nest)
        if depth is None and not (
            op.regions or op.name in enlarging.RESIZABLE or self.context.journal
        ):
            return  # Most ops end here, before the cost of describing them.
        described = self.facts.describe(op)
        if described.pinned:
            if depth is not None and op.next and self.context.journal:
                self.context.missed(
                    op, _STAYS, motion.why_pinned(op, self.facts), nest.levels[-1].op
                )
        elif described.allocation is not None and described.effects and not described.may_stop:
            if depth is not None:
                self._move_allocation(op, depth, nest)
            elif enlarged := self._enlarged(op, nest):
                self._move_allocation(enlarged, 0, nest)
        elif described.loop and op.body.first is op.body.last and self.context.is_dead(op):
            if self.context.apply("emptied", op, "has nothing left to do"):
                self.context.editor.erase(op)
        elif depth is None:
            self._explain_variation(op, nest)
        elif self._is_free(op, described, nest.levels[depth]):
            if not (verdict := self._make([op], nest.levels[depth], YES)):
                self.context.missed(op, _STAYS, verdict, nest.levels[depth].op)
        elif any(effect.kind is Kind.FREE for effect in described.effects):
            return
        elif verdict := motion.may_move_at_all(op, self.facts):
            group, depth = self._with_earlier_writers(op, depth, nest)
            self._choose(group, motion.moves(group, nest, depth), nest)
        else:
            self.context.missed(op, _STAYS, verdict, nest.levels[-1].op)

    def _is_free(self, op: Op, described: Description, level: Level) -> bool:
        """Whether it can go straight to `level`, with no look at the loops between."""
        if described.effects or described.may_stop or not self.policy.is_cheap(op):
            return False
        if not op.regions:
            return described.safety is Safety.ALWAYS
        is_pure = self.facts.effects.is_effect_free(op) and motion.may_move_at_all(op, self.facts)
        return bool(is_pure) and motion.may_speculate([op], level)

    def _move_allocation(self, op: Op, depth: int, nest: Nest) -> None:
        frees = motion.frees_of(op, nest.levels[-1])
        if left := self._choose([op], motion.allocation_moves(op, nest, depth), nest):
            for free in frees:
                self.context.editor.move_after(free, left.op)

    def _enlarged(self, op: Op, nest: Nest) -> Op | None:
        """A buffer whose size varies up to a bound becomes a view of one with room for any."""
        level, sizes = nest.levels[-1], enlarging.largest_sizes(op, self.facts)
        if sizes is None or not self.policy.may_enlarge(op, sizes):
            self._explain_variation(op, nest)
        elif not (verdict := next(motion.allocation_moves(op, nest, 0)).verdict):
            self.context.missed(op, _STAYS, verdict, level.op)
        elif self.context.apply("enlarge", op, "takes its largest size", level.op):
            return enlarging.enlarge(op, sizes, motion.frees_of(op, level), self.context)
        return None

    def _explain_variation(self, op: Op, nest: Nest) -> None:
        for value in _inputs(op) if self.context.journal else ():
            if value is not None and nest.depth(value) >= len(nest.levels):
                refusal = No(Reason.VARIES, value.op or value.block.parent)
                self.context.missed(op, _STAYS, refusal, nest.levels[-1].op)
                return

    def _outermost(self, op: Op, nest: Nest) -> int | None:
        """How many loops hold the values that `op` uses. None if the innermost does."""
        deepest, innermost = 0, len(nest.levels)
        for value in _inputs(op) if op.regions else op.operands:
            depth = innermost if value is None else nest.depth(value)
            if depth >= innermost:
                return None
            if depth > deepest:
                deepest = depth
        return deepest

    def _with_earlier_writers(self, op: Op, depth: int, nest: Nest) -> tuple[list[Op], int]:
        """A fill and the op that adds to it are an init together, though neither is alone."""
        group, deepest = inits.group_ending_in(op, nest.levels[-1]), depth
        for member in group[:-1]:
            if member.skipped or self.facts.describe(member).pinned:
                return [op], depth
            own = self._outermost(member, nest)
            if own is None or not motion.may_move_at_all(member, self.facts):
                return [op], depth
            deepest = max(deepest, own)
        return group, deepest

    def _choose(self, group: list[Op], moves: Iterable[Move], nest: Nest) -> Level | None:
        """Make the outermost move that can be made, and say what stood in the way of more."""
        left, obstacle = None, None
        for move in reversed(list(moves)):
            level = nest.levels[move.depth]
            if verdict := move.verdict and self._try(group, move, nest):
                left = level
                break
            obstacle = verdict, level.op
        if obstacle is not None:
            self.context.missed(group[-1], _STAYS, *obstacle)
        return left

    def _try(self, group: list[Op], move: Move, nest: Nest) -> Verdict:
        """Settle which tests a legal move gets, and make it if those can be had."""
        op, level, tests = group[-1], nest.levels[move.depth], move.only_if
        # That a while loop goes on is no reason to doubt that its body runs.
        conditions = (v.condition for v in nest.levels[move.depth :] if v.condition is not v.op)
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
        """A test between loops is worth it to get a nest, or its buffer, out of them."""
        if self.facts.describe(op).allocation is not None:
            return self.may_test or any(user.regions for user in op.result.users)
        return self.may_test or not self.policy.is_cheap(op)

    def _rule(self, op: Op) -> str:
        described = self.facts.describe(op)
        if not (described.effects or op.regions):
            return "pure" if described.safety is Safety.ALWAYS else "may-trap"
        if described.allocation is not None:
            return "allocation"
        kinds = {access.kind for access in self.facts.effects.of(op)}
        return "init" if Kind.INIT in kinds else "read" if Kind.READ in kinds else "region"


def _inputs(op: Op) -> Iterable[Value | None]:
    """The values from outside that an op uses, lazily. None if it is too large."""
    yield from op.operands
    own, inside = set(op.blocks()), op.inside()
    for inner in islice(inside, _MAX_REGION_OPS):
        if inner.regions:
            own.update(inner.blocks())
        for value in inner.operands:
            if value.block not in own and not value.is_inside(op):
                yield value
    if next(inside, None) is not None:
        yield None
