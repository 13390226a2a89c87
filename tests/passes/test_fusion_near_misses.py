"""The least changes that must stop nests from being fused, or a temporary from shrinking."""

import pytest
from loop_cases import STORE, M, X, function, loop, read, tree
from near_misses import DECLARED, SKIP, assert_only_the_first, both, each, launched, makes, on_a_gpu
from nests import loops, nest
from programs import optimise

from hoistery.analysis.nests import refs
from hoistery.rewrite.fusion import fusions, shrunk


def pair(first, second, cell="%i"):
    return loop(STORE, f"affine.for %i = {first}") + loop(
        f"memref.store %f, %x[{cell}] : {X}", f"affine.for %i = {second}"
    )


NOT_JOINED = {
    "another_start": pair("0 to %n", "«0|1» to %n"),
    "two_ends": pair("0 to %n", "0 to min affine_map<()[d] -> (d«|, 9»)>()[%d]"),
    "ends_that_differ": pair("0 to 8", "0 to «8|9»"),
    "two_ends_first": pair("0 to min affine_map<()[d] -> (d«|, 9»)>()[%d]", "0 to %n"),
}


@each(NOT_JOINED)
def test_loops_over_different_ranges_are_not_joined(case):
    assert_only_the_first(lambda body: fusions(*read(function(body))[1].nodes), case)


NOT_SHRUNK = {
    "read_first": loops("«T[i, j] = 1|»; A[i, j] = T[i, j]; T[i, j] = 2", "n", "n"),
    "a_row": loops("T[i, j] = 1; A[i, j] = T[i, «j|0»]", "n", "n"),
    "another_row": loops("T[i, j] = 1; A[i, j] = T[«i|0», j]", "n", "n"),
    "one_cell_for_all": loops("t[«i|0»] = 1; A[i, i] = t[«i|0»]", "n"),
}


@each(NOT_SHRUNK)
def test_a_temporary_that_may_hold_older_values_keeps_its_size(case):
    def is_shrunk(code):
        (outer,) = tree(code)
        (array,) = {r.array for r, _ in refs([outer]) if r.array.base.op}
        return shrunk(outer, array, is_fresh=False) is not outer

    assert_only_the_first(is_shrunk, case)


CHAIN = nest("f", loops("T[i, j] = A[i, j]", "n", "n") + loops("B[i, j] = T[i, j]", "n", "n"))


def test_a_nest_that_opts_out_is_not_fused():
    assert_only_the_first(
        makes("fuse", "simplify,fuse"), CHAIN.replace("}\n}", f"}}\n}} «|{SKIP}»", 1)
    )


def test_fusion_needs_room():
    assert optimise(CHAIN, "simplify,fuse", max_growth=1).reasons() == ["over-budget"]


def test_fusion_names_the_dependence_that_stops_it():
    code = loops("T[i, j] = A[i, j]", "n", "n") + loops("B[i, j] = T[j, i]", "n", "n")
    assert optimise(nest("f", code), "simplify,fuse").reasons() == ["dependence"]


def test_nests_that_walk_nothing_in_step_are_not_fused():
    code = loops("B[i, j] = A[i, j]", "n", "n") + loops("C[i, j] = A[«i, j|j, i»]", "n", "n")
    assert_only_the_first(lambda text: makes("fuse", "simplify,fuse")(nest("f", text)), code)


def test_a_nest_that_does_nothing_is_not_fused():
    code = loops("T[i, j] = A[i, j]", "n", "n") + loops("«B[i, j]|s» = T[i, j]", "n", "n")
    assert_only_the_first(lambda text: makes("fuse", "simplify,fuse")(nest("f", text)), code)


@pytest.mark.parametrize("trips", [("«n|1»", "n"), ("n", "«n|1»")])
def test_a_loop_of_one_iteration_is_not_fused(trips):
    code = loops("t[i] = x[i]", trips[0]) + loops("y[i] = t[i]", trips[1])
    assert_only_the_first(lambda text: makes("fuse", "simplify,fuse")(nest("f", text)), code)


