from near_misses import assert_only_the_first, each
from programs import function_text, optimise, region

T = "tensor<4xf32>"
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


def test_an_affine_loop_that_updates_only_its_own_tensor_stays_affine():
    own = "%own = tensor.from_elements %v, %v, %v, %v : tensor<4xf32>"
    update = f"%v = affine.load %out[%i] : memref<4xf32>\n{own}\n%u = tensor.insert %y into %own"
    result = optimise(SOURCE.replace("%u = tensor.insert %y into %t", update), "licm")
    assert result.edits
    assert result.around("tensor.insert") == ["affine.for"]


USERS = {
    "reads_a_cell": f"«%r = tensor.extract|%u = tensor.insert %x into» %t[%i] : {T}",
    "takes_it_as_an_input": f"""%v = affine.load %out[%i] : memref<4xf32>
        %own = tensor.splat %v : {T}
        %u = linalg.add ins(«%t, %t|%own, %own» : {T}, {T}) outs(«%own|%t» : {T}) -> {T}""",
}


@each(USERS)
def test_a_tensor_stays_in_an_affine_loop_that_updates_it(case):
    def leaves(body):
        code = region("affine.for %i = 0 to 4", f"%t = tensor.splat %x : {T}", body)
        source = function_text("f", "%x: f32, %out: memref<4xf32>", code)
        return optimise(source, "licm").depths("tensor.splat")[0] == 0

    assert_only_the_first(leaves, case)


def test_an_affine_loop_that_only_reads_an_outer_tensor_stays_affine():
    body = f"%y = arith.mulf %x, %x : f32\n%r = tensor.extract %t[%i] : {T}"
    result = optimise(
        function_text("f", f"%t: {T}, %x: f32", region("affine.for %i = 0 to 4", body)), "licm"
    )
    assert result.edits
    assert result.around("tensor.extract") == ["affine.for"]
