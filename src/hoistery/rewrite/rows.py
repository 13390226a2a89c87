"""Putting a loop over rows around a loop, whose divisions become the row and the column."""

from hoistery.analysis.divisions import AFFINE, QUOTIENTS, RowDivision
from hoistery.domains.linear import ZERO, Linear
from hoistery.ir import attributes
from hoistery.ir.mirror import Op, Value
from hoistery.ir.types import INDEX
from hoistery.legality.rows import divisions_of
from hoistery.rewrite import affine, pieces
from hoistery.rewrite.context import Context
from hoistery.semantics import integers
from hoistery.semantics.structure import mixed


def cut_into_rows(
    loop: Op, divisions: list[RowDivision], context: Context, *, keep_variable: bool
) -> Op:
    """Gives the new loop. The old one counts columns, unless its variable is to be kept."""
    rows, editor, variable = divisions[0].rows, context.editor, loop.body.arguments[0]
    lower, upper, offset, divisor = rows
    if lowered := dict.fromkeys(each.op for each in divisions if each.op.name in AFFINE):
        for op in lowered:
            affine.lower(op, context)
        found = divisions_of(loop, context.facts)
        divisions = [each for each in found if each.rows[2:] == (offset, divisor)]
    pieces.make_plain(loop, context)
    first, last, before = lower + offset, upper + offset, context.before(loop)

    def row_of(x: Linear, mnemonic: str) -> Value:
        if (whole := rows.whole_before(x)) is not None:
            return before.index(whole)
        if not (x.terms or divisor.terms):
            return before.index(x // divisor if mnemonic == "divui" else x.ceildiv(divisor))
        return before.arith(mnemonic, before.index(x), before.index(divisor))

    outer, builder = pieces.repeat(loop, row_of(first, "divui"), row_of(last, "ceildivui"), context)
    row = outer.body.arguments[0]
    start = Linear.of(builder.arith("muli", row, builder.index(divisor)))
    low = (
        ZERO if rows.are_whole or first == ZERO else Linear.of(builder.greatest([first - start, 0]))
    )
    high = divisor if rows.are_whole else Linear.of(builder.least([divisor, last - start]))
    # With an offset, a column may be too large for a narrow variable, whose own values do fit.
    may_not_fit = offset != ZERO and 0 < variable.type.width < context.options.index_bits
    shift = start - offset if may_not_fit or (keep_variable and not rows.are_whole) else ZERO
    bounds = [builder.cast(builder.index(end + shift), variable.type) for end in (low, high)]
    editor.set_operands(loop, [*bounds, *loop.operands[2:]])

    users, inside = list(variable.users), context.before(loop.body.ops[0])
    column = inside.index(Linear.of(variable) - shift)
    if (moved := start - offset - shift) != ZERO:
        original = inside.cast(inside.index(Linear.of(variable) + moved), variable.type)
        editor.replace_uses(variable, original, users)
    for division in divisions:
        if not division.op.erased:
            _replace(division.op, row, column, context)
    return outer


def _replace(op: Op, row: Value, column: Value, context: Context) -> None:
    builder = context.before(op)
    if op.name != "affine.delinearize_index":
        value = row if integers.MNEMONICS[op.name] in QUOTIENTS else column
        context.discard(op, [builder.cast(value, op.result.type)])
        return
    *basis, _ = op.attr("static_basis")
    others = [row]
    if len(op.results) > 2:
        dynamic = [n for n in mixed(basis, op.operands[1:]) if isinstance(n, Value)]
        kinds = [INDEX] * (len(op.results) - 1)
        others = builder.op(
            op.name, [row, *dynamic], kinds, static_basis=attributes.array(basis)
        ).results
    context.discard(op, [*others, column])
