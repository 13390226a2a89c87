// Token embeddings are looked up, added to those of the positions and averaged.
// Written by export_layers.py.
// ARGS: _[0:8000] _ _ _
// BENCH: _[0:8000] _ _ _
#map = affine_map<(d0, d1, d2) -> (d0, d1)>
#map1 = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#map2 = affine_map<(d0, d1, d2) -> (d1, d2)>
#map3 = affine_map<(d0, d1, d2) -> (d0, d2)>
#map4 = affine_map<(d0, d1) -> (d0, d1)>
module {
  func.func @kernel(%arg0: memref<32x128xi64>, %arg1: memref<8000x384xf32>, %arg2: memref<128x384xf32>, %arg3: memref<32x384xf32>) {
    %c8000 = arith.constant 8000 : index
    %c0_i64 = arith.constant 0 : i64
    %cst = arith.constant 0.000000e+00 : f32
    %cst_0 = arith.constant 1.280000e+02 : f32
    %alloc = memref.alloc() {alignment = 64 : i64} : memref<32x128x384xf32>
    linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%arg0 : memref<32x128xi64>) outs(%alloc : memref<32x128x384xf32>) {
    ^bb0(%in: i64, %out: f32):
      %0 = arith.index_cast %in : i64 to index
      %1 = linalg.index 2 : index
      %2 = arith.cmpi slt, %0, %c8000 : index
      cf.assert %2, "index must be smaller than dim size"
      %3 = arith.cmpi sge, %in, %c0_i64 : i64
      cf.assert %3, "index must be larger or equal to 0"
      %4 = memref.load %arg1[%0, %1] : memref<8000x384xf32>
      linalg.yield %4 : f32
    }
    linalg.generic {indexing_maps = [#map, #map2], iterator_types = ["parallel", "parallel", "parallel"]} ins(%arg0, %arg2 : memref<32x128xi64>, memref<128x384xf32>) {
    ^bb0(%in: i64, %in_1: f32):
      %0 = arith.index_cast %in : i64 to index
      %1 = arith.cmpi slt, %0, %c8000 : index
      cf.assert %1, "index must be smaller than dim size"
      %2 = arith.cmpi sge, %in, %c0_i64 : i64
      cf.assert %2, "index must be larger or equal to 0"
      linalg.yield
    }
    linalg.fill ins(%cst : f32) outs(%arg3 : memref<32x384xf32>)
    linalg.generic {indexing_maps = [#map, #map2, #map3], iterator_types = ["parallel", "reduction", "parallel"]} ins(%arg0, %arg2 : memref<32x128xi64>, memref<128x384xf32>) outs(%arg3 : memref<32x384xf32>) {
    ^bb0(%in: i64, %in_1: f32, %out: f32):
      %0 = linalg.index 2 : index
      %1 = arith.index_cast %in : i64 to index
      %2 = arith.cmpi slt, %1, %c8000 : index
      cf.assert %2, "index must be smaller than dim size"
      %3 = arith.cmpi sge, %in, %c0_i64 : i64
      cf.assert %3, "index must be larger or equal to 0"
      %4 = memref.load %arg1[%1, %0] : memref<8000x384xf32>
      %5 = arith.addf %4, %in_1 : f32
      %6 = arith.addf %5, %out : f32
      linalg.yield %6 : f32
    }
    linalg.generic {indexing_maps = [#map4, #map4], iterator_types = ["parallel", "parallel"]} ins(%arg3 : memref<32x384xf32>) outs(%arg3 : memref<32x384xf32>) {
    ^bb0(%in: f32, %out: f32):
      %0 = arith.divf %in, %cst_0 : f32
      linalg.yield %0 : f32
    }
    memref.dealloc %alloc : memref<32x128x384xf32>
    return
  }
}
