// A summed-area table in i64, by rows and then by columns, on more data than the caches hold.
// ARGS: 5x19 5x19
// ARGS: 0x3 0x3
// ARGS: 1x1 1x1
// BENCH: 800x2048 800x2048
func.func @kernel(%image: memref<?x?xi16>, %table: memref<?x?xi64>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0 : i64
  %rows = memref.dim %image, %c0 : memref<?x?xi16>
  %columns = memref.dim %image, %c1 : memref<?x?xi16>
  affine.for %y = 0 to %rows {
    %total = affine.for %x = 0 to %columns iter_args(%sum = %zero) -> i64 {
      %pixel = affine.load %image[%y, %x] : memref<?x?xi16>
      %wide = arith.extui %pixel : i16 to i64
      %next = arith.addi %sum, %wide : i64
      affine.store %next, %table[%y, %x] : memref<?x?xi64>
      affine.yield %next : i64
    }
  }
  affine.for %x = 0 to %columns {
    affine.for %y = 1 to %rows {
      %above = affine.load %table[%y - 1, %x] : memref<?x?xi64>
      %here = affine.load %table[%y, %x] : memref<?x?xi64>
      %sum = arith.addi %above, %here : i64
      affine.store %sum, %table[%y, %x] : memref<?x?xi64>
    }
  }
  return
}
