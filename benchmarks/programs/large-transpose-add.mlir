// A matrix plus the transpose of another. At a side of 1024, a column falls into one cache set.
// ARGS: 5x19 19x5 5x19
// ARGS: 0x3 3x0 0x3
// ARGS: 9x9 9x9 9x9@1
// BENCH: 1024x1024 1024x1024 1024x1024
func.func @kernel(%a: memref<?x?xf64>, %b: memref<?x?xf64>, %c: memref<?x?xf64>) {
  linalg.generic {
    indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (j, i)>,
                     affine_map<(i, j) -> (i, j)>],
    iterator_types = ["parallel", "parallel"]
  } ins(%a, %b : memref<?x?xf64>, memref<?x?xf64>) outs(%c : memref<?x?xf64>) {
  ^bb0(%x: f64, %y: f64, %unused: f64):
    %sum = arith.addf %x, %y : f64
    linalg.yield %sum : f64
  }
  return
}
