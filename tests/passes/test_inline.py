import pytest
from programs import assert_same, optimise

SOURCE = """
// ARGS @f: 3x3 4
// ARGS @f: 3x3 0
func.func @f(%a: memref<?x?xf32>, %n: index) {
  affine.for %t = 0 to %n {
    %x = func.call @double(%a) : (memref<?x?xf32>) -> f32
    affine.store %x, %a[0, 0] : memref<?x?xf32>
  }
  return
}
func.func private @double(%a: memref<?x?xf32>) -> f32 {
  %c0 = arith.constant 0 : index
  %n = memref.dim %a, %c0 : memref<?x?xf32>
  affine.for %i = 0 to %n {
    %v = affine.load %a[%i, 0] : memref<?x?xf32>
    %w = arith.addf %v, %v : f32
    affine.store %w, %a[%i, 1] : memref<?x?xf32>
  }
  // more
  %r = affine.load %a[0, 1] : memref<?x?xf32>
  return %r : f32
}
"""


def test_a_nest_called_in_a_loop_is_inlined():
    result = optimise(SOURCE, "inline")
    assert not result.ops("func.call")
    assert_same(SOURCE, result.text)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("affine.for %t = 0 to %n {", "affine.if affine_set<() : (1 >= 0)>() {"),
        ("// more", "%s = memref.alloca() : memref<4xf32>"),
        ("// more", "%s = func.call @double(%a) : (memref<?x?xf32>) -> f32"),
        ("// more", '"acme.barrier"() : () -> ()'),
        ("// more", "cf.br ^next\n^next:"),
        ("// more", "\n".join(f"%k{k} = arith.constant {k} : i32" for k in range(60))),
        ("-> f32 {", "-> f32 attributes {no_inline} {"),
    ],
    ids=["no-loop", "stack", "recursion", "unknown", "blocks", "large", "attribute"],
)
def test_a_call_stays(old, new):
    assert not optimise(SOURCE.replace(old, new), "inline").edits


def test_an_access_whose_symbol_becomes_an_induction_variable_is_lowered():
    source = (
        SOURCE.replace(
            "@double(%a) : (memref<?x?xf32>)", "@double(%a, %t) : (memref<?x?xf32>, index)"
        )
        .replace("@double(%a: memref<?x?xf32>)", "@double(%a: memref<?x?xf32>, %s: index)")
        .replace("%a[0, 1]", "%a[0, symbol(%s)]")
    )
    assert len(optimise(source, "inline").ops("memref.load")) == 1
