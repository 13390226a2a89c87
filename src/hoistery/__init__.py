"""An optimiser for MLIR."""
