import pytest
from integer_loops import every_pair_of_bytes
from programs import assert_all_same, assert_same, function_text, index_constants, optimise


def function(name, body, result="index"):
    return function_text(
        name,
        "%m: memref<?xf32>, %a: index, %n: index",
        index_constants(0, 1, 4, 15),
        "%pad = arith.constant 0.0 : f32",
        "%size = memref.dim %m, %c0 : memref<?xf32>",
        body,
        inputs=("12 3 9", "0 0 0", "9 7 2"),
        returns=f"%r : {result}",
    )


def counting(test, upper="%n", step="%c1"):
    return f"""%r = scf.for %i = %c0 to {upper} step {step} iter_args(%s = %c0) -> index {{
      {test}
      %t = arith.select %p, %i, %c4 : index
      %u = arith.addi %s, %t : index
      scf.yield %u : index
    }}"""


def reading(upper):
    return f"""{upper}
    scf.for %i = %c0 to %end step %c4 {{
      %v = vector.transfer_read %m[%i], %pad : memref<?xf32>, vector<4xf32>
      %w = arith.addf %v, %v : vector<4xf32>
      vector.transfer_write %w, %m[%i] : vector<4xf32>, memref<?xf32>
    }}
    %r = arith.addi %a, %n : index"""


def under(test, body):
    return f"""%c = arith.cmpi {test} : index
    %r = scf.if %c -> index {{
      {body}
      scf.yield %x : index
    }} else {{
      scf.yield %c0 : index
    }}"""


# What goes, a body where it goes, and a near miss.
CASES = {
    "below_bound": (
        "arith.cmpi",
        counting("%p = arith.cmpi slt, %i, %n : index"),
        counting("%p = arith.cmpi slt, %i, %a : index"),
    ),
    "successor": (
        "arith.cmpi",
        counting("%j = arith.addi %i, %c1 : index\n%p = arith.cmpi sle, %j, %n : index"),
        counting("%j = arith.addi %i, %c1 : index\n%p = arith.cmpi slt, %j, %n : index"),
    ),
    "wrapping": (
        "arith.cmpi",
        *(
            f"""%b = arith.addi %a, %c1 {flag} : index
            %p = arith.cmpi slt, %a, %b : index
            %r = arith.select %p, %a, %n : index"""
            for flag in ("overflow<nsw>", "")
        ),
    ),
    "clamp": (
        "arith.minsi",
        under("slt, %a, %n", "%x = arith.minsi %a, %n : index"),
        under("ult, %a, %n", "%x = arith.minsi %a, %n : index"),
    ),
    "mask": (
        "arith.andi",
        under("ule, %a, %c15", "%x = arith.andi %a, %c15 : index"),
        under("sle, %a, %c15", "%x = arith.andi %a, %c15 : index"),
    ),
    "remainder": (
        "arith.remui",
        under("ult, %a, %size", "%x = arith.remui %a, %size : index"),
        under("ult, %c0, %size", "%x = arith.remui %a, %size : index"),
    ),
    "signed": (
        "arith.divsi",
        "%r = arith.divsi %size, %c4 : index",
        "%r = arith.divsi %a, %c4 : index",
    ),
    "assertion": (
        "cf.assert",
        *(
            f"""%p = arith.cmpi sge, {value}, %c0 : index
            cf.assert %p, "negative"
            %r = arith.addi %a, %n : index"""
            for value in ("%size", "%a")
        ),
    ),
    "jump": (
        "cf.cond_br",
        *(
            f"""%p = arith.cmpi slt, {value}, %c0 : index
            cf.cond_br %p, ^never, ^end(%a : index)
            ^never:
            cf.br ^end(%n : index)
            ^end(%r: index):"""
            for value in ("%size", "%a")
        ),
    ),
    "branch": (
        "scf.if",
        under("sge, %size, %c0", "%x = arith.addi %a, %n : index"),
        under("sgt, %size, %c0", "%x = arith.addi %a, %n : index"),
    ),
    "switch": (
        "scf.index_switch",
        *(
            f"""%r = scf.index_switch {value} -> index
            case 0 {{ scf.yield %a : index }} case 4 {{ scf.yield %n : index }}
            default {{ scf.yield %c1 : index }}"""
            for value in ("%c4", "%a")
        ),
    ),
}
WHOLE_VECTORS = reading("%c3 = arith.constant 3 : index\n%end = arith.subi %size, %c3 : index")
NARROW = """%x = arith.andi %a, %c15 : index
  %y = arith.minui %n, %c15 : index
  %d = arith.addi %y, %c1 : index
  %r = arith.remsi %x, %d : index"""


@pytest.mark.parametrize("name", CASES)
def test_folds_only_what_is_decided(name):
    gone, decided, open_ = CASES[name]
    assert not optimise(function(name, decided), "ranges").ops(gone)
    assert optimise(function(name, open_), "ranges").ops(gone)


def test_marks_transfers_in_bounds():
    assert optimise(function("f", WHOLE_VECTORS), "ranges").rules.count("in-bounds") == 2
    partial = reading("%end = arith.addi %size, %c0 : index")
    assert "in-bounds" not in optimise(function("f", partial), "ranges").rules


def test_narrows_a_wide_division():
    (division,) = optimise(function("f", NARROW), "ranges").ops("arith.remui")
    assert division.result.type.width == 32


def test_folded_programs_compute_the_same():
    bodies = [*(case[1] for case in CASES.values()), WHOLE_VECTORS, NARROW]
    assert_all_same([function(f"f{k}", body) for k, body in enumerate(bodies)], "ranges")


def test_folds_are_right_for_every_pair_of_bytes():
    result = optimise("\n".join(map(every_pair_of_bytes, range(24))), "ranges")
    assert {"constant", "identity", "relation", "select", "branch", "unsigned"} <= set(result.rules)
    assert_same(result.source, result.text)
