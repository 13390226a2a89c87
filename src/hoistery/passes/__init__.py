"""One transformation a file: find, ask `legality` and `policy`, edit through `rewrite`, remark."""
