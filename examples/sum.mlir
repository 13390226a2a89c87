// Adds exp(gain) * a[i] to a sum in memory. `hoistery check` takes its inputs from the next line.
// ARGS: _ _ _
func.func @kernel(%a: memref<1000xf32>, %gain: memref<f32>, %sum: memref<f32> {llvm.noalias}) {
  affine.for %i = 0 to 1000 {
    %g = affine.load %gain[] : memref<f32>
    %w = math.exp %g : f32
    %x = affine.load %a[%i] : memref<1000xf32>
    %t = arith.mulf %w, %x : f32
    %old = affine.load %sum[] : memref<f32>
    %new = arith.addf %old, %t : f32
    affine.store %new, %sum[] : memref<f32>
  }
  return
}
