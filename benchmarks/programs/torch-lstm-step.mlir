// One step of an LSTM at batch size 1: matrix-vector products and gates.
// Written by export_layers.py.
// ARGS: _ _ _ _[-0.1:0.1] _[-0.1:0.1] _ _
// BENCH: _ _ _ _[-0.1:0.1] _[-0.1:0.1] _ _
#map = affine_map<(d0, d1) -> (d0, d1)>
#map1 = affine_map<(d0, d1) -> (d1)>
module {
  func.func @kernel(%arg0: memref<1x512xf32>, %arg1: memref<1x512xf32>, %arg2: memref<1x512xf32>, %arg3: memref<512x2048xf32>, %arg4: memref<512x2048xf32>, %arg5: memref<2048xf32>, %arg6: memref<1x512xf32>) {
    %cst = arith.constant 0.000000e+00 : f32
    %cst_0 = arith.constant 1.000000e+00 : f32
    %alloc = memref.alloc() {alignment = 64 : i64} : memref<1x2048xf32>
    linalg.fill ins(%cst : f32) outs(%alloc : memref<1x2048xf32>)
    %alloc_1 = memref.alloc() {alignment = 64 : i64} : memref<1x2048xf32>
    memref.copy %alloc, %alloc_1 : memref<1x2048xf32> to memref<1x2048xf32>
    linalg.matmul ins(%arg0, %arg3 : memref<1x512xf32>, memref<512x2048xf32>) outs(%alloc_1 : memref<1x2048xf32>)
    linalg.matmul ins(%arg1, %arg4 : memref<1x512xf32>, memref<512x2048xf32>) outs(%alloc : memref<1x2048xf32>)
    linalg.generic {indexing_maps = [#map, #map, #map1, #map], iterator_types = ["parallel", "parallel"]} ins(%alloc_1, %alloc, %arg5 : memref<1x2048xf32>, memref<1x2048xf32>, memref<2048xf32>) outs(%alloc : memref<1x2048xf32>) {
    ^bb0(%in: f32, %in_5: f32, %in_6: f32, %out: f32):
      %0 = arith.addf %in, %in_5 : f32
      %1 = arith.addf %0, %in_6 : f32
      linalg.yield %1 : f32
    }
    %subview = memref.subview %alloc[0, 0] [1, 512] [1, 1] : memref<1x2048xf32> to memref<1x512xf32, strided<[2048, 1]>>
    %subview_2 = memref.subview %alloc[0, 512] [1, 512] [1, 1] : memref<1x2048xf32> to memref<1x512xf32, strided<[2048, 1], offset: 512>>
    %subview_3 = memref.subview %alloc[0, 1024] [1, 512] [1, 1] : memref<1x2048xf32> to memref<1x512xf32, strided<[2048, 1], offset: 1024>>
    %subview_4 = memref.subview %alloc[0, 1536] [1, 512] [1, 1] : memref<1x2048xf32> to memref<1x512xf32, strided<[2048, 1], offset: 1536>>
    linalg.generic {indexing_maps = [#map, #map, #map, #map, #map, #map], iterator_types = ["parallel", "parallel"]} ins(%subview_4, %subview_2, %arg2, %subview, %subview_3 : memref<1x512xf32, strided<[2048, 1], offset: 1536>>, memref<1x512xf32, strided<[2048, 1], offset: 512>>, memref<1x512xf32>, memref<1x512xf32, strided<[2048, 1]>>, memref<1x512xf32, strided<[2048, 1], offset: 1024>>) outs(%arg6 : memref<1x512xf32>) {
    ^bb0(%in: f32, %in_5: f32, %in_6: f32, %in_7: f32, %in_8: f32, %out: f32):
      %0 = math.tanh %in_8 : f32
      %1 = arith.negf %in_7 : f32
      %2 = math.exp %1 : f32
      %3 = arith.addf %2, %cst_0 : f32
      %4 = arith.divf %cst_0, %3 : f32
      %5 = arith.mulf %4, %0 : f32
      %6 = arith.negf %in_5 : f32
      %7 = math.exp %6 : f32
      %8 = arith.addf %7, %cst_0 : f32
      %9 = arith.divf %cst_0, %8 : f32
      %10 = arith.mulf %9, %in_6 : f32
      %11 = arith.addf %10, %5 : f32
      %12 = math.tanh %11 : f32
      %13 = arith.negf %in : f32
      %14 = math.exp %13 : f32
      %15 = arith.addf %14, %cst_0 : f32
      %16 = arith.divf %cst_0, %15 : f32
      %17 = arith.mulf %16, %12 : f32
      linalg.yield %17 : f32
    }
    memref.dealloc %alloc : memref<1x2048xf32>
    memref.dealloc %alloc_1 : memref<1x2048xf32>
    return
  }
}
