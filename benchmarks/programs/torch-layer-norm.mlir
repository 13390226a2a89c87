// A residual sum and layer normalisation, 512 tokens of 768.
// Written by export_layers.py.
// ARGS: _ _ _ _ _
// BENCH: _ _ _ _ _
#map = affine_map<(d0, d1) -> (d0, d1)>
#map1 = affine_map<(d0, d1) -> (d0, 0)>
#map2 = affine_map<(d0, d1) -> (d1)>
module {
  func.func @kernel(%arg0: memref<512x768xf32>, %arg1: memref<512x768xf32>, %arg2: memref<768xf32>, %arg3: memref<768xf32>, %arg4: memref<512x768xf32>) {
    %cst = arith.constant 0.000000e+00 : f64
    %cst_0 = arith.constant 0.000000e+00 : f32
    %cst_1 = arith.constant 1.000000e-05 : f64
    %cst_2 = arith.constant 7.680000e+02 : f64
    %cst_3 = arith.constant 7.680000e+02 : f32
    linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg0, %arg1 : memref<512x768xf32>, memref<512x768xf32>) outs(%arg4 : memref<512x768xf32>) {
    ^bb0(%in: f32, %in_10: f32, %out: f32):
      %0 = arith.addf %in, %in_10 : f32
      linalg.yield %0 : f32
    }
    %alloc = memref.alloc() {alignment = 64 : i64} : memref<512x768xf64>
    linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg4 : memref<512x768xf32>) outs(%alloc : memref<512x768xf64>) {
    ^bb0(%in: f32, %out: f64):
      %0 = arith.extf %in : f32 to f64
      linalg.yield %0 : f64
    }
    %alloc_4 = memref.alloc() {alignment = 64 : i64} : memref<512x1xf64>
    %alloc_5 = memref.alloc() {alignment = 64 : i64} : memref<512x1xf64>
    linalg.fill ins(%cst : f64) outs(%alloc_5 : memref<512x1xf64>)
    %alloc_6 = memref.alloc() {alignment = 64 : i64} : memref<512x1xf64>
    memref.copy %alloc_5, %alloc_6 : memref<512x1xf64> to memref<512x1xf64>
    linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "reduction"]} ins(%alloc : memref<512x768xf64>) outs(%alloc_6 : memref<512x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %0 = arith.addf %in, %out : f64
      linalg.yield %0 : f64
    }
    linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%alloc_6 : memref<512x1xf64>) outs(%alloc_4 : memref<512x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %0 = arith.divf %in, %cst_2 : f64
      linalg.yield %0 : f64
    }
    linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel"]} ins(%alloc, %alloc_4 : memref<512x768xf64>, memref<512x1xf64>) outs(%alloc : memref<512x768xf64>) {
    ^bb0(%in: f64, %in_10: f64, %out: f64):
      %0 = arith.subf %in, %in_10 : f64
      linalg.yield %0 : f64
    }
    linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel"]} ins(%alloc, %alloc : memref<512x768xf64>, memref<512x768xf64>) outs(%alloc : memref<512x768xf64>) {
    ^bb0(%in: f64, %in_10: f64, %out: f64):
      %0 = arith.mulf %in, %in_10 : f64
      linalg.yield %0 : f64
    }
    linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "reduction"]} ins(%alloc : memref<512x768xf64>) outs(%alloc_5 : memref<512x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %0 = arith.addf %in, %out : f64
      linalg.yield %0 : f64
    }
    linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%alloc_5 : memref<512x1xf64>) outs(%alloc_4 : memref<512x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %0 = arith.divf %in, %cst_2 : f64
      linalg.yield %0 : f64
    }
    %alloc_7 = memref.alloc() {alignment = 64 : i64} : memref<512x1xf32>
    %alloc_8 = memref.alloc() {alignment = 64 : i64} : memref<512x1xf32>
    linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%alloc_4 : memref<512x1xf64>) outs(%alloc_8 : memref<512x1xf32>) {
    ^bb0(%in: f64, %out: f32):
      %0 = arith.truncf %in : f64 to f32
      linalg.yield %0 : f32
    }
    linalg.fill ins(%cst_0 : f32) outs(%alloc_7 : memref<512x1xf32>)
    linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "reduction"]} ins(%arg4 : memref<512x768xf32>) outs(%alloc_7 : memref<512x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %0 = arith.addf %in, %out : f32
      linalg.yield %0 : f32
    }
    %alloc_9 = memref.alloc() {alignment = 64 : i64} : memref<512x1xf32>
    linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%alloc_7 : memref<512x1xf32>) outs(%alloc_9 : memref<512x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %0 = arith.divf %in, %cst_3 : f32
      linalg.yield %0 : f32
    }
    linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%alloc_8 : memref<512x1xf32>) outs(%alloc_7 : memref<512x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %0 = arith.truncf %cst_1 : f64 to f32
      %1 = arith.addf %in, %0 : f32
      linalg.yield %1 : f32
    }
    linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%alloc_7 : memref<512x1xf32>) outs(%alloc_7 : memref<512x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %0 = math.rsqrt %in : f32
      linalg.yield %0 : f32
    }
    linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel"]} ins(%arg4, %alloc_9 : memref<512x768xf32>, memref<512x1xf32>) outs(%arg4 : memref<512x768xf32>) {
    ^bb0(%in: f32, %in_10: f32, %out: f32):
      %0 = arith.subf %in, %in_10 : f32
      linalg.yield %0 : f32
    }
    linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel"]} ins(%arg4, %alloc_7 : memref<512x768xf32>, memref<512x1xf32>) outs(%arg4 : memref<512x768xf32>) {
    ^bb0(%in: f32, %in_10: f32, %out: f32):
      %0 = arith.mulf %in, %in_10 : f32
      linalg.yield %0 : f32
    }
    linalg.generic {indexing_maps = [#map, #map2, #map], iterator_types = ["parallel", "parallel"]} ins(%arg4, %arg2 : memref<512x768xf32>, memref<768xf32>) outs(%arg4 : memref<512x768xf32>) {
    ^bb0(%in: f32, %in_10: f32, %out: f32):
      %0 = arith.mulf %in, %in_10 : f32
      linalg.yield %0 : f32
    }
    linalg.generic {indexing_maps = [#map, #map2, #map], iterator_types = ["parallel", "parallel"]} ins(%arg4, %arg3 : memref<512x768xf32>, memref<768xf32>) outs(%arg4 : memref<512x768xf32>) {
    ^bb0(%in: f32, %in_10: f32, %out: f32):
      %0 = arith.addf %in, %in_10 : f32
      linalg.yield %0 : f32
    }
    memref.dealloc %alloc : memref<512x768xf64>
    memref.dealloc %alloc_4 : memref<512x1xf64>
    memref.dealloc %alloc_5 : memref<512x1xf64>
    memref.dealloc %alloc_6 : memref<512x1xf64>
    memref.dealloc %alloc_7 : memref<512x1xf32>
    memref.dealloc %alloc_8 : memref<512x1xf32>
    memref.dealloc %alloc_9 : memref<512x1xf32>
    return
  }
}
