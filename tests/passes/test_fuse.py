import pytest
from nests import nest
from programs import assert_all_same, optimise

PASSES = "simplify,licm-unguarded,fuse"


def each_cell(*statements, rows="n"):
    return "".join(f"for i in range({rows}):\n  for j in range(n):\n    {s}\n" for s in statements)


FUSED = {
    "chain": each_cell("T[i, j] = A[i, j] * 2", "B[i, j] = T[i, j] + A[i, j]"),
    "siblings": each_cell("B[i, j] = A[i, j] * 2", "C[i, j] = A[i, j] + B[i, j]"),
    "reversed_rows": each_cell("T[i, j] = A[i, j] * 2", "B[i, j] = T[i, n - 1 - j]"),
    "read_later": each_cell("T[i, j] = A[i, j] * 2", "B[i, j] = T[i, j]", "C[i, j] = T[j, i]"),
}
APART = {
    "transposed": each_cell("T[i, j] = A[i, j] * 2", "B[i, j] = T[j, i]"),
    "unfinished_sum": each_cell("B[0, j] += A[i, j]", "A[i, j] /= B[0, j]"),
    "overwrites_input": each_cell("B[i, j] = A[n - 1 - i, j]", "A[i, j] = B[i, j] * 2"),
    "other_extent": each_cell("B[i, j] = A[i, j] * 2")
    + each_cell("C[i, j] = B[i, j]", rows="n - 1"),
}


@pytest.mark.parametrize("name", FUSED)
def test_nests_that_share_an_array_are_fused(name):
    assert "fuse" in optimise(nest(name, FUSED[name]), PASSES).rules


@pytest.mark.parametrize("name", APART)
def test_nests_stay_apart_if_fusing_would_reverse_a_dependence(name):
    assert "fuse" not in optimise(nest(name, APART[name]), PASSES).rules


def stored_ranks(result):
    return sorted(len(op.operands[1].type.shape) for op in result.ops("memref.store"))


def test_a_temporary_shrinks_to_a_scalar():
    assert stored_ranks(optimise(nest("f", FUSED["chain"]), PASSES)) == [0, 2]


def test_a_temporary_shrinks_to_a_row():
    assert stored_ranks(optimise(nest("f", FUSED["reversed_rows"]), PASSES)) == [1, 2]


def test_a_temporary_that_is_read_later_keeps_its_size():
    assert stored_ranks(optimise(nest("f", FUSED["read_later"]), PASSES)) == [2, 2, 2]


@pytest.mark.parametrize("between", ["""'"acme.op"() : () -> ()'""", "B[0, 0] = T[1, 1]"])
def test_an_op_in_between_keeps_them_apart(between):
    code = each_cell("T[i, j] = A[i, j] * 2") + between + "\n" + each_cell("B[i, j] = T[i, j]")
    assert "fuse" not in optimise(nest("f", code), PASSES).rules


def test_buffers_that_may_overlap_need_a_guard():
    source = nest("f", FUSED["chain"])
    assert optimise(source, PASSES).rules.count("guard") == 1
    assert "fuse" not in optimise(source, PASSES, guards=False).rules


SIZES_MAY_DIFFER = """
// ARGS @sizes: 2000 2000
// ARGS @sizes: 2000 1500
func.func @sizes(%a: memref<?xf32>, %b: memref<?xf32>) {
  %c0 = arith.constant 0 : index
  %n = memref.dim %a, %c0 : memref<?xf32>
  %m = memref.dim %b, %c0 : memref<?xf32>
  %t = memref.alloc(%n) : memref<?xf32>
  linalg.add ins(%a, %a : memref<?xf32>, memref<?xf32>) outs(%t : memref<?xf32>)
  affine.for %i = 0 to %m {
    %v = affine.load %t[%i] : memref<?xf32>
    affine.store %v, %b[%i] : memref<?xf32>
  }
  memref.dealloc %t : memref<?xf32>
  return
}
"""


def test_sizes_that_may_differ_are_tested():
    result = optimise(SIZES_MAY_DIFFER, PASSES, assume_noalias_args=True)
    assert {"guard", "fuse"} <= set(result.rules)


def test_all_compute_the_same_bits():
    sources = [nest(name, code, (1, 5, 37)) for name, code in {**FUSED, **APART}.items()]
    assert_all_same([*sources, SIZES_MAY_DIFFER], PASSES)
