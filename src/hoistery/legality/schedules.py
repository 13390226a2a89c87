"""Whether a nest may be rearranged.

Two trees that hold the same statements, over the same iterations, compute the same bits if every
two accesses to one cell, of which one is a store, keep their order. That covers reductions too:
each is a chain of such accesses, so none is reassociated.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

from hoistery.analysis.facts import Facts
from hoistery.analysis.meetings import Meeting, Site, Time, precedences
from hoistery.analysis.nests import Loop, Nest, Node, Statement, Var, statements
from hoistery.domains.linear import Linear
from hoistery.ir.mirror import Value
from hoistery.legality import overlap
from hoistery.legality.verdict import YES, AtLeastZero, No, Reason, Verdict, Yes

_MAX_PAIRS = 2000


class Rearrangement(NamedTuple):
    """Within one iteration of `around`, `after` is to run in place of `before`."""

    around: tuple[Loop, ...]
    before: Sequence[Node]
    after: Sequence[Node]


def may_rearrange(change: Rearrangement) -> Verdict:
    old = {(site.statement, site.position): (site, time) for site, time in _sites(change.before)}
    new = {(site.statement, site.position): time for site, time in _sites(change.after)}
    assert len(old) == sum(1 for _ in _sites(change.before)), "a statement stands twice"
    pairs = _conflicts([site for site, _ in old.values()])
    if len(pairs) > _MAX_PAIRS:
        return No(Reason.OVER_BUDGET)
    for first, second in pairs:
        a, b = (first.statement, first.position), (second.statement, second.position)
        meeting = Meeting(first, second, change.around)
        was_earlier = list(precedences(old[a][1], old[b][1], meeting.equal))
        is_later = [
            [(var, {"<": ">", ">": "<", "=": "="}[sign]) for var, sign in relations]
            for relations in precedences(new[b], new[a], meeting.equal)
        ]
        if meeting.is_possible([x + y for x in was_earlier for y in is_later]):
            return No(Reason.DEPENDENCE, first.statement.steps[first.position].op)
    return YES


def is_independent(loop: Loop, around: tuple[Loop, ...]) -> bool:
    """Whether no iteration touches a cell that another stores to."""
    pairs = _conflicts([site for site, _ in _sites([loop])])
    return len(pairs) <= _MAX_PAIRS and not any(
        Meeting(first, second, around).is_possible([[(loop.var, "<")]]) for first, second in pairs
    )


def _conflicts(sites: list[Site]) -> list[tuple[Site, Site]]:
    by_base: dict[Any, list[Site]] = {}
    for site in sites:
        by_base.setdefault(site.ref.array.base, []).append(site)
    pairs = (pair for each in by_base.values() for pair in product(each, each))
    return [(first, second) for first, second in pairs if first.stores or second.stores]


def _sites(
    nodes: Sequence[Node], loops: tuple[Loop, ...] = (), time: Time = ()
) -> Iterator[tuple[Site, Time]]:
    for index, node in enumerate(nodes):
        if isinstance(node, Statement):
            # A vector store has no order, so two lanes that store to one cell count as reversed.
            lanes = [(loop.var, -1) for loop in loops[-1:] if loop.mode == "vector"]
            for position, step in enumerate(node.steps):
                if step.ref:
                    yield Site(node, position, loops), (*time, index, position, *lanes)
            continue
        for number, piece in enumerate(node.pieces()):
            counted = () if piece.mode == "vector" else ((piece.var, 1),)
            yield from _sites(piece.body, (*loops, piece), (*time, index, number, *counted))


def unit_strides(nodes: Sequence[Node]) -> Yes:
    """The guards under which the vectors that are loaded and stored whole are contiguous."""
    strides = {
        ref.array.stride: None
        for statement, around in statements(nodes)
        for ref, _ in statement.refs
        if around and around[-1].mode == "vector" and ref.is_contiguous_in(around[-1].var)
    }
    tests = (form for stride in strides if stride.terms for form in (stride - 1, -stride + 1))
    return Yes(
        tuple(map(AtLeastZero, tests)), No(Reason.UNSUPPORTED, None, "a stride may not be one")
    )


def assumptions(nest: Nest, facts: Facts) -> Verdict:
    """What the tree takes for granted: bases do not overlap, and bounds do not wrap around."""
    accesses = [access for op in nest.ops for access in facts.effects.of(op)]
    verdict = overlap.pairwise_apart(accesses, facts)
    large = 1 << min(39, facts.options.index_bits - 4)
    for value in _in_arithmetic(nest.nodes):
        known, form = facts.ranges.of(value, nest.ops[0]), Linear.of(value)
        if known.smin < -large or known.smax > large:
            tests = AtLeastZero(form + large), AtLeastZero(-form + large)
            verdict &= Yes(tests, No(Reason.NOT_AFFINE, value.op, "a bound may wrap around"))
    return verdict


def _in_arithmetic(nodes: Sequence[Node]) -> list[Value]:
    """The values in bounds, except lone upper bounds of a nest that is a box."""
    loops = {loop: None for _, around in statements(nodes) for loop in around}
    bounds = [bound for loop in loops for bound in loop.lower + loop.upper]
    if not any(isinstance(leaf, Var) for bound in bounds for leaf in bound.leaves()):
        bounds = [
            b for loop in loops for b in (*loop.lower, *(u for u in loop.upper if u.atom is None))
        ]
    return list({leaf: None for b in bounds for leaf in b.leaves() if isinstance(leaf, Value)})
