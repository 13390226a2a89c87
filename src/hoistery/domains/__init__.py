"""Mathematics that needs no MLIR: integer ranges, linear forms and footprints."""
