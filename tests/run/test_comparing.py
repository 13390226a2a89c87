"""What `compare` notices, what it sets aside, and what it admits it cannot do."""

from dataclasses import replace
from pathlib import Path

import pytest

from hoistery.run import QUICK, THOROUGH, Outcome, ToolchainError, compare
from hoistery.run.toolchain import llvm_bin

TRAPS = Path(__file__).parent.parent / "traps"
SCREENED = replace(THOROUGH, optimised=False, seconds=0.2)

CONSTANTS = """
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %one = arith.constant 1 : i32
"""
BUFFER = "memref<?xi32>"
LOAD = f"%r = memref.load %a[%c0] : {BUFFER}"
ALLOCATE = f"%b = memref.alloc(%c1) : {BUFFER}\n memref.store %one, %b[%c0] : {BUFFER}\n"
FREE = f"memref.dealloc %b : {BUFFER}\n"
BEFORE = "%before = arith.constant -1 : index\n"
GLOBALS = """
memref.global "private" @kept : memref<i32> = dense<0>
memref.global @seen : memref<i32> = dense<0>
"""
# What the other program does in place of LOAD, and what must be said of it.
FAULTS = {
    "result": ("%r = arith.constant -1 : i32", "result 0 is -1"),
    "stray_store": (f"{LOAD}\n memref.store %one, %a[%c1] : {BUFFER}", "argument 0 at element 1"),
    "overrun": (
        f"%n = memref.dim %a, %c0 : {BUFFER}\n %r = memref.load %a[%n] : {BUFFER}",
        "SIGSEGV",
    ),
    "heap_overrun": (
        f"{ALLOCATE} memref.store %one, %b[%c1] : {BUFFER}\n {FREE} {LOAD}",
        "past the end of a heap block",
    ),
    "underrun": (
        f"{BEFORE} memref.store %one, %a[%before] : {BUFFER}\n {LOAD}",
        "before the start",
    ),
    "heap_underrun": (
        f"{BEFORE} {ALLOCATE} memref.store %one, %b[%before] : {BUFFER}\n {FREE} {LOAD}",
        "before the start",
    ),
    "public_global": (
        f"%g = memref.get_global @seen : memref<i32>\n memref.store %one, %g[] : memref<i32>\n {LOAD}",
        "@seen at element 0 is 1, not 0",
    ),
    "use_after_free": (f"{ALLOCATE} {FREE} %r = memref.load %b[%c0] : {BUFFER}", "SIGSEGV"),
    "double_free": (f"{ALLOCATE} {FREE} {FREE} {LOAD}", "no live heap block"),
    "leak": (f"{ALLOCATE} {LOAD}", "leaks 1 more heap block"),
    "assertion": (f'%no = arith.constant false\n cf.assert %no, "no"\n {LOAD}', "SIGABRT"),
    "printing": (f"vector.print %one : i32\n {LOAD}", "the printed text differs"),
    "stale_state": (
        f"""%g = memref.get_global @kept : memref<i32>
        %old = memref.load %g[] : memref<i32>
        %new = memref.load %a[%c0] : {BUFFER}
        %first = arith.cmpi slt, %old, %one : i32
        %r = arith.select %first, %new, %old : i32
        memref.store %r, %g[] : memref<i32>""",
        "on a repeated call",
    ),
}


def functions(bodies):
    return GLOBALS + "\n".join(
        f"// ARGS @{name}: 4[2:1000]\nfunc.func @{name}(%a: {BUFFER}) -> i32 {{{CONSTANTS} {body}\n return %r : i32\n}}"
        for name, body in bodies.items()
    )


@pytest.fixture(scope="module")
def faulty():
    original = functions(dict.fromkeys([*FAULTS, "right"], LOAD))
    other = functions({name: body for name, (body, _) in FAULTS.items()} | {"right": LOAD})
    return compare(original, other, QUICK)


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_named(faulty, name):
    assert faulty.functions[name].outcome is Outcome.DIFFERENT
    assert FAULTS[name][1] in faulty.functions[name].reason


def test_a_right_function_beside_wrong_ones_is_the_same(faulty):
    assert faulty.functions["right"].outcome is Outcome.SAME
    assert faulty.outcome is Outcome.DIFFERENT


# Pairs that only an awkward invented input tells apart.
AWKWARD = {
    "negative_zero": (
        "(%x: f32) -> f32 { %z = arith.constant 0.0 : f32 \n %r = arith.addf %x, %z : f32 \n return %r : f32 }",
        "(%x: f32) -> f32 { return %x : f32 }",
    ),
    "nan": (
        "(%x: f32) -> i1 { %r = arith.cmpf oeq, %x, %x : f32 \n return %r : i1 }",
        "(%x: f32) -> i1 { %r = arith.constant true \n return %r : i1 }",
    ),
    "largest_integer": (
        f"(%x: i32) -> i1 {{ {CONSTANTS} %y = arith.addi %x, %one : i32 \n %r = arith.cmpi sgt, %y, %x : i32 \n return %r : i1 }}",
        "(%x: i32) -> i1 { %r = arith.constant true \n return %r : i1 }",
    ),
    "empty_tensor": (
        f"(%t: tensor<?xf32>) -> index {{ {CONSTANTS} %n = tensor.dim %t, %c0 : tensor<?xf32> \n return %n : index }}",
        f"(%t: tensor<?xf32>) -> index {{ {CONSTANTS} %n = tensor.dim %t, %c0 : tensor<?xf32> \n %r = arith.maxsi %n, %c1 : index \n return %r : index }}",
    ),
    "overlap": tuple(
        f"(%a: memref<i32>, %b: memref<i32>) -> i32 {{ {CONSTANTS} {first} \n {second} \n return %r : i32 }}"
        for store, load in [
            ("memref.store %one, %b[] : memref<i32>", "%r = memref.load %a[] : memref<i32>")
        ]
        for first, second in [(store, load), (load, store)]
    ),
}


