"""What clang's own vectoriser will make of a loop that is left to it."""

from math import inf, prod

from hoistery.analysis.nests import Loop, Ref, Var, refs, statements
from hoistery.domains.linear import ZERO

_UNROLLED_STEPS = 200
_MAX_INTERLEAVED = 8


def vectorises(loop: Loop) -> bool:
    """With a gain, which gathers do not bring. It first unrolls short loops inside."""
    if not loop.is_plain:
        return False
    unrolled = 0
    for statement, around in statements(loop.body):
        if not all(inner.is_plain and not inner.gaps[0].terms for inner in around):
            return False
        unrolled += prod(inner.width for inner in around) * len(statement.steps) * bool(around)
        for ref, stores in statement.refs:
            if _distance(ref, loop.var) > _MAX_INTERLEAVED:
                return False
            repeats = any(inner.var not in ref.variables for inner in around)
            if stores and repeats and not ref.is_contiguous_in(loop.var):
                return False
    return unrolled <= _UNROLLED_STEPS and not _has_recurrence(loop)


def only_reduces(loop: Loop) -> bool:
    return all(loop.var not in ref.variables for ref, stores in refs(loop.body) if stores)


def _distance(ref: Ref, var: Var) -> float:
    """In cells, between the lanes of `var`. It takes a stride that it does not know to be one."""
    distance = ZERO
    for form, size in zip(ref.subscripts, ref.array.sizes, strict=True):
        distance = distance * size + form.coefficient(var)
    return inf if distance.terms else abs(distance.constant)


def _has_recurrence(loop: Loop) -> bool:
    """Other than a reduction of integers, which it may reassociate."""
    accesses = refs(loop.body)
    for store in (ref for ref, stores in accesses if stores):
        if loop.var not in store.variables and not store.array.element.is_integer:
            return True
        for other, _ in accesses:
            if other.array is store.array and other != store:
                gaps = [a - b for a, b in zip(other.subscripts, store.subscripts, strict=True)]
                if not any(gap.value for gap in gaps[:-1]):
                    return True
    return False
