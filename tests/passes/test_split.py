import pytest
from integer_loops import loop_with_tests
from programs import assert_all_same, assert_same, optimise

PASSES = "licm-unguarded,split,ranges"


def stencil(name, tap, loops="scf", extra=""):
    """`tap` gives %v from row %i and column %at, which is %j - 1, %j or %j + 1."""
    opening, closing = {
        "scf": ("scf.for %i = %c0 to %h step %c1 { scf.for %j = %c0 to %w step %c1 {", "}}"),
        "affine": ("affine.for %i = 0 to %h { affine.for %j = 0 to %w {", "}}"),
        "parallel": ("scf.parallel (%i, %j) = (%c0, %c0) to (%h, %w) step (%c1, %c1) {", "}"),
        "short": ("scf.for %i = %c0 to %h step %c1 { scf.for %j = %c0 to %c3 step %c1 {", "}}"),
    }[loops]
    inputs = "".join(f"// ARGS @{name}: {s} {s} 1[3:9]\n" for s in ("4x30", "1x24", "2x3", "3x0"))
    return f"""{inputs}func.func @{name}(%x: !m, %y: !m, %cell: memref<1xi64>) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c3 = arith.constant 3 : index
      %zero = arith.constant 0.0 : f32
      %h = memref.dim %x, %c0 : !m
      %w = memref.dim %x, %c1 : !m
      %last = arith.subi %w, %c1 : index
      %stored = memref.load %cell[%c0] : memref<1xi64>
      %loaded = arith.index_cast %stored : i64 to index
      {opening}
        %sum = affine.for %k = -1 to 2 iter_args(%s = %zero) -> f32 {{
          %at = arith.addi %j, %k : index
          {tap}
          {extra}
          %t = arith.addf %s, %v : f32
          affine.yield %t : f32
        }}
        memref.store %sum, %y[%i, %j] : !m
      {closing}
      return
    }}""".replace("!m", "memref<?x?xf32>")


def guarded(test):
    return f"""{test}
    %v = scf.if %in -> f32 {{
      %u = memref.load %x[%i, %at] : !m
      scf.yield %u : f32
    }} else {{
      scf.yield %zero : f32
    }}"""


PADDED = guarded("%in = arith.cmpi ult, %at, %w : index")
ROWS_TOO = guarded("""%inside = arith.cmpi ult, %at, %w : index
    %top = arith.cmpi ne, %i, %c0 : index
    %above = arith.cmpi slt, %i, %h : index
    %row = arith.andi %top, %above : i1
    %in = arith.andi %row, %inside : i1""")
SET = """%v = affine.if affine_set<(j, k)[w] : (j + k >= 0, w - j - k - 1 >= 0)>(%j, %k)[%w] -> f32 {
      %u = affine.load %x[%i, %j + %k] : !m
      affine.yield %u : f32
    } else {
      affine.yield %zero : f32
    }"""
CLAMPED = """%low = arith.maxsi %at, %c0 : index
    %both = arith.minsi %low, %last : index
    %v = memref.load %x[%i, %both] : !m"""
PERIODIC = """%raised = arith.addi %at, %w : index
    %wrapped = arith.remsi %raised, %w : index
    %v = memref.load %x[%i, %wrapped] : !m"""
SPLIT = [
    (PADDED, "scf"),
    (PADDED, "parallel"),
    (ROWS_TOO, "scf"),
    (ROWS_TOO, "parallel"),
    (SET, "affine"),
    (CLAMPED, "scf"),
    (PERIODIC, "scf"),
]
CHOOSING = {"scf.if", "affine.if", "arith.minsi", "arith.maxsi", "arith.remsi", "arith.remui"}


@pytest.mark.parametrize(("tap", "loops"), SPLIT)
def test_the_interior_has_no_tests(tap, loops):
    result = optimise(stencil("f", tap, loops), PASSES)
    columns = [store.parent for store in result.ops("memref.store")]
    (interior,) = (loop for loop in columns if "hoistery.border" not in loop.attributes)
    assert not CHOOSING & {op.name for op in interior.inside()}


def test_split_stencils_compute_the_same():
    sources = [stencil(f"f{k}", *case) for k, case in enumerate(SPLIT)]
    assert_all_same([*sources, VECTORS], PASSES)


VECTORS = """// ARGS @vectors: 37
// ARGS @vectors: 3
// ARGS @vectors: 16
func.func @vectors(%m: memref<?xf32>) {
  %c0 = arith.constant 0 : index
  %c8 = arith.constant 8 : index
  %pad = arith.constant 0.0 : f32
  %n = memref.dim %m, %c0 : memref<?xf32>
  scf.for %i = %c0 to %n step %c8 {
    %v = vector.transfer_read %m[%i], %pad : memref<?xf32>, vector<8xf32>
    %w = arith.mulf %v, %v : vector<8xf32>
    vector.transfer_write %w, %m[%i] : vector<8xf32>, memref<?xf32>
  }
  return
}"""


def test_whole_vectors_are_marked_in_bounds():
    reads = optimise(VECTORS, PASSES).ops("vector.transfer_read")
    assert sum(all(read.attr("in_bounds")) for read in reads) == 1


def test_a_split_loop_is_not_split_again():
    once = optimise(stencil("f", PADDED), PASSES)
    assert "interior" not in optimise(once.text, PASSES).rules


@pytest.mark.parametrize(
    ("source", "options", "reasons"),
    [
        (stencil("f", PADDED, "short"), {}, set()),
        (stencil("f", PADDED, extra="gpu.barrier"), {}, set()),
        (stencil("f", PADDED), {"max_growth": 5}, {"over-budget"}),
        (stencil("f", PADDED.replace("%at, %w", "%at, %loaded")), {}, {"conditional"}),
    ],
    ids=["short", "barrier", "growth", "poison"],
)
def test_refusals(source, options, reasons):
    result = optimise(source, "split", **options)
    assert not result.rules
    assert set(result.reasons()) == reasons


def test_random_tests_keep_their_outcomes_at_the_edges_of_the_type():
    result = optimise("\n".join(map(loop_with_tests, range(16))), f"simplify,{PASSES}")
    assert result.rules.count("interior") >= 8
    assert_same(result.source, result.text)
