"""Scripts. This file keeps the `scripts` package that xDSL installs from hiding them."""
