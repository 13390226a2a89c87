import subprocess
import sys

import pytest
from click.testing import CliRunner

from hoistery.cli import main

PROGRAM = """\
// ARGS: 8 8 1.5
// ARGS: 0 0 1.5
func.func @kernel(%a: memref<?xf32>, %n: index, %x: f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %i = %c0 to %n step %c1 {
    %square = arith.mulf %x, %x : f32
    memref.store %square, %a[%i] : memref<?xf32>
  }
  return
}
"""


@pytest.fixture
def program(tmp_path, monkeypatch):
    """A file in the working folder, with one op that can leave its loop."""
    monkeypatch.chdir(tmp_path)
    path = tmp_path / "my kernel é.mlir"
    path.write_text(PROGRAM)
    return path.relative_to(tmp_path)


@pytest.fixture
def hoistery():
    """Run the command in this process."""

    def run(*arguments, input=None):
        return CliRunner().invoke(main, list(map(str, arguments)), input, catch_exceptions=False)

    return run


@pytest.fixture
def spawn():
    """Start the command as a shell does. `before` is Python that runs in it first."""

    def start(*arguments, before="", **how):
        code = f"{before}\nfrom hoistery.cli import run\nrun()"
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen(
            [sys.executable, "-c", code, *arguments], text=True, **streams | how
        )

    return start
