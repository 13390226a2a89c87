"""One transformation a file: find, ask, edit, remark."""
