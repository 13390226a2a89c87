// Adds scale * scale * a[i] to out[0]. Nothing says that %a and %out are different memory.
// The lines below are inputs for `hoistery check`: sizes, scalars, and buffers that overlap.
// ARGS: 1000 1 1000 0.5
// ARGS: 0 1 0 0.5
// ARGS: 1000 1@0+7 1000 0.5
func.func @kernel(%a: memref<?xf32>, %out: memref<?xf32>, %n: index, %scale: f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %i = %c0 to %n step %c1 {
    %weight = arith.mulf %scale, %scale : f32
    %x = memref.load %a[%i] : memref<?xf32>
    %term = arith.mulf %weight, %x : f32
    %old = memref.load %out[%c0] : memref<?xf32>
    %new = arith.addf %old, %term : f32
    memref.store %new, %out[%c0] : memref<?xf32>
  }
  return
}
