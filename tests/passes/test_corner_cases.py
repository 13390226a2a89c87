"""Programs at the edges of a pass's argument, or of what upstream can lower."""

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


def test_a_buffer_is_not_written_while_its_tensor_is_read():
    source = """
    // ARGS @reversed: _
    func.func @reversed(%m: memref<4xi32>) {
      %t = bufferization.to_tensor %m restrict : memref<4xi32> to tensor<4xi32>
      %temporary = memref.alloc() : memref<4xi32>
      affine.for %i = 0 to 4 {
        %j = affine.apply affine_map<(i) -> (3 - i)>(%i)
        %x = tensor.extract %t[%j] : tensor<4xi32>
        memref.store %x, %temporary[%i] : memref<4xi32>
      }
      memref.copy %temporary, %m : memref<4xi32> to memref<4xi32>
      memref.dealloc %temporary : memref<4xi32>
      return
    }"""
    assert optimise(source, "copies").reasons("memref.copy") == ["may-be-read"]
    assert_all_same([source])


def test_a_switch_is_folded_only_within_32_bits():
    source = """
    // ARGS @switch: 5
    func.func @switch(%x: i32) -> i32 {
      %zero = arith.constant 0 : i32
      %a = arith.constant 4294967297 : index
      %r = scf.index_switch %a -> i32 case 1 { scf.yield %x : i32 } default { scf.yield %zero : i32 }
      return %r : i32
    }"""
    assert optimise(source.replace("4294967297", "1"), "ranges").rules == ["branch"]
    assert_all_same([source], "ranges")


def test_no_loop_or_guard_is_put_in_an_alloca_scope():
    source = """
    // ARGS @scoped: _ _
    func.func @scoped(%x: memref<99xi32, strided<[2]>>, %y: memref<99xi32, strided<[2]>>) {
      %c1 = arith.constant 1 : index
      %c2 = arith.constant 2 : index
      memref.alloca_scope {
        %t = memref.alloc() : memref<99xi32>
        memref.copy %x, %t : memref<99xi32, strided<[2]>> to memref<99xi32>
        %a = memref.load %t[%c1] : memref<99xi32>
        memref.store %a, %y[%c2] : memref<99xi32, strided<[2]>>
        %b = memref.load %t[%c2] : memref<99xi32>
        memref.store %b, %y[%c1] : memref<99xi32, strided<[2]>>
        memref.dealloc %t : memref<99xi32>
      }
      return
    }"""
    unscoped = source.replace("memref.alloca_scope", "scf.execute_region").replace(
        "}\n      return", "scf.yield }\n      return"
    )
    for name, rule in (("copies", "guard"), ("copy-to-loops", "loops")):
        assert rule in optimise(unscoped, name).rules
        assert optimise(source, name).rules == []
    assert_all_same([source])


def test_prefetches_and_dma_are_lowered_with_their_loop():
    source = """
    func.func @f(%x: memref<99xf32>, %y: memref<9x99xf32, 1>, %tag: memref<99xi32>, %n: index) {
      affine.for %i = 0 to 64 {
        %a = affine.load %x[%i mod 8] : memref<99xf32>
        affine.store %a, %x[%i] : memref<99xf32>
        affine.prefetch %x[%i + 3], read, locality<3>, data : memref<99xf32>
        affine.dma_start %x[%i + 1], %y[2, %i], %tag[%i], %n
          : memref<99xf32>, memref<9x99xf32, 1>, memref<99xi32>
        affine.dma_wait %tag[%i], %n : memref<99xi32>
      }
      return
    }"""
    result = optimise(source, "delinearize")
    for name, operands in (("prefetch", 2), ("dma_start", 8), ("dma_wait", 3)):
        assert [len(op.operands) for op in result.ops(f"memref.{name}")] == [operands]


def test_a_maximum_may_be_too_large_to_add_to():
    source = """
    // ARGS @clamped: 9223372036854775807 8
    // ARGS @clamped: 3 8
    func.func @clamped(%a: index, %x: memref<?xf32>) {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c7 = arith.constant 7 : index
      %v = arith.constant 7.0 : f32
      %w = arith.constant 9.0 : f32
      %natural = affine.max affine_map<()[s] -> (s, 0)>()[%a]
      %end = arith.addi %natural, %c1 : index
      memref.store %w, %x[%c0] : memref<?xf32>
      scf.for %i = %c0 to %end step %c1 { memref.store %v, %x[%i] : memref<?xf32> }
      scf.for %i = %c0 to %end step %c1 { memref.store %v, %x[%c7] : memref<?xf32> }
      return
    }"""
    assert optimise(source, "dse").rules == []
    assert optimise(source, "licm").around("memref.store", -1) == ["scf.if"]
    assert_all_same([source])


def test_a_copy_in_an_alloca_scope_does_not_become_a_fill():
    source = """
    func.func @f(%v: f32, %x: memref<8xf32>) {
      %t = memref.alloc() : memref<8xf32>
      linalg.fill ins(%v : f32) outs(%t : memref<8xf32>)
      memref.alloca_scope { memref.copy %t, %x : memref<8xf32> to memref<8xf32> }
      return
    }"""
    assert optimise(source, "forward").rules == []
    once = source.replace("memref.alloca_scope", "scf.execute_region").replace(
        "> }", "> scf.yield }"
    )
    assert optimise(once, "forward").rules == ["fill"]
