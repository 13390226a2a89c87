"""Whether an edit pays. A wrong answer here can lose speed, but cannot miscompile."""
