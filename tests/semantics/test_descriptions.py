"""Ops whose description differs from what their name or upstream's traits suggest."""

import pytest
from programs import context_of, optimise

from hoistery.semantics.description import UNKNOWN, Safety

ARGUMENTS = """%i: index, %x: i32, %m: memref<4x4xi32>, %bits: memref<64xi1>, %t: tensor<?xi32>,
  %gappy: memref<4x4xi32, strided<[8, 1]>>, %v: vector<4xi32>, %k: vector<4xi1>,
  %one: tensor<1xi32>, %square: tensor<4x4xi32>, %coded: tensor<4xi32, "code">,
  %bytes: !util.buffer"""


def described(op, arguments=ARGUMENTS):
    context = context_of(f"func.func @f({arguments}) {{\n{op}\nreturn\n}}")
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
        'util.string.format "{}"(%bytes) : (!util.buffer) -> !util.buffer',
        "flow.tensor.reshape %one : tensor<1xi32> -> tensor<4xi32>",
        "flow.tensor.bitcast %one : tensor<1xi32> -> tensor<1xi64>",
        '"arith.later"(%x) : (i32) -> i32',
    ],
)
def test_what_is_not_understood_in_full_is_unknown(op):
    assert described(op) is UNKNOWN


@pytest.mark.parametrize(
    "op",
    [
        'util.string.format "{}"(%i) : (index) -> !util.buffer',
        "flow.tensor.reshape %square : tensor<4x4xi32> -> tensor<16xi32>",
        "flow.tensor.bitcast %one : tensor<1xi32> -> tensor<4xi8>",
    ],
)
def test_their_well_behaved_twins_are_pure(op):
    found = described(op)
    assert (found.effects, found.safety) == ((), Safety.ALWAYS)


@pytest.mark.parametrize(
    ("old", "new", "is_safe"),
    [
        ("4x4xi32", "?x?xi32", True),
        ("4x4xi32", "*xi32", True),
        ("4x4xi32", "4x4xi32, strided<[4, 1]>", True),
        ("?x4xi32, strided<[4, 1]>", "?x4xi32", True),
        ("?x?xi32", "?x?xi32, strided<[?, 1], offset: ?>", True),
        ("?x?xi32", "?x4xi32", False),
        ("?x?xi32", "?x?xi32, strided<[4, 1]>", False),
        ("4xi32, strided<[1], offset: ?>", "4xi32", False),
        ("4xi32, strided<[?]>", "4xi32, strided<[2]>", False),
        ("*xi32", "?xi32", False),
    ],
)
def test_a_cast_is_safe_if_it_claims_nothing(old, new, is_safe):
    cast = f"memref.cast %m : memref<{old}> to memref<{new}>"
    assert (described(cast, f"%m: memref<{old}>").safety is Safety.ALWAYS) == is_safe


@pytest.mark.parametrize(
    ("subscript", "is_safe"), [("0", True), ("i - j", False), ("i mod 3", False)]
)
def test_the_verifier_tries_only_the_end_points_of_a_map(subscript, is_safe):
    found = described(f"""linalg.generic {{iterator_types = ["parallel", "parallel"],
      indexing_maps = [affine_map<(i, j) -> ({subscript})>, affine_map<(i, j) -> (i, j)>]}}
      ins(%one : tensor<1xi32>) outs(%square : tensor<4x4xi32>) {{
    ^bb0(%a: i32, %b: i32):
      linalg.yield %a : i32
    }} -> tensor<4x4xi32>""")
    assert (found.safety is Safety.ALWAYS) == is_safe


def test_an_encoded_tensor_is_no_box_of_cells():
    assert described('tensor.insert %x into %coded[%i] : tensor<4xi32, "code">').transfer is None


def test_an_initializer_may_set_an_immutable_global_through_its_address():
    done = optimise("""
      util.global private @g : index
      util.global private @total : index
      util.initializer {
        %c0 = arith.constant 0 : index
        %c1 = arith.constant 1 : index
        %c4 = arith.constant 4 : index
        %p = util.global.address @g : !util.ptr<index>
        %r = scf.for %i = %c0 to %c4 step %c1 iter_args(%sum = %c1) -> index {
          util.global.store.indirect %sum, %p : index -> !util.ptr<index>
          %x = util.global.load @g : index
          %next = arith.addi %x, %sum : index
          scf.yield %next : index
        }
        util.global.store %r, @total : index
        util.return
      }""")
    assert done.depths("util.global.load") == [1]
