// Escape times of the Mandelbrot set: a loop whose length depends on the data, and little memory.
// ARGS: 5x19 4[0.1:1] 20
// ARGS: 0x3 4 0
// BENCH: 200x301 4[0.7:0.8] 100
func.func @kernel(%times: memref<?x?xi32>, %window: memref<4xf64>, %limit: i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %none = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %zero = arith.constant 0.0 : f64
  %four = arith.constant 4.0 : f64
  %rows = memref.dim %times, %c0 : memref<?x?xi32>
  %columns = memref.dim %times, %c1 : memref<?x?xi32>
  scf.for %y = %c0 to %rows step %c1 {
    scf.for %x = %c0 to %columns step %c1 {
      %left = memref.load %window[%c0] : memref<4xf64>
      %width = memref.load %window[%c1] : memref<4xf64>
      %top = memref.load %window[%c2] : memref<4xf64>
      %height = memref.load %window[%c3] : memref<4xf64>
      %cr = func.call @coordinate(%x, %columns, %left, %width) : (index, index, f64, f64) -> f64
      %ci = func.call @coordinate(%y, %rows, %top, %height) : (index, index, f64, f64) -> f64
      %end:3 = scf.while (%r = %zero, %i = %zero, %n = %none) : (f64, f64, i32) -> (f64, f64, i32) {
        %rr = arith.mulf %r, %r : f64
        %ii = arith.mulf %i, %i : f64
        %norm = arith.addf %rr, %ii : f64
        %inside = arith.cmpf ole, %norm, %four : f64
        %early = arith.cmpi slt, %n, %limit : i32
        %more = arith.andi %inside, %early : i1
        scf.condition(%more) %r, %i, %n : f64, f64, i32
      } do {
      ^bb0(%r: f64, %i: f64, %n: i32):
        %rr = arith.mulf %r, %r : f64
        %ii = arith.mulf %i, %i : f64
        %ri = arith.mulf %r, %i : f64
        %real = arith.subf %rr, %ii : f64
        %imaginary = arith.addf %ri, %ri : f64
        %next_r = arith.addf %real, %cr : f64
        %next_i = arith.addf %imaginary, %ci : f64
        %next_n = arith.addi %n, %one : i32
        scf.yield %next_r, %next_i, %next_n : f64, f64, i32
      }
      memref.store %end#2, %times[%y, %x] : memref<?x?xi32>
    }
  }
  return
}
func.func private @coordinate(%at: index, %count: index, %start: f64, %extent: f64) -> f64 {
  %at_integer = arith.index_cast %at : index to i32
  %count_integer = arith.index_cast %count : index to i32
  %position = arith.sitofp %at_integer : i32 to f64
  %size = arith.sitofp %count_integer : i32 to f64
  %step = arith.divf %extent, %size : f64
  %offset = arith.mulf %position, %step : f64
  %result = arith.subf %offset, %start : f64
  return %result : f64
}
