"""Whether two accesses in a nest can touch one cell in iterations that stand in a given order.

Cheap tests come first: subscripts that differ by a constant, and subscripts that force the two
iterations to agree. What they leave open goes to isl, which is exact, under a budget. A subscript
that is not affine constrains nothing.

This is the test for one pair of subscripts. `analysis.graph` builds on it for a whole function.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from hoistery.analysis.nests import Loop, Ref, Statement, Var
from hoistery.domains.linear import Linear, Product, Quotient

_MAX_ISL_OPERATIONS = 200_000
Time = Sequence[int | tuple[Var, int]]
"""Orders accesses lexicographically: positions in a body, and variables with a sign."""
Relation = tuple[Var, str]
"""How the first access's value of a variable compares with the second's: "<", "=" or ">"."""


class Site(NamedTuple):
    """One load or store, with the loops around it whose variables the two accesses do not share."""

    statement: Statement
    position: int
    loops: tuple[Loop, ...]

    @property
    def ref(self) -> Ref:
        ref = self.statement.steps[self.position].ref
        assert ref is not None
        return ref

    @property
    def stores(self) -> bool:
        return self.statement.steps[self.position].kind == "store"


def precedences(first: Time, second: Time, equal: set[Var]) -> Iterator[list[Relation]]:
    """The ways in which `first` is earlier than `second`. Both come from one tree."""
    prefix: list[Relation] = []
    for a, b in zip(first, second, strict=False):
        if isinstance(a, int) or isinstance(b, int):
            if a != b:
                if a < b:  # type: ignore[operator]
                    yield prefix
                return
        elif a[0] not in equal:
            yield [*prefix, (a[0], "<" if a[1] > 0 else ">")]
            prefix = [*prefix, (a[0], "=")]


class Meeting:
    """The pairs of iterations in which two sites touch one cell, within one run of `context`."""

    def __init__(self, first: Site, second: Site, context: Sequence[Loop] = ()) -> None:
        self.sites, self.context = (first, second), context
        self.own = [{loop.var for loop in site.loops} for site in self.sites]
        self.equations = self._equations()
        self.is_empty = False
        self.distances: dict[Var, int] = {}
        """The second's value of a variable less the first's, where that is a constant."""
        for _ in range(2):  # What one subscript settles may simplify another.
            for a, b in self.equations:
                self._solve(a, b)
        self.equal = {var for var, distance in self.distances.items() if not distance}

    def _equations(self) -> list[tuple[Linear, Linear]]:
        a, b = (site.ref for site in self.sites)
        if a.array is not b.array:
            return []
        pairs = list(zip(a.home + a.subscripts, b.home + b.subscripts, strict=True))
        if len(a.subscripts) == 1 and (rows := self._as_rows(a.subscripts[0], b.subscripts[0])):
            pairs[-1:] = rows
        return [
            pair for pair in pairs if self._is_affine(pair[0], 0) and self._is_affine(pair[1], 1)
        ]

    def _is_affine(self, form: Linear, side: int) -> bool:
        defined = self.sites[side].statement.defined
        for atom, _ in form.terms:
            if isinstance(atom, Quotient) and (atom.divisor.value or 0) > 0:
                if not self._is_affine(atom.dividend, side):
                    return False
            elif isinstance(atom, Product | Quotient):
                if any(
                    leaf in self.own[side] or leaf in defined for leaf in Linear.of(atom).leaves()
                ):
                    return False
            elif atom in defined:
                return False
        return True

    def _as_rows(self, a: Linear, b: Linear) -> list[tuple[Linear, Linear]] | None:
        """Subscripts `row * n + column` as two, if the columns are known to lie in [0, n)."""
        products = (atom for atom, _ in a.terms + b.terms if isinstance(atom, Product))
        factors = (f for product in products for f in product.factors if not isinstance(f, Var))
        if (width := next(factors, None)) is None:
            return None
        parts = []
        for side, form in enumerate((a, b)):
            column = form.substitute({width: Linear(0)}.get)
            row = (form - column).substitute({width: Linear(1)}.get)
            if row * Linear.of(width) + column != form or not self._is_affine(column, side):
                return None
            if width in self.sites[side].statement.defined:
                return None
            names = _Names(self)
            offset = names.text(column, side)
            outside = f"({offset} < 0 or {offset} >= {names.text(Linear.of(width), side)})"
            if names.is_feasible([*names.domains(), outside]):
                return None
            parts.append((row, column))
        return list(zip(*parts, strict=True))

    def _solve(self, a: Linear, b: Linear) -> None:
        if a.terms != b.terms or any(isinstance(atom, Quotient) for atom, _ in a.terms):
            return
        gap, unknown = a.constant - b.constant, []
        for atom, factor in a.terms:
            if atom in self.distances:
                gap -= factor * self.distances[atom]
            elif atom in self.own[0] or atom in self.own[1]:
                unknown.append((atom, factor))
        if not unknown:
            self.is_empty |= gap != 0
        elif len(unknown) == 1:
            ((var, factor),) = unknown
            self.is_empty |= gap % factor != 0
            self.distances[var] = gap // factor

    def is_possible(self, alternatives: Sequence[Sequence[Relation]]) -> bool:
        """Whether they may meet with all the relations of some alternative holding."""
        left = [each for each in alternatives if self._is_consistent(each)]
        if self.is_empty or not left:
            return False
        names = _Names(self)
        equations = [f"{names.text(a, 0)} = {names.text(b, 1)}" for a, b in self.equations]
        clauses = (
            " and ".join(
                [f"{names.name(v, 0)} {sign} {names.name(v, 1)}" for v, sign in each] or ["0 = 0"]
            )
            for each in left
        )
        return names.is_feasible([*names.domains(), *equations, f"(({') or ('.join(clauses)}))"])

    def _is_consistent(self, relations: Sequence[Relation]) -> bool:
        signs = {
            var: "<" if gap > 0 else ">" if gap else "=" for var, gap in self.distances.items()
        }
        return all(signs.setdefault(var, sign) == sign for var, sign in relations)


class _Names:
    """Writes forms in isl's syntax. Each site has its own names for the variables of its loops."""

    def __init__(self, meeting: Meeting) -> None:
        self.meeting = meeting
        self.names: dict[Any, str] = {}

    def name(self, atom: Any, side: int) -> str:
        key = (atom, side if atom in self.meeting.own[side] else None)
        return self.names.setdefault(key, f"x{len(self.names)}")

    def text(self, form: Linear, side: int) -> str:
        terms = [str(form.constant)]
        for atom, factor in form.terms:
            if isinstance(atom, Quotient) and (atom.divisor.value or 0) > 0:
                term = f"floor(({self.text(atom.dividend, side)})/{atom.divisor.value})"
            else:
                term = self.name(atom, side)
            terms.append(f"{'-' if factor < 0 else '+'} {abs(factor)}*{term}")
        return " ".join(terms)

    def domains(self) -> list[str]:
        meeting, found = self.meeting, []
        for side, site in enumerate(meeting.sites):
            for loop in (*(() if side else meeting.context), *site.loops):
                var = self.name(loop.var, side)
                for bounds, sign in ((loop.lower, ">="), (loop.upper, "<")):
                    usable = (bound for bound in bounds if meeting._is_affine(bound, side))
                    found += [f"{var} {sign} {self.text(bound, side)}" for bound in usable]
        return found

    def is_feasible(self, constraints: list[str]) -> bool:
        return _has_solution(
            f"{{ [{', '.join(self.names.values())}] : {' and '.join(constraints)} }}"
        )


@lru_cache(maxsize=1 << 14)
def _has_solution(text: str) -> bool:
    """True also if isl runs out of its budget."""
    import islpy

    context = islpy.Context()
    context.set_max_operations(_MAX_ISL_OPERATIONS)
    try:
        return not islpy.Set.read_from_str(context, text).is_empty()
    except islpy.Error:
        return True
