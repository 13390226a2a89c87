// A product that upstream has tiled by 32 already, on dynamic strides and sizes that 32 does not divide.
// ARGS: 35x7 7x37 35x37
// ARGS: 3x0 0x4 3x4
// ARGS: 9x9 9x9 9x9@0
// BENCH: 211x157 157x227 211x227
!view = memref<?x?xf32, strided<[?, ?], offset: ?>>
#tile = affine_map<(d0)[s0] -> (32, s0 - d0)>
func.func @kernel(%a: !view, %b: !view, %c: !view) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c32 = arith.constant 32 : index
  %m = memref.dim %a, %c0 : !view
  %depth = memref.dim %a, %c1 : !view
  %n = memref.dim %b, %c1 : !view
  scf.for %i = %c0 to %m step %c32 {
    scf.for %j = %c0 to %n step %c32 {
      scf.for %k = %c0 to %depth step %c32 {
        %ti = affine.min #tile(%i)[%m]
        %tj = affine.min #tile(%j)[%n]
        %tk = affine.min #tile(%k)[%depth]
        %sa = memref.subview %a[%i, %k] [%ti, %tk] [1, 1] : !view to !view
        %sb = memref.subview %b[%k, %j] [%tk, %tj] [1, 1] : !view to !view
        %sc = memref.subview %c[%i, %j] [%ti, %tj] [1, 1] : !view to !view
        linalg.matmul ins(%sa, %sb : !view, !view) outs(%sc : !view)
      }
    }
  }
  return
}
