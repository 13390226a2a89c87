"""Guards: one test at run time for a whole nest, with the code as it was for a fallback.

A nest is versioned once. A later guard joins the test that is there, which is sound because the
fallback is right whatever the test says.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain, islice
from math import prod
from typing import TYPE_CHECKING

from hoistery.analysis.forms import values_in
from hoistery.analysis.poison import known_not_poison
from hoistery.domains.linear import ONE, Linear
from hoistery.ir import types
from hoistery.ir.mirror import Block, Op, Value
from hoistery.legality.verdict import AtLeastZero, Disjoint, Guard, tested_values
from hoistery.rewrite.builder import Builder, may_hold_control
from hoistery.semantics.description import OPEN, Safety

if TYPE_CHECKING:
    from hoistery.rewrite.context import Context

_MAX_NEST = 1500
_MAX_GUARDS = 64


class Versions:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._facts = context.facts
        self._tested: dict[Block, dict[Guard, None]] = {}

    def missing(self, guards: Sequence[Guard], at: Op) -> list[Guard]:
        """Those that do not yet hold at `at`."""
        held = [self._tested[block] for block in self._fast_blocks(at)]
        return [guard for guard in guards if not any(guard in tested for tested in held)]

    def secure(self, guards: Sequence[Guard], first: Op, last: Op) -> bool:
        """See that the ops from `first` to `last` run only where the guards hold."""
        context, options = self._context, self._context.options
        if not (wanted := self.missing(guards, first)):
            return True
        if options.level < 2 or not all(map(self._can_test, wanted)):
            return False
        if self._facts.on_accelerator(first):
            return False
        needed = tested_values(wanted)
        for block in reversed(self._fast_blocks(first)):
            branch = block.parent
            has_room = len(self._tested[block]) + len(wanted) <= _MAX_GUARDS
            if has_room and all(value.is_visible_at(branch) for value in needed):
                if not context.editor.record("guard", first, "added to the test around this code"):
                    return False
                builder = Builder(context, branch, first)
                context.editor.set_operand(branch, 0, self._test(builder, wanted, branch.operands))
                self._tested[block].update(dict.fromkeys(wanted))
                return True
        span = self._choose(needed, first, last)
        if span is None or len(wanted) > _MAX_GUARDS:
            return False
        loop = span[0] if self._facts.describe(span[0]).loop else None
        if not context.apply("guard", span[0], "is tested at run time, with a fallback", loop):
            return False
        self._version(span, wanted)
        return True

    def _fast_blocks(self, op: Op) -> list[Block]:
        if not self._tested:
            return []
        found = []
        while self._facts.describe(op.parent).regions in OPEN:
            if op.block in self._tested:
                found.append(op.block)
            op = op.parent
        return found

    def _can_test(self, guard: Guard) -> bool:
        if isinstance(guard, AtLeastZero):
            return all(known_not_poison(value, self._facts) for value in values_in(guard.form))
        held = [side.type if isinstance(side, Value) else side.attr("type") for side in guard]
        return self._context.options.guards and all(
            of.layout != "other" and not of.memory_space and self._element_bytes(of) for of in held
        )

    def _element_bytes(self, memref: types.Type) -> int | None:
        return types.byte_size(memref.scalar, self._context.options.index_bits)

    def _choose(self, needed: list[Value], first: Op, last: Op) -> list[Op] | None:
        """The outermost loop around the ops that can be versioned, or else the ops themselves."""
        own = [first]
        while own[-1] is not last:
            assert own[-1].next is not None
            own.append(own[-1].next)
        spans = [own] if may_hold_control(first.block) or any(op.regions for op in own) else []
        for around in first.ancestors():
            described = self._facts.describe(around)
            if described.regions not in OPEN or any(v.is_inside(around) for v in needed):
                break
            if described.loop:
                spans.append([around])
        for span in reversed(spans):
            early = self._movable_ahead(span)
            at_hand = all(value.op in early or value.is_visible_at(span[0]) for value in needed)
            if at_hand and (size := self._copy_size(span)) and self._context.grow(first, size):
                for op in early:
                    self._context.editor.move_before(op, span[0])
                return [op for op in span if op not in early]
        return None

    def _movable_ahead(self, span: list[Op]) -> dict[Op, None]:
        """What can stay outside: symbols stay valid there, and buffers stay private."""
        inside = set(span)
        early: dict[Op, None] = {}
        for op in span[1:]:
            described = self._facts.describe(op)
            if described.may_stop or (op.regions and self._facts.effects.may_stop(op)):
                break
            if op.regions or described.pinned or any(v.op in inside for v in op.operands):
                continue
            is_pure = not described.effects and described.safety is Safety.ALWAYS
            outlives = described.allocation is not None and any(
                user.ancestor_in(op.block) not in inside for user in op.result.users
            )
            if is_pure or outlives:
                inside.remove(op)
                early[op] = None
        return early

    def _copy_size(self, span: list[Op]) -> int | None:
        everything = chain.from_iterable(chain((op,), op.inside()) for op in span)
        ops = list(islice(everything, _MAX_NEST))
        describe = self._facts.describe
        # A stack allocation would end with the arm of the branch that holds it.
        if any(describe(op).on_stack for op in span if any(r.users for r in op.results)):
            inside = set(ops)
            if any(u not in inside for op in span for r in op.results for u in r.users):
                return None
        fits = len(ops) < _MAX_NEST and all(describe(op).copyable for op in ops)
        return len(ops) if fits else None

    def _version(self, span: list[Op], guards: list[Guard]) -> None:
        editor, block, members = self._context.editor, span[0].block, set(span)
        builder = Builder(self._context, span[0])
        later_users = {
            result: users
            for op in span
            for result in op.results
            if (users := [u for u in result.users if u.ancestor_in(block) not in members])
        }
        condition = self._test(builder, guards, [])
        branch = builder.branch(condition, [value.type for value in later_users], otherwise=True)
        fast, slow = builder.arm(branch), builder.arm(branch, 1)
        mapping: dict[Value, Value] = {}
        for op in span:
            copy = slow.clone(op, mapping)
            if op.regions or self._facts.describe(op).effects:
                editor.skip(copy)
        for op in span:
            editor.move_before(op, fast.anchor)
        for (value, users), result in zip(later_users.items(), branch.results, strict=True):
            editor.replace_uses(value, result, users)
        fast.yields(list(later_users))
        slow.yields([mapping[value] for value in later_users])
        self._tested[branch.body] = dict.fromkeys(guards)

    def _test(self, builder: Builder, guards: list[Guard], earlier: list[Value]) -> Value:
        zero, terms = builder.constant(0), list(earlier)
        # The cheap tests come first, so that code generation can skip the others.
        forms = (guard.form for guard in guards if isinstance(guard, AtLeastZero))
        terms += [builder.compare("sge", builder.index(form), zero) for form in forms]
        pairs = [guard for guard in guards if isinstance(guard, Disjoint)]
        sides = dict.fromkeys(side for pair in pairs for side in pair)
        hulls = {side: self._hull(builder, builder.buffer(side)) for side in sides}
        for first, second in pairs:
            (start, end), (other_start, other_end) = hulls[first], hulls[second]
            before = builder.compare("ule", end, other_start)
            terms.append(builder.arith("ori", before, builder.compare("ule", other_end, start)))
        return builder.all_of(terms)

    def _hull(self, builder: Builder, memref: Value) -> tuple[Value, Value]:
        """The address of the lowest byte of a memref, and that just past its highest."""
        of, size = memref.type, self._element_bytes(memref.type) or 1
        sizes, layout = self._facts.views.own_layout(memref)
        pointer = builder.value("memref.extract_aligned_pointer_as_index", [memref], types.INDEX)
        low = high = layout.offset
        if of.layout == "identity":
            high = prod(sizes, start=ONE) - 1
        axes = zip(sizes, layout.strides, strict=True) if of.layout == "strided" else ()
        for count, stride in axes:
            reach = (count - 1) * stride
            if stride.terms:
                low += Linear.of(builder.least([reach, 0]))
                high += Linear.of(builder.greatest([reach, 0]))
            elif stride.constant < 0:
                low += reach
            else:
                high += reach
        start = Linear.of(pointer)
        return builder.index(start + low * size), builder.index(start + (high + 1) * size)
