"""What a pass works with: facts to ask, an editor to change with, and a place for remarks."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from hoistery.analysis.facts import Facts
from hoistery.ir.editor import Editor
from hoistery.ir.mirror import Block, Op, Value
from hoistery.ir.program import Program
from hoistery.legality.verdict import No, Reason, Verdict
from hoistery.options import Options
from hoistery.policy.hoisting import HoistingPolicy
from hoistery.rewrite.builder import Builder
from hoistery.rewrite.remarks import Journal
from hoistery.rewrite.versioning import Versions
from hoistery.semantics.description import Kind
from hoistery.semantics.registry import Descriptions


class Context:
    def __init__(
        self, program: Program, descriptions: Descriptions, options: Options, remarks: bool = False
    ) -> None:
        self.program = program
        self.options = options
        self.facts = Facts(program, descriptions, options)
        self.editor = Editor(program, options.edit_limit)
        self.editor.listeners.append(self.facts)
        self.versions = Versions(self)
        self.journal = Journal(self.facts) if remarks else None
        """None unless the user asked for remarks."""
        self.constants: dict[tuple[Block, str], Op] = {}
        self._tops: dict[Block, Block] = {}
        self._growth: Counter[Op] = Counter()

    def hoisting_policy(self) -> HoistingPolicy:
        return (self.options.hoisting_policy or HoistingPolicy)(self.facts)

    def before(self, anchor: Op, origin: Op | None = None) -> Builder:
        return Builder(self, anchor, origin)

    def after(self, anchor: Op, origin: Op | None = None) -> Builder:
        assert anchor.next is not None
        return Builder(self, anchor.next, origin or anchor)

    def apply(self, rule: str, op: Op, message: str, loop: Op | None = None) -> bool:
        """Call just before each edit, and make it only if the answer is True."""
        if not self.editor.record(rule, op, message):
            return False
        if self.journal:
            self.journal.applied(self.editor.pass_name, rule, op, message, loop)
        return True

    def missed(self, op: Op, what: str, refusal: No, loop: Op | None = None) -> None:
        """`what` completes "this op ...", as in "stays in the loop"."""
        if self.journal:
            self.journal.missed(self.editor.pass_name, op, what, refusal, loop)

    def secure(self, verdict: Verdict, first: Op, last: Op | None = None) -> Verdict:
        """The verdict, once any guards that it needs hold around the ops `first` to `last`.

        This may wrap them, or a loop around them, in a branch. They stay the same ops, but pure
        ops and allocations between them may move ahead of `first`.
        """
        if not verdict or not verdict.guards:
            return verdict
        if self.versions.secure(verdict.guards, first, last or first):
            return verdict
        return No(Reason.OVER_BUDGET) if verdict.otherwise is None else verdict.otherwise

    def grow(self, place: Op, ops: int) -> bool:
        """Ask before copying `ops` ops. False if the function has no room for them."""
        scope = self.facts.scope(place)
        if self._growth[scope] + ops > self.options.max_growth:
            return False
        self._growth[scope] += ops
        return True

    def top_block(self, op: Op) -> Block:
        """The outermost block whose first ops are sure to be visible at `op`."""
        if (top := self._tops.get(op.block)) is None:
            scope, inner = self.facts.scope(op), op
            while inner.parent is not scope:
                inner = inner.parent
            top = self._tops[op.block] = inner.block.region[0]
        return top

    def walk(self, root: Op) -> list[Op]:
        """The ops inside `root` in the order of the text, without those that opt out."""
        return root.unskipped()

    def is_dead(self, op: Op) -> bool:
        """Whether nothing would miss `op`."""
        for result in op.results:
            if result.users:
                return False
        described = self.facts.describe(op)
        if described.pinned or op.skipped or op.next is None or self.facts.effects.may_stop(op):
            return False
        harmless = (Kind.READ, Kind.ALLOCATE)
        if op.regions and not all(a.kind in harmless for a in self.facts.effects.inside(op)):
            return False
        if op.regions and any(map(self.facts.is_anchored, op.inside())):
            return False
        return all(effect.kind in harmless for effect in described.effects)

    def discard(self, op: Op, replacements: Iterable[Value] | None = None) -> None:
        """Erase `op`, or replace its results, and erase whatever only it used."""
        pending = [value.op for value in op.captured()]
        if replacements is None:
            self.editor.erase(op)
        else:
            self.editor.replace(op, list(replacements))
        while pending:
            each = pending.pop()
            if each is not None and not each.erased and self.is_dead(each):
                pending += [value.op for value in each.captured()]
                self.editor.erase(each)
