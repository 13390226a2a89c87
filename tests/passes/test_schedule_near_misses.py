"""The least changes that must stop a nest from being rearranged, packed or moved to buffers."""

import re

import pytest
from loop_cases import LOAD, STORE, M, X, function, loop, read, tree
from near_misses import (
    assert_only_the_first,
    each,
    launched,
    makes,
)
from nests import loops, nest
from programs import optimise

from hoistery.analysis.nest_lanes import can_vectorise
from hoistery.analysis.nests import Array, Ref, Var, band, parallel_band, refs, statements
from hoistery.domains.linear import Linear
from hoistery.ir.types import I32
from hoistery.legality.schedules import Rearrangement, assumptions, is_independent, may_rearrange
from hoistery.policy.nest_shapes import shapes
from hoistery.rewrite import lockstep, schedules
from hoistery.rewrite.distribution import distributed
from hoistery.rewrite.packing import packed

NO_LANES = {
    "an_op_without_vectors": loop(f'{LOAD}%v = «arith.negf %w : f32|"acme.pure"(%w) : (f32) -> f32»\nmemref.store %v, %x[%i] : {X}'),
    "packed_elements": "%t = memref.alloc(%n) : memref<?x«i8|i4»>\n%k = arith.constant 1 : «i8|i4»\n" + loop("memref.store %k, %t[%i] : memref<?x«i8|i4»>"),
    "a_computed_address": loop(f"%k = arith.«addi|xori» %i, %d : index\nmemref.store %f, %x[%k] : {X}"),
    "an_index_that_is_not_linear": loop(f"""%k = affine.apply affine_map<(i) -> («i * 2|i floordiv 2»)>(%i)
        %e = arith.index_cast %k : index to i32
        %v = arith.sitofp %e : i32 to f32
        memref.store %v, %x[%i] : {X}"""),
}  # fmt: skip


@each(NO_LANES)
def test_it_has_no_form_for_vectors(case):
    def has_lanes(body):
        ((statement, (around,)),) = statements(read(function(body))[1].nodes)
        return can_vectorise(statement, around.var)

    assert_only_the_first(has_lanes, case)


@pytest.mark.parametrize("bound", ["arith.minsi", "arith.maxsi"])
def test_a_bound_that_is_limited_on_one_side_only_is_tested(bound):
    def needs_no_guard(body):
        facts, found = read(function(body))
        return not assumptions(found, facts).guards

    start = f"%small = arith.index_cast %p : i1 to index\n%s = {bound} «%small|%d», %c1 : index\n"
    assert_only_the_first(needs_no_guard, start + loop(STORE, "scf.for %i = %s to %n step %c1"))


def test_too_many_accesses_are_not_compared():
    def is_allowed(code):
        nodes = tree(code)
        return may_rearrange(Rearrangement((), nodes, nodes))

    assert_only_the_first(
        is_allowed, "for i in range(n):\n  x[i] = 1\n«|" + "  x[i] = 1\n" * 45 + "»"
    )


def interchanged(code):
    (outer,) = tree(code)
    return schedules.permuted(outer, [each.var for each in band(outer)][::-1], ())


def tiled(code):
    (outer,) = tree(code)
    return schedules.tiled(outer, {each.var: 8 for each in band(outer)}, ())


ALLOCATE = "'%k = memref.alloca() : memref<f32>'"
NO_BAND = {
    "a_triangle": loops("A[i, j] = 1", "n", "«n|i»"),
    "scratch_of_the_outer_loop": f"""«{ALLOCATE}|»\nfor i in range(n):
      «|{ALLOCATE}»
      for j in range(n):
        '%old = memref.load %k[] : memref<f32>'
        'memref.store %old, %A[%i, %j] : {M}'
        A[j, i] = 1""",
}


@each(NO_BAND)
@pytest.mark.parametrize("rearranged", [interchanged, tiled])
def test_the_loops_of_a_band_keep_their_order(rearranged, case):
    assert_only_the_first(rearranged, case)


