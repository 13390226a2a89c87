// A sparse matrix with a fixed number of entries a row, times a dense one: a graph network's step.
// ARGS: 6x3[0:5] 6x3 5x19 6x19
// ARGS: 6x0 6x0 5x19 6x19
// ARGS: 5x3[0:5] 5x3 5x19 5x19@2
// BENCH: 20000x11[0:20000] 20000x11 20000x48 20000x48
func.func @kernel(%columns: memref<?x?xi32>, %values: memref<?x?xf32>, %x: memref<?x?xf32>, %y: memref<?x?xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %rows = memref.dim %columns, %c0 : memref<?x?xi32>
  %entries = memref.dim %columns, %c1 : memref<?x?xi32>
  %features = memref.dim %x, %c1 : memref<?x?xf32>
  scf.for %i = %c0 to %rows step %c1 {
    scf.for %e = %c0 to %entries step %c1 {
      %stored = memref.load %columns[%i, %e] : memref<?x?xi32>
      %k = arith.index_castui %stored : i32 to index
      %value = memref.load %values[%i, %e] : memref<?x?xf32>
      scf.for %j = %c0 to %features step %c1 {
        %old = memref.load %y[%i, %j] : memref<?x?xf32>
        %feature = memref.load %x[%k, %j] : memref<?x?xf32>
        %product = arith.mulf %value, %feature : f32
        %new = arith.addf %old, %product : f32
        memref.store %new, %y[%i, %j] : memref<?x?xf32>
      }
    }
  }
  return
}
