import pytest
from programs import context_of, ops_named

from hoistery.analysis.accesses import may_overlap
from hoistery.domains.footprint import same_cells

M = "memref<4x6xi32>"
ROW = "memref<6xi32, strided<[1], offset: ?>>"
NEW = f"%t = memref.alloc() : {M}\n"


def accesses(setup, *loads):
    lines = "\n".join(f"%l{k} = memref.load {load}" for k, load in enumerate(loads))
    context = context_of(f"""
      memref.global @g : {M} = uninitialized
      memref.global @h : {M} = uninitialized
      func.func private @unknown() -> {M}
      func.func @f(%a: {M}, %b: {M}, %r: {M} {{llvm.noalias}}, %i: index, %p: i1) {{
        %c0 = arith.constant 0 : index
        %c1 = arith.constant 1 : index
        %c2 = arith.constant 2 : index
        %c7 = arith.constant 7 : index
        %j = arith.addi %i, %c1 : index
        %g = memref.get_global @g : {M}
        %h = memref.get_global @h : {M}
        %u = func.call @unknown() : () -> {M}
        {setup}
        {lines}
        return
      }}""")
    return context, [context.facts.effects.own(op)[0] for op in ops_named(context, "memref.load")]


@pytest.mark.parametrize(
    ("setup", "first", "second", "overlap"),
    [
        ("", "%a", "%b", True),
        ("", "%a", "%g", True),
        ("", "%a", "%u", True),
        ("", "%a", "%r", False),
        ("", "%r", "%u", True),
        ("", "%g", "%h", False),
        (f"%t = memref.get_global @g : {M}", "%g", "%t", True),
        (NEW, "%t", "%a", False),
        (NEW, "%t", "%u", False),
        (NEW + f'"acme.keep"(%t) : ({M}) -> ()', "%t", "%u", True),
        (NEW + f'"acme.keep"(%t) : ({M}) -> ()', "%t", "%a", False),
        (NEW + f"%s = arith.select %p, %t, %g : {M}", "%s", "%t", True),
        (NEW + f"%s = arith.select %p, %t, %g : {M}", "%s", "%h", False),
        (f"%s = scf.if %p -> {M} {{ scf.yield %g : {M} }} else {{ scf.yield %r : {M} }}", "%s", "%r", True),
        (f"%s, %t = scf.for %k = %c0 to %i step %c1 iter_args(%x = %g, %y = %h) -> ({M}, {M}) {{ scf.yield %y, %x : {M}, {M} }}", "%s", "%h", True),
        (f"cf.cond_br %p, ^x(%g : {M}), ^x(%r : {M})\n^x(%s: {M}):", "%s", "%r", True),
        (f"cf.cond_br %p, ^x(%g : {M}), ^x(%r : {M})\n^x(%s: {M}):", "%s", "%h", False),
        (f"%s, %t = memref.distinct_objects %a, %b : {M}, {M}", "%s", "%t", False),
        (f"%s, %t = memref.distinct_objects %a, %b : {M}, {M}", "%s", "%a", True),
        (f"%t = bufferization.to_tensor %a restrict : {M} to tensor<4x6xi32>", "%a", "%b", True),
    ],
)  # fmt: skip
def test_which_buffers_may_overlap(setup, first, second, overlap):
    context, (a, b) = accesses(setup, *(f"{name}[%c0, %c0] : {M}" for name in (first, second)))
    assert may_overlap(a, b, context.facts) == may_overlap(b, a, context.facts) == overlap


@pytest.mark.parametrize(
    ("view", "of", "same", "other", "cell"),
    [
        (f"memref.subview %a[%i, 0] [1, 6] [1, 1] : {M}", ROW, "%c1", "%c2", "%i, %c1"),
        (f"memref.subview %a[1, 0] [2, 3] [1, 2] : {M}", "memref<2x3xi32, strided<[6, 2], offset: 6>>", "%c0, %c1", "%c1, %c1", "%c1, %c2"),
        (f"memref.transpose %a (i, j) -> (j, i) : {M}", "memref<6x4xi32, strided<[1, 6]>>", "%c2, %i", "%c2, %j", "%i, %c2"),
        (f"memref.cast %a : {M}", "memref<?x?xi32>", "%j, %c1", "%i, %c1", "%j, %c1"),
        (f"memref.collapse_shape %a [[0, 1]] : {M}", "memref<24xi32>", "%c7", "%c1", "%c1, %c1"),
        (f"memref.expand_shape %a [[0], [1, 2]] output_shape [4, 3, 2] : {M}", "memref<4x3x2xi32>", "%i, %c1, %c0", "%i, %c0, %c1", "%i, %c2"),
        (f"memref.reinterpret_cast %a to offset: [5], sizes: [8], strides: [1] : {M}", "memref<8xi32, strided<[1], offset: 5>>", "%c2", "%c7", "%c1, %c1"),
    ],
)  # fmt: skip
def test_views_name_the_cells_of_their_source(view, of, same, other, cell):
    setup = f"%v = {view} {'into' if '_shape' in view else 'to'} {of}"
    loads = f"%a[{cell}] : {M}", f"%v[{same}] : {of}", f"%v[{other}] : {of}"
    context, (direct, equal, unequal) = accesses(setup, *loads)
    assert same_cells(direct.footprint, equal.footprint)
    assert may_overlap(direct, equal, context.facts)
    assert not may_overlap(direct, unequal, context.facts)


def test_two_indices_of_an_affine_layout_may_be_one_cell():
    of = "memref<4xi32, affine_map<(i) -> (i floordiv 2)>>"
    context, pair = accesses(f"%t = memref.alloc() : {of}", f"%t[%c0] : {of}", f"%t[%c1] : {of}")
    assert may_overlap(*pair, context.facts)


def test_an_edit_that_hands_a_buffer_on_ends_its_privacy():
    context, (a, b) = accesses(NEW, f"%t[%c0, %c0] : {M}", f"%u[%c0, %c0] : {M}")
    assert not may_overlap(a, b, context.facts)
    context.before(a.op).op("acme.keep", [a.base])
    assert may_overlap(a, b, context.facts)


def test_a_long_chain_of_views_needs_no_recursion():
    casts = (f"%v{k + 1} = memref.cast %v{k} : {M} to {M}" for k in range(3000))
    setup = "\n".join([f"%v0 = memref.cast %a : {M} to {M}", *casts])
    _, (a, b) = accesses(setup, f"%v3000[%i, %j] : {M}", f"%a[%i, %j] : {M}")
    assert same_cells(a.footprint, b.footprint)
