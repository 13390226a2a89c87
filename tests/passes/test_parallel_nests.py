"""`reorder` and `fuse` on parallel loops, which must stay parallel and free of races."""

import re

import pytest
from nests import loops, nest
from programs import assert_all_same, optimise

REORDER, FUSE = "simplify,licm-unguarded,reorder", "simplify,licm-unguarded,fuse"
PRODUCT = loops("C[i, j] += A[i, k] * B[k, j]", "n", "n", "n")
COLUMN_SUMS = """
    for i in range(n):
        "%total = memref.alloca() : memref<f32>"
        "%f = arith.constant 0.0 : f32"
        "memref.store %f, %total[] : memref<f32>"
        for j in range(n):
            "%a = memref.load %A[%j, %i] : memref<?x?xf32>"
            "%t = memref.load %total[] : memref<f32>"
            "%s = arith.addf %t, %a : f32"
            "memref.store %s, %total[] : memref<f32>"
        "%r = memref.load %total[] : memref<f32>"
        "memref.store %r, %B[%zero, %i] : memref<?x?xf32>"
    B[0, 0] = A[0, 0]
"""
PRODUCER = loops("T[i, j] = A[i, j] * 2", "n", "n")
CHAIN = PRODUCER + loops("B[i, j] = T[i, j] + 1", "n", "n")
REVERSED_ROWS = PRODUCER + loops("B[i, j] = T[i, n - 1 - j]", "n", "n")


def parallel(name, code, variables="ij", count=0):
    """The loops over `variables` are parallel. Overlapping buffers would be a race."""
    header = rf"scf.for (%[{variables}]) = (\S+) to (\S+) step (\S+)"
    text = nest(name, code, (1, 5, 37))
    text = re.sub(header, r"scf.parallel (\1) = (\2) to (\3) step (\4)", text, count=count)
    return re.sub(r"// ARGS.*@\d.*\n", "", text)


def outermost_loops(result, name):
    return {
        next(around for around in result.around(name, k) if around != "scf.if")
        for k in range(len(result.ops(name)))
    }


def test_a_product_is_tiled_for_registers_inside_parallel_loops():
    result = optimise(parallel("f", PRODUCT), REORDER)
    assert outermost_loops(result, "vector.store") == {"scf.parallel"}


def test_outer_dimensions_stay_in_one_parallel_loop():
    code = loops("C[i, j, k] += A[i, j, l] * B[i, l, k]", *"nnnn")
    result = optimise(parallel("f", code, "ijk"), REORDER)
    assert "reorder" in result.rules
    assert {len(op.body.arguments) for op in result.ops("scf.parallel")} == {2}


def test_each_iteration_has_its_own_locals_and_leaves_the_stack_alone():
    result = optimise(parallel("f", COLUMN_SUMS, "i"), REORDER)
    assert "reorder" in result.rules and not result.ops("memref.alloca")
    assert set(result.depths("memref.alloc")) == set(result.depths("memref.dealloc")) == {1}


def test_each_iteration_packs_into_a_temporary_of_its_own():
    code = loops("C[i, j, k] += A[i, j, l] * B[i, k, l]", *"nnnn")
    assert optimise(nest("f", code), REORDER).depths("memref.alloc") == [0]
    assert optimise(parallel("f", code, "i"), REORDER).depths("memref.alloc") == [1]


def test_a_serial_loop_is_not_moved_outside_the_parallel_one():
    code = loops("B[j, i] = A[j, i] + B[j - 1, i]", "n", "1, n")
    result = optimise(parallel("f", code, "i"), REORDER)
    assert outermost_loops(result, "memref.store") == {"scf.parallel"}


@pytest.mark.parametrize("first", ["n", "1"])
def test_a_parallel_loop_in_a_serial_one_stays_parallel(first):
    code = loops("C[k, l] += A[k, j] * B[j, l]", first, "n", "n", "n")
    result = optimise(parallel("f", code, "kl" if first == "n" else "ikl"), "reorder")
    assert all("scf.parallel" in result.around("memref.store", k) for k in (0, -1))
    assert "not-affine" in result.reasons()


def test_parallel_loops_fuse_into_one():
    result = optimise(parallel("f", CHAIN), FUSE)
    assert [len(op.body.arguments) for op in result.ops("scf.parallel")] == [2]


def test_a_row_is_allocated_by_the_iteration_that_uses_it():
    result = optimise(parallel("f", REVERSED_ROWS), FUSE)
    assert sorted(result.depths("memref.alloc")) == [0, 1]


def test_loops_stay_apart_if_one_iteration_would_read_what_another_stores():
    code = PRODUCER + loops("B[i, j] = T[i, j] + T[0, j]", "n", "n")
    assert "fuse" in optimise(nest("f", code), FUSE).rules
    assert "fuse" not in optimise(parallel("f", code), FUSE).rules


def test_a_parallel_loop_is_not_fused_with_a_serial_one():
    assert "fuse" not in optimise(parallel("f", CHAIN, count=2), FUSE).rules


def test_fusion_does_not_give_up_two_parallel_dimensions():
    code = loops("T[i, j, k] = A[i, j, k]", *"nnn")
    code += loops("B[i, j, k] = T[i, n - 1 - j, k]", *"nnn")
    assert "fuse" in optimise(nest("f", code), FUSE).rules
    assert "fuse" not in optimise(parallel("f", code, "ijk"), FUSE).rules


def test_all_compute_the_same_bits():
    codes = {"product": PRODUCT, "chain": CHAIN, "reversed_rows": REVERSED_ROWS}
    sources = [parallel(name, code) for name, code in codes.items()]
    assert_all_same([*sources, parallel("column_sums", COLUMN_SUMS, "i")])
