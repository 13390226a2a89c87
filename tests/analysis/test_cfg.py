"""Dominators and natural loops of random graphs, irreducible ones too, against their definitions."""

import random

from programs import context_of

from hoistery.analysis.cfg import FlowGraph, successors


def any_function(name, rng):
    count = rng.randint(2, 9)
    ends = ("cf.br ^b{}", "cf.cond_br %p, ^b{}, ^b{}", "cf.cond_br %p, ^b{}, ^b{}", "return")
    blocks = (
        f"^b{k}: " + rng.choice(ends).format(*rng.choices(range(count), k=2)) for k in range(count)
    )
    return f"func.func @f{name}(%p: i1) {{\ncf.br ^b0\n" + "\n".join(blocks) + "\n}"


def reached(start, avoiding=None):
    found, pending = set(), [start]
    while pending:
        if (block := pending.pop()) is not avoiding and block not in found:
            found.add(block)
            pending += successors(block)
    return found


def test_dominators_and_loops():
    rng, loops = random.Random(3), 0
    context = context_of("\n".join(any_function(k, rng) for k in range(300)))
    for (region,) in (function.regions for function in context.facts.functions()):
        graph, live = FlowGraph(region), reached(region[0])
        assert set(graph.order) == live
        for header in graph.order:
            below = live - reached(region[0], header)
            assert {block for block in live if graph.dominates(header, block)} == below
            latches = {block for block in below if header in successors(block)}
            loop = graph.loop_of.get(header)
            assert bool(latches) == (loop is not None and loop.header is header)
            if latches:
                body = {header} | {block for block in live if reached(block, header) & latches}
                assert set(loop.all_blocks()) == body
                loops += 1
    assert loops > 100
