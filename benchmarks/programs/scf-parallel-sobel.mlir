// Sobel's gradient of an 8-bit image, in an scf.parallel with the window's weights in a global.
// ARGS: 7x21 5x19
// ARGS: 2x9 0x7
// BENCH: 2162x3842[-128:128] 2160x3840
memref.global "private" constant @weights : memref<3x3xi32> = dense<[[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]]>
func.func @kernel(%image: memref<?x?xi8>, %edges: memref<?x?xi8>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %zero = arith.constant 0 : i32
  %white = arith.constant 255 : i32
  %weights = memref.get_global @weights : memref<3x3xi32>
  %rows = memref.dim %edges, %c0 : memref<?x?xi8>
  %columns = memref.dim %edges, %c1 : memref<?x?xi8>
  scf.parallel (%y, %x) = (%c0, %c0) to (%rows, %columns) step (%c1, %c1) {
    %g:2 = scf.for %i = %c0 to %c3 step %c1 iter_args(%gx = %zero, %gy = %zero) -> (i32, i32) {
      %row:2 = scf.for %j = %c0 to %c3 step %c1 iter_args(%sx = %gx, %sy = %gy) -> (i32, i32) {
        %yi = arith.addi %y, %i : index
        %xj = arith.addi %x, %j : index
        %byte = memref.load %image[%yi, %xj] : memref<?x?xi8>
        %pixel = arith.extui %byte : i8 to i32
        %wx = memref.load %weights[%i, %j] : memref<3x3xi32>
        %wy = memref.load %weights[%j, %i] : memref<3x3xi32>
        %px = arith.muli %pixel, %wx : i32
        %py = arith.muli %pixel, %wy : i32
        %nx = arith.addi %sx, %px : i32
        %ny = arith.addi %sy, %py : i32
        scf.yield %nx, %ny : i32, i32
      }
      scf.yield %row#0, %row#1 : i32, i32
    }
    %ax = math.absi %g#0 : i32
    %ay = math.absi %g#1 : i32
    %sum = arith.addi %ax, %ay : i32
    %capped = arith.minsi %sum, %white : i32
    %edge = arith.trunci %capped : i32 to i8
    memref.store %edge, %edges[%y, %x] : memref<?x?xi8>
  }
  return
}
