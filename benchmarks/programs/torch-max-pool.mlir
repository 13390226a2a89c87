// ResNet's first pooling layer: 3x3, stride 2, padded.
// Written by export_layers.py.
// ARGS: _ _
// BENCH: _ _
module {
  func.func @kernel(%arg0: memref<1x64x112x112xf32>, %arg1: memref<1x64x56x56xf32>) {
    %cst = arith.constant 0xFF800000 : f32
    %alloc = memref.alloc() {alignment = 64 : i64} : memref<1x64x114x114xf32>
    linalg.map outs(%alloc : memref<1x64x114x114xf32>)
      (%init: f32) {
        linalg.yield %cst : f32
      }
    %subview = memref.subview %alloc[0, 0, 1, 1] [1, 64, 112, 112] [1, 1, 1, 1] : memref<1x64x114x114xf32> to memref<1x64x112x112xf32, strided<[831744, 12996, 114, 1], offset: 115>>
    memref.copy %arg0, %subview : memref<1x64x112x112xf32> to memref<1x64x112x112xf32, strided<[831744, 12996, 114, 1], offset: 115>>
    linalg.fill ins(%cst : f32) outs(%arg1 : memref<1x64x56x56xf32>)
    %alloc_0 = memref.alloc() {alignment = 64 : i64} : memref<3x3xf32>
    linalg.pooling_nchw_max {dilations = dense<1> : vector<2xi64>, strides = dense<2> : vector<2xi64>} ins(%alloc, %alloc_0 : memref<1x64x114x114xf32>, memref<3x3xf32>) outs(%arg1 : memref<1x64x56x56xf32>)
    memref.dealloc %alloc : memref<1x64x114x114xf32>
    memref.dealloc %alloc_0 : memref<3x3xf32>
    return
  }
}
