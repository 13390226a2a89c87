"""Benchmarks. This file keeps the `benchmarks` package that xDSL installs from hiding them."""
