"""Pass `licm`: move what every iteration of a loop does alike to before the loop.

`legality.motion` argues for each move. Ops are visited in the order of the text, so a chain leaves
in one sweep, and each goes to its outermost place in one step. An op with regions is considered as
a whole after its content. A pure op costs one look at its operands; any other costs one lookup in
the summary of each loop that it leaves.

An allocation leaves if the buffer stays private to an iteration, whose first content is undefined
anyway. Its deallocation moves to after the loop.
"""

from __future__ import annotations

from collections.abc import Hashable
from itertools import islice

from hoistery.analysis.cfg import FlowGraph, NaturalLoop
from hoistery.analysis.loops import run_key
from hoistery.ir.mirror import Block, Op
from hoistery.legality import inits
from hoistery.legality.motion import Level, Move, moves
from hoistery.legality.verdict import YES, No, Reason
from hoistery.policy.hoisting import HoistingPolicy
from hoistery.rewrite.builder import has_zero
from hoistery.rewrite.carrying import wrap_in_run_test
from hoistery.rewrite.context import Context
from hoistery.semantics.description import OPEN, Description, Kind, Safety

_MAX_REGION_OPS = 512
_STAYS = "stays in the loop"


def run(function: Op, context: Context) -> None:
    _Hoister(context, HoistingPolicy(context.facts), guards=True).visit_regions(function)


def run_without_guards(function: Op, context: Context) -> None:
    """Before loops are restructured: no test is put between loops that may yet change places."""
    _Hoister(context, HoistingPolicy(context.facts), guards=False).visit_regions(function)


