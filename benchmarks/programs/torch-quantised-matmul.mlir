// An i8 product with a zero point, summed in i32, scaled by channel and rounded to i8.
// Written by export_layers.py.
// ARGS: _[-128:128] _[-128:128] _[0.0001:0.001] _
// BENCH: _[-128:128] _[-128:128] _[0.0001:0.001] _
#map = affine_map<(d0, d1) -> (d0, d1)>
#map1 = affine_map<(d0, d1) -> (d1)>
module {
  func.func @kernel(%arg0: memref<96x384xi8>, %arg1: memref<384x384xi8>, %arg2: memref<384xf32>, %arg3: memref<96x384xi8>) {
    %c0_i64 = arith.constant 0 : i64
    %c3_i32 = arith.constant 3 : i32
    %cst = arith.constant -1.280000e+02 : f32
    %cst_0 = arith.constant 1.270000e+02 : f32
    %alloc = memref.alloc() {alignment = 64 : i64} : memref<96x384xi32>
    linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg0 : memref<96x384xi8>) outs(%alloc : memref<96x384xi32>) {
    ^bb0(%in: i8, %out: i32):
      %0 = arith.extsi %in : i8 to i32
      %1 = arith.subi %0, %c3_i32 : i32
      linalg.yield %1 : i32
    }
    %alloc_1 = memref.alloc() {alignment = 64 : i64} : memref<384x384xi32>
    linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg1 : memref<384x384xi8>) outs(%alloc_1 : memref<384x384xi32>) {
    ^bb0(%in: i8, %out: i32):
      %0 = arith.extsi %in : i8 to i32
      linalg.yield %0 : i32
    }
    %alloc_2 = memref.alloc() {alignment = 64 : i64} : memref<96x384xi64>
    linalg.fill ins(%c0_i64 : i64) outs(%alloc_2 : memref<96x384xi64>)
    linalg.matmul ins(%alloc, %alloc_1 : memref<96x384xi32>, memref<384x384xi32>) outs(%alloc_2 : memref<96x384xi64>)
    linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel"]} ins(%alloc_2, %arg2 : memref<96x384xi64>, memref<384xf32>) outs(%arg3 : memref<96x384xi8>) {
    ^bb0(%in: i64, %in_3: f32, %out: i8):
      %0 = arith.trunci %in : i64 to i32
      %1 = arith.sitofp %0 : i32 to f32
      %2 = arith.mulf %1, %in_3 : f32
      %3 = math.roundeven %2 : f32
      %4 = arith.cmpf ult, %3, %cst : f32
      %5 = arith.select %4, %cst, %3 : f32
      %6 = arith.cmpf ugt, %5, %cst_0 : f32
      %7 = arith.select %6, %cst_0, %5 : f32
      %8 = arith.fptosi %7 : f32 to i8
      linalg.yield %8 : i8
    }
    memref.dealloc %alloc : memref<96x384xi32>
    memref.dealloc %alloc_1 : memref<384x384xi32>
    memref.dealloc %alloc_2 : memref<96x384xi64>
    return
  }
}
