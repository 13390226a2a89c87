"""Run random nests in Python, and look for every dependence of the trace in the graph."""

import random
from itertools import combinations

import pytest
from programs import context_of, ops_named

from hoistery.analysis.graph import CONFLICTS, DependenceGraph, EdgeKind

BUFFER = "memref<64xf32>"


class RandomNest:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.lines = [f"func.func @f(%a: {BUFFER}, %b: {BUFFER}, %x: f32, %p: i1) {{"]
        self.lines += [f"%c{k} = arith.constant {k} : index" for k in range(8)]
        self.steps = {}
        self.body = self.block([])
        self.lines += ["return", "}"]

    def emit(self, text):
        self.lines.append(text)
        return len(self.lines)

    def block(self, loops, depth=0):
        """A function that yields (line, writes, buffer, cells, iteration) for each access."""
        parts = [self.statement(loops, depth) for _ in range(self.random.randint(1, 3))]
        return lambda values, flag: [event for part in parts for event in part(values, flag)]

    def statement(self, loops, depth):
        choice = self.random.random() if depth < 3 else 1
        if choice < 0.3:
            step, line = self.random.choice((1, 1, 2)), len(self.lines) + 1
            self.steps[line] = step
            self.emit(f"scf.for %i{line} = %c0 to %c{3 * step} step %c{step} {{")
            body = self.block([*loops, line], depth + 1)
            self.emit("}")
            steps = range(0, 3 * step, step)
            return lambda values, flag: [e for i in steps for e in body({**values, line: i}, flag)]
        if choice < 0.4:
            self.emit("scf.if %p {")
            taken = self.block(loops, depth + 1)
            self.emit("} else {")
            otherwise = self.block(loops, depth + 1)
            self.emit("}")
            return lambda values, flag: (taken if flag else otherwise)(values, flag)
        return self.access(loops)

    def access(self, loops):
        pick, name = self.random.choice, len(self.lines)
        factors, start = [pick((0, 0, 1, 1, 2, -1)) for _ in loops], pick((12, 12, 13, 14))
        dims = ", ".join(f"d{k}" for k in range(len(loops)))
        form = "".join(f" + d{k} * {factor}" for k, factor in enumerate(factors))
        operands = ", ".join(f"%i{line}" for line in loops)
        self.emit(f"%k{name} = affine.apply affine_map<({dims}) -> ({start}{form})>({operands})")
        buffer, writes, size = pick("aaab"), pick((True, False)), pick((1, 1, 2))
        place = f"%{buffer}[%k{name}]"
        if size == 2 and writes:
            view = "memref<2xf32, strided<[1], offset: ?>>"
            self.emit(f"%t{name} = memref.subview {place} [2] [1] : {BUFFER} to {view}")
            line = self.emit(f"linalg.fill ins(%x : f32) outs(%t{name} : {view})")
        elif size == 2:
            line = self.emit(f"%v{name} = vector.load {place} : {BUFFER}, vector<2xf32>")
        elif writes:
            line = self.emit(f"memref.store %x, {place} : {BUFFER}")
        else:
            line = self.emit(f"%v{name} = memref.load {place} : {BUFFER}")

        def run(values, _flag):
            first = start + sum(f * values[loop] for f, loop in zip(factors, loops, strict=True))
            return [(line, writes, buffer, set(range(first, first + size)), values)]

        return run

    def pairs(self, shift):
        """Each two accesses of each run, where `%b` starts `shift` cells after `%a`."""
        for flag in (False, True):
            for x, y in combinations(self.body({}, flag), 2):
                cells = [{cell + shift * (e[2] == "b") for cell in e[3]} for e in (x, y)]
                carrier = next((k for k, i in x[4].items() if y[4].get(k, i) != i), None)
                kind = f"{'RW'[y[1]]}A{'RW'[x[1]]}"
                yield (kind, x[0], y[0], carrier), bool(cells[0] & cells[1]), x[4], y[4]


def key_of(edge, program):
    lines = (op and program.position(op).line for op in (edge.source, edge.target, edge.carrier))
    return edge.kind.name, *lines


def reachable(start, edges):
    found, pending = set(), [start]
    while pending:
        op = pending.pop()
        fresh = {e.target for e in edges if e.source is op and e.kind is not EdgeKind.RAR} - found
        found |= fresh
        pending += fresh
    return found


@pytest.mark.parametrize("batch", range(3))
def test_the_graph_has_every_dependence_of_a_trace(batch):
    seen = 0
    for seed in range(16 * batch, 16 * batch + 16):
        nest = RandomNest(seed)
        context = context_of("\n".join(nest.lines))
        graph = DependenceGraph(ops_named(context, "func.func")[0], context.facts)
        every = graph.all_edges()
        must = {key_of(edge, context.program): edge.must for edge in every}
        vectors = {key_of(edge, context.program): edge.vector for edge in every}
        for shift in (0, 1, 100):
            for key, meet, earlier, later in nest.pairs(shift):
                assert key in must if meet else not must.get(key), (seed, key)
                if meet:
                    seen += 1
                    loops = [loop for loop in earlier if loop in later]
                    gaps = [(later[loop] - earlier[loop]) // nest.steps[loop] for loop in loops]
                    for offset, gap in zip(vectors[key], gaps, strict=True):
                        assert offset.distance in (None, gap), (seed, key)
                        sign = "<" if gap > 0 else ">" if gap else "="
                        assert sign in offset.direction.replace("*", sign), (seed, key)
        assert {key_of(edge, context.program) for edge in graph.edges} <= must.keys(), seed
        for edge in every:
            if edge.kind in CONFLICTS:
                assert edge.target in reachable(edge.source, graph.edges), (seed, edge)
    assert seen > 200
