"""Copies what a nest reads across rows into a temporary that it can read along them.

The copy runs in the nest's own loops, with each loop that the read does not depend on held at one
of its iterations, so it touches only cells that the nest does. The array is not written in the
nest, so when they are read makes no difference.
"""

from __future__ import annotations

from dataclasses import replace

from hoistery.analysis.nests import Array, Loop, Node, Ref, Statement, Step, Var, refs, statements
from hoistery.domains.linear import Linear
from hoistery.rewrite.schedules import Around, nested


def packed(loop: Loop, var: Var, outside: Around) -> tuple[Loop, ...] | None:
    """The copies, and then the nest with the lanes of `var` side by side."""
    written = {ref.array.base for ref, stores in refs([loop]) if stores}
    home = tuple(each.var.form for each in outside)  # Threads must not share a temporary.
    copies: list[Loop] = []
    replacements: dict[tuple[Statement, Ref], Ref] = {}
    for statement, around in statements([loop]):
        for step in statement.steps:
            ref = step.ref
            if ref is None or ref.array.base in written or (statement, ref) in replacements:
                continue
            is_scattered = var in ref.leaves() and not ref.is_contiguous_in(var)
            if (
                is_scattered
                and statement.defined.isdisjoint(ref.leaves())
                and (made := _copy(step, ref, around, var, home))
            ):
                copies.append(made[0])
                replacements[statement, ref] = made[1]

    def rewritten(node: Node) -> Node:
        if isinstance(node, Loop):
            return node.holding([rewritten(child) for child in node.body])
        steps = (
            s._replace(ref=replacements.get((node, s.ref), s.ref)) if s.ref else s
            for s in node.steps
        )
        return Statement(tuple(steps))

    return (*copies, loop.holding([rewritten(child) for child in loop.body])) if copies else None


def _copy(
    load: Step, ref: Ref, around: Around, var: Var, home: tuple[Linear, ...]
) -> tuple[Loop, Ref] | None:
    used = [loop for loop in around if loop.var in ref.leaves()]
    if not all(loop.is_plain and len(loop.lower) == len(loop.upper) == 1 for loop in around):
        return None
    # With two variables in one subscript, the copy would be larger than the original.
    if len(used) == len(around) or any(
        sum(loop.var in f.leaves() for loop in used) > 1 for f in ref.subscripts
    ):
        return None
    hulls: dict[Var, tuple[Linear, Linear]] = {}
    held, free = [], []
    for loop in around:
        hull = _extreme(loop.lower[0], hulls, -1), _extreme(loop.upper[0], hulls, 1)
        if hull[0] is None or hull[1] is None:
            return None
        hulls[loop.var] = hull[0], hull[1]
        if loop in used:
            free.append(loop)
            continue
        widening = {
            sign * (1 if slope > 0 else -1)
            for inner in around
            for sign, bound in ((-1, inner.lower[0]), (1, inner.upper[0]))
            if (slope := bound.coefficient(loop.var))
        }
        if len(widening) > 1 or any(loop.bounds_use(other.var) for other in around):
            return None
        if 1 in widening:
            held.append(replace(loop, lower=(*loop.lower, loop.upper[0] - 1)))
        else:
            held.append(replace(loop, upper=(*loop.upper, loop.lower[0] + 1)))
    order = sorted((loop.var for loop in used), key=lambda each: each is var)
    sizes = tuple(hulls[each][1] - hulls[each][0] for each in order)
    subscripts = tuple(each.form - hulls[each][0] for each in order)
    target = Ref(Array(object(), ref.array.element, sizes), subscripts, home)
    body = Statement((load, Step("store", load.op, (), load.results, target)))
    return nested([*held, *free], [body]), target


def _extreme(bound: Linear, hulls: dict[Var, tuple[Linear, Linear]], sign: int) -> Linear | None:
    """The greatest (or least) value of a bound, if that depends on no loop at all."""
    if not bound.is_linear_in(lambda leaf: isinstance(leaf, Var)):
        return None
    ends = {
        var: upper - 1 if bound.coefficient(var) * sign > 0 else lower
        for var, (lower, upper) in hulls.items()
    }
    found = bound.substitute(ends.get)
    return None if any(isinstance(leaf, Var) for leaf in found.leaves()) else found
