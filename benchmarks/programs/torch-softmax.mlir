// Softmax over a vocabulary of 30,522, for 24 tokens.
// Written by export_layers.py.
// ARGS: _[-8:8] _
// BENCH: _[-8:8] _
#map = affine_map<(d0, d1) -> (d0, d1)>
#map1 = affine_map<(d0, d1) -> (d0)>
#map2 = affine_map<(d0, d1) -> (d0, 0)>
module {
  func.func @kernel(%arg0: memref<24x30522xf32>, %arg1: memref<24x30522xf32>) {
    %c0_i64 = arith.constant 0 : i64
    %cst = arith.constant 0xFF800000 : f32
    %cst_0 = arith.constant 0.000000e+00 : f32
    %alloc = memref.alloc() {alignment = 64 : i64} : memref<24xi64>
    linalg.fill ins(%c0_i64 : i64) outs(%alloc : memref<24xi64>)
    %alloc_1 = memref.alloc() {alignment = 64 : i64} : memref<24xf32>
    linalg.fill ins(%cst : f32) outs(%alloc_1 : memref<24xf32>)
    linalg.generic {indexing_maps = [#map, #map1, #map1], iterator_types = ["parallel", "reduction"]} ins(%arg0 : memref<24x30522xf32>) outs(%alloc_1, %alloc : memref<24xf32>, memref<24xi64>) {
    ^bb0(%in: f32, %out: f32, %out_3: i64):
      %0 = linalg.index 1 : index
      %1 = arith.index_cast %0 : index to i64
      %2 = arith.maximumf %in, %out : f32
      %3 = arith.cmpf ogt, %in, %out : f32
      %4 = arith.select %3, %1, %out_3 : i64
      linalg.yield %2, %4 : f32, i64
    }
    %expand_shape = memref.expand_shape %alloc_1 [[0, 1]] output_shape [24, 1] : memref<24xf32> into memref<24x1xf32>
    linalg.generic {indexing_maps = [#map, #map2, #map], iterator_types = ["parallel", "parallel"]} ins(%arg0, %expand_shape : memref<24x30522xf32>, memref<24x1xf32>) outs(%arg1 : memref<24x30522xf32>) {
    ^bb0(%in: f32, %in_3: f32, %out: f32):
      %0 = arith.subf %in, %in_3 : f32
      linalg.yield %0 : f32
    }
    linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg1 : memref<24x30522xf32>) outs(%arg1 : memref<24x30522xf32>) {
    ^bb0(%in: f32, %out: f32):
      %0 = math.exp %in : f32
      linalg.yield %0 : f32
    }
    %alloc_2 = memref.alloc() {alignment = 64 : i64} : memref<24x1xf32>
    linalg.fill ins(%cst_0 : f32) outs(%alloc_2 : memref<24x1xf32>)
    linalg.generic {indexing_maps = [#map, #map2], iterator_types = ["parallel", "reduction"]} ins(%arg1 : memref<24x30522xf32>) outs(%alloc_2 : memref<24x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %0 = arith.addf %in, %out : f32
      linalg.yield %0 : f32
    }
    linalg.generic {indexing_maps = [#map, #map2, #map], iterator_types = ["parallel", "parallel"]} ins(%arg1, %alloc_2 : memref<24x30522xf32>, memref<24x1xf32>) outs(%arg1 : memref<24x30522xf32>) {
    ^bb0(%in: f32, %in_3: f32, %out: f32):
      %0 = arith.divf %in, %in_3 : f32
      linalg.yield %0 : f32
    }
    memref.dealloc %alloc : memref<24xi64>
    memref.dealloc %alloc_1 : memref<24xf32>
    memref.dealloc %alloc_2 : memref<24x1xf32>
    return
  }
}
