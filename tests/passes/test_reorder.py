import re

import pytest
from nests import loops, nest
from programs import assert_all_same, assert_same, optimise

PASSES = "simplify,licm-unguarded,reorder"
PRODUCT = """
    for i in range(n):
        for j in range(n):
            for k in range(n):
                C[i, j] += A[i, k] * B[k, j]
"""
IN_LANES = {
    "product": PRODUCT,
    "transposed_operand": PRODUCT.replace("B[k, j]", "B[j, k]"),
    "lower_triangle": PRODUCT.replace("j in range(n)", "j in range(i + 1)").replace("k, j", "j, k"),
    "upper_triangle": PRODUCT.replace("j in range(n)", "j in range(i, n)"),
    "imperfect": """
        for i in range(n):
            for j in range(n):
                C[i, j] *= 0.5
            for k in range(n):
                for j in range(n):
                    C[i, j] += A[i, k] * B[k, j]
    """,
    "column_sums_in_a_variable": """
        for j in range(n):
            total = 0
            for i in range(n):
                total += A[i, j]
            x[j] = total
    """,
    "row_sums": """
        for i in range(n):
            for j in range(n):
                x[i] += A[i, j] * y[j]
    """,
    "sums_both_ways": """
        for i in range(n):
            for j in range(n):
                x[i] += A[i, j] * z[j]
                y[j] += A[i, j] * z[i]
    """,
    "elimination": """
        for i in range(n):
            for j in range(i):
                w = A[i, j]
                for k in range(j):
                    w -= A[i, k] * A[k, j] * 0.001
                A[i, j] = w / A[j, j]
    """,
    "reads_a_cell_of_its_own_row": """
        for k in range(n):
            for i in range(n):
                for j in range(n):
                    A[i, j] = A[i, k] * 0.25 + A[k, j] * 0.5
    """,
}
SKEWED = """
    for i in range(1, n - 1):
        for j in range(1, n - 1):
            A[i, j] = (A[i - 1, j + 1] + A[i, j - 1] + A[i + 1, j - 1]) / 3
"""
ONE_SUM = """
    for i in range(n):
        for j in range(n):
            x[0] += A[j, i]
"""
CARRIED_VARIABLE = """
    w = 1
    for j in range(n):
        for i in range(n):
            w = w * 0.5 + A[i, j]
            A[i, j] = w
"""


@pytest.mark.parametrize("name", IN_LANES)
def test_independent_iterations_run_in_vector_lanes(name):
    result = optimise(nest(name, IN_LANES[name]), PASSES)
    assert any(
        op.result.type.kind == "vector"
        for op in result.ops("arith.addf") + result.ops("arith.subf")
    )


def test_promote_holds_a_register_tile():
    result = optimise(nest("f", PRODUCT))
    tiles = [[r for r in loop.results if r.type.kind == "vector"] for loop in result.ops("scf.for")]
    assert max(map(len, tiles)) >= 4
    assert result.rules.count("guard") == 1
    assert result.text.count("hoistery.skip") == 1


def test_an_operand_read_across_rows_is_packed_and_freed():
    result = optimise(nest("f", IN_LANES["transposed_operand"]), PASSES)
    assert len(result.ops("memref.alloc")) == len(result.ops("memref.dealloc")) == 1


@pytest.mark.parametrize("name", ["row_sums", "sums_both_ways"])
def test_rows_that_are_reduced_side_by_side_are_loaded_whole_and_transposed(name):
    assert optimise(nest(name, IN_LANES[name]), PASSES).ops("vector.shuffle")


def test_rows_that_the_statement_writes_are_not_loaded_ahead():
    code = """
        for i in range(n):
            for j in range(1, n):
                A[i, j] = A[i, j] / A[i, j - 1]
    """
    result = optimise(nest("f", code), PASSES)
    assert "reorder" in result.rules and not result.ops("vector.shuffle")


