// Many calls of a 3x5 by 5x2 product with run-time sizes, so that any set-up is paid very often.
// ARGS: 4x3x5 4x5x2 4x3x2
// ARGS: 4x1x0 4x0x1 4x1x1
// ARGS: 4x3x3 4x3x3 4x3x3@0
// BENCH: 60000x3x5 60000x5x2 60000x3x2
!batch = memref<?x?x?xf64>
!matrix = memref<?x?xf64, strided<[?, 1], offset: ?>>
func.func private @multiply(%a: !matrix, %b: !matrix, %c: !matrix) {
  linalg.matmul ins(%a, %b : !matrix, !matrix) outs(%c : !matrix)
  return
}
func.func @kernel(%a: !batch, %b: !batch, %c: !batch) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %count = memref.dim %a, %c0 : !batch
  %m = memref.dim %a, %c1 : !batch
  %k = memref.dim %a, %c2 : !batch
  %n = memref.dim %b, %c2 : !batch
  scf.for %i = %c0 to %count step %c1 {
    %sa = memref.subview %a[%i, 0, 0] [1, %m, %k] [1, 1, 1] : !batch to !matrix
    %sb = memref.subview %b[%i, 0, 0] [1, %k, %n] [1, 1, 1] : !batch to !matrix
    %sc = memref.subview %c[%i, 0, 0] [1, %m, %n] [1, 1, 1] : !batch to !matrix
    func.call @multiply(%sa, %sb, %sc) : (!matrix, !matrix, !matrix) -> ()
  }
  return
}
