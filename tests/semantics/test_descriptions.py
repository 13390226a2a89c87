"""Ops whose description differs from what their name or upstream's traits suggest."""

import pytest
from programs import context_of

from hoistery.semantics.description import UNKNOWN, Safety

ARGUMENTS = """%i: index, %x: i32, %m: memref<4x4xi32>, %bits: memref<64xi1>, %t: tensor<?xi32>,
  %gappy: memref<4x4xi32, strided<[8, 1]>>, %v: vector<4xi32>, %k: vector<4xi1>"""


def described(op):
    context = context_of(f"func.func @f({ARGUMENTS}) {{\n{op}\nreturn\n}}")
    return context.facts.describe(context.facts.functions()[0].body.first)


@pytest.mark.parametrize(
    "op",
    [
        "arith.remsi %x, %x : i32",
        "arith.floordivsi %x, %x : i32",
        "math.ipowi %x, %x : i32",
        "arith.addi %t, %t : tensor<?xi32>",
        "affine.apply affine_map<()[a, b] -> (a mod b)>()[%i, %i]",
        "affine.delinearize_index %i into (%i, %i, %i) : index, index, index",
        "tensor.extract %t[%i] : tensor<?xi32>",
        "tensor.cast %t : tensor<?xi32> to tensor<4xi32>",
        "memref.dim %m, %i : memref<4x4xi32>",
        "memref.assume_alignment %m, 64 : memref<4x4xi32>",
        "vector.extract %v[%i] : i32 from vector<4xi32>",
        "gpu.shuffle xor %x, %x, %x : i32",
    ],
)
def test_ops_that_are_not_defined_for_all_operands(op):
    assert described(op).safety is not Safety.ALWAYS


@pytest.mark.parametrize(
    ("op", "is_transfer"),
    [
        ("vector.load %m[%i, %i] : memref<4x4xi32>, vector<4xi32>", True),
        ("vector.load %m[%i, %i] : memref<4x4xi32>, vector<8xi32>", False),
        ("vector.store %k, %bits[%i] : memref<64xi1>, vector<4xi1>", False),
        ("vector.transfer_write %k, %bits[%i] : vector<4xi1>, memref<64xi1>", False),
    ],
)
def test_a_vector_is_a_box_of_cells_only_if_each_lane_is_one(op, is_transfer):
    found = described(op)
    assert (found.transfer is not None) == found.effects[0].full == is_transfer


@pytest.mark.parametrize(
    ("buffer", "of", "confined"), [("%m", "", True), ("%gappy", ", strided<[8, 1]>", False)]
)
def test_a_gather_may_leave_a_strided_view(buffer, of, confined):
    types = f"memref<4x4xi32{of}>, vector<4xi32>, vector<4xi1>, vector<4xi32> into vector<4xi32>"
    (effect,) = described(f"vector.gather {buffer}[%i, %i][%v], %k, %v : {types}").effects
    assert (effect.on is not None) == confined


@pytest.mark.parametrize(
    "op",
    [
        "gpu.barrier",
        "arith.bitcast %m : memref<4x4xi32> to memref<4x4xf32>",
        '"arith.addi"(%x, %x) <{saturating}> : (i32, i32) -> i32',
        '"arith.later"(%x) : (i32) -> i32',
    ],
)
def test_what_is_not_understood_in_full_is_unknown(op):
    assert described(op) is UNKNOWN
