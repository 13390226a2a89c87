"""Reading and writing through the user's own tool."""

import shlex
import sysconfig
from pathlib import Path

import pytest

from hoistery.errors import InputError, UsageError
from hoistery.ir.program import Program
from hoistery.ir.reading import read
from hoistery.ir.writing import render
from hoistery.run.toolchain import llvm_bin, run_program

PROGRAM = """\
func.func @f(%x: i32) -> i32 {
  %r = arith.addi %x, %x : i32
  return %r : i32
}
"""
# The bindings have no `omp` dialect, so they cannot parse its custom form.
PARALLEL = "func.func @f() {\n  omp.parallel {\n    omp.terminator\n  }\n  return\n}\n"


def tools():
    """mlir-opt 22, IREE's tool, and any other release that Debian has installed."""
    others = sorted(Path("/usr/lib").glob("llvm-*/bin/mlir-opt"))
    iree_opt = Path(sysconfig.get_path("scripts"), "iree-opt")
    return list(dict.fromkeys([llvm_bin() / "mlir-opt", *others, iree_opt]))


@pytest.fixture
def mlir_opt():
    return shlex.quote(str(llvm_bin() / "mlir-opt"))


@pytest.mark.parametrize("tool", tools(), ids=lambda path: f"{path.parts[-3]}-{path.name}")
def test_the_output_is_what_the_tool_itself_prints(tool):
    document = read(PROGRAM, "in.mlir", via=shlex.quote(str(tool)))
    assert render(document).decode() == run_program(tool, text=PROGRAM)


def test_a_dialect_that_only_the_tool_has(mlir_opt):
    with pytest.raises(InputError, match="--via"):
        read(PARALLEL, "in.mlir")
    assert b"omp.parallel {" in render(read(PARALLEL, "in.mlir", via=mlir_opt))


def test_positions_are_those_of_the_input(mlir_opt):
    program = Program(read(PROGRAM, "in.mlir", via=mlir_opt))
    assert program.position(program.module.walk()[2]) == ("in.mlir", 2, 8)


def test_bytecode_goes_both_ways(mlir_opt):
    bytecode = render(read(PARALLEL, "in.mlir", via=mlir_opt), bytecode=True)
    assert b"omp.parallel {" in render(read(bytecode, "in.mlirbc", via=mlir_opt))


def test_the_tools_error_is_located(mlir_opt):
    with pytest.raises(InputError) as caught:
        read(PROGRAM.replace("%x, %x", "%x, %y"), "in.mlir", via=mlir_opt)
    assert caught.value.position == ("in.mlir", 2, 23)


@pytest.mark.parametrize(
    ("tool", "words"),
    [("no-such-opt", "cannot run"), ("'open", "cannot run"), ("true", "printed nothing")],
)
def test_a_tool_that_is_none(tool, words):
    with pytest.raises(UsageError, match=words):
        read(PROGRAM, "in.mlir", via=tool)
