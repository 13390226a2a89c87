"""Pass `delinearize`: a loop that divides its variable by an invariant becomes a loop over rows.

Let x be the variable plus an invariant, and d the divisor. Where x is never negative and d is
positive, every kind of division agrees, and x = row * d + column with 0 <= column < d. An outer
loop counts the rows that x touches and the loop itself runs through one of them, so the iterations
keep their order. Nothing computed exceeds the last x. What is not proved is tested at run time.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from hoistery.analysis.expansion import Expansion, safe_magnitude
from hoistery.analysis.facts import Facts
from hoistery.analysis.forms import values_in
from hoistery.analysis.loops import trip_count
from hoistery.analysis.relations import Relations
from hoistery.domains.linear import ZERO, Linear, Product, Quotient, Symbol
from hoistery.ir import attributes
from hoistery.ir.mirror import Op, Value
from hoistery.ir.types import INDEX
from hoistery.legality.lengths import as_written
from hoistery.legality.verdict import AtLeastZero, No, Reason, Yes
from hoistery.rewrite import affine, pieces
from hoistery.rewrite.context import Context
from hoistery.semantics import integers
from hoistery.semantics.structure import Counter, Index, mixed

_QUOTIENTS = ("divui", "divsi", "floordivsi", "shrui", "shrsi")
_REMAINDERS = ("remui", "remsi", "andi")
_AFFINE = ("affine.apply", "affine.load", "affine.store")
_DIVIDING = {
    *(name for name, twin in integers.MNEMONICS.items() if twin in _QUOTIENTS + _REMAINDERS),
    *(*_AFFINE, "affine.delinearize_index"),
}
_LOOPS = ("scf.for", "affine.for")
_MAX_OPS = 400
_MAX_CUTS = 6
_SHORT_ROW, _SHORT_CONSTANT_ROW, _SHORT_LOOP = 4, 8, 8
_LONG_LOOP = 64
_STAYS = "is still computed in each iteration"


class _Cut(NamedTuple):
    """Divisions of the loop's variable plus `offset`."""

    offset: Linear
    divisor: Linear


class _Site(NamedTuple):
    op: Op
    cut: _Cut
    conditions: list[Linear]


def run(function: Op, context: Context) -> None:
    names = context.program.names
    if names.isdisjoint(_DIVIDING) or names.isdisjoint(_LOOPS):
        return
    ops, near = context.walk(function), {}
    for op in ops:
        if op.name in _DIVIDING and any(_operands(op, context.facts)):
            near.update(dict.fromkeys(islice(op.ancestors(), 4)))
    for loop in reversed([op for op in ops if op.name in _LOOPS and op in near]):
        around = (op for op in (loop, *islice(loop.ancestors(), 4)) if op.name in _LOOPS)
        if any(pieces.BORDER in op.attributes for op in around):
            continue
        pending = [loop]
        for each in islice(pending, 2 * _MAX_CUTS):
            if rows := _delinearize(each, context, is_first=len(pending) == 1):
                pending += [each, rows]


def _operands(op: Op, facts: Facts) -> Iterator[tuple[Index, Index]]:
    """The dividend and divisor of each division that `op` does."""
    if op.name in _AFFINE:
        if any(not isinstance(a, Symbol) for f in op.attr("map").results for a, _ in f.terms):
            held = op.attr("map")
            forms = held.apply(op.operands[len(op.operands) - held.dimensions - held.symbols :])
            for atom in (atom for form in forms for atom, _ in form.terms):
                factors = atom.factors if isinstance(atom, Product) else (atom,)
                yield from (factor for factor in factors if isinstance(factor, Quotient))
    elif op.name == "affine.delinearize_index":
        if len(op.results) > 1:
            yield op.operands[0], mixed(op.attr("static_basis"), op.operands[1:])[-1]
    elif op.result.type.is_integer:
        mnemonic, (dividend, divisor) = integers.MNEMONICS[op.name], op.operands
        if mnemonic not in ("shrui", "shrsi", "andi"):
            yield dividend, divisor
        elif isinstance(number := facts.constant(divisor), int) and number > 0:
            if mnemonic != "andi" and number < 30:
                yield dividend, 1 << number
            elif mnemonic == "andi" and number & (number + 1) == 0:
                yield dividend, number + 1


