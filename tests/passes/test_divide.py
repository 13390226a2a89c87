import pytest
from integer_loops import on_every_pair
from programs import assert_same, function_text, index_constants, optimise

from hoistery.domains.transfer import SIGNED_DIVISIONS, UNSIGNED_DIVISIONS

DIVISIONS = UNSIGNED_DIVISIONS + SIGNED_DIVISIONS


def on_bytes(division, mask):
    """Every pair, but for those on which upstream's lowering is undefined."""
    body = f"""%z = arith.constant 0 : i8
    %least = arith.constant -128 : i8
    %mask = arith.constant {mask} : i8
    %n = arith.andi %x, %mask : i8
    %nonzero = arith.cmpi ne, %y, %z : i8
    %both = arith.constant -1 : i8
    %other = arith.cmpi ne, %y, %both : i8
    %larger = arith.cmpi ne, %n, %least : i8
    %fits = arith.ori %other, %larger : i1
    %defined = arith.andi %nonzero, %fits : i1
    %r = scf.if %defined -> i8 {{
      %d = arith.{division} %n, %y : i8
      scf.yield %d : i8
    }} else {{
      scf.yield %z : i8
    }}"""
    name = f"{division}{mask % 256}"
    return f"// ARGS @{name}: 0\n{on_every_pair(name, body, '%r')}"


def mapping(name, division="remui", of="i64", divisor="%d", upper="%n", before="", around=("", "")):
    """Divides the elements of a buffer, and the extremes of their type."""
    width = 32 if of == "i32" else 64
    top = (1 << (width - 1)) - 1
    divisors = (1, 2, 7, -7, 641, 1 << (width // 2), top, -top - 1, top // 2 + 2)
    dividends = (f"20[{-top}:{top}] 0", f"20[0:6] {top - 2}", "20[-9:9] 0")
    inputs = [f"{each} {d}" for d in divisors for each in dividends] + ["0 0 0", "3 0 5"]
    body = f"""{index_constants(0, 1)}
      %n = memref.dim %m, %c0 : memref<?x{of}>
      {before}
      scf.for %i = %c0 to {upper} step %c1 {{
        %held = memref.load %m[%i] : memref<?x{of}>
        %v = arith.addi %held, %base : {of}
        {around[0]}
        %r = arith.{division} %v, {divisor} : {of}
        memref.store %r, %m[%i] : memref<?x{of}>
        {around[1]}
      }}"""
    return function_text(name, f"%m: memref<?x{of}>, %base: {of}, %d: {of}", body, inputs=inputs)


def test_every_pair_of_bytes():
    source = "\n".join(on_bytes(division, mask) for division in DIVISIONS for mask in (-1, 127))
    result = optimise(source, "divide")
    assert result.rules.count("multiply") == 2 * len(DIVISIONS)
    assert_same(source, result.text)


def test_edges_of_wide_types():
    cases = [(d, of) for d in ("divui", "remsi", "floordivsi") for of in ("i32", "i64", "index")]
    source = "\n".join(mapping(f"f{k}", *case) for k, case in enumerate(cases))
    result = optimise(source, "divide")
    assert result.rules.count("multiply") == len(cases)
    assert_same(source, result.text)


LOADED = "%e = memref.load %m[%c0] : memref<?xi64>"
BRANCH = ("%odd = arith.trunci %v : i64 to i1\nscf.if %odd {", "}")


def test_a_divisor_that_may_be_poison_must_be_certain_to_be_used():
    assert optimise(mapping("f", divisor="%e", before=LOADED), "divide").rules == [
        "guard",
        "multiply",
    ]
    result = optimise(mapping("f", divisor="%e", before=LOADED, around=BRANCH), "divide")
    assert (result.rules, result.reasons()) == ([], ["conditional"])


@pytest.mark.parametrize(
    "source",
    [
        mapping("f", divisor="%v"),
        mapping("f", upper="%c1"),
        mapping("f", divisor="%e", before="%e = arith.constant 7 : i64"),
        """func.func @f(%n: i32, %d: i32) -> i32 {
          %one = arith.constant 1 : i32
          %r = scf.for %i = %one to %n step %one iter_args(%s = %one) -> i32 : i32 {
            %t = arith.muli %s, %i : i32
            %u = arith.remui %t, %d : i32
            scf.yield %u : i32
          }
          return %r : i32
        }""",
    ],
    ids=["varying", "short", "constant", "recurrence"],
)
def test_refusals(source):
    assert not optimise(source, "divide").rules
