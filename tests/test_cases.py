"""Every trap, benchmark and PolyBench program computes the same bits after optimisation."""

import itertools
import re
from pathlib import Path

import pytest
from programs import assert_same

import hoistery
from hoistery.run.comparing import inputs_of
from hoistery.run.signature import Shaped, outline

ROOT = Path(__file__).resolve().parent.parent
OURS = [
    path
    for home in ("tests/traps", "benchmarks/kernels", "benchmarks/programs")
    for path in (ROOT / home).glob("*.mlir")
]
POLYBENCH = ROOT.parent / "shared" / "corpus" / "polybench"


def assert_survives(text):
    assert_same(text, hoistery.optimize(text).text)


def with_inputs(text, lines):
    bare = re.sub(r"(?m)^// (ARGS|BENCH):.*\n", "", text)
    return "".join(f"// ARGS: {line}\n" for line in lines) + bare


def overlapping(text, line, *, each_pair):
    """`line` with its buffers staggered in one block, and perhaps with each pair overlapping."""
    tokens, kinds = line.split(), outline(text).functions["kernel"].arguments
    buffers = [number for number, kind in enumerate(kinds) if isinstance(kind, Shaped)]
    pairs = [
        (host, guest)
        for host, guest in itertools.combinations(buffers, 2)
        if kinds[host].element == kinds[guest].element
    ]
    layouts = [{guest: f"@{host}+{guest}" for host, guest in pairs if host == buffers[0]}]
    if each_pair:
        layouts += [{guest: f"@{host}+{shift}"} for host, guest in pairs for shift in (0, 3)]
    return [
        " ".join(
            t.partition("[")[0] + layout[n] if n in layout else t for n, t in enumerate(tokens)
        )
        for layout in layouts
    ]


@pytest.mark.parametrize("path", sorted(OURS), ids=lambda path: path.stem)
def test_traps_and_benchmarks(path):
    assert_survives(path.read_text())


@pytest.mark.corpus
@pytest.mark.parametrize("path", sorted(POLYBENCH.glob("*.mlir")), ids=lambda path: path.stem)
def test_polybench_with_run_time_sizes(path):
    text = path.read_text()
    given = inputs_of(text)["kernel"]
    timed = {line.tokens for line in given if line.is_bench}
    small = [line.tokens for line in given if line.tokens not in timed]
    assert_survives(with_inputs(text, small + overlapping(text, small[0], each_pair=True)))


@pytest.mark.corpus
@pytest.mark.parametrize("path", sorted(POLYBENCH.glob("static/*.mlir")), ids=lambda p: p.stem)
def test_polybench_with_static_sizes(path):
    text = path.read_text()
    line = inputs_of(text)["kernel"][0].tokens
    assert_survives(with_inputs(text, [line, *overlapping(text, line, each_pair=False)]))


# Cholesky reads only the lower triangle, and a dominant diagonal makes that positive definite.
DEFINITE = """
func.func @definite(%size: i32, %a: MATRIX) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = arith.index_cast %size : i32 to index
  %dominant = arith.sitofp %size : i32 to f64
  scf.for %i = %c0 to %n step %c1 {
    memref.store %dominant, %a[%i, %i] : MATRIX
  }
  call @kernel(%size, %a) : (i32, MATRIX) -> ()
  %last = arith.subi %n, %c1 : index
  %corner = memref.load %a[%last, %last] : MATRIX
  %is_number = arith.cmpf ord, %corner, %corner : f64
  cf.assert %is_number, "the matrix was not positive definite"
  return
}
"""


@pytest.mark.parametrize(
    ("file", "columns", "sizes"),
    [("cholesky.mlir", "?", (1, 7, 40, 131)), ("static/cholesky.mlir", "400", (400,))],
)
def test_cholesky_on_a_positive_definite_matrix(corpus, file, columns, sizes):
    text = with_inputs((corpus / "polybench" / file).read_text(), [])
    lines = "".join(f"// ARGS @definite: {n} {n}x{n}\n" for n in sizes)
    driver = DEFINITE.replace("MATRIX", f"memref<?x{columns}xf64>")
    assert_survives(lines + text.replace("func.func @kernel", f"{driver}func.func @kernel"))
