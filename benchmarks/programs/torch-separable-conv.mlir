// A MobileNet block: a depthwise convolution of stride 2, ReLU6, then a 1x1 convolution.
// Written by export_layers.py.
// ARGS: _ _ _ _
// BENCH: _ _ _ _
#map = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>
#map1 = affine_map<(d0, d1, d2, d3) -> ()>
module {
  memref.global "private" constant @__constant_xf32_0 : memref<f32> = dense<0.000000e+00> {alignment = 64 : i64}
  memref.global "private" constant @__constant_xf32 : memref<f32> = dense<6.000000e+00> {alignment = 64 : i64}
  func.func @kernel(%arg0: memref<1x48x57x57xf32>, %arg1: memref<48x1x3x3xf32>, %arg2: memref<96x48x1x1xf32>, %arg3: memref<1x96x29x29xf32>) {
    %cst = arith.constant 0.000000e+00 : f32
    %0 = memref.get_global @__constant_xf32 : memref<f32>
    %1 = memref.get_global @__constant_xf32_0 : memref<f32>
    %alloc = memref.alloc() {alignment = 64 : i64} : memref<1x48x59x59xf32>
    linalg.map outs(%alloc : memref<1x48x59x59xf32>)
      (%init: f32) {
        linalg.yield %cst : f32
      }
    %subview = memref.subview %alloc[0, 0, 1, 1] [1, 48, 57, 57] [1, 1, 1, 1] : memref<1x48x59x59xf32> to memref<1x48x57x57xf32, strided<[167088, 3481, 59, 1], offset: 60>>
    memref.copy %arg0, %subview : memref<1x48x57x57xf32> to memref<1x48x57x57xf32, strided<[167088, 3481, 59, 1], offset: 60>>
    %alloc_0 = memref.alloc() {alignment = 64 : i64} : memref<1x48x29x29xf32>
    linalg.fill ins(%cst : f32) outs(%alloc_0 : memref<1x48x29x29xf32>)
    %collapse_shape = memref.collapse_shape %arg1 [[0, 1], [2], [3]] : memref<48x1x3x3xf32> into memref<48x3x3xf32>
    linalg.depthwise_conv_2d_nchw_chw {dilations = dense<1> : vector<2xi64>, strides = dense<2> : vector<2xi64>} ins(%alloc, %collapse_shape : memref<1x48x59x59xf32>, memref<48x3x3xf32>) outs(%alloc_0 : memref<1x48x29x29xf32>)
    linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%alloc_0, %1 : memref<1x48x29x29xf32>, memref<f32>) outs(%alloc_0 : memref<1x48x29x29xf32>) {
    ^bb0(%in: f32, %in_1: f32, %out: f32):
      %2 = arith.cmpf ogt, %in, %in_1 : f32
      %3 = arith.select %2, %in, %in_1 : f32
      linalg.yield %3 : f32
    }
    linalg.generic {indexing_maps = [#map1, #map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%0, %alloc_0 : memref<f32>, memref<1x48x29x29xf32>) outs(%alloc_0 : memref<1x48x29x29xf32>) {
    ^bb0(%in: f32, %in_1: f32, %out: f32):
      %2 = arith.cmpf olt, %in, %in_1 : f32
      %3 = arith.select %2, %in, %in_1 : f32
      linalg.yield %3 : f32
    }
    linalg.fill ins(%cst : f32) outs(%arg3 : memref<1x96x29x29xf32>)
    linalg.conv_2d_nchw_fchw {dilations = dense<1> : vector<2xi64>, strides = dense<1> : vector<2xi64>} ins(%alloc_0, %arg2 : memref<1x48x29x29xf32>, memref<96x48x1x1xf32>) outs(%arg3 : memref<1x96x29x29xf32>)
    memref.dealloc %alloc : memref<1x48x59x59xf32>
    memref.dealloc %alloc_0 : memref<1x48x29x29xf32>
    return
  }
}
