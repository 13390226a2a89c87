"""Random well-defined programs, and a harness that runs them before and after optimisation.

`generate` turns a seed into a `program`, by calling patterns (`kernels`, `stencils`, `views` and so
on) that write through a `builder`. `checking` optimises a batch in one of the `ways`, and `running`
compares the two versions. `shrink` and `saving` make a failure small, and `tally` counts.
"""
