// A shallow-water step as a Fortran or C front end writes it: flat arrays, i32 subscripts computed
// by hand, and coefficients passed by reference.
// ARGS: 35 35 35 35 2 5 7
// ARGS: 4 4 4 4 2 2 2
// ARGS: 35 35 35 35@0 2@0+9 5 7
// BENCH: 2253001 2253001 2253001 2253001 2 1501 1501
!field = memref<?xf32>
func.func @kernel(%h: !field, %u: !field, %v: !field, %next: !field, %rates: memref<2xf32>, %rows: i32, %columns: i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %one = arith.constant 1 : i32
  %last_row = arith.subi %rows, %one : i32
  %last_column = arith.subi %columns, %one : i32
  scf.for %j = %one to %last_row step %one : i32 {
    scf.for %i = %one to %last_column step %one : i32 {
      %row = arith.muli %j, %columns overflow<nsw> : i32
      %cell = arith.addi %row, %i overflow<nsw> : i32
      %right = arith.addi %cell, %one overflow<nsw> : i32
      %below = arith.addi %cell, %columns overflow<nsw> : i32
      %here = arith.index_cast %cell : i32 to index
      %east = arith.index_cast %right : i32 to index
      %south = arith.index_cast %below : i32 to index
      %u_east = memref.load %u[%east] : !field
      %u_here = memref.load %u[%here] : !field
      %v_south = memref.load %v[%south] : !field
      %v_here = memref.load %v[%here] : !field
      %du = arith.subf %u_east, %u_here : f32
      %dv = arith.subf %v_south, %v_here : f32
      %rate_x = memref.load %rates[%c0] : memref<2xf32>
      %rate_y = memref.load %rates[%c1] : memref<2xf32>
      %flux_x = arith.mulf %du, %rate_x : f32
      %flux_y = arith.mulf %dv, %rate_y : f32
      %flux = arith.addf %flux_x, %flux_y : f32
      %height = memref.load %h[%here] : !field
      %loss = arith.mulf %height, %flux : f32
      %new = arith.subf %height, %loss : f32
      memref.store %new, %next[%here] : !field
    }
  }
  return
}
