// Each cell is the sum of its left neighbour and the one above and to the right.
// ARGS: _
func.func @kernel(%a: memref<64x64xf32>) {
  affine.for %i = 1 to 64 {
    affine.for %j = 1 to 63 {
      %above = affine.load %a[%i - 1, %j + 1] : memref<64x64xf32>
      %left = affine.load %a[%i, %j - 1] : memref<64x64xf32>
      %sum = arith.addf %above, %left : f32
      affine.store %sum, %a[%i, %j] : memref<64x64xf32>
    }
  }
  return
}