@pytest.mark.parametrize("spacing", [2, 3, 4])
def test_lanes_a_few_cells_apart_are_picked_from_whole_vectors(spacing):
    source = f"""
    // ARGS @f: 9x{36 * spacing + 1} 37
    // ARGS @f: 9x{63 * spacing + 1} 64
    func.func @f(%a: memref<?x?xf32>, %x: memref<?xf32>) {{
      %c0 = arith.constant 0 : index
      %rows = memref.dim %a, %c0 : memref<?x?xf32>
      %n = memref.dim %x, %c0 : memref<?xf32>
      affine.for %i = 0 to %n {{
        affine.for %k = 0 to %rows {{
          %cell = affine.load %a[%k, %i * {spacing}] : memref<?x?xf32>
          %old = affine.load %x[%i] : memref<?xf32>
          %new = arith.divf %old, %cell : f32
          affine.store %new, %x[%i] : memref<?xf32>
        }}
      }}
      return
    }}"""
    result = optimise(source, PASSES)
    assert result.ops("vector.shuffle") and not result.ops("vector.from_elements")
    assert_same(source, result.text)


@pytest.mark.parametrize(("element", "is_reordered"), [("f32", True), ("i32", False)])
def test_integer_row_sums_are_left_to_clang(element, is_reordered):
    source = nest("f", IN_LANES["row_sums"]).replace("f32", element)
    source = re.sub(r"arith.(add|mul)f", rf"arith.\1{element[0]}", source)
    assert ("reorder" in optimise(source, PASSES).rules) == is_reordered


def test_a_transpose_with_a_short_side_takes_the_fallback():
    result = optimise(nest("f", loops("B[i, j] = A[j, i]", "n", "n")), PASSES)
    assert re.search(r"arith.constant -(4|8|16) ", result.text)


def test_a_tiny_nest_takes_the_fallback():
    assert "arith.constant -128" in optimise(nest("f", PRODUCT), PASSES).text


def test_a_recurrence_in_both_directions_is_skewed_and_jammed():
    assert len(optimise(nest("f", SKEWED), PASSES).ops("arith.divf")) > 4


@pytest.mark.parametrize("code", [ONE_SUM, CARRIED_VARIABLE])
def test_a_chain_through_all_iterations_keeps_its_order(code):
    result = optimise(nest("f", code), PASSES)
    assert "reorder" not in result.rules


def test_a_dependence_against_the_interchange_is_the_reason():
    code = """
        for j in range(1, n):
            for i in range(n - 9):
                A[i, j] = A[i + 9, j - 1] + A[i, j] * A[n - 1 - i, j]
    """
    result = optimise(nest("f", code), PASSES)
    assert "reorder" not in result.rules
    assert "dependence" in result.reasons("scf.for")


def test_a_good_order_is_left_alone():
    code = """
        for i in range(n):
            for j in range(n):
                C[i, j] = A[i, j] + B[i, j]
    """
    result = optimise(nest("f", code), PASSES)
    assert "reorder" not in result.rules
    assert "unprofitable" in result.reasons("scf.for")


def test_an_unknown_op_stops_it():
    result = optimise(nest("f", PRODUCT + """                '"acme.op"() : () -> ()'"""), PASSES)
    assert "reorder" not in result.rules
    assert "not-affine" in result.reasons("scf.for")


@pytest.mark.parametrize("options", [{"guards": False}, {"level": 1}, {"max_growth": 10}])
def test_it_needs_a_guard_and_room(options):
    assert "reorder" not in optimise(nest("f", PRODUCT), PASSES, **options).rules


def test_distinct_arguments_need_no_guard():
    result = optimise(nest("f", PRODUCT), PASSES, assume_noalias_args=True)
    assert "reorder" in result.rules and "guard" not in result.rules


def test_a_bound_that_might_wrap_is_tested():
    source = nest("f", IN_LANES["lower_triangle"]).replace(") {\n", ", %n: index) {\n", 1)
    source = re.sub(r"%n = memref.dim.*", "", source)
    assert "arith.cmpi sge" in optimise(source, PASSES, assume_noalias_args=True).text


def test_code_for_a_gpu_is_left_alone():
    kernel = nest("f", PRODUCT).replace("func.func", "gpu.func").replace("return", "gpu.return")
    assert "reorder" not in optimise(f"gpu.module @m {{\n{kernel}}}", PASSES).rules


def test_the_vector_width_is_an_option():
    result = optimise(nest("f", PRODUCT), PASSES, vector_bits=128)
    assert max(op.result.type.shape[0] for op in result.ops("vector.load")) <= 16


def test_a_vector_width_that_is_no_power_of_two_is_rounded_down():
    result = optimise(nest("f", IN_LANES["row_sums"]), PASSES, vector_bits=384)
    assert {op.result.type.shape for op in result.ops("vector.shuffle")} == {(8,)}


