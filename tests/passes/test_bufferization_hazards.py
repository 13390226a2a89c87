from programs import optimise

SOURCE = """
func.func @f(%t: tensor<4xf32>, %x: f32, %out: memref<4xf32>) {
  affine.for %i = 0 to 4 {
    %y = arith.mulf %x, %x : f32
    %u = tensor.insert %y into %t[%i] : tensor<4xf32>
    bufferization.materialize_in_destination %u in writable %out : (tensor<4xf32>, memref<4xf32>) -> ()
  }
  return
}
"""


def test_an_edited_affine_loop_that_updates_an_outer_tensor_becomes_scf():
    assert optimise(SOURCE, "licm").around("tensor.insert") == ["scf.for"]


def test_it_stays_affine_in_a_function_that_is_not_edited():
    assert optimise(SOURCE, "promote").around("tensor.insert") == ["affine.for"]


def test_a_tensor_that_each_iteration_inserts_a_slice_into_stays_in_the_loop():
    source = """
    func.func @f(%x: f32, %n: index, %out: memref<4xf32>) {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      scf.for %i = %c0 to %n step %c1 {
        %t = tensor.splat %x : tensor<4xf32>
        %part = tensor.extract_slice %t[%i] [2] [1] : tensor<4xf32> to tensor<2xf32>
        %new = arith.addf %part, %part : tensor<2xf32>
        %u = tensor.insert_slice %new into %t[%i] [2] [1] : tensor<2xf32> into tensor<4xf32>
        bufferization.materialize_in_destination %u in writable %out : (tensor<4xf32>, memref<4xf32>) -> ()
      }
      return
    }"""
    assert optimise(source, "licm").depths("tensor.splat") == [1]
    assert optimise(source.replace("%u in", "%t in"), "simplify,licm").depths("tensor.splat") == [0]
