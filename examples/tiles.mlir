// The row of each element of a table that is ten wide, and an offset of either sign.
// ARGS: 100 -25
func.func @kernel(%rows: memref<100xindex>, %shift: index) {
  %c10 = arith.constant 10 : index
  %offset = arith.divsi %shift, %c10 : index
  affine.for %i = 0 to 100 {
    %row = arith.divsi %i, %c10 : index
    %shifted = arith.addi %row, %offset : index
    affine.store %shifted, %rows[%i] : memref<100xindex>
  }
  return
}
