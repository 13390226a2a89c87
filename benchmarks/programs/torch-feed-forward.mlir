// Two linear layers around GELU, for 9 tokens.
// Written by export_layers.py.
// ARGS: _ _ _ _ _ _
// BENCH: _ _ _ _ _ _
#map = affine_map<(d0, d1) -> (d0, d1)>
#map1 = affine_map<(d0, d1) -> (d1)>
module {
  func.func @kernel(%arg0: memref<9x384xf32>, %arg1: memref<1536x384xf32>, %arg2: memref<1536xf32>, %arg3: memref<384x1536xf32>, %arg4: memref<384xf32>, %arg5: memref<9x384xf32>) {
    %cst = arith.constant 0.000000e+00 : f32
    %cst_0 = arith.constant 1.000000e+00 : f32
    %cst_1 = arith.constant 5.000000e-01 : f32
    %cst_2 = arith.constant 1.41421354 : f32
    %alloc = memref.alloc() {alignment = 64 : i64} : memref<384x1536xf32>
    linalg.transpose ins(%arg1 : memref<1536x384xf32>) outs(%alloc : memref<384x1536xf32>) permutation = [1, 0] 
    %alloc_3 = memref.alloc() {alignment = 64 : i64} : memref<9x1536xf32>
    linalg.fill ins(%cst : f32) outs(%alloc_3 : memref<9x1536xf32>)
    linalg.matmul ins(%arg0, %alloc : memref<9x384xf32>, memref<384x1536xf32>) outs(%alloc_3 : memref<9x1536xf32>)
    linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel"]} ins(%alloc_3, %arg2 : memref<9x1536xf32>, memref<1536xf32>) outs(%alloc_3 : memref<9x1536xf32>) {
    ^bb0(%in: f32, %in_5: f32, %out: f32):
      %0 = arith.addf %in, %in_5 : f32
      linalg.yield %0 : f32
    }
    linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%alloc_3 : memref<9x1536xf32>) outs(%alloc_3 : memref<9x1536xf32>) {
    ^bb0(%in: f32, %out: f32):
      %0 = arith.divf %in, %cst_2 : f32
      %1 = math.erf %0 : f32
      %2 = arith.addf %1, %cst_0 : f32
      %3 = arith.mulf %2, %cst_1 : f32
      %4 = arith.mulf %in, %3 : f32
      linalg.yield %4 : f32
    }
    %alloc_4 = memref.alloc() {alignment = 64 : i64} : memref<1536x384xf32>
    linalg.transpose ins(%arg3 : memref<384x1536xf32>) outs(%alloc_4 : memref<1536x384xf32>) permutation = [1, 0] 
    linalg.fill ins(%cst : f32) outs(%arg5 : memref<9x384xf32>)
    linalg.matmul ins(%alloc_3, %alloc_4 : memref<9x1536xf32>, memref<1536x384xf32>) outs(%arg5 : memref<9x384xf32>)
    linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel"]} ins(%arg5, %arg4 : memref<9x384xf32>, memref<384xf32>) outs(%arg5 : memref<9x384xf32>) {
    ^bb0(%in: f32, %in_5: f32, %out: f32):
      %0 = arith.addf %in, %in_5 : f32
      linalg.yield %0 : f32
    }
    memref.dealloc %alloc : memref<384x1536xf32>
    memref.dealloc %alloc_3 : memref<9x1536xf32>
    memref.dealloc %alloc_4 : memref<1536x384xf32>
    return
  }
}
