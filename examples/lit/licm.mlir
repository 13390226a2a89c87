// RUN: hoistery opt %s -p licm --split-input-file | FileCheck %s

// CHECK-LABEL: func @square
// CHECK:         arith.mulf
// CHECK:         affine.for
func.func @square(%a: memref<8xf32>, %x: f32) {
  affine.for %i = 0 to 8 {
    %square = arith.mulf %x, %x : f32
    affine.store %square, %a[%i] : memref<8xf32>
  }
  return
}

// -----

// CHECK-LABEL: func @opted_out
// CHECK:         affine.for
// CHECK:           arith.mulf
func.func @opted_out(%a: memref<8xf32>, %x: f32) {
  affine.for %i = 0 to 8 {
    %square = arith.mulf %x, %x : f32
    affine.store %square, %a[%i] : memref<8xf32>
  } {hoistery.skip}
  return
}
