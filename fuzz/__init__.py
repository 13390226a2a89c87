"""Random well-defined programs, and a harness that runs them before and after optimisation."""
