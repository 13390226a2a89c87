"""Index arithmetic: subscripts that stay in bounds, quotients, clamps and conditions."""

from __future__ import annotations

from fuzz.builder import Builder, Misfit, require
from fuzz.program import RUNS
from fuzz.values import Affine, Form, Index, PerRun, always

PREDICATES = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")


def materialise(b: Builder, form: Form) -> str:
    if not form.terms:
        return b.constant(form.constant)
    (first, factor), *rest = form.terms
    if factor == 1 and not rest and not form.constant:
        return first.name
    if form.is_affine and b.chance(0.4):
        return b.define(f"affine.apply {form.applied()}")
    total, *parts = (
        x.name if k == 1 else b.define(f"arith.muli {x.name}, {b.constant(k)} : index")
        for x, k in form.terms
    )
    for part in parts:
        total = b.define(f"arith.addi {total}, {part} : index")
    if form.constant:
        op = "addi" if form.constant > 0 else "subi"
        total = b.define(f"arith.{op} {total}, {b.constant(abs(form.constant))} : index")
    return total


def any_form(b: Builder) -> Form:
    """A small expression of the indices in scope, which may be out of any bounds."""
    if not b.scope.indices or b.chance(0.2):
        return Form(constant=b.pick((0, 0, 0, 1, 1, 2, 3)))
    form = Form.of(b.recent(b.scope.indices), b.pick((1, 1, 1, 1, 1, 1, 2, -1)))
    if form.terms[0][1] < 0:
        return form + b.pick(b.sizes) + -1
    if b.chance(0.2):
        form += Form.of(b.pick(b.scope.indices), b.pick((1, 1, 4, -1)))
    return form + b.pick((0, 0, 0, 0, 1, 1, -1, 2))


def subscript(b: Builder, sizes: PerRun, width: int = 1) -> Form:
    candidates = (any_form(b) if attempt < 5 else Form() for attempt in range(6))
    for form in candidates:
        if b.fits(form, sizes, width):
            return form
    raise Misfit


def condition(b: Builder) -> str:
    limit = b.pick(b.sizes) + b.pick((0, -1, -2)) if b.chance(0.4) else any_form(b)
    left, right = materialise(b, any_form(b)), materialise(b, limit)
    test = b.define(f"arith.cmpi {b.pick(PREDICATES)}, {left}, {right} : index")
    if b.chance(0.15):
        return b.define(f"arith.{b.pick(('andi', 'ori', 'xori'))} {test}, {condition(b)} : i1")
    return test


def quotient_and_remainder(b: Builder) -> None:
    """Split an index by a constant or a size, as a linearised loop does."""
    form = Form.of(b.recent(b.scope.counters)) if b.chance(0.7) else any_form(b)
    divisor = b.pick(b.sizes) if b.chance(0.5) else Form(constant=b.pick((2, 3, 4, 7)))
    require(b.is_natural(divisor + -1))
    by = tuple(max(divisor.high(run), 1) for run in RUNS)
    if form.is_affine and not divisor.terms and b.chance(0.6):
        kind = Affine.DIM
        maps = (
            f"affine_map<{{inputs}} -> (({{form}}) {op} {by[0]})>" for op in ("floordiv", "mod")
        )
        quotient, remainder = (b.define(f"affine.apply {form.applied(text)}") for text in maps)
    else:
        require(b.is_natural(form))
        kind = Affine.NONE
        operands = f"{materialise(b, form)}, {materialise(b, divisor)}"
        template = b.pick(("arith.{}ui {} : index", "arith.{}si {} : index", "index.{}u {}"))
        quotient, remainder = (b.define(template.format(op, operands)) for op in ("div", "rem"))
    low = tuple(form.low(run) // by[run] for run in RUNS)
    high = tuple(form.high(run) // by[run] for run in RUNS)
    b.remember(indices=Index(quotient, low, high, kind))
    b.remember(indices=Index(remainder, always(0), tuple(size - 1 for size in by), kind))


def clamp(b: Builder) -> None:
    form, is_min = any_form(b), b.chance(0.5)
    limit = b.pick(b.sizes) + -1 if is_min else Form(constant=b.pick((0, 1)))
    op, choose = ("minsi", min) if is_min else ("maxsi", max)
    name = b.define(f"arith.{op} {materialise(b, form)}, {materialise(b, limit)} : index")
    low = tuple(choose(form.low(run), limit.low(run)) for run in RUNS)
    high = tuple(choose(form.high(run), limit.high(run)) for run in RUNS)
    b.remember(indices=Index(name, low, high))