class _Hoister:
    """Walks one scope, with the loops around the current op in `levels`."""

    def __init__(self, context: Context, policy: HoistingPolicy, guards: bool) -> None:
        self.context, self.facts, self.policy, self.guards = context, context.facts, policy, guards
        self.levels: list[Level] = []
        self.depths: dict[Block, int] = {}
        self.tested: set[Level] = set()

    def visit_regions(self, op: Op) -> None:
        for index, region in enumerate(op.regions):
            always_runs = index == 0 and self.facts.describe(op).regions != "branch"
            level = self.levels[-1] if self.levels else Level(op, self.facts)
            outer = level.condition
            level.condition = outer if always_runs else op
            if len(region) > 1:
                self.visit_graph(region, level)
            elif region:
                self.visit_block(region[0])
            level.condition = outer

    def visit_graph(self, region: list[Block], around: Level) -> None:
        graph, base = FlowGraph(region), len(self.levels)
        natural: dict[NaturalLoop, Level] = {}
        for block in graph.order:
            chain, loop = [], graph.loop_of.get(block)
            while loop is not None:
                if loop not in natural:
                    natural[loop] = Level(self._way_in(loop, graph), self.facts, loop)
                natural[loop].condition = None if block is loop.header else loop.header.terminator
                chain.append(natural[loop])
                loop = loop.parent
            self.levels[base:] = reversed(chain)
            self.visit_block(block)
            around.condition = around.condition or block.terminator
        del self.levels[base:]

    def _way_in(self, loop: NaturalLoop, graph: FlowGraph) -> Op:
        """The end of the nearest block that precedes the loop on every path, in no other loop."""
        block = graph.idom[loop.header]
        while (other := graph.loop_of.get(block)) is not loop.parent and other is not None:
            block = graph.idom[other.header]
        return block.terminator

    def visit_block(self, block: Block) -> None:
        levels, describe = self.levels, self.facts.describe
        self.depths[block] = len(levels)
        for op in block.ops:
            if op.regions:
                self.visit_op_with_regions(op, block)
            elif levels and op.block is block and not op.skipped:
                described = describe(op)
                if not described.pinned:
                    self.consider(op, described)
            if levels and levels[-1].stopper is None and self.facts.effects.may_stop(op):
                levels[-1].stopper = op

    def visit_op_with_regions(self, op: Op, block: Block) -> None:
        described = self.facts.describe(op)
        if op.skipped:
            return
        if described.regions not in OPEN:
            if described.structured is None:
                _Hoister(self.context, self.policy, self.guards).visit_regions(op)
        elif described.loop:
            self.levels.append(Level(op, self.facts))
            self.visit_regions(op)
            self.levels.pop()
        else:
            self.visit_regions(op)
        whole = op.ancestor_in(block) if self.levels else None  # It may be in a test by now.
        if whole is not None and self._is_movable(whole):
            self.consider(whole, self.facts.describe(whole))

    def _is_movable(self, op: Op) -> bool:
        if op.next is None or self.facts.describe(op).pinned or self.facts.effects.may_stop(op):
            return False
        inside = list(islice(op.inside(), _MAX_REGION_OPS))
        return len(inside) < _MAX_REGION_OPS and not any(map(self.facts.is_anchored, inside))

    def depth(self, op: Op) -> int:
        """The number of loops that hold the definitions of its operands."""
        deepest, depths = 0, self.depths
        for value in op.captured():
            block = value.block
            depth = depths[block] if block in depths else self._depth_of_new(block)
            if depth > deepest:
                deepest = depth
        return deepest

    def _depth_of_new(self, block: Block) -> int:
        """A block that the walk has not met is one of a test, or lies outside the scope."""
        outer = getattr(block.parent, "block", None)
        found = 0 if outer is None else self.depths.get(outer)
        self.depths[block] = self._depth_of_new(outer) if outer and found is None else found or 0
        return self.depths[block]

    def consider(self, op: Op, described: Description) -> None:
        levels, depth = self.levels, self.depth(op)
        if depth >= len(levels):
            if self.context.journal:
                self.explain_variation(op)
        elif described.may_stop:
            self.context.missed(op, _STAYS, No(Reason.MAY_STOP, op), levels[-1].op)
        elif (
            not (described.effects or op.regions)
            and described.safety is Safety.ALWAYS
            and self.policy.is_cheap(op)
        ):
            self.try_move([op], Move(depth, YES, (), True))
        elif described.allocation is not None and described.effects:
            self.consider_allocation(op, depth)
        else:
            self.consider_with_effects(op, depth)

    def explain_variation(self, op: Op) -> None:
        """Only worth a remark if the op could otherwise be taken for invariant."""
        depth = len(self.levels)
        varying = [v for v in op.captured() if self.depths.get(v.block) == depth]
        culprit = varying[0].op or varying[0].block.parent
        self.context.missed(op, _STAYS, No(Reason.VARIES, culprit), self.levels[-1].op)

    def consider_with_effects(self, op: Op, depth: int) -> None:
        group, level = [op], self.levels[-1]
        accesses = inits.visible_accesses(op, self.facts)
        if any(access.kind is Kind.FREE for access in self.facts.effects.own(op)):
            return
        if allocation := next((a for a in accesses if a.kind is Kind.ALLOCATE), None):
            self.context.missed(op, _STAYS, No(Reason.ESCAPES, allocation.op), level.op)
            return
        if any(access.modifies for access in accesses):
            wider = inits.group_ending_in(op, level.summary, self.facts)
            if len(wider) > 1 and all(not m.skipped and self._is_movable(m) for m in wider):
                needed = max(map(self.depth, wider))
                group, depth = (wider, needed) if needed < len(self.levels) else (group, depth)
        self.choose(group, list(moves(group, self.levels, depth, self.facts)))

    def consider_allocation(self, op: Op, depth: int) -> None:
        facts, levels = self.facts, self.levels
        if escape := facts.aliases.escape(op.result):
            self.context.missed(op, _STAYS, No(Reason.ESCAPES, escape), levels[-1].op)
            return
        frees = [
            a.op for a in levels[-1].summary.frees.on_same_base(facts.effects.own(op)[0].whole())
        ]
        if any(free.block is not op.block or free.operands != op.results for free in frees):
            self.context.missed(op, _STAYS, No(Reason.UNSUPPORTED, frees[0]), levels[-1].op)
            return
        found = []
        for move in moves([op], levels, depth, facts):
            level = levels[move.depth]
            if move.verdict and (level.natural or level.condition):
                move = move._replace(verdict=No(Reason.CONDITIONAL, level.condition or level.op))
            found.append(move)
            if not move.verdict:
                break
        if level_left := self.choose([op], found):
            for free in frees:
                self.context.editor.move_after(free, level_left.op)

    def choose(self, group: list[Op], found: list[Move]) -> Level | None:
        """Make the outermost move that can be made, and say what stood in the way of more."""
        op, obstacle = group[-1], None
        for move in reversed(found):
            level = self.levels[move.depth]
            refusal = self.try_move(group, move)
            if refusal is None:
                break
            obstacle = refusal, level.op
        else:
            level = None
        if obstacle is not None:
            self.context.missed(op, _STAYS, *obstacle)
        return level

    def try_move(self, group: list[Op], move: Move) -> No | None:
        if not move.verdict:
            return move.verdict
        context, op, level = self.context, group[-1], self.levels[move.depth]
        tests = move.only_if
        if move.speculative and self.policy.is_cheap(op):
            tests = ()
        elif condition := next(
            (v.condition for v in self.levels[move.depth :] if v.condition), None
        ):
            return No(
                Reason.UNPROFITABLE, condition, "it is costly, and runs only under this condition"
            )
        inner = self._distinct(
            [test for test in tests if test is not level], level if level in tests else None
        )
        if inner and not all(has_zero(r.type) for member in group for r in member.results):
            if not move.speculative:
                return No(Reason.MAY_NOT_RUN, inner[0].op)
            inner = []
        needs_test = level in tests and level not in self.tested
        if not self.guards and (
            inner or move.verdict.guards or (needs_test and self._is_inner(op, level))
        ):
            return No(Reason.MAY_NOT_RUN, level.op)
        if objection := self.policy.objection(op, level.op):
            return No(Reason.UNPROFITABLE, None, objection)
        if move.verdict.guards:
            secured = (
                No(Reason.MAY_OVERLAP) if level.natural else context.secure(move.verdict, level.op)
            )
            if not secured:
                return move.verdict.otherwise if level.natural else secured
        if not context.apply(self._rule(op), op, "moved out of the loop", level.op):
            return No(Reason.OVER_BUDGET)
        if needs_test:
            wrap_in_run_test(level.op, context)
            self.tested.add(level)
        self._place(group, level.op, inner)
        return None

    def _is_inner(self, op: Op, level: Level) -> bool:
        return level is not self.levels[0] or not op.regions

    def _distinct(self, loops: list[Level], tested: Level | None) -> list[Level]:
        keys: dict[Hashable, Level] = {}
        for loop in loops:
            keys.setdefault(run_key(loop.op, self.facts), loop)
        if loops and tested:
            keys.pop(run_key(tested.op, self.facts), None)
        return list(keys.values())

    def _place(self, group: list[Op], anchor: Op, only_if: list[Level]) -> None:
        editor = self.context.editor
        if not only_if:
            for member in group:
                editor.move_before(member, anchor)
            return
        builder = self.context.before(anchor, group[-1])
        results = [result for member in group for result in member.results]
        counters = [
            c
            for level in only_if
            for c in (self.facts.describe(level.op).loop or level.loop).counters
        ]
        branch = builder.branch(builder.runs(counters), [result.type for result in results])
        taken = builder.arm(branch)
        for member in group:
            editor.move_before(member, taken.anchor)
        for old, new in zip(results, branch.results, strict=True):
            editor.replace_uses(old, new, [user for user in old.users if not branch.contains(user)])
        if results:
            taken.yields(results)
            builder.arm(branch, 1).yields([builder.constant(0, result.type) for result in results])

    def _rule(self, op: Op) -> str:
        described = self.facts.describe(op)
        if not (described.effects or op.regions):
            return "pure" if described.safety is Safety.ALWAYS else "may-trap"
        kinds = {access.kind for access in self.facts.effects.of(op)}
        if described.allocation is not None:
            return "allocation"
        return "init" if Kind.INIT in kinds else "read" if Kind.READ in kinds else "region"
