"""Programs whose shape would send a careless optimiser into endless or too deep a recursion."""

from programs import assert_same

import hoistery
from benchmarks.shapes import module
from hoistery.ir.limits import MAX_NESTING

RECURSIVE = """
// ARGS: 1 5
// ARGS: 1 0
func.func @kernel(%a: memref<1xi32>, %n: index) -> i32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0 : i32
  %sum = scf.for %i = %c0 to %n step %c1 iter_args(%s = %zero) -> i32 {
    func.call @even(%a, %n) : (memref<1xi32>, index) -> ()
    %x = memref.load %a[%c0] : memref<1xi32>
    %t = arith.addi %s, %x : i32
    scf.yield %t : i32
  }
  return %sum : i32
}
func.func private @even(%a: memref<1xi32>, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %more = arith.cmpi sgt, %n, %c0 : index
  scf.if %more {
    %m = arith.subi %n, %c1 : index
    func.call @odd(%a, %m) : (memref<1xi32>, index) -> ()
  }
  return
}
func.func private @odd(%a: memref<1xi32>, %n: index) {
  %c0 = arith.constant 0 : index
  %one = arith.constant 1 : i32
  func.call @even(%a, %n) : (memref<1xi32>, index) -> ()
  %x = memref.load %a[%c0] : memref<1xi32>
  %y = arith.addi %x, %one : i32
  memref.store %y, %a[%c0] : memref<1xi32>
  return
}
"""
CALLS_ITSELF = """
// ARGS: _ 4
func.func @kernel(%a: memref<i32>, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %i = %c0 to %n step %c1 {
    %x = memref.load %a[] : memref<i32>
    func.call @kernel(%a, %i) : (memref<i32>, index) -> ()
    %y = arith.addi %x, %x : i32
    memref.store %y, %a[] : memref<i32>
  }
  return
}
"""
IRREDUCIBLE = """
// ARGS: _[1:9] 0 500
// ARGS: _[1:9] 1 500
// ARGS: _[1:9] 1 0
func.func @kernel(%a: memref<i32>, %side: i1, %limit: i32) -> i32 {
  %zero = arith.constant 0 : i32
  cf.cond_br %side, ^left(%zero : i32), ^right(%zero : i32)
^left(%l: i32):
  %x = memref.load %a[] : memref<i32>
  %l2 = arith.addi %l, %x : i32
  %more = arith.cmpi slt, %l2, %limit : i32
  cf.cond_br %more, ^right(%l2 : i32), ^done
^right(%r: i32):
  %y = memref.load %a[] : memref<i32>
  %twice = arith.addi %y, %y : i32
  memref.store %twice, %a[] : memref<i32>
  cf.br ^left(%r : i32)
^done:
  return %l2 : i32
}
"""


def test_mutual_recursion():
    assert_same(RECURSIVE, hoistery.optimize(RECURSIVE).text)


def test_a_function_that_calls_itself_before_a_store():
    assert_same(CALLS_ITSELF, hoistery.optimize(CALLS_ITSELF).text)


def test_a_cycle_with_two_entries():
    assert_same(IRREDUCIBLE, hoistery.optimize(IRREDUCIBLE).text)


def test_a_nest_200_deep():
    before = "// ARGS: 1 1 7\n// ARGS: 0 0 7\n" + module("deep-nest", 606)
    assert before.count("scf.for") == 200
    after = hoistery.optimize(before)
    assert after.edits
    assert_same(before, after.text)


def test_regions_as_deep_as_the_reader_allows():
    depth = MAX_NESTING - 10
    store = "memref.store %c, %a[] : memref<i1>\n"
    nest = "scf.if %c {\n" * depth + store + "}\n" * depth
    text = f"func.func @f(%a: memref<i1>, %c: i1) {{\n{nest}return\n}}"
    assert hoistery.optimize(text).text.count("memref.store") == 1


def test_a_read_only_chain_of_10_000_calls_leaves_its_loop():
    text = module("call-chain", 40_013).replace("%c0 to %n", "%c0 to %c9")
    text = text.replace("  %c1 =", "  %c9 = arith.constant 9 : index\n  %c1 =")
    assert "@f10000(" in text
    after = hoistery.optimize(text, hoistery.Options(passes=("licm",))).text
    assert after.index("call @f0") < after.index("scf.for")
