"""All that is known about a program, computed on demand and kept true across edits."""

from __future__ import annotations

from hoistery.analysis.aliases import Aliases
from hoistery.analysis.bounds import Bounds
from hoistery.analysis.calls import Calls
from hoistery.analysis.cfg import FlowGraphs
from hoistery.analysis.effects import Effects
from hoistery.analysis.forms import Forms
from hoistery.analysis.ranges import Ranges
from hoistery.analysis.symbols import Symbols
from hoistery.analysis.views import Views
from hoistery.ir.attributes import Elements
from hoistery.ir.mirror import Op, Value
from hoistery.ir.program import Program
from hoistery.options import Options
from hoistery.semantics.description import OPEN, Description
from hoistery.semantics.registry import Descriptions
from hoistery.semantics.structure import Counter


class Facts:
    """Add it to `Editor.listeners` if the program is going to change."""

    def __init__(self, program: Program, descriptions: Descriptions, options: Options) -> None:
        self.program = program
        self.descriptions = descriptions
        self.options = options
        self._described: dict[Op, Description] = {}
        self.symbols = Symbols(self)
        self.graphs = FlowGraphs()
        self.calls = Calls(self)
        self.forms = Forms(self)
        self.views = Views(self)
        self.aliases = Aliases(self)
        self.effects = Effects(self)
        self.ranges = Ranges(self)
        self.prove = Bounds(self).known_nonnegative
        self.prove_strictly = Bounds(self, strict=True).known_nonnegative

    def describe(self, op: Op) -> Description:
        """What the op does, including what a function that it calls does."""
        if (described := self._described.get(op)) is None:
            described = self.descriptions.describe(op)
            if described.callee is not None:
                described = self.calls.describe(op, described)
            # A recursive call is described on the way, and its accesses follow from that.
            described = self._described.setdefault(op, described)
        return described

    def constant(self, value: Value) -> int | float | None:
        """The value of a scalar or splat constant. Integers are signed, so true is -1."""
        if value.op is None or not self.describe(value.op).constant:
            return None
        held = value.op.attr("value")
        held = held.splat if isinstance(held, Elements) else held
        return held if isinstance(held, int | float) else None

    def counter(self, value: Value) -> Counter | None:
        """The counter of which `value` is the induction variable."""
        if value.op is None and (loop := self.describe(value.block.parent).loop):
            return next((c for c in loop.counters if c.variable is value), None)
        return None

    def sources(self, value: Value) -> list[Value] | None:
        """The values that `value` is always one of, if it only hands one on."""
        block = value.block
        if value.op is None and block is not block.region[0]:
            found = []
            for branch, edge in self.symbols.edges_into(block):
                if (handed := self.describe(branch).branch_operands) is None:
                    return None
                found.append(handed[edge][value.index])
            return found
        op = value.op or block.parent
        sources = self.describe(op).sources
        handed_on = sources(op, value) if sources else None
        return None if handed_on is None else list(handed_on)

    def functions(self) -> list[Op]:
        """Every op with a body that stands directly in a module, nested ones included."""
        found, pending = [], self.program.module.body.ops[::-1]
        while pending:
            op = pending.pop()
            if not op.regions or not op.regions[0]:
                continue
            if self.descriptions.describe(op).regions != "module":
                found.append(op)
            elif not op.skipped:
                pending += op.body.ops[::-1]
        return found

    def scope(self, op: Op) -> Op:
        """The nearest op around `op` that is not known to see the values around itself."""
        for around in op.ancestors():
            if self.describe(around).regions not in (*OPEN, "sealed"):
                return around
        return op

    def is_anchored(self, op: Op) -> bool:
        """Whether it pins the ops around it too, which a terminator or `linalg.index` does not."""
        return op.next is not None and self.describe(op).pinned and op.name != "linalg.index"

    def opted_out(self, op: Op) -> Op | None:
        """The op, this one or one around it, that keeps passes out."""
        return next((around for around in (op, *op.ancestors()) if around.skipped), None)

    def on_accelerator(self, op: Op) -> bool:
        return any(self.describe(around).accelerator for around in (op, *op.ancestors()))

    def leaving(self, op: Op) -> None:
        self.effects.moving(op)

    def arrived(self, op: Op) -> None:
        self.aliases.recheck(op)
        self.symbols.recheck(op)
        self.effects.moving(op)
        self.ranges.forget(op)

    def changed(self, op: Op) -> None:
        self._described.pop(op, None)
        if not hasattr(op, "block"):
            return
        self.aliases.recheck(op)
        self.symbols.recheck(op)
        self.ranges.forget(op)
        pending = [op]
        while pending:
            stale = pending.pop()
            self.effects.forget(stale)
            for result in stale.results:
                if self.forms.memo.pop(result, None) or self.views.memo.pop(result, None):
                    pending += result.users