def _sites(loop: Op, counter: Counter, context: Context) -> Iterator[_Site]:
    facts = context.facts
    for op in context.walk(loop):
        for dividend, divisor in _operands(op, facts) if op.name in _DIVIDING else ():
            expansion = Expansion(facts)
            offset = expansion.of(dividend) - Linear.of(counter.variable)
            cut = _Cut(offset, as_written(divisor, facts))
            needed = [v for form in (*cut, *expansion.conditions) for v in values_in(form)]
            if expansion.failed or any(counter.variable in values_in(form) for form in cut):
                continue
            if all(
                v.type.width <= facts.options.index_bits
                and (v is counter.variable or v.is_visible_at(loop))
                for v in needed
            ):
                yield _Site(op, cut, expansion.conditions)


def _delinearize(loop: Op, context: Context, is_first: bool) -> Op | None:
    """Gives the new loop over the rows."""
    facts, body = context.facts, list(islice(loop.inside(), _MAX_OPS))
    described = facts.describe(loop).loop
    assert described is not None
    (counter,) = described.counters
    is_simple = counter.signed and len(counter.lower) == len(counter.upper) == 1
    if not is_simple or len(body) == _MAX_OPS or facts.forms.of(counter.step).value != 1:
        return None
    if counter.variable.type.width > facts.options.index_bits or facts.on_accelerator(loop):
        return None
    sites = list(_sites(loop, counter, context))
    lower, upper = as_written(counter.lower[0], facts), as_written(counter.upper[0], facts)
    for site in sorted(sites, key=lambda site: _size(site.cut.divisor, facts), reverse=True):
        own = [other for other in sites if other.cut == site.cut]
        if site is not own[0]:
            continue
        if not _pays(own, lower, upper, body, facts):
            context.missed(site.op, _STAYS, No(Reason.UNPROFITABLE), loop)
            continue
        guards = _guards(own, loop, counter, lower, upper, is_first, facts)
        verdict = No(Reason.UNSUPPORTED) if guards is None else context.secure(Yes(guards), loop)
        if not verdict:
            context.missed(site.op, _STAYS, verdict, loop)
        elif context.apply("rows", site.op, "became the counter of a loop", loop):
            return _cut_into_rows(loop, counter, own, len(own) < len(sites), lower, upper, context)
    return None


def _size(divisor: Linear, facts: Facts) -> tuple[int, int]:
    """Larger divisors make the outer loops. A product is taken to exceed its factors."""
    form = facts.forms.of(divisor)
    return len(list(form.leaves())), form.constant + sum(factor for _, factor in form.terms)


def _is_exact(cut: _Cut, lower: Linear, upper: Linear) -> bool:
    """Whether all the rows are known to be whole."""
    return all(_whole_rows(end + cut.offset, cut.divisor) is not None for end in (lower, upper))


