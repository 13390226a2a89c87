// Motion search: the sum of absolute differences of each 16x16 block at 9x9 displacements.
// ARGS: 16x32[-128:128] 24x40[-128:128] 1x2x9x9
// ARGS: 0x16 8x24 0x1x9x9
// BENCH: 288x352[-128:128] 296x360[-128:128] 18x22x9x9
func.func @kernel(%frame: memref<?x?xi8>, %previous: memref<?x?xi8>, %cost: memref<?x?x9x9xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0 : i32
  %rows = memref.dim %cost, %c0 : memref<?x?x9x9xi32>
  %columns = memref.dim %cost, %c1 : memref<?x?x9x9xi32>
  affine.for %by = 0 to %rows {
    affine.for %bx = 0 to %columns {
      affine.for %dy = 0 to 9 {
        affine.for %dx = 0 to 9 {
          affine.store %zero, %cost[%by, %bx, %dy, %dx] : memref<?x?x9x9xi32>
          affine.for %y = 0 to 16 {
            affine.for %x = 0 to 16 {
              %a = affine.load %frame[%by * 16 + %y, %bx * 16 + %x] : memref<?x?xi8>
              %b = affine.load %previous[%by * 16 + %y + %dy, %bx * 16 + %x + %dx] : memref<?x?xi8>
              %wide_a = arith.extui %a : i8 to i32
              %wide_b = arith.extui %b : i8 to i32
              %gap = arith.subi %wide_a, %wide_b : i32
              %size = math.absi %gap : i32
              %old = affine.load %cost[%by, %bx, %dy, %dx] : memref<?x?x9x9xi32>
              %new = arith.addi %old, %size : i32
              affine.store %new, %cost[%by, %bx, %dy, %dx] : memref<?x?x9x9xi32>
            }
          }
        }
      }
    }
  }
  return
}
