// A 7x7 derivative matrix applied along two axes of each element, as lower-affine leaves the nest.
// ARGS: _ 3x7x7x7 3x7x7x7
// ARGS: _ 0x7x7x7 0x7x7x7
// ARGS: _ 3x7x7x7 2x7x7x7@1+9
// BENCH: _ 1500x7x7x7 1500x7x7x7
func.func @kernel(%d: memref<7x7xf64>, %u: memref<?x7x7x7xf64>, %w: memref<?x7x7x7xf64>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c7 = arith.constant 7 : index
  %zero = arith.constant 0.0 : f64
  %elements = memref.dim %w, %c0 : memref<?x7x7x7xf64>
  scf.for %e = %c0 to %elements step %c1 {
    %t = memref.alloc() : memref<7x7x7xf64>
    scf.for %i = %c0 to %c7 step %c1 {
      scf.for %j = %c0 to %c7 step %c1 {
        scf.for %k = %c0 to %c7 step %c1 {
          memref.store %zero, %t[%i, %j, %k] : memref<7x7x7xf64>
          scf.for %l = %c0 to %c7 step %c1 {
            %a = memref.load %d[%i, %l] : memref<7x7xf64>
            %b = memref.load %u[%e, %l, %j, %k] : memref<?x7x7x7xf64>
            %old = memref.load %t[%i, %j, %k] : memref<7x7x7xf64>
            %product = arith.mulf %a, %b : f64
            %new = arith.addf %old, %product : f64
            memref.store %new, %t[%i, %j, %k] : memref<7x7x7xf64>
          }
        }
      }
    }
    scf.for %i = %c0 to %c7 step %c1 {
      scf.for %j = %c0 to %c7 step %c1 {
        scf.for %k = %c0 to %c7 step %c1 {
          scf.for %l = %c0 to %c7 step %c1 {
            %a = memref.load %d[%k, %l] : memref<7x7xf64>
            %b = memref.load %t[%i, %j, %l] : memref<7x7x7xf64>
            %old = memref.load %w[%e, %i, %j, %k] : memref<?x7x7x7xf64>
            %product = arith.mulf %a, %b : f64
            %new = arith.addf %old, %product : f64
            memref.store %new, %w[%e, %i, %j, %k] : memref<?x7x7x7xf64>
          }
        }
      }
    }
    memref.dealloc %t : memref<7x7x7xf64>
  }
  return
}
