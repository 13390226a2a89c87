"""On the peers' own tests, hoistery leaves no op deeper in loops than the peer does."""

import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from programs import context_of, loop_depth, optimise

from hoistery.errors import InputError
from hoistery.run.toolchain import llvm_bin

MARKER = "\n// -----\n"
STAND_INS = """version = 1
[ops."stand_in.*"]
effects = [{ kind = "write", operand = "all" }]
terminates = true
pinned = true
"""


def iree(name):
    return "iree-opt", f"--pass-pipeline=builtin.module(func.func({name}))"


# IREE's hoist_unrolled_vector_extract_insert_slice is left out: 3.11 cannot read its syntax.
PEERS = {
    "mlir/loop-invariant-code-motion": ("mlir-opt", "-loop-invariant-code-motion"),
    "mlir/affine-loop-invariant-code-motion": ("mlir-opt", "-affine-loop-invariant-code-motion"),
    "mlir/loop-invariant-subset-hoisting.excerpt": ("mlir-opt", "-loop-invariant-subset-hoisting"),
    "mlir/buffer-loop-hoisting.excerpt": ("mlir-opt", "-buffer-loop-hoisting"),
    "mlir/linalg-hoisting": ("mlir-opt", "-transform-interpreter"),
    "iree/iree_loop_invariant_code_motion": iree("iree-loop-invariant-code-motion"),
    "iree/global_loop_invariant_code_motion": iree("iree-global-opt-loop-invariant-code-motion"),
    "iree/hoist_statically_bound_allocations": iree("iree-codegen-hoist-statically-bound-allocations"),
    "iree/optimize_tensor_insert_extract_slices": iree("iree-codegen-optimize-tensor-insert-extract-slices"),
    "xdsl/licm": ("xdsl-opt", "-p", "licm"),
    "xdsl/control_flow_hoist_collab": ("xdsl-opt", "-p", "control-flow-hoist,licm"),
    "xdsl/loop-hoist-memref-single-loop": ("xdsl-opt", "-p", "loop-hoist-memref"),
    "xdsl/loop-hoist-memref-loop-nest": ("xdsl-opt", "-p", "loop-hoist-memref"),
}  # fmt: skip

_BROADCAST = "if the loop does not run, the peer returns one row where the original has all"
EXCEPTIONS = {
    "mlir/buffer-loop-hoisting.excerpt": {
        "no_hoist_affine_parallel": "the peer lets the threads of a parallel loop share a buffer",
    },
    "mlir/linalg-hoisting": {
        "hoist_vector_broadcasts": _BROADCAST,
        "hoist_vector_broadcasts_dynamic": _BROADCAST,
        "hoist_vector_broadcasts_multiple": _BROADCAST,
    },
    "iree/optimize_tensor_insert_extract_slices": {
        "batch_matmul_with_padding_strategy": "a tile of 16 kB does not fit in a CPU's registers",
        "subset_hoisting_invariant_tensor": "the loop yields another tensor than the one it carries",
    },
}


def cases_of(path):
    """The parts of the file that the bindings can read, with made-up ops in one dialect."""
    text = re.sub(r'"(?:test\.)?(\w+)"\(', r'"stand_in.\1"(', path.read_text())
    text = re.sub(r"test\.copy(\(.*?\)) : (\(.*\))", r'"stand_in.copy"\1 : \2 -> ()', text)
    for case in re.split(r"^// -----.*$", text, flags=re.MULTILINE):
        try:
            context_of(case)
        except InputError:
            continue
        yield case


def run_peer(tool, *flags, cases):
    program = llvm_bin() / tool if tool == "mlir-opt" else Path(sys.executable).with_name(tool)
    command = [program, *flags, "--allow-unregistered-dialect", "--split-input-file"]
    done = subprocess.run(command, input=MARKER.join(cases), capture_output=True, text=True)
    assert done.stdout.count(MARKER.strip()) == len(cases) - 1, done.stderr
    return done.stdout.split(MARKER.strip())


def nesting(context):
    """How many ops of each function and name lie in at least so many loops."""
    return Counter(
        (function.attr("sym_name", function.name), op.name, depth)
        for function in context.facts.functions()
        for op in context.walk(function)
        if op.next is not None
        for depth in range(1, loop_depth(context, op) + 1)
    )


@pytest.mark.parametrize("name", PEERS)
def test_all_that_the_peer_rightly_moves_is_moved(name, corpus):
    cases = list(cases_of(corpus / "peer-tests" / f"{name}.mlir"))
    moved, behind = set(), {}
    for case, output in zip(cases, run_peer(*PEERS[name], cases=cases), strict=True):
        if not output.strip():  # The test is of a later release than the peer that is installed.
            continue
        before, theirs = nesting(context_of(case)), nesting(context_of(output))
        ours = nesting(optimise(case, "licm,promote,licm", STAND_INS).context)
        for key in before - theirs:
            moved.add(key[0])
            if ours[key] > theirs[key]:
                behind.setdefault(key[0], []).append(key[1:])
    assert moved
    assert behind.keys() == EXCEPTIONS.get(name, {}).keys(), behind
