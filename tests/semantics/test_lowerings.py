"""Programs that tell what MLIR's lowerings do from what an op's name suggests."""

from programs import assert_all_same

V, K = "vector<4xi32>", "vector<4xi1>"
CONSTANTS = """
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %zero = arith.constant 0 : i32
  %sevens = arith.constant dense<7> : vector<4xi32>"""
LEAST, GREATEST = -(2**63), 2**63 - 1


def function(name, arguments, inputs, body):
    """It returns `%r`, or else zero."""
    result = "%r" if "%r =" in body else "%zero"
    return f"""// ARGS @{name}: {inputs}
func.func @{name}({arguments}) -> i32 {{{CONSTANTS}
  {body}
  return {result} : i32
}}"""


EVERY_OTHER = "memref<8xi32, strided<[2]>>"
MASKED_STORE_IGNORES_THE_STRIDE = function(
    "masked_store",
    "%m: memref<16xi32>",
    "_",
    f"""%s = memref.subview %m[0][8][2] : memref<16xi32> to {EVERY_OTHER}
  %k = vector.constant_mask [4] : {K}
  memref.store %zero, %m[%c1] : memref<16xi32>
  vector.maskedstore %s[%c0], %k, %sevens : {EVERY_OTHER}, {K}, {V}
  %r = memref.load %m[%c1] : memref<16xi32>""",
)

NARROW = "memref<4x2xi32, strided<[8, 1]>>"
LONG_VECTOR_LEAVES_ITS_VIEW = function(
    "long_vector",
    "%m: memref<4x8xi32>",
    "_",
    f"""%s = memref.subview %m[0, 0][4, 2][1, 1] : memref<4x8xi32> to {NARROW}
  memref.store %zero, %m[%c0, %c3] : memref<4x8xi32>
  vector.store %sevens, %s[%c0, %c0] : {NARROW}, {V}
  %r = memref.load %m[%c0, %c3] : memref<4x8xi32>""",
)

OPEN, FAR, TURNED = (
    f"memref<4x4xi32, strided<[{strides}]>>" for strides in ("?, 1", f"{2**40}, 1", f"1, {2**40}")
)
FALSE_CAST_IS_NOT_REACHED = function(
    "false_cast",
    f"%m: {OPEN}, %n: index, %o: memref<?xi32> {{llvm.noalias}}",
    "4x4 0 4",
    f"""scf.for %i = %c0 to %n step %c1 {{
    %c = memref.cast %m : {OPEN} to {FAR}
    %t = memref.transpose %c (i, j) -> (j, i) : {FAR} to {TURNED}
    %v = memref.load %t[%c3, %c3] : {TURNED}
    memref.store %v, %o[%i] : memref<?xi32>
  }}""",
)

DESCRIPTORS_PILE_UP = """
func.func private @add_rank(%m: memref<2x2xi32>, %row: index) {
  %v = memref.subview %m[%row, 0][1, 2][1, 1]
    : memref<2x2xi32> to memref<2xi32, strided<[1], offset: ?>>
  %u = memref.cast %v : memref<2xi32, strided<[1], offset: ?>> to memref<*xi32>
  %rank = memref.rank %u : memref<*xi32>
  %k = arith.index_cast %rank : index to i32
  affine.for %i = 0 to 2 {
    affine.for %j = 0 to 2 {
      %x = affine.load %m[%i, %j] : memref<2x2xi32>
      %y = arith.addi %x, %k : i32
      affine.store %y, %m[%i, %j] : memref<2x2xi32>
    }
  }
  return
}
""" + function(
    "descriptors",
    "%m: memref<2x2xi32>, %n: index",
    "_ 3000000",
    """scf.for %i = %c0 to %n step %c1 {
    %row = arith.andi %i, %c1 : index
    func.call @add_rank(%m, %row) : (memref<2x2xi32>, index) -> ()
  }""",
)


def division_that_is_not_reached(mnemonic, dividend):
    return function(
        mnemonic,
        "%a: index, %b: index, %n: index, %m: memref<?xindex>",
        f"{dividend} -1 0 4",
        f"""%low = arith.constant {LEAST + 1} : index
  %x = arith.maxsi %a, %low : index
  %d = arith.ori %b, %c1 : index
  scf.for %i = %c0 to %n step %c1 {{
    %q = index.{mnemonic} %x, %d
    memref.store %q, %m[%i] : memref<?xindex>
  }}""",
    )


CEILING_OF_THE_LEAST_INDEX = function(
    "least_index",
    "%a: index, %d: index, %n: index, %m: memref<?xindex>",
    f"{LEAST} 3 64 64",
    """scf.for %i = %c0 to %n step %c1 {
    %x = arith.addi %a, %i : index
    %q = index.ceildivs %x, %d
    memref.store %q, %m[%i] : memref<?xindex>
  }""",
)

TENSOR_DESTINATION_IS_A_BUFFER = function(
    "destination",
    "%m: memref<4xi32>",
    "_",
    """memref.store %zero, %m[%c0] : memref<4xi32>
  %t = bufferization.to_tensor %m restrict writable : memref<4xi32> to tensor<4xi32>
  %k = arith.constant dense<7> : tensor<4xi32>
  %u = bufferization.materialize_in_destination %k in %t
    : (tensor<4xi32>, tensor<4xi32>) -> tensor<4xi32>
  %w = tensor.extract %u[%c1] : tensor<4xi32>
  %x = memref.load %m[%c0] : memref<4xi32>
  %r = arith.addi %w, %x : i32""",
)

BITS_ARE_PACKED_IN_A_TENSOR = function(
    "packed_bits",
    "%unused: i32",
    "0",
    f"""%none = arith.constant dense<false> : tensor<8xi1>
  %k = vector.constant_mask [3] : {K}
  %t = vector.transfer_write %k, %none[%c0] {{in_bounds = [true]}} : {K}, tensor<8xi1>
  %b = tensor.extract %t[%c1] : tensor<8xi1>
  %r = arith.extui %b : i1 to i32""",
)


def test_buffers_and_divisions():
    assert_all_same(
        [
            MASKED_STORE_IGNORES_THE_STRIDE,
            LONG_VECTOR_LEAVES_ITS_VIEW,
            FALSE_CAST_IS_NOT_REACHED,
            DESCRIPTORS_PILE_UP,
            division_that_is_not_reached("ceildivs", GREATEST),
            division_that_is_not_reached("floordivs", LEAST + 1),
            CEILING_OF_THE_LEAST_INDEX,
        ]
    )


def test_bufferized_tensors():
    assert_all_same([TENSOR_DESTINATION_IS_A_BUFFER, BITS_ARE_PACKED_IN_A_TENSOR])
