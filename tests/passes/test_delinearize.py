import pytest
from integer_loops import loop_with_divisions
from programs import assert_all_same, assert_same, function_text, index_constants, optimise


def flat(name, body, loop="scf.for %i = %c0 to %n step %c1"):
    """`body` gives the subscripts %p and %q."""
    inputs = [f"96x96 96 1[4:9] {n}" for n in ("90 7", "0 0", "40 1")]
    parameters = (
        "%x: memref<96x96xf32>, %y: memref<96xf32>, %cell: memref<1xi64>, %n: index, %d: index"
    )
    code = f"""{index_constants(0, 1, 3)}
      %stored = memref.load %cell[%c0] : memref<1xi64>
      %loaded = arith.index_cast %stored : i64 to index
      {loop} {{
        {body}
        %v = memref.load %x[%p, %q] : memref<96x96xf32>
        memref.store %v, %y[%i] : memref<96xf32>
      }}"""
    return function_text(name, parameters, code, inputs=inputs)


def by(divisor, dividend="%i"):
    return f"""%p = arith.divsi {dividend}, {divisor} : index
    %q = arith.remsi {dividend}, {divisor} : index"""


WHOLE = "affine.for %i = 0 to 96"
CUT = {
    "dynamic": (by("%d"),),
    "offset": ("%j = arith.addi %i, %c3 : index\n" + by("%d", "%j"),),
    "maps": (
        """%p = affine.apply affine_map<(i) -> (i floordiv 24)>(%i)
        %q = affine.apply affine_map<(i) -> (i mod 4)>(%i)""",
        WHOLE,
    ),
    "basis": (
        "%o, %p, %q = affine.delinearize_index %i into (4, 8, 3) : index, index, index",
        WHOLE,
    ),
}
DIVIDING = {"arith.divsi", "arith.remsi", "arith.floordivsi", "affine.delinearize_index"}


@pytest.mark.parametrize(
    ("name", "depth"), [("dynamic", 2), ("offset", 2), ("maps", 3), ("basis", 3)]
)
def test_divisions_become_loops(name, depth):
    result = optimise(flat(name, *CUT[name]), "delinearize")
    assert result.depths("memref.store") == [depth]
    assert not any(result.ops(division) for division in DIVIDING)


def test_whole_rows_need_no_guard():
    assert "guard" not in optimise(flat("f", *CUT["maps"]), "delinearize").rules


def test_nests_compute_the_same():
    assert_all_same([flat(name, *case) for name, case in CUT.items()], "delinearize")


@pytest.mark.parametrize(
    "case",
    [
        (by("%c3"),),
        (by("%loaded"),),
        (by("%d"), "scf.for %i = %c0 to %n step %c3"),
        (by("%d"), "scf.for %i = %c0 to %c3 step %c1"),
        (by("%d"), "scf.for unsigned %i = %c0 to %n step %c1"),
        ("%j = arith.addi %i, %c1 : index\n" + by("%j"),),
        ("%j = arith.muli %i, %c3 : index\n" + by("%d", "%j"),),
    ],
    ids=["short rows", "poison", "step", "short loop", "unsigned", "varying", "scaled"],
)
def test_refusals(case):
    assert not optimise(flat("f", *case), "delinearize").rules


def test_random_divisions_keep_their_results_at_the_edges_of_the_type():
    source = "\n".join(map(loop_with_divisions, range(16)))
    result = optimise(source, "simplify,licm-unguarded,delinearize")
    assert result.rules.count("rows") >= 8
    assert_same(source, result.text)
