"""Cutting the iterations of a counted loop into consecutive loops or into rows, and forking it."""

from collections.abc import Sequence

from hoistery.domains.linear import Linear
from hoistery.ir import attributes
from hoistery.ir.mirror import Op, Value
from hoistery.ir.types import INDEX
from hoistery.rewrite import affine
from hoistery.rewrite.builder import Builder
from hoistery.rewrite.context import Context
from hoistery.semantics.structure import Index

BORDER = "hoistery.border"
"""Marks a loop over the few iterations at an edge, which is not worth reshaping again."""


def make_plain(loop: Op, context: Context) -> None:
    """Make the first three operands the bounds and step of the last counter, and the only one."""
    if loop.name.startswith("affine."):
        affine.lower(loop, context)
    if loop.name != "scf.parallel" or len(loop.body.arguments) == 1:
        return
    editor, groups = context.editor, loop.operand_groups()[:3]
    around, inside = parallel_loop(context.before(loop), list(zip(*groups, strict=True))[:-1])
    editor.move_before(loop, inside.anchor)
    for old, new in zip(loop.body.arguments[:-1], around.body.arguments, strict=True):
        editor.replace_uses(old, new)
    with editor.as_one_change(loop):
        for old in loop.body.arguments[:-1]:
            editor.remove(old)
        editor.set_operands(loop, [group[-1] for group in groups])
        editor.set_attribute(loop, "operandSegmentSizes", attributes.segments(1, 1, 1, 0))


def parallel_loop(builder: Builder, ranges: Sequence[Sequence[Index]]) -> tuple[Op, Builder]:
    """An `scf.parallel` over (lower, upper, step) triples, and a builder for its body."""
    editor, rank = builder.editor, len(ranges)
    operands = [builder.index(each[part]) for part in range(3) for each in ranges]
    sizes = {"operandSegmentSizes": attributes.segments(rank, rank, rank, 0)}
    loop = editor.create("scf.parallel", operands, [], sizes, builder.origin)
    editor.add_region(loop, [INDEX] * rank).link(
        editor.create("scf.reduce", [], [], None, builder.origin), None
    )
    return builder.insert(loop), builder.arm(loop)


def has_interior(
    builder: Builder, loop: Op, constraints: list[Linear], atoms: list[Linear], limit: int
) -> Value | None:
    """A test of the constraints on invariants alone, and that the numbers are within `limit`.

    None if there is nothing to test.
    """
    ranges, variable = builder.context.facts.ranges, loop.body.arguments[0]
    numbers = dict.fromkeys([*map(Linear.of, loop.operands[:2]), *atoms])
    terms = []
    for number in numbers:
        known = ranges.of_index(number.atom or number)  # type: ignore[arg-type]
        if max(-known.smin, known.smax) > limit:
            shifted = builder.index(number + limit)
            terms.append(builder.compare("ule", shifted, builder.constant(2 * limit)))
    for form in _strongest(constraints):
        if not form.coefficient(variable):
            terms.append(builder.compare("sge", builder.index(form), builder.constant(0)))
    return builder.all_of(terms) if terms else None


def interior_cuts(builder: Builder, loop: Op, constraints: list[Linear]) -> tuple[Value, Value]:
    """The first iteration of a plain loop at which all constraints hold, and the first after."""
    facts, variable = builder.context.facts, loop.body.arguments[0]
    lower, upper = (builder.cast(bound, INDEX) for bound in loop.operands[:2])
    step, first = facts.forms.of(loop.operands[2]).constant, Linear.of(lower)
    starts, ends = [], []
    for form in _strongest(constraints):
        factor = form.coefficient(variable)
        rest = form - Linear.of(variable) * factor
        if factor > 0:
            starts.append((-rest).ceildiv(factor))
        elif factor < 0:
            ends.append(rest // -factor + 1)

    def reached(points: list[Linear]) -> list[Linear]:
        return points if step == 1 else [first + (p - first).ceildiv(step) * step for p in points]

    def typed(cut: Value) -> Value:
        if (number := facts.ranges.of(cut).value) is not None:
            return builder.constant(number, variable.type)
        return builder.cast(cut, variable.type)

    start = lower
    if starts:
        start = builder.greatest([lower, builder.least([builder.greatest(reached(starts)), upper])])
    end = builder.greatest([start, builder.least([*reached(ends), upper])]) if ends else upper
    return typed(start) if starts else loop.operands[0], typed(end) if ends else loop.operands[1]


def _strongest(constraints: list[Linear]) -> list[Linear]:
    least: dict[object, Linear] = {}
    for form in constraints:
        if form.terms not in least or form.constant < least[form.terms].constant:
            least[form.terms] = form
    return list(least.values())


def fork(loop: Op, condition: Value, context: Context) -> Op:
    """Run `loop` only if `condition` holds, and otherwise a copy, which is returned."""
    builder = context.before(loop)
    branch = builder.branch(condition, [result.type for result in loop.results], otherwise=True)
    _hand_over(loop.results, branch.results, context)
    taken, otherwise = builder.arm(branch), builder.arm(branch, 1)
    copy = otherwise.clone(loop, {})
    context.editor.move_before(loop, taken.anchor)
    taken.yields(loop.results)
    otherwise.yields(copy.results)
    return copy


def cut_front(loop: Op, cut: Value, context: Context) -> tuple[Op, dict[Value, Value]]:
    """Give the iterations of a plain loop before `cut` to a copy. Also gives the copy's values."""
    mapping: dict[Value, Value] = {}
    front = context.before(loop).clone(loop, mapping)
    context.editor.set_operand(front, 1, cut)
    context.editor.set_operands(loop, [cut, *loop.operands[1:3], *front.results])
    return front, mapping


def cut_back(loop: Op, cut: Value, context: Context) -> Op:
    """Give the iterations of a plain loop from `cut` on to a copy."""
    back = context.after(loop).clone(loop, {})
    _hand_over(loop.results, back.results, context)
    context.editor.set_operands(back, [cut, *loop.operands[1:3], *loop.results])
    context.editor.set_operand(loop, 1, cut)
    return back


def repeat(loop: Op, lower: Value, upper: Value, context: Context) -> tuple[Op, Builder]:
    """Put an `scf.for` in a new loop, which carries its values. The builder stands before it."""
    outer, body = context.before(loop).loop(lower, upper, 1, loop.operands[3:])
    _hand_over(loop.results, outer.results, context)
    context.editor.move_before(loop, body.anchor)
    context.editor.set_operands(loop, [*loop.operands[:3], *outer.body.arguments[1:]])
    body.yields(loop.results)
    return outer, context.before(loop)


def _hand_over(olds: Sequence[Value], news: Sequence[Value], context: Context) -> None:
    for old, new in zip(olds, news, strict=True):
        context.editor.replace_uses(old, new)
