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