def test_a_kernel_keeps_its_nests_apart():
    assert_only_the_first(makes("fuse", "simplify,fuse"), on_a_gpu(CHAIN))


def test_a_fresh_temporary_keeps_what_an_outer_loop_carries():
    def is_shrunk(code):
        (outer,) = tree(code)
        (array,) = {r.array for r, _ in refs([outer]) if r.array.base.op}
        return shrunk(outer, array, is_fresh=True) is not outer

    assert_only_the_first(is_shrunk, loops("t[«i|j»] += A[i, j]; B[i, j] = t[«i|j»]", "n", "n"))


def chain(between="", buffer=f"memref.alloc(%n) : {X}"):
    """One loop fills %t, and the next reads it."""
    first = loop(f"%v = memref.load %x[%i] : {X}\nmemref.store %v, %t[%i] : {X}")
    second = loop(f"%v = memref.load %t[%i] : {X}\nmemref.store %v, %x[%i] : {X}")
    return f"%t = {buffer}\n%u = memref.alloc(%n) : {X}\n{first}{between}\n{second}"


NOT_FUSED = {
    "the_program_may_stop_between": chain('"acme.«pure|may_hang»"() : () -> ()'),
    "on_an_accelerator": launched(chain()),

}  # fmt: skip


@each(NOT_FUSED)
def test_two_loops_are_not_fused(case):
    assert_only_the_first(makes("fuse", "fuse"), function(case))


def test_no_free_is_delayed_if_none_lies_between():
    assert_only_the_first(
        makes("delay-free", "fuse"), function(chain(f"«memref.dealloc %u : {X}|»"))
    )


def test_a_global_that_a_fused_nest_writes_is_no_temporary():
    of = "memref<512x512xf32>"
    maps = f"""%t = memref.alloc() : {of}
        %a, %b = "acme.pure"() : () -> ({of}, {of})
        %g = memref.get_global @g : {of}
        linalg.negf ins(%a : {of}) outs(%t : {of})
        linalg.negf ins(%t : {of}) outs(%g : {of})"""
    result = optimise(f"memref.global @g : {of}\n{function(maps)}", "fuse", DECLARED)
    assert "fuse" in result.rules
    assert "memref.get_global" in [op.operands[1].op.name for op in result.ops("memref.store")]


STAYS_BETWEEN = {
    "opts_out": f"memref.dealloc %u «|{SKIP}» : {X}",
    "pinned": f'"acme.«release|pinned_release»"(%u) : ({X}) -> ()',
    "gives_a_result": f'«|%k = »"acme.release"(%u) : ({X}) -> («|f32»)',
    "in_a_branch": f"«|scf.if %p {{»\nmemref.dealloc %u : {X}\n«|}}»",
}


@each(STAYS_BETWEEN)
def test_a_free_is_not_delayed(case):
    assert_only_the_first(makes("delay-free", "fuse"), function(chain(case)))


def test_a_parallel_loop_is_not_joined_with_a_serial_one():
    def nested(header):
        inner = loop(f"memref.store %f, %m[%i, %j] : {M}", header)
        return loop(inner, "scf.parallel (%i) = (%c0) to (%n) step (%c1)")

    parallel = "scf.parallel (%j) = (%c0) to (%n) step (%c1)"
    pair = nested(parallel) + nested(f"«{parallel}|scf.for %j = %c0 to %n step %c1»")
    assert_only_the_first(lambda body: len(fusions(*read(function(body))[1].nodes)) == 2, pair)


def test_no_scratch_is_put_on_the_stack_in_a_parallel_loop():
    around = "«scf.for %k = %c0 to %n step %c1|scf.parallel (%k) = (%c0) to (%n) step (%c1)»"
    for source, stacked in zip(both(function(loop(chain(), around))), (1, 0), strict=True):
        result = optimise(source, "fuse")
        assert "fuse" in result.rules
        assert result.depths("memref.alloca") == [0] * stacked
