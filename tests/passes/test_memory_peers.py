"""On MLIR's own tests, no function keeps more memory ops than MLIR's pass leaves in it."""

import re

import pytest
from programs import optimise

from hoistery.run.toolchain import run_tool

PASSES = "simplify,forward,copies,dse,scalarize,forward,dse"
PEERS = {
    "vector-transferop-opt": "--test-vector-transferop-opt",
    "affine-scalrep": "--affine-scalrep",
    "memref-mem2reg": "--mem2reg",
    "scf-mem2reg": "--mem2reg",
}
# Its subscripts are valid only to a tool that knows MLIR's private `test` dialect.
UNREADABLE = re.compile(r"(?ms)^func\.func @affine_store_load_in_scope.*?^\}")
MEMORY_OP = re.compile(r"\b(?:memref|affine|vector)\.(?:\w*load|\w*store|transfer_\w+|alloca?)\b")


def counts(text):
    """For each function with a body, in order."""
    functions = re.findall(r"(?ms)^( +)func\.func [^@]*@(\w+)[^\n]*\{$(.*?)^\1\}", text)
    return {name: len(MEMORY_OP.findall(body)) for _, name, body in functions}


def compared(path):
    """Each function's count at first, after the peer, here, and here if arguments are distinct."""
    text = UNREADABLE.sub("", path.read_text())
    text = (
        "\n".join(f"module {{\n{chunk}\n}}" for chunk in text.split("// -----"))
        if "// -----" in text
        else text
    )

    def upstream(flag):
        return run_tool("mlir-opt", "--allow-unregistered-dialect", flag, text=text)

    generic = upstream("--mlir-print-op-generic")
    results = [
        upstream("--verify-each"),
        upstream(PEERS[path.stem]),
        *(
            optimise(generic, PASSES, guards=False, assume_noalias_args=x).text
            for x in (False, True)
        ),
    ]
    tables = [counts(result) for result in results]
    return {name: [table[name] for table in tables] for name in tables[0]}


# The peer drops a store of five lanes that a store of one lane follows.
PEER_IS_UNSOUND = {"vector_store_dead_elim_different_types"}


@pytest.mark.parametrize("name", PEERS)
def test_no_function_keeps_more_than_the_peer_leaves(corpus, name):
    rows = compared(corpus / "peer-tests" / "mlir" / f"{name}.mlir")
    behind = {function for function, (_, theirs, ours, _) in rows.items() if ours > theirs}
    assert behind == PEER_IS_UNSOUND & rows.keys()
    before, theirs, ours, if_distinct = map(sum, zip(*rows.values(), strict=True))
    print(
        f"{name}: {before} at first, {theirs} after the peer, {ours} here, {if_distinct} if distinct"
    )
    assert if_distinct <= ours < theirs <= before
    if name == "scf-mem2reg":  # The file is from a later release, whose pass leaves nothing.
        assert ours == 0
