"""The benchmark commands run, and their results hang together. No time is asserted."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

BENCHMARKS = Path(__file__).resolve().parent.parent / "benchmarks"


def results(tmp_path, script, *arguments):
    output = tmp_path / "results.json"
    subprocess.run([sys.executable, BENCHMARKS / script, *arguments, "--json", output], check=True)
    return json.loads(output.read_text())


def test_speed_times_only_the_peers_that_are_right(tmp_path):
    trap = (BENCHMARKS.parent / "tests/traps/init-zero-trip-affine.mlir").read_text()
    line = trap.split("// ARGS:")[1].splitlines()[0]
    (tmp_path / "trap.mlir").write_text(f"// BENCH:{line}\n{trap}")
    found = results(tmp_path, "speed.py", tmp_path / "trap.mlir", "--budget", "0")
    builds = found["programs"]["files/trap"]["builds"]
    assert len(builds) == 9
    assert builds["mlir-affine"]["fault"].startswith("wrong")
    assert builds["mlir-affine"]["seconds"] is None
    ratio = builds["input"]["seconds"] / builds["hoistery"]["seconds"]
    assert found["geomeans"]["files"]["over_input"] == pytest.approx(ratio)


def test_scaling(tmp_path):
    found = results(tmp_path, "scaling.py", "call-chain", "--ops", "100", "--command", "opt")
    (row,) = found["rows"]
    assert row["shape"] == "call-chain"
    assert row["megabytes"] > 1


def test_drawn_programs_run_and_are_checked(tmp_path):
    found = results(tmp_path, "speed.py", "drawn-0/row-*", "--no-peers", "--build-only")
    assert [row["fault"] for row in found["programs"].values()] == [""] * 3
