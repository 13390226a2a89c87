"""Programs at the edges of a pass's argument: narrow counters, bounds that wrap, retyped globals."""

from programs import assert_all_same, context_of, ops_named, optimise

from hoistery.pipeline import PASSES
from hoistery.policy.hoisting import HoistingPolicy

NARROW_COUNTER = """
// ARGS @narrow: 100 5000 3000
// ARGS @narrow: 127 2950 3000
// ARGS @narrow: -5 2950 3000
func.func @narrow(%n: i8, %k: index, %d: index) -> index {
  %zero = arith.constant 0 : i8
  %one = arith.constant 1 : i8
  %c0 = arith.constant 0 : index
  %r = scf.for %i = %zero to %n step %one iter_args(%s = %c0) -> index : i8 {
    %wide = arith.index_cast %i : i8 to index
    %x = arith.addi %wide, %k : index
    %column = arith.remui %x, %d : index
    %t = arith.addi %s, %column : index
    scf.yield %t : index
  }
  return %r : index
}
"""


def tiles(start, body="memref.store %v, %x[%c1] : memref<8xf32>", before=""):
    """Where %i is near the largest index, the inner loop does not run."""
    return f"""
    // ARGS @tiles: 9223372036854775803 9223372036854775805 8
    // ARGS @tiles: 3 5 8
    func.func @tiles(%a: index, %b: index, %x: memref<8xf32>) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c8 = arith.constant 8 : index
      %v = arith.constant 7.0 : f32
      %w = arith.constant 9.0 : f32
      %natural = affine.max affine_map<()[s] -> (s, 0)>()[%a]
      scf.for %i = {start} to %b step %c1 {{
        {before}
        %end = arith.addi %i, %c8 : index
        scf.for %j = %i to %end step %c1 {{
          %k = arith.subi %j, %i : index
          {body}
        }}
      }}
      return
    }}"""


WEIGHTS = """
    // ARGS @weights: 4x3 4x16
    memref.global "private" constant @w : memref<16x3xi32> = dense<TABLE>
    func.func private @layer(%x: memref<4x3xf32>, %y: memref<4x16xf32>) {
      %w = memref.get_global @w : memref<16x3xi32>
      linalg.generic {
        indexing_maps = [affine_map<(i, j, k) -> (j, k)>, affine_map<(i, j, k) -> (i, k)>,
                         affine_map<(i, j, k) -> (i, j)>],
        iterator_types = ["parallel", "parallel", "reduction"]}
        ins(%w, %x : memref<16x3xi32>, memref<4x3xf32>) outs(%y : memref<4x16xf32>) {
      ^bb0(%a: i32, %b: f32, %c: f32):
        %f = arith.sitofp %a : i32 to f32
        %p = arith.mulf %f, %b : f32
        %s = arith.addf %c, %p : f32
        linalg.yield %s : f32
      }
      return
    }
    func.func @weights(%x: memref<4x3xf32>, %y: memref<4x16xf32>) {
      func.call @layer(%x, %y) : (memref<4x3xf32>, memref<4x16xf32>) -> ()
      return
    }""".replace("TABLE", str([[3 * j + k for k in range(3)] for j in range(16)]))


def test_a_column_may_be_too_large_for_a_narrow_counter():
    assert "rows" in optimise(NARROW_COUNTER, "delinearize").rules
    assert_all_same([NARROW_COUNTER], "delinearize")


def test_a_loop_whose_end_may_wrap_is_not_known_to_run():
    assert optimise(tiles("%c0"), "licm").around("memref.store") == ["scf.if"]
    assert optimise(tiles("%a"), "licm").depths("memref.store") == [1]
    assert_all_same([tiles("%a")], "licm")


def test_a_loop_whose_end_may_wrap_overwrites_nothing():
    stores = "memref.store %v, %x[%k] : memref<8xf32>", "memref.store %w, %x[%c1] : memref<8xf32>"
    assert "overwritten" in optimise(tiles("%c0", *stores), "dse").rules
    assert "overwritten" not in optimise(tiles("%natural", *stores), "dse").rules
    assert_all_same([tiles("%natural", *stores)], "dse")


def test_a_global_that_is_transposed_is_read_in_its_new_shape():
    context = context_of(WEIGHTS)
    (handle,) = ops_named(context, "memref.get_global")
    context.facts.views.of(handle.result)
    PASSES["hoist-constants"].run(context.program.module, context)
    (handle,) = ops_named(context, "memref.get_global")
    assert [size.value for size in context.facts.views.of(handle.result).sizes] == [3, 16]
    assert_all_same([WEIGHTS])


def test_no_policy_can_move_a_tensor_that_would_be_bufferized_wrongly():
    class Eager(HoistingPolicy):
        def objection(self, op, loop):
            return None

    source = """
    func.func @f(%x: f32, %y: f32, %out: memref<4xf32>) {
      affine.for %i = 0 to 4 {
        %t = tensor.splat %x : tensor<4xf32>
        %u = tensor.insert %y into %t[%i] : tensor<4xf32>
        bufferization.materialize_in_destination %u in writable %out : (tensor<4xf32>, memref<4xf32>) -> ()
      }
      return
    }"""
    assert optimise(source, "licm", hoisting_policy=Eager).depths("tensor.splat") == [1]
