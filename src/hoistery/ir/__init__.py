"""Files, the Python mirror of the IR and its one editor: the only user of the bindings."""
