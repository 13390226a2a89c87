"""Divisions, arithmetic whose range can be known, and loops over a linearised index."""

from __future__ import annotations

from contextlib import nullcontext

from fuzz import indices, scalars
from fuzz.builder import Builder, require
from fuzz.cells import cell_at, load, publish, store
from fuzz.indices import materialise
from fuzz.loops import Bounds, any_bounds, counted, folded, long_size
from fuzz.program import RUNS
from fuzz.values import Affine, Form, Index, always

UNSIGNED_DIVISIONS = ("divui", "divui", "remui", "remui", "ceildivui")
SIGNED_DIVISIONS = ("divsi", "divsi", "remsi", "remsi", "ceildivsi", "floordivsi")
DIVISIONS = UNSIGNED_DIVISIONS + SIGNED_DIVISIONS


def _with_constant(b: Builder, op: str, operand: str, constant: float) -> str:
    return b.define_data(f"arith.{op} {operand}, {b.constant(constant, b.element)} : {b.element}")


def _divisor(b: Builder) -> tuple[str, bool]:
    """A value that is not zero here, and whether it may be -1."""
    live = b.scope.live
    usable = [name for name, runs in b.scalars.items() if all(runs[run] for run in live)]
    if usable and b.chance(0.55):
        name = b.pick(usable)
        return name, any(b.scalars[name][run] == -1 for run in live)
    if b.chance(0.3):
        constant = scalars.number(b) or 6
        return b.constant(constant, b.element), constant == -1
    if b.chance(0.5):
        return _with_constant(b, "ori", scalars.value(b, 0), 1), True
    return _with_constant(b, "addi", _with_constant(b, "andi", scalars.value(b, 0), 63), 1), False


def _quotient(b: Builder, divisor: str, may_be_minus_one: bool, dividend: str | None = None) -> str:
    op, dividend = b.pick(DIVISIONS), dividend or scalars.value(b)
    if op in SIGNED_DIVISIONS and may_be_minus_one:
        dividend = _with_constant(b, "ori", dividend, 1)  # Odd, so not the minimum.
    return b.define_data(f"arith.{op} {dividend}, {divisor} : {b.element}")


def divide(b: Builder) -> None:
    require(not b.is_float)
    publish(b, _quotient(b, *_divisor(b)))


def divide_under_test(b: Builder) -> None:
    require(not b.is_float)
    divisor, predicate = b.pick(b.scope.data), b.pick(("ne", "sgt", "ugt"))
    zero = b.constant(0, b.element)
    guard = b.define(f"arith.cmpi {predicate}, {divisor}, {zero} : {b.element}")
    result = b.define_data(f"scf.if {guard} -> {b.element} {{")
    with b.region():
        b.emit(f"scf.yield {_quotient(b, divisor, predicate != 'sgt')} : {b.element}")
    b.emit("} else {", f"scf.yield {scalars.atom(b)} : {b.element}", "}")
    publish(b, result)


def bounded_arithmetic(b: Builder) -> None:
    """A chain of operations that narrow or wrap a range, then a test that may be decided."""
    require(not b.is_float)
    current, width = scalars.value(b, 0), scalars.bits(b.element)
    for _ in range(b.pick((1, 2, 3))):
        if b.chance(0.3):
            shift = b.pick((1, 2, 4, width - 1))
            current = _with_constant(b, b.pick(("shli", "shrui", "shrsi")), current, shift)
        elif width > 8 and b.chance(0.2):
            byte = b.define(f"arith.trunci {current} : {b.element} to i8")
            current = b.define_data(f"arith.ext{b.pick('su')}i {byte} : i8 to {b.element}")
        else:
            op = b.pick(scalars.INTEGER_OPS + scalars.RARE_INTEGER_OPS + DIVISIONS)
            constant = scalars.number(b)
            current = _with_constant(b, op, current, 6 if constant in (0, -1) else constant)
    limit = b.constant(scalars.number(b), b.element)
    guard = b.define(f"arith.cmpi {b.pick(indices.PREDICATES)}, {current}, {limit} : {b.element}")
    publish(b, b.define_data(f"arith.select {guard}, {current}, {scalars.atom(b)} : {b.element}"))


def divide_in_loop(b: Builder) -> None:
    """A loop that is long enough to repay a multiplier, if its divisor is invariant."""
    require(not b.is_float)
    b.begin(20)
    early = _divisor(b) if b.chance(0.6) else None
    with counted(b, Bounds(Form(), long_size(b), b.pick((1, 1, 1, 2)))) as counter:
        divisor = early or _divisor(b)
        for _ in range(b.pick((1, 1, 2))):
            target = cell_at(b, [Form.of(counter)], write=True)
            b.remember(data=load(b, cell_at(b, target.subscripts, write=False)))
            store(b, _quotient(b, *divisor, b.scope.data[-1]), target)


def masked_division(b: Builder) -> None:
    """A division of wide operands, cut down to about where a sign or a high half begins."""
    require(not b.is_float)
    width = b.pick((32, 64, 64))
    type = f"i{width}"

    def apply(op: str, left: str, right: int) -> str:
        return b.define(f"arith.{op} {left}, {b.constant(right, type)} : {type}")

    def resized(value: str, source: str, target: str) -> str:
        op = "extsi" if scalars.bits(source) < scalars.bits(target) else "trunci"
        return value if source == target else b.define(f"arith.{op} {value} : {source} to {target}")

    def operand() -> str:
        wide = resized(scalars.value(b, 0), b.element, type)
        spread = apply("muli", wide, b.rng.getrandbits(width - 1) | 1)
        kept = min(width, b.pick((4, 16, 31, 31, 32, 32, 33, 63, 64)))
        if kept == width:
            return spread
        if b.chance(0.5):
            return apply("andi", spread, 2**kept - 1)
        return apply(b.pick(("shrui", "shrui", "shrui", "shrsi")), spread, width - kept)

    # Both are odd: the divisor is not zero, and the dividend is not the minimum.
    dividend, divisor = (apply("ori", operand(), 1) for _ in range(2))
    result = b.define(f"arith.{b.pick(DIVISIONS)} {dividend}, {divisor} : {type}")
    mixed = b.define(f"arith.xori {result}, {apply('shrui', result, width // 2)} : {type}")
    publish(b, resized(mixed, type, b.element))


