// The butterflies of a number-theoretic transform on each row, modulo a prime given at run time.
// ARGS: 2x16[0:97] 16[0:97] 97 4
// ARGS: 2x1 1 97 0
// ARGS: 2x16[0:97] 16@0+3 97 4
// BENCH: 32x4096[0:998244353] 4096[0:998244353] 998244353 12
func.func @kernel(%a: memref<?x?xi64>, %roots: memref<?xi64>, %q: i64, %stages: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %rows = memref.dim %a, %c0 : memref<?x?xi64>
  %n = memref.dim %a, %c1 : memref<?x?xi64>
  scf.for %row = %c0 to %rows step %c1 {
    scf.for %stage = %c0 to %stages step %c1 {
      %half = arith.shli %c1, %stage : index
      %span = arith.addi %half, %half : index
      scf.for %start = %c0 to %n step %span {
        scf.for %j = %c0 to %half step %c1 {
          %low = arith.addi %start, %j : index
          %high = arith.addi %low, %half : index
          %power = arith.addi %half, %j : index
          %w = memref.load %roots[%power] : memref<?xi64>
          %u = memref.load %a[%row, %low] : memref<?x?xi64>
          %v = memref.load %a[%row, %high] : memref<?x?xi64>
          %product = arith.muli %v, %w : i64
          %t = arith.remui %product, %q : i64
          %sum = arith.addi %u, %t : i64
          %raised = arith.addi %u, %q : i64
          %difference = arith.subi %raised, %t : i64
          %new_low = arith.remui %sum, %q : i64
          %new_high = arith.remui %difference, %q : i64
          memref.store %new_low, %a[%row, %low] : memref<?x?xi64>
          memref.store %new_high, %a[%row, %high] : memref<?x?xi64>
        }
      }
    }
  }
  return
}