def test_a_loop_is_not_cut_between_the_uses_of_a_variable():
    code = "for i in range(n):\n «x[i]|s» = 1\n for j in range(n):\n  A[i, j] = «x[i]|s»"
    assert_only_the_first(lambda text: len(distributed(tree(text)[0], ())) == 2, code)


TWO = "for i in range(n):\n for j in range({}):\n  A[i, j] = 1\n for j in range({}):\n  B[i, j] = 1"
NO_LOCKSTEP = {
    "a_deeper_bound_varies": loops("A[j, k] = 1", "n", "i", "«n|i»"),
    "a_bound_shrinks": loops("A[i, j] = 1", "n", "«n + i|n - i»"),
    "two_starts_vary": TWO.format("i, n", "«n|i, n»"),
    "a_start_shrinks": loops("A[i, j] = 1", "n", "«i|n - i», n"),
}


@each(NO_LOCKSTEP)
def test_iterations_do_not_run_side_by_side(case):
    assert_only_the_first(
        lambda code: lockstep.in_lockstep(tree(code)[0], [4], "unrolled", ()), case
    )


@pytest.mark.parametrize(
    "bounds",
    [
        "max affine_map<(i)[d] -> (i«|, d»)>(%i)[%d] to %n",
        "0 to min affine_map<(i)[d] -> (i«|, d»)>(%i)[%d]",
        "0 to affine_map<(i) -> («i|i mod 5»)>(%i)",
    ],
)
def test_iterations_do_not_run_side_by_side_over_an_irregular_loop(bounds):
    def in_lockstep(body):
        return lockstep.in_lockstep(read(function(body))[1].nodes[0], [4], "unrolled", ())

    inner = loop(f"memref.store %f, %m[%i, %j] : {M}", f"affine.for %j = {bounds}")
    assert_only_the_first(in_lockstep, loop(inner, "affine.for %i = 0 to %n"))


PRODUCT = "C[i, j] += B[j, k]"
NOT_PACKED = {
    "it_is_written": loops("«C|B»[i, j] += B[j, k]", "n", "n", "n"),
    "it_is_read_once": loops("C[i, j] += B[j«|+ i», k]", "n", "n", "n"),
    "every_loop_moves_it": loops("«C[k, j]|C[i, j]» = B[j, i]", "n", "n", "«n|1»"),
    "two_variables_in_a_subscript": loops("C[i, j] += B[j, k«| + j»]", "n", "n", "n"),
    "a_held_loop_widens_and_narrows": loops(PRODUCT, "n", "i", "«i|i, n»"),
    "a_held_loop_depends_on_another": loops("C[i, j] += B[j, i]", "n", "n", "«n|i»"),
    "a_held_loop_bounds_another": loops(PRODUCT, "n", "n", "n", "«n|i»"),
}


@each(NOT_PACKED)
def test_an_operand_is_not_packed(case):
    def is_packed(code):
        (outer,) = tree(code)
        return packed(outer, band(outer)[1].var, ())

    assert_only_the_first(is_packed, case)


@pytest.mark.parametrize(
    "bounds",
    [
        "0 to min affine_map<(i)[n] -> (n«|, 9»)>(%i)[%n]",
        "0 to affine_map<(i) -> («i|i mod 5»)>(%i)",
        "affine_map<(i) -> («i|i mod 5»)>(%i) to %n",
    ],
)
def test_an_operand_is_not_packed_in_an_irregular_loop(bounds):
    def is_packed(body):
        (outer,) = read(function(body))[1].nodes
        return packed(outer, band(outer)[1].var, ())

    body = f"%v = memref.load %m[%j, %k] : {M}\nmemref.store %v, %x[%i] : {X}"
    for header in (f"%k = {bounds}", "%j = 0 to %n", "%i = 0 to %n"):
        body = loop(body, f"affine.for {header}")
    assert_only_the_first(is_packed, body)


def test_a_small_nest_is_not_reordered():
    source = re.sub(
        r"memref\.dim.*", "arith.constant 2 : index", nest("f", loops(PRODUCT, "n", "n", "n"))
    )
    remark = optimise(source, "reorder").remarks[0]
    assert "too small" in str(remark)


