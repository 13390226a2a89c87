// The forward pass of Viterbi decoding on i32 scores: a max-plus product at every time step.
// ARGS: 5x5 6x5 6x5
// ARGS: 5x5 0x5 0x5
// ARGS: 5x5 6x5 6x5@1
// BENCH: 97x97 1000x97 1000x97
func.func @kernel(%move: memref<?x?xi32>, %emit: memref<?x?xi32>, %score: memref<?x?xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %lowest = arith.constant -2147483648 : i32
  %steps = memref.dim %score, %c0 : memref<?x?xi32>
  %states = memref.dim %score, %c1 : memref<?x?xi32>
  scf.for %t = %c1 to %steps step %c1 {
    %before = arith.subi %t, %c1 : index
    scf.for %to = %c0 to %states step %c1 {
      %best = scf.for %from = %c0 to %states step %c1 iter_args(%most = %lowest) -> i32 {
        %s = memref.load %score[%before, %from] : memref<?x?xi32>
        %m = memref.load %move[%from, %to] : memref<?x?xi32>
        %path = arith.addi %s, %m : i32
        %next = arith.maxsi %most, %path : i32
        scf.yield %next : i32
      }
      %e = memref.load %emit[%t, %to] : memref<?x?xi32>
      %total = arith.addi %best, %e : i32
      memref.store %total, %score[%t, %to] : memref<?x?xi32>
    }
  }
  return
}
