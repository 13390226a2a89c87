"""Cuts the borders off a loop, and settles its choices in what is left."""

from typing import NamedTuple

from hoistery.analysis.choices import Choice
from hoistery.domains.linear import Linear
from hoistery.ir.attributes import UNIT
from hoistery.ir.mirror import Op, Value
from hoistery.legality.splitting import Interior
from hoistery.rewrite import pieces
from hoistery.rewrite.context import Context
from hoistery.rewrite.settling import settle


class Cut(NamedTuple):
    interior: Interior
    settled: dict[Op, Choice]
    """How each op chooses in the interior."""
    opposites: dict[Op, Choice]
    """The other way that a comparison can go."""
    logic: list[Op]
    """The logical ops before the loop that join its tests, users first."""


def cut_out(cut: Cut, context: Context) -> None:
    loop, interior = cut.interior.loop, cut.interior
    siblings = loop.body.arguments[:-1] if loop.name.endswith("parallel") else []
    pieces.make_plain(loop, context)
    renamed = dict(zip(siblings, map(Linear.of, loop.block.arguments), strict=False))
    forms = [form.substitute(renamed.get) for form in interior.constraints]
    atoms = [Linear.of(atom).substitute(renamed.get) for atom in interior.atoms]
    borders = []
    if test := pieces.has_interior(context.before(loop), loop, forms, atoms, interior.limit):
        borders.append(pieces.fork(loop, test, context))
    start, end = pieces.interior_cuts(context.before(loop), loop, forms)
    if not _known_equal(end, loop.operands[1], context):
        borders.append(pieces.cut_back(loop, end, context))
    if not _known_equal(start, loop.operands[0], context):
        front, mapping = pieces.cut_front(loop, start, context)
        _settle_front(cut, mapping, context)
        if len(cut.settled) > 1 or not cut.opposites:  # Rid of its only test, it may be the bulk.
            borders.append(front)
    for border in borders:
        context.editor.set_attribute(border, pieces.BORDER, UNIT)
    for op in cut.logic:
        if users := [user for user in op.result.users if loop.contains(user.parent)]:
            sunk = context.before(loop.body.ops[0]).clone(op, {})
            context.editor.replace_uses(op.result, sunk.result, users)
    for op, choice in cut.settled.items():
        if not op.erased:
            settle(op, choice.pick, context, loop)


def _settle_front(cut: Cut, mapping: dict[Value, Value], context: Context) -> None:
    """A test that alone decides where the interior starts goes the other way before it."""
    variable = cut.interior.counter.variable
    rising = [form for form in cut.interior.constraints if form.coefficient(variable) > 0]
    for op, other in cut.opposites.items():
        if rising == [-other.constraints[0] - 1]:
            copy = mapping[op.result].op
            assert copy is not None
            settle(copy, other.pick, context)


def _known_equal(a: Value, b: Value, context: Context) -> bool:
    number = context.facts.ranges.of(a).value
    return a is b or (number is not None and number == context.facts.ranges.of(b).value)
