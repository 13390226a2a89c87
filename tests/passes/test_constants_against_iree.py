"""IREE's tests of its own hoisting: the same number of values is stored, but for those listed."""

import re

import pytest
from programs import optimise

DECLARATIONS = """version = 1
[ops."iree_unregistered.const_expr"]
effects = []
speculatable = true
regions = "sealed"
cost = "heavy"
[ops."iree_unregistered.non_leaf_const_expr"]
effects = []
speculatable = true
leaf = false
[ops."iree_unregistered.yield"]
effects = []
speculatable = true
"""
# What the RUN line's `max-size-increase-threshold=64` asks: a plain limit on growth.
LIMITED = {"constant_allowance": 64, "constant_work_per_byte": 1 << 30}
FILES = {
    "util_hoist_into_globals": LIMITED,
    "util_hoist_into_globals_linalg": {},
    "global_opt_hoist_into_globals": {},
}
DIFFERENT = {
    "util_hoist_into_globals": {
        # The first dispatch has only constants in it, so all of it goes. No load is left inside.
        "do_not_hoist_const_expr_nested_in_dispatch": 1,
        # The value goes to a global of the inner module.
        "nested_program_const_expr": 1,
    }
}


def expected_globals(chunk):
    """From the CHECK lines: each global that they name, or one if they only ask for some."""
    named = re.findall(r"// *CHECK: +util\.global private @(?:\[\[|\{\{|__hoisted)", chunk)
    return len(named) or int(bool(re.search(r"// *CHECK: +util\.(global|initializer)\b", chunk)))


@pytest.mark.parametrize("name", FILES)
def test_the_decisions_are_irees(corpus, name):
    chunks = (corpus / "peer-tests" / "iree" / f"{name}.mlir").read_text().split("// -----")
    different = {}
    for chunk in chunks:
        result = optimise(
            chunk, "hoist-constants", DECLARATIONS, fold_constants=False, **FILES[name]
        )
        stored = len(result.ops("util.global.store"))
        if stored != expected_globals(chunk):
            different[re.search(r"(?m)^module @(\w+)", chunk)[1]] = stored
    assert len(chunks) > 5
    assert different == DIFFERENT.get(name, {})
