// Weighted sums and sums of squares by column, on the fully dynamic layouts that bufferization
// gives a function's arguments by default.
// ARGS: 6x19 6 19 19
// ARGS: 0x3 0 3 3
// ARGS: 6x19 6 19@0+3 19@0+10
// BENCH: 3001x517 3001 517 517
!matrix = memref<?x?xf64, strided<[?, ?], offset: ?>>
!row = memref<?xf64, strided<[?], offset: ?>>
func.func @kernel(%x: !matrix, %weight: !row, %first: !row, %second: !row) {
  %zero = arith.constant 0.0 : f64
  linalg.fill ins(%zero : f64) outs(%first : !row)
  linalg.fill ins(%zero : f64) outs(%second : !row)
  linalg.generic {
    indexing_maps = [affine_map<(j, i) -> (i, j)>, affine_map<(j, i) -> (i)>,
                     affine_map<(j, i) -> (j)>, affine_map<(j, i) -> (j)>],
    iterator_types = ["parallel", "reduction"]
  } ins(%x, %weight : !matrix, !row) outs(%first, %second : !row, !row) {
  ^bb0(%value: f64, %w: f64, %sum: f64, %squares: f64):
    %weighted = arith.mulf %value, %w : f64
    %square = arith.mulf %weighted, %value : f64
    %new_sum = arith.addf %sum, %weighted : f64
    %new_squares = arith.addf %squares, %square : f64
    linalg.yield %new_sum, %new_squares : f64, f64
  }
  return
}
