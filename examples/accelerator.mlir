// Ops of a private dialect. accelerator.toml says what they do.
func.func @kernel(%tile: memref<64xf32>, %gain: memref<f32>, %mode: i32) {
  affine.for %i = 0 to 128 {
    "acme.set_rounding"(%mode) : (i32) -> ()
    %g = memref.load %gain[] : memref<f32>
    "acme.compute"(%tile, %g, %i) : (memref<64xf32>, f32, index) -> ()
  }
  return
}
