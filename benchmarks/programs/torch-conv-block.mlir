// A padded 3x3 convolution with batch normalisation, a residual and ReLU.
// Written by export_layers.py.
// ARGS: _ _ _ _[0.5:2] _ _ _
// BENCH: _ _ _ _[0.5:2] _ _ _
#map = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#map1 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>
#map2 = affine_map<(d0, d1, d2, d3) -> (d1, 0, 0)>
module {
  func.func @kernel(%arg0: memref<1x32x28x28xf32>, %arg1: memref<32x32x3x3xf32>, %arg2: memref<32xf32>, %arg3: memref<32xf32>, %arg4: memref<32xf32>, %arg5: memref<32xf32>, %arg6: memref<1x32x28x28xf32>) {
    %cst = arith.constant 0.000000e+00 : f32
    %cst_0 = arith.constant 1.000000e+00 : f32
    %cst_1 = arith.constant 1.000000e-05 : f64
    %alloc = memref.alloc() {alignment = 64 : i64} : memref<1x32x30x30xf32>
    linalg.map outs(%alloc : memref<1x32x30x30xf32>)
      (%init: f32) {
        linalg.yield %cst : f32
      }
    %subview = memref.subview %alloc[0, 0, 1, 1] [1, 32, 28, 28] [1, 1, 1, 1] : memref<1x32x30x30xf32> to memref<1x32x28x28xf32, strided<[28800, 900, 30, 1], offset: 31>>
    memref.copy %arg0, %subview : memref<1x32x28x28xf32> to memref<1x32x28x28xf32, strided<[28800, 900, 30, 1], offset: 31>>
    linalg.fill ins(%cst : f32) outs(%arg6 : memref<1x32x28x28xf32>)
    linalg.conv_2d_nchw_fchw {dilations = dense<1> : vector<2xi64>, strides = dense<1> : vector<2xi64>} ins(%alloc, %arg1 : memref<1x32x30x30xf32>, memref<32x32x3x3xf32>) outs(%arg6 : memref<1x32x28x28xf32>)
    %expand_shape = memref.expand_shape %arg3 [[0, 1, 2]] output_shape [32, 1, 1] : memref<32xf32> into memref<32x1x1xf32>
    linalg.generic {indexing_maps = [#map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%expand_shape : memref<32x1x1xf32>) {
    ^bb0(%in: f32):
      %0 = arith.truncf %cst_1 : f64 to f32
      %1 = arith.addf %in, %0 : f32
      %2 = math.sqrt %1 : f32
      %3 = arith.cmpf one, %2, %cst : f32
      cf.assert %3, "unimplemented: tensor with zero element"
      linalg.yield
    }
    %expand_shape_2 = memref.expand_shape %arg2 [[0, 1, 2]] output_shape [32, 1, 1] : memref<32xf32> into memref<32x1x1xf32>
    linalg.generic {indexing_maps = [#map1, #map2], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%arg6, %expand_shape : memref<1x32x28x28xf32>, memref<32x1x1xf32>) {
    ^bb0(%in: f32, %in_5: f32):
      %0 = arith.truncf %cst_1 : f64 to f32
      %1 = arith.addf %in_5, %0 : f32
      %2 = math.sqrt %1 : f32
      %3 = arith.cmpf one, %2, %cst : f32
      cf.assert %3, "unimplemented: tensor with zero element"
      linalg.yield
    }
    %expand_shape_3 = memref.expand_shape %arg4 [[0, 1, 2]] output_shape [32, 1, 1] : memref<32xf32> into memref<32x1x1xf32>
    linalg.generic {indexing_maps = [#map1, #map2], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%arg6, %expand_shape : memref<1x32x28x28xf32>, memref<32x1x1xf32>) {
    ^bb0(%in: f32, %in_5: f32):
      %0 = arith.truncf %cst_1 : f64 to f32
      %1 = arith.addf %in_5, %0 : f32
      %2 = math.sqrt %1 : f32
      %3 = arith.cmpf one, %2, %cst : f32
      cf.assert %3, "unimplemented: tensor with zero element"
      linalg.yield
    }
    %expand_shape_4 = memref.expand_shape %arg5 [[0, 1, 2]] output_shape [32, 1, 1] : memref<32xf32> into memref<32x1x1xf32>
    linalg.generic {indexing_maps = [#map1, #map2], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%arg6, %expand_shape : memref<1x32x28x28xf32>, memref<32x1x1xf32>) {
    ^bb0(%in: f32, %in_5: f32):
      %0 = arith.truncf %cst_1 : f64 to f32
      %1 = arith.addf %in_5, %0 : f32
      %2 = math.sqrt %1 : f32
      %3 = arith.cmpf one, %2, %cst : f32
      cf.assert %3, "unimplemented: tensor with zero element"
      linalg.yield
    }
    linalg.generic {indexing_maps = [#map2, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%expand_shape, %arg0 : memref<32x1x1xf32>, memref<1x32x28x28xf32>) {
    ^bb0(%in: f32, %in_5: f32):
      %0 = arith.truncf %cst_1 : f64 to f32
      %1 = arith.addf %in, %0 : f32
      %2 = math.sqrt %1 : f32
      %3 = arith.cmpf one, %2, %cst : f32
      cf.assert %3, "unimplemented: tensor with zero element"
      linalg.yield
    }
    linalg.generic {indexing_maps = [#map1, #map2, #map2, #map2, #map2, #map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%arg6, %expand_shape_2, %expand_shape, %expand_shape_3, %expand_shape_4, %arg0 : memref<1x32x28x28xf32>, memref<32x1x1xf32>, memref<32x1x1xf32>, memref<32x1x1xf32>, memref<32x1x1xf32>, memref<1x32x28x28xf32>) outs(%arg6 : memref<1x32x28x28xf32>) {
    ^bb0(%in: f32, %in_5: f32, %in_6: f32, %in_7: f32, %in_8: f32, %in_9: f32, %out: f32):
      %0 = arith.truncf %cst_1 : f64 to f32
      %1 = arith.addf %in_6, %0 : f32
      %2 = math.sqrt %1 : f32
      %3 = arith.cmpf one, %2, %cst : f32
      cf.assert %3, "unimplemented: tensor with zero element"
      %4 = arith.divf %cst_0, %2 : f32
      %5 = arith.subf %in, %in_5 : f32
      %6 = arith.mulf %5, %4 : f32
      %7 = arith.mulf %6, %in_7 : f32
      %8 = arith.addf %7, %in_8 : f32
      %9 = arith.addf %8, %in_9 : f32
      %10 = arith.cmpf ugt, %9, %cst : f32
      %11 = arith.select %10, %9, %cst : f32
      linalg.yield %11 : f32
    }
    memref.dealloc %alloc : memref<1x32x30x30xf32>
    return
  }
}