def _whole_rows(x: Linear, divisor: Linear) -> Linear | None:
    """x / divisor, if that evidently leaves no remainder."""
    if x == ZERO:
        return x
    number = divisor.value
    if not number or any(n % number for n in (x.constant, *(k for _, k in x.terms))):
        return None
    return Linear(x.constant // number, tuple((atom, k // number) for atom, k in x.terms))


def _pays(sites: list[_Site], lower: Linear, upper: Linear, body: list[Op], facts: Facts) -> bool:
    cut, trips = sites[0].cut, (upper - lower).value
    divisor = cut.divisor.value
    if divisor is not None:
        # The code generator divides by a constant cheaply, so the gain is in simpler subscripts.
        if divisor < 2 or not any(_reaches_subscript(site.op, facts) for site in sites):
            return False
        if trips is not None and trips <= divisor and not cut.offset.terms:
            return False
        if _is_exact(cut, lower, upper):
            return True
        if divisor < _SHORT_CONSTANT_ROW or (trips is not None and trips < _LONG_LOOP):
            return False
    loops = [loop for op in body if op.regions and (loop := facts.describe(op).loop)]
    counts = [trip_count(loop.counters[0], facts) if loop.counters else None for loop in loops]
    is_innermost = all(count is not None and count < _SHORT_LOOP for count in counts)
    return is_innermost and (trips is None or trips >= 2 * _SHORT_LOOP)


def _reaches_subscript(op: Op, facts: Facts) -> bool:
    pending = [op]
    for each in islice(pending, 32):
        if facts.describe(each).transfer:
            return True
        for result in each.results if not each.regions else ():
            for user in result.users:
                moved = facts.describe(user).transfer
                if result.type.is_integer and not (moved and moved.stored is result):
                    pending.append(user)
    return False


def _guards(
    sites: list[_Site],
    loop: Op,
    counter: Counter,
    lower: Linear,
    upper: Linear,
    is_first: bool,
    facts: Facts,
) -> tuple[AtLeastZero, ...] | None:
    """None if one of them is certain to fail."""
    (offset, divisor), bits = sites[0].cut, facts.options.index_bits
    forms = [lower + offset, upper + offset]
    if divisor.terms:
        forms += [divisor, divisor - _SHORT_ROW]  # The second alone could wrap.
    is_repeated = any(facts.describe(op).loop for op in islice(loop.ancestors(), 4))
    if is_first and is_repeated and (upper - lower).terms:
        forms.append(upper - lower - _SHORT_LOOP)
    conditions = [form for site in sites for form in site.conditions]
    if conditions or offset != ZERO:
        room = Linear(1 << (bits - 2)) - abs(offset.constant) + Linear(0, offset.terms)
        limit = safe_magnitude([*conditions, room], 1 << (bits - 3))
        if limit < 1 << 16:
            return None
        atoms = {atom: None for form in (*conditions, offset) for atom, _ in form.terms}
        atoms.pop(counter.variable, None)
        for number in (lower, upper, *map(Linear.of, atoms)):
            forms += [number + limit, -number + limit]
    relations = Relations(facts, loop)
    open_forms = [form for form in dict.fromkeys(forms) if not relations.known_nonnegative(form)]
    return tuple(map(AtLeastZero, open_forms)) if all(form.terms for form in open_forms) else None


def _cut_into_rows(
    loop: Op,
    counter: Counter,
    sites: list[_Site],
    keep_variable: bool,
    lower: Linear,
    upper: Linear,
    context: Context,
) -> Op:
    """The loop goes on to count columns, unless other divisions need its variable as it is."""
    cut, editor, variable = sites[0].cut, context.editor, counter.variable
    (offset, divisor), is_exact = cut, _is_exact(cut, lower, upper)
    if lowered := dict.fromkeys(site.op for site in sites if site.op.name in _AFFINE):
        for op in lowered:
            affine.lower(op, context)
        sites = [site for site in _sites(loop, counter, context) if site.cut == cut]
    pieces.make_plain(loop, context)
    first, last, before = lower + offset, upper + offset, context.before(loop)

    def row_of(x: Linear, division: str) -> Value:
        if (whole := _whole_rows(x, divisor)) is not None:
            return before.index(whole)
        if not (x.terms or divisor.terms):
            return before.index(x // divisor if division == "divui" else x.ceildiv(divisor))
        return before.arith(division, before.index(x), before.index(divisor))

    rows, builder = pieces.repeat(loop, row_of(first, "divui"), row_of(last, "ceildivui"), context)
    row = rows.body.arguments[0]
    start = Linear.of(builder.arith("muli", row, builder.index(divisor)))
    low = ZERO if is_exact or first == ZERO else Linear.of(builder.greatest([first - start, 0]))
    high = divisor if is_exact else Linear.of(builder.least([divisor, last - start]))
    # With an offset, a column may be too large for a narrow variable, whose own values do fit.
    may_not_fit = offset != ZERO and 0 < variable.type.width < context.options.index_bits
    shift = start - offset if may_not_fit or (keep_variable and not is_exact) else ZERO
    bounds = [builder.cast(builder.index(end + shift), variable.type) for end in (low, high)]
    editor.set_operands(loop, [*bounds, *loop.operands[2:]])

    users, inside = list(variable.users), context.before(loop.body.ops[0])
    column = inside.index(Linear.of(variable) - shift)
    if (moved := start - offset - shift) != ZERO:
        original = inside.cast(inside.index(Linear.of(variable) + moved), variable.type)
        editor.replace_uses(variable, original, users)
    for site in sites:
        if not site.op.erased:
            _replace(site.op, row, column, context)
    return rows


def _replace(op: Op, row: Value, column: Value, context: Context) -> None:
    builder = context.before(op)
    if op.name != "affine.delinearize_index":
        value = row if integers.MNEMONICS[op.name] in _QUOTIENTS else column
        context.discard(op, [builder.cast(value, op.result.type)])
        return
    *basis, _ = op.attr("static_basis")
    outer = [row]
    if len(op.results) > 2:
        dynamic = [n for n in mixed(basis, op.operands[1:]) if isinstance(n, Value)]
        kinds = [INDEX] * (len(op.results) - 1)
        outer = builder.op(
            op.name, [row, *dynamic], kinds, static_basis=attributes.array(basis)
        ).results
    context.discard(op, [*outer, column])
