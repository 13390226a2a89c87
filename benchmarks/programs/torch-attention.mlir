// Masked attention: 6 heads of 64 over 100 tokens.
// Written by export_layers.py.
// ARGS: _ _ _ _ _
// BENCH: _ _ _ _ _
#map = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#map1 = affine_map<(d0, d1, d2) -> (d1, d2)>
#map2 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>
#map3 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2)>
#map4 = affine_map<(d0, d1, d2) -> (d0, d1, 0)>
module {
  func.func @kernel(%arg0: memref<6x100x64xf32>, %arg1: memref<6x100x64xf32>, %arg2: memref<6x100x64xf32>, %arg3: memref<100x100xf32>, %arg4: memref<6x100x64xf32>) {
    %cst = arith.constant 0.000000e+00 : f32
    %cst_0 = arith.constant 0xFF800000 : f32
    %cst_1 = arith.constant 8.000000e+00 : f32
    %alloc = memref.alloc() {alignment = 64 : i64} : memref<6x64x100xf32>
    linalg.transpose ins(%arg1 : memref<6x100x64xf32>) outs(%alloc : memref<6x64x100xf32>) permutation = [0, 2, 1] 
    %alloc_2 = memref.alloc() {alignment = 64 : i64} : memref<6x100x100xf32>
    linalg.fill ins(%cst : f32) outs(%alloc_2 : memref<6x100x100xf32>)
    linalg.batch_matmul ins(%arg0, %alloc : memref<6x100x64xf32>, memref<6x64x100xf32>) outs(%alloc_2 : memref<6x100x100xf32>)
    linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%alloc_2, %arg3 : memref<6x100x100xf32>, memref<100x100xf32>) outs(%alloc_2 : memref<6x100x100xf32>) {
    ^bb0(%in: f32, %in_6: f32, %out: f32):
      %0 = arith.divf %in, %cst_1 : f32
      %1 = arith.addf %0, %in_6 : f32
      linalg.yield %1 : f32
    }
    %alloc_3 = memref.alloc() {alignment = 64 : i64} : memref<6x100xf32>
    %expand_shape = memref.expand_shape %alloc_3 [[0], [1, 2]] output_shape [6, 100, 1] : memref<6x100xf32> into memref<6x100x1xf32>
    linalg.fill ins(%cst_0 : f32) outs(%expand_shape : memref<6x100x1xf32>)
    %expand_shape_4 = memref.expand_shape %alloc_2 [[0], [1, 2], [3]] output_shape [6, 100, 1, 100] : memref<6x100x100xf32> into memref<6x100x1x100xf32>
    linalg.generic {indexing_maps = [#map2, #map3], iterator_types = ["parallel", "parallel", "parallel", "reduction"]} ins(%expand_shape_4 : memref<6x100x1x100xf32>) outs(%expand_shape : memref<6x100x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %0 = arith.maximumf %in, %out : f32
      linalg.yield %0 : f32
    }
    linalg.generic {indexing_maps = [#map, #map4, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%alloc_2, %expand_shape : memref<6x100x100xf32>, memref<6x100x1xf32>) outs(%alloc_2 : memref<6x100x100xf32>) {
    ^bb0(%in: f32, %in_6: f32, %out: f32):
      %0 = arith.subf %in, %in_6 : f32
      %1 = math.exp %0 : f32
      linalg.yield %1 : f32
    }
    %alloc_5 = memref.alloc() {alignment = 64 : i64} : memref<6x100x1xf32>
    linalg.fill ins(%cst : f32) outs(%alloc_5 : memref<6x100x1xf32>)
    linalg.generic {indexing_maps = [#map, #map4], iterator_types = ["parallel", "parallel", "reduction"]} ins(%alloc_2 : memref<6x100x100xf32>) outs(%alloc_5 : memref<6x100x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %0 = arith.addf %in, %out : f32
      linalg.yield %0 : f32
    }
    linalg.generic {indexing_maps = [#map, #map4, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%alloc_2, %alloc_5 : memref<6x100x100xf32>, memref<6x100x1xf32>) outs(%alloc_2 : memref<6x100x100xf32>) {
    ^bb0(%in: f32, %in_6: f32, %out: f32):
      %0 = arith.divf %in, %in_6 : f32
      linalg.yield %0 : f32
    }
    linalg.fill ins(%cst : f32) outs(%arg4 : memref<6x100x64xf32>)
    linalg.batch_matmul ins(%alloc_2, %arg2 : memref<6x100x100xf32>, memref<6x100x64xf32>) outs(%arg4 : memref<6x100x64xf32>)
    memref.dealloc %alloc : memref<6x64x100xf32>
    memref.dealloc %alloc_2 : memref<6x100x100xf32>
    memref.dealloc %alloc_3 : memref<6x100xf32>
    memref.dealloc %alloc_5 : memref<6x100x1xf32>
    return
  }
}
