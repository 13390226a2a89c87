"""Loops over f32 buffers, written out in MLIR, for the near misses of the passes that reshape loops."""

from near_misses import DECLARED
from nests import nest
from programs import context_of, function_text, index_constants, region

from hoistery.analysis.nest_reading import is_root, read_nest

X, M = "memref<?xf32>", "memref<?x?xf32>"
STORE = f"memref.store %f, %x[%i] : {X}\n"
LOAD = f"%w = memref.load %x[%i] : {X}\n"


def function(body):
    parameters = f"%x: {X}, %m: {M}, %n: index, %d: index, %f: f32, %p: i1"
    return function_text("f", parameters, index_constants(0, 1, 2), body)


def loop(body, header="scf.for %i = %c0 to %n step %c1"):
    return region(header, body) + "\n"


def read(source):
    """The facts, and the tree of the loops at the top of the function."""
    context = context_of(source, DECLARED)
    facts, (*_, top) = context.facts, context.program.module.body.ops
    return facts, read_nest([op for op in top.body.ops if op.regions and is_root(op, facts)], facts)


def tree(code):
    return read(nest("f", code))[1].nodes
