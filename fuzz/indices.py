"""Index arithmetic: subscripts that stay in bounds, clamps, conditions and assertions."""

from __future__ import annotations

from fuzz.builder import Builder, Misfit
from fuzz.program import RUNS
from fuzz.values import Form, Index, PerRun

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


def extreme(b: Builder, form: Form, limit: Form, *, is_min: bool) -> Index:
    op, choose = ("min", min) if is_min else ("max", max)
    if form.is_affine and not limit.terms and b.chance(0.4):
        both = f"affine_map<{{inputs}} -> ({{form}}, {limit.constant})>"
        name = b.define(f"affine.{op} {form.applied(both)}")
    else:
        name = b.define(f"arith.{op}si {materialise(b, form)}, {materialise(b, limit)} : index")
    low = tuple(choose(form.low(run), limit.low(run)) for run in RUNS)
    high = tuple(choose(form.high(run), limit.high(run)) for run in RUNS)
    return Index(name, low, high)


def clamp(b: Builder) -> None:
    form, is_min = any_form(b), b.chance(0.5)
    limit = b.pick(b.sizes) + -1 if is_min else Form(constant=b.pick((0, 1)))
    b.remember(indices=extreme(b, form, limit, is_min=is_min))


def assertion(b: Builder) -> None:
    """One that holds, though perhaps only on these inputs."""
    form = any_form(b)
    limit = b.pick((Form(), b.pick(b.sizes), Form(constant=b.pick((4, 12, 100)))))
    gap = limit + form * -1
    true = ("sle", "sle") * b.is_natural(gap) + ("slt", "ne") * b.is_natural(gap + -1)
    true += ("sge",) * b.is_natural(gap * -1)
    operands = f"{materialise(b, form)}, {materialise(b, limit)}"
    holds = b.define(f"arith.cmpi {b.pick(true)}, {operands} : index")
    b.emit(f'cf.assert {holds}, "in range"')