def awkward(side):
    return "\n".join(f"func.func @{name}{pair[side]}" for name, pair in AWKWARD.items())


def test_invented_inputs_reach_the_edges():
    comparison = compare(awkward(0), awkward(1), QUICK)
    assert {name: f.outcome for name, f in comparison.functions.items()} == dict.fromkeys(
        AWKWARD, Outcome.DIFFERENT
    )


def test_the_reported_input_can_be_pasted_back():
    report = str(compare(awkward(0), awkward(1), QUICK, functions=["overlap"]))
    (line,) = [line for line in report.splitlines() if "// ARGS" in line]
    again = compare(f"{line}\n{awkward(0)}", awkward(1), QUICK).functions
    assert [(f.name, f.outcome, f.compared) for f in again.values()] == [
        ("overlap", Outcome.DIFFERENT, 1)
    ]


def test_a_small_static_buffer_meets_the_edge_values_too():
    def program(result):
        return f"""func.func @f(%x: tensor<2xf32>) -> tensor<2xf32> {{
          %zero = arith.constant dense<0.0> : tensor<2xf32>
          %sum = arith.addf %x, %zero : tensor<2xf32>
          return {result} : tensor<2xf32>
        }}"""

    assert "is -0.0, not 0.0" in compare(program("%sum"), program("%x"), QUICK).reason


def test_names_and_lines_as_people_type_them():
    text = """//ARGS @"größe x": 1 // The first.
    /// ARGS  @größe x : 2
    func.func @"größe x"(%x: i32) { return }"""
    (result,) = compare(text, text, QUICK).functions.values()
    assert (result.name, result.outcome, result.compared) == ("größe x", Outcome.SAME, 2)


def test_overlap_can_be_ruled_out():
    rigour = replace(QUICK, overlap=False)
    assert compare(awkward(0), awkward(1), rigour, functions=["overlap"]).outcome is Outcome.SAME


UNDEFINED = f"""
// ARGS @divide: 7 2
// ARGS @divide: 7 0
func.func @divide(%x: i32, %y: i32) -> i32 {{
  %r = arith.divsi %x, %y : i32
  return %r : i32
}}
// ARGS @before_start: 8 -1
func.func @before_start(%a: {BUFFER}, %i: index) -> i32 {{
  %r = memref.load %a[%i] : {BUFFER}
  return %r : i32
}}
// ARGS @uninitialised:
func.func @uninitialised() -> i32 {{
  %b = memref.alloc() : memref<i32>
  %r = memref.load %b[] : memref<i32>
  return %r : i32
}}
// ARGS @endless:
func.func @endless() {{
  cf.br ^again
^again:
  cf.br ^again
}}
// ARGS @greedy: 1000000000000
func.func @greedy(%n: index) {{
  %b = memref.alloc(%n) : {BUFFER}
  {FREE}
  return
}}
// ARGS @miscounted: 1 2
func.func @miscounted(%x: i32) {{ return }}
// ARGS @too_wide: 2[0:1e30]
func.func @too_wide(%a: {BUFFER}) {{ return }}
// ARGS @vector: 1
func.func @vector(%x: vector<4xf32>) {{ return }}
"""


@pytest.fixture(scope="module")
def undefined():
    return compare(UNDEFINED, UNDEFINED, SCREENED)


def test_an_input_on_which_the_original_traps_is_set_aside(undefined):
    divide = undefined.functions["divide"]
    assert (divide.outcome, divide.compared, list(divide.set_aside)) == (Outcome.SAME, 1, ["7 0"])


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("before_start", "failed assertion"),
        ("uninitialised", "depends on uninitialised memory"),
        ("endless", "ran out of time"),
        ("greedy", "ran out of memory"),
        ("miscounted", "at line 32 has 2 arguments, not 1"),
        ("too_wide", "must fit in 64 bits"),
        ("vector", "vector<4xf32> cannot be passed"),
    ],
)
def test_nothing_compared_is_never_the_same(undefined, name, reason):
    assert undefined.functions[name].outcome is Outcome.COULD_NOT_TELL
    assert reason in str(undefined.functions[name])
    assert undefined.outcome is Outcome.COULD_NOT_TELL


@pytest.mark.parametrize(
    ("original", "other", "outcome", "reason"),
    [
        ("", "", Outcome.COULD_NOT_TELL, "no public function"),
        ("func.func @f() { return }", "nonsense", Outcome.COULD_NOT_TELL, "other program does not"),
        ("func.func @f() { return }", "", Outcome.DIFFERENT, "no such public function"),
    ],
)
def test_programs_that_do_not_match_up(original, other, outcome, reason):
    comparison = compare(original, other, QUICK)
    assert comparison.outcome is outcome
    assert reason in comparison.reason


def test_missing_tools_are_explained(monkeypatch, tmp_path):
    monkeypatch.setenv("LLVM_BIN", str(tmp_path))
    with pytest.raises(ToolchainError, match="Install Debian's"):
        llvm_bin.__wrapped__()


@pytest.mark.parametrize("trap", sorted(TRAPS.glob("*.mlir")), ids=lambda path: path.stem)
def test_the_wrong_output_of_each_trap_is_rejected(trap):
    wrong = TRAPS / "wrong" / trap.name
    assert compare(trap.read_text(), wrong.read_text(), QUICK).outcome is Outcome.DIFFERENT