def test_a_large_transpose_is_tiled():
    source = """
    func.func @f(%a: memref<4096x4096xf32>, %b: memref<4096x4096xf32>) {
      linalg.transpose ins(%a : memref<4096x4096xf32>) outs(%b : memref<4096x4096xf32>) permutation = [1, 0]
      return
    }"""
    result = optimise(source, PASSES)
    assert max(result.depths("vector.store") + result.depths("memref.store")) > 2


STRIDED = """
// ARGS @strided: 40x40 40x40 40x40 1
// ARGS @strided: 40x40 40x40 40x40 2
func.func @strided(%a: memref<40x40xf32>, %b: memref<40x40xf32>, %c: memref<40x40xf32>, %s: index) {
  %x = memref.reinterpret_cast %b to offset: [0], sizes: [40, 19], strides: [40, %s] : memref<40x40xf32> to memref<40x19xf32, strided<[40, ?]>>
  %y = memref.subview %c[0, 0] [40, 19] [1, 1] : memref<40x40xf32> to memref<40x19xf32, strided<[40, 1]>>
  func.call @inner(%a, %x, %y) : (memref<40x40xf32>, memref<40x19xf32, strided<[40, ?]>>, memref<40x19xf32, strided<[40, 1]>>) -> ()
  return
}
func.func private @inner(%a: memref<40x40xf32>, %b: memref<40x19xf32, strided<[40, ?]>>, %c: memref<40x19xf32, strided<[40, 1]>>) {
  linalg.matmul ins(%a, %b : memref<40x40xf32>, memref<40x19xf32, strided<[40, ?]>>) outs(%c : memref<40x19xf32, strided<[40, 1]>>)
  return
}
"""
ON_TENSORS = """
// ARGS @tensors: 9x40 40x40 9x40
func.func @tensors(%a: memref<?x40xf32>, %b: memref<40x40xf32>, %c: memref<?x40xf32>) {
  %x = bufferization.to_tensor %a restrict : memref<?x40xf32> to tensor<?x40xf32>
  %y = bufferization.to_tensor %b restrict : memref<40x40xf32> to tensor<40x40xf32>
  %z = linalg.matmul ins(%x, %y : tensor<?x40xf32>, tensor<40x40xf32>) outs(%x : tensor<?x40xf32>) -> tensor<?x40xf32>
  bufferization.materialize_in_destination %z in writable %c : (tensor<?x40xf32>, memref<?x40xf32>) -> ()
  return
}
"""


def test_a_stride_known_only_at_run_time_is_tested_for_one():
    result = optimise(STRIDED)
    assert result.ops("vector.load") and result.ops("memref.cast")
    assert_same(STRIDED, result.text)


def test_rows_are_loaded_whole_where_only_an_operand_says_that_the_stride_is_one():
    rows = "memref<40x40xf32, strided<[41, ?]>>"
    source = f"""
    // ARGS @f: 1640 40 40
    func.func @f(%a: memref<1640xf32>, %x: memref<40xf32>, %y: memref<40xf32>) {{
      %one = arith.constant 1 : index
      %rows = memref.reinterpret_cast %a to offset: [0], sizes: [40, 40], strides: [41, %one] : memref<1640xf32> to {rows}
      linalg.matvec ins(%rows, %x : {rows}, memref<40xf32>) outs(%y : memref<40xf32>)
      return
    }}"""
    result = optimise(source, "reorder")
    assert result.ops("vector.shuffle")
    assert_same(source, result.text)


def test_a_contraction_on_tensors_is_reordered_in_a_function_on_buffers():
    result = optimise(ON_TENSORS)
    assert {"to-buffers", "reorder"} <= set(result.rules)
    assert_same(ON_TENSORS, result.text)


def test_a_function_that_is_all_tensors_keeps_its_linalg_ops():
    source = """
    func.func @f(%x: tensor<64x64xf32>) -> tensor<64x64xf32> {
      %z = linalg.matmul ins(%x, %x : tensor<64x64xf32>, tensor<64x64xf32>) outs(%x : tensor<64x64xf32>) -> tensor<64x64xf32>
      return %z : tensor<64x64xf32>
    }"""
    assert not optimise(source).edits


def test_all_compute_the_same_bits():
    codes = {**IN_LANES, "skewed": SKEWED, "one_sum": ONE_SUM, "carried": CARRIED_VARIABLE}
    assert_all_same(
        [nest(name, code, (1, 5, 37, 70)) for name, code in codes.items()], vector_bits=512
    )