def _divided(b: Builder, form: Form, divisor: Form) -> tuple[Form, Form]:
    """The quotient and the remainder, in one of their spellings."""
    require(b.is_natural(divisor + -1))
    by, kind = tuple(max(divisor.high(run), 1) for run in RUNS), Affine.NONE
    if form.is_affine and not divisor.terms and b.chance(0.6):
        kind = Affine.DIM
        maps = (
            f"affine_map<{{inputs}} -> (({{form}}) {op} {by[0]})>" for op in ("floordiv", "mod")
        )
        quotient, remainder = (b.define(f"affine.apply {form.applied(text)}") for text in maps)
    else:
        require(b.is_natural(form))
        quotient, remainder = _divided_by_ops(b, materialise(b, form), divisor)
    low = tuple(form.low(run) // by[run] for run in RUNS)
    high = tuple(form.high(run) // by[run] for run in RUNS)
    row = Index(quotient, low, high, kind)
    column = Index(remainder, always(0), tuple(size - 1 for size in by), kind)
    b.remember(indices=row)
    b.remember(indices=column)
    return Form.of(row), Form.of(column)


def _divided_by_ops(b: Builder, x: str, divisor: Form) -> tuple[str, str]:
    if not divisor.terms and divisor.constant.bit_count() == 1 and b.chance(0.5):
        shift, mask = (
            b.constant(divisor.constant.bit_length() - 1),
            b.constant(divisor.constant - 1),
        )
        quotient = b.define(f"arith.shr{b.pick('su')}i {x}, {shift} : index")
        return quotient, b.define(f"arith.andi {x}, {mask} : index")
    by = materialise(b, divisor)
    if b.chance(0.15):
        quotient, remainder = b.fresh(), b.fresh()
        basis = by if divisor.terms else divisor.constant
        op = f"affine.delinearize_index {x} into ({basis}) : index, index"
        b.emit(f"{quotient}, {remainder} = {op}")
        return quotient, remainder
    template = b.pick(("arith.{}ui {} : index", "arith.{}si {} : index", "index.{}u {}"))
    quotient = b.define(template.format("div", f"{x}, {by}"))
    if b.chance(0.15):
        whole = b.define(f"arith.muli {quotient}, {by} : index")
        return quotient, b.define(f"arith.subi {x}, {whole} : index")
    return quotient, b.define(template.format("rem", f"{x}, {by}"))


def _any_divisor(b: Builder) -> Form:
    return b.pick(b.sizes) if b.chance(0.55) else Form(constant=b.pick((2, 3, 4, 7, 8, 9, 16)))


def quotient_and_remainder(b: Builder) -> None:
    form = Form.of(b.recent(b.scope.counters)) if b.chance(0.7) else indices.any_form(b)
    _divided(b, form, _any_divisor(b))


def _area(b: Builder, rows: Form, columns: Form) -> Form:
    if not rows.terms or not columns.terms:
        return columns * rows.constant if columns.terms else rows * columns.constant
    name = b.define(f"arith.muli {materialise(b, rows)}, {materialise(b, columns)} : index")
    cells = tuple(rows.high(run) * columns.high(run) for run in RUNS)
    return Form.of(Index(name, cells, cells))


def linearised(b: Builder) -> None:
    """One loop over the cells of a matrix, which may start or end within a row, or below zero."""
    b.begin(25)
    columns = _any_divisor(b)
    upper = _area(b, b.pick(b.sizes), columns) if b.chance(0.65) else long_size(b)
    lower = b.pick((Form(), Form(), Form(), Form(constant=b.pick((1, 5))), indices.any_form(b)))
    bounds = Bounds(lower, upper + b.pick((0, 0, 0, -1, -3)), b.pick((1,) * 9 + (2,)))

    def term() -> str:
        x = Form.of(b.scope.counters[-1])
        x += Form.of(b.pick(b.scope.indices)) if b.chance(0.12) else b.pick((0, 0, 0, 0, 1, 3, -2))
        if not b.is_natural(x) or b.chance(0.1):  # No subscript, but each rounding differs.
            require(b.is_natural(columns + -1))
            operands = f"{materialise(b, x)}, {materialise(b, columns)} : index"
            ops = b.rng.sample(("divsi", "remsi", "floordivsi", "divui", "remui"), 2)
            parts = (scalars.from_index(b, b.define(f"arith.{op} {operands}")) for op in ops)
            return scalars.combine(b, *parts)
        row, column = _divided(b, x, columns)
        if b.chance(0.2):
            row = b.pick(_divided(b, row, _any_divisor(b)))
        subscripts = b.pick(((row, column), (row, column), (column, row), (row,), (column,)))
        b.remember(cells=cell_at(b, subscripts, write=False))
        return load(b, b.scope.cells[-1])

    with counted(b, any_bounds(b)) if b.chance(0.2) else nullcontext():
        if b.chance(0.3):
            start = scalars.atom(b)
            publish(b, folded(b, bounds, start, b.element, lambda x: scalars.combine(b, term(), x)))
            return
        with counted(b, bounds):
            b.remember(data=term())
            b.attempt(scalars.accumulate)
            publish(b, scalars.combine(b, b.scope.data[-1], scalars.atom(b)))
