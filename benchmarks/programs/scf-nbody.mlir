// All-pairs gravity in f64, with the accelerations summed in memory as a C front end leaves them.
// ARGS: 7x3 7[0.1:1] 7x3 0.01
// ARGS: 0x3 0 0x3 0.01
// ARGS: 7x3 7[0.1:1] 7x3@0 0.01
// BENCH: 1100x3 1100[0.1:1] 1100x3 0.01
func.func @kernel(%p: memref<?x3xf64>, %mass: memref<?xf64>, %a: memref<?x3xf64>, %soft: f64) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %n = memref.dim %mass, %c0 : memref<?xf64>
  scf.for %i = %c0 to %n step %c1 {
    scf.for %j = %c0 to %n step %c1 {
      %r2 = scf.for %d = %c0 to %c3 step %c1 iter_args(%sum = %soft) -> f64 {
        %pi = memref.load %p[%i, %d] : memref<?x3xf64>
        %pj = memref.load %p[%j, %d] : memref<?x3xf64>
        %gap = arith.subf %pj, %pi : f64
        %square = arith.mulf %gap, %gap : f64
        %next = arith.addf %sum, %square : f64
        scf.yield %next : f64
      }
      %r = math.sqrt %r2 : f64
      %r3 = arith.mulf %r, %r2 : f64
      %m = memref.load %mass[%j] : memref<?xf64>
      %pull = arith.divf %m, %r3 : f64
      scf.for %d = %c0 to %c3 step %c1 {
        %pi = memref.load %p[%i, %d] : memref<?x3xf64>
        %pj = memref.load %p[%j, %d] : memref<?x3xf64>
        %gap = arith.subf %pj, %pi : f64
        %part = arith.mulf %gap, %pull : f64
        %old = memref.load %a[%i, %d] : memref<?x3xf64>
        %new = arith.addf %old, %part : f64
        memref.store %new, %a[%i, %d] : memref<?x3xf64>
      }
    }
  }
  return
}
