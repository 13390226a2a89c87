// Smooths each row of an image, through a padded copy of the row.
// ARGS: _ _ _
func.func @kernel(%in: memref<64x62xf32>, %out: memref<64x62xf32>, %gain: memref<f32>) {
  %zero = arith.constant 0.0 : f32
  affine.for %i = 0 to 64 {
    %row = memref.alloc() : memref<64xf32>
    affine.store %zero, %row[0] : memref<64xf32>
    affine.store %zero, %row[63] : memref<64xf32>
    affine.for %j = 0 to 62 {
      %x = affine.load %in[%i, %j] : memref<64x62xf32>
      affine.store %x, %row[%j + 1] : memref<64xf32>
    }
    affine.for %j = 0 to 62 {
      %g = affine.load %gain[] : memref<f32>
      %left = affine.load %row[%j] : memref<64xf32>
      %right = affine.load %row[%j + 2] : memref<64xf32>
      %sum = arith.addf %left, %right : f32
      %y = arith.mulf %g, %sum : f32
      affine.store %y, %out[%i, %j] : memref<64x62xf32>
    }
    memref.dealloc %row : memref<64xf32>
  }
  return
}
