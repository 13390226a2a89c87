import pytest
from programs import assert_all_same, function_text, index_constants, optimise

STORE = "memref.store %s, %m[%i] : memref<?xi32>"


def looping(name, condition="%a", work=STORE, upper="%n"):
    inputs = [f"{n} {a} {b}" for n in (0, 9) for a in (0, 1) for b in (0, 1)]
    body = f"""{index_constants(0, 1)}
      %one = arith.constant 1 : i32
      %a = arith.trunci %first : i32 to i1
      %b = arith.trunci %second : i32 to i1
      %shifted = arith.shli %one, %first : i32
      %doubtful = arith.trunci %shifted : i32 to i1
      %n = memref.dim %m, %c0 : memref<?xi32>
      %r = scf.for %i = %c0 to {upper} step %c1 iter_args(%s = %one) -> i32 {{
        %v = memref.load %m[%i] : memref<?xi32>
        %odd = arith.trunci %v : i32 to i1
        %t = scf.if {condition} -> i32 {{
          {work}
          %u = arith.addi %s, %v : i32
          scf.yield %u : i32
        }} else {{
          scf.yield %v : i32
        }}
        scf.yield %t : i32
      }}"""
    parameters = "%m: memref<?xi32>, %first: i32, %second: i32"
    return function_text(name, parameters, body, inputs=inputs, returns="%r : i32")


NESTED = f"scf.if %b {{ {STORE} }}"


def test_branches_go_around_the_loop():
    assert optimise(looping("f"), "unswitch").depths("scf.if") == [0]
    assert optimise(looping("f", work=NESTED), "unswitch").depths("scf.if") == [0, 0]


def test_both_loops_compute_the_same():
    assert_all_same([looping("f"), looping("g", work=NESTED)], "unswitch")


@pytest.mark.parametrize(
    ("source", "reasons"),
    [
        (looping("f", "%odd"), []),
        (looping("f", upper="%c1"), []),
        (looping("f", work="gpu.barrier"), []),
        (looping("f", "%doubtful"), ["conditional"]),
        (looping("f", work=""), ["unprofitable"]),
    ],
    ids=["varying", "short", "barrier", "poison", "arithmetic"],
)
def test_refusals(source, reasons):
    result = optimise(source, "unswitch")
    assert (result.rules, result.reasons()) == ([], reasons)
