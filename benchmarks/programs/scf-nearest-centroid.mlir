// The assignment step of k-means: a distance to every centroid, and the index of the least.
// ARGS: 9x5 3x5 9
// ARGS: 9x5 0x5 9
// ARGS: 9x5 3x5@0+5 9
// BENCH: 5000x39 50x39 5000
func.func @kernel(%points: memref<?x?xf32>, %centres: memref<?x?xf32>, %labels: memref<?xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %infinity = arith.constant 0x7F800000 : f32
  %none = arith.constant -1 : i32
  %n = memref.dim %points, %c0 : memref<?x?xf32>
  %dims = memref.dim %points, %c1 : memref<?x?xf32>
  %k = memref.dim %centres, %c0 : memref<?x?xf32>
  scf.for %i = %c0 to %n step %c1 {
    %best:2 = scf.for %c = %c0 to %k step %c1 iter_args(%least = %infinity, %at = %none) -> (f32, i32) {
      %distance = scf.for %d = %c0 to %dims step %c1 iter_args(%sum = %zero) -> f32 {
        %x = memref.load %points[%i, %d] : memref<?x?xf32>
        %y = memref.load %centres[%c, %d] : memref<?x?xf32>
        %gap = arith.subf %x, %y : f32
        %square = arith.mulf %gap, %gap : f32
        %next = arith.addf %sum, %square : f32
        scf.yield %next : f32
      }
      %closer = arith.cmpf olt, %distance, %least : f32
      %label = arith.index_cast %c : index to i32
      %new_least = arith.select %closer, %distance, %least : f32
      %new_at = arith.select %closer, %label, %at : i32
      scf.yield %new_least, %new_at : f32, i32
    }
    memref.store %best#1, %labels[%i] : memref<?xi32>
  }
  return
}