def contraction(of="tensor<64x64xf32>"):
    return f"""%t = "acme.pure"() : () -> {of}
        %r = linalg.matmul ins(%t, %t : {of}, {of}) outs(%t : {of}) -> {of}\n"""


ON_TENSORS = {
    "complex": contraction("tensor<64x64x«f32|complex<f32>»>"),
    "encoded": contraction('tensor<64x64xf32«|, "packed"»>'),
    "buffers_are_freed_already": f"{contraction()}«|memref.dealloc %x : {X}»",
    "in_a_branch": f"«|scf.if %p {{»\n{contraction()}«|}}»",
}


@each(ON_TENSORS)
def test_a_contraction_stays_on_tensors(case):
    assert_only_the_first(makes("to-buffers", "to-buffers"), function(case))


def test_iterations_do_not_run_side_by_side_over_a_loop_in_strips():
    (outer,) = tree(loops("A[i, j] = 1", "n", "i"))
    strips = lockstep.in_lockstep(outer.body[0], [4], "unrolled", (outer,)).nodes
    assert lockstep.in_lockstep(outer, [4], "unrolled", ())
    assert not lockstep.in_lockstep(outer.holding(strips), [4], "unrolled", ())


def test_a_nest_on_an_accelerator_is_not_reordered():
    body = f"memref.store %f, %m[%j, %i] : {M}"
    source = function(launched(loop(loop(body, "scf.for %j = %c0 to %n step %c1"))))
    assert_only_the_first(makes("reorder", "reorder"), source)


def test_a_branch_is_not_reported_as_a_nest():
    inner = loop(
        f"memref.store %f, %m[%j, %j] : {M}\nvector.print %f : f32",
        "scf.for %j = %c0 to %n step %c1",
    )
    header = "«scf.for %i = %c0 to %n step %c1|scf.if %p»"
    assert_only_the_first(
        lambda text: optimise(text, "reorder").remarks, function(loop(inner, header))
    )


def test_cells_with_gaps_between_them_are_not_loaded_as_one_vector():
    def is_contiguous(body):
        (around,) = read(function(body))[1].nodes
        return all(ref.is_contiguous_in(around.var) for ref, _ in refs([around]))

    of = "memref<?xf32, strided<[«1|2»]>>"
    body = f'%v = "acme.pure"() : () -> {of}\n' + loop(f"memref.store %f, %v[%i] : {of}")
    assert_only_the_first(is_contiguous, body)


def test_a_triangle_is_not_one_parallel_loop():
    def is_one(body):
        return len(parallel_band(read(function(body))[1].nodes[0])) == 2

    inner = loop(
        f"memref.store %f, %m[%i, %j] : {M}", "scf.parallel (%j) = (%c0) to («%n|%i») step (%c1)"
    )
    assert_only_the_first(is_one, loop(inner, "scf.parallel (%i) = (%c0) to (%n) step (%c1)"))


def test_too_many_accesses_are_not_known_to_be_independent():
    code = "for i in range(n):\n  x[i] = 1\n«|" + "  x[i] = 1\n" * 45 + "»"
    assert_only_the_first(lambda text: is_independent(tree(text)[0], ()), code)


def test_an_inner_loop_is_not_cut_into_strips_over_a_loop_that_shrinks():
    def is_cut(code):
        (outer,) = tree(code)
        var = band(outer)[1].var
        shape = next(each for each in shapes(outer, 8, jam=False) if each.vector is var)
        return lockstep.in_strips([outer], var, shape, ())

    assert_only_the_first(is_cut, loops(PRODUCT, "n", "n", "«n + j|n - j»"))


def test_lanes_in_different_copies_of_a_local_array_are_not_in_one_row():
    var, array = Var(None), Array(object(), I32, (Linear(64),))
    assert Ref(array, (var.form * 2,)).is_interleaved_in(var)
    assert not Ref(array, (var.form * 2,), (var.form,)).is_interleaved_in(var)
