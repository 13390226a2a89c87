"""Evaluation at compile time gives the bits of the native program, or gives way."""

from itertools import product

import numpy as np
import pytest
from programs import assert_same, context_of, function_text, optimise

from hoistery.ir.arrays import Literals

PASS = "hoist-constants"
EAGER = {"min_constant_work": 0, "initializer": "none"}
FLOATS = {
    "f16": "0x0000 0x8000 0x0001 0x7C00 0xFBFF 0x7E00 0.3 -2.5 3.5 1000.0",
    "bf16": "0x0000 0x8000 0x7F80 0x7FC0 0.3 -2.5 3.5 1000.0",
    "f32": "0x00000000 0x80000000 0x00000001 0x7F800000 0x7F7FFFFF 0x7FC00000 0.3 -2.5 3.5",
    "f64": "0.0 -0.0 0x0000000000000001 0xFFF0000000000000 0x7FF8000000000000 0.3 -2.5 1.0e300",
}
ON_INTEGERS = "addi subi muli andi ori xori minsi maxsi minui maxui"
DIVISIONS = "divsi divui remsi remui ceildivsi ceildivui floordivsi"
ORDERINGS = "false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true"


def integers(width):
    half = 1 << (width - 1)
    return sorted({(n + half) % (2 * half) - half for n in (0, 1, -1, 2, -7, 5, half, half - 1)})


def bits(of):
    return int(of.lstrip("ibf"))


def mapped(name, body, rows, of, to):
    """A function that applies `body` to each row of constants, and stores the results."""
    size, stored = len(rows), to if to[0] != "i" or bits(to) >= 8 else "i8"
    stored = "f32" if to in ("f16", "bf16") else stored
    widening = "extsi" if to[0] == "i" else "extf"
    kept = f"arith.{widening} %y : {to} to {stored}" if stored != to else None
    source, result = f"tensor<{size}x{of}>", f"tensor<{size}x{to}>"
    columns = [", ".join(map(str, column)) for column in zip(*rows, strict=True)]
    names = ["%a", "%b"][: len(columns)]
    code = f"""
  {" ".join(f"{n}s = arith.constant dense<[{c}]> : {source}" for n, c in zip(names, columns, strict=True))}
  %e = tensor.empty() : {result}
  %r = linalg.map ins({", ".join(f"{n}s" for n in names)} : {", ".join([source] * len(names))})
      outs(%e : {result}) ({", ".join(f"{n}: {of}" for n in names)}, %old: {to}) {{
    %x = {body}
    %true = arith.constant true
    %y = arith.select %true, %x, %x : {to}
    linalg.yield %y : {to}
  }}
  affine.for %i = 0 to {size} {{
    %y = tensor.extract %r[%i] : {result}
    {f"%z = {kept}" if kept else ""}
    affine.store {"%z" if kept else "%y"}, %out[%i] : memref<{size}x{stored}>
  }}"""
    return function_text(name, f"%out: memref<{size}x{stored}>", code, inputs=[size])


def integer_cases():
    for width in (1, 4, 64):
        of, pairs = f"i{width}", list(product(integers(width), repeat=2))
        for name in ON_INTEGERS.split():
            yield f"arith.{name} %a, %b : {of}", pairs, of, of
        for name in ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"):
            yield f"arith.cmpi {name}, %a, %b : {of}", pairs, of, "i1"
        shifts = [(a, b) for a, b in pairs if 0 <= b < width]
        for name in ("shli", "shrsi", "shrui"):
            yield f"arith.{name} %a, %b : {of}", shifts, of, of
        least, singles = -(1 << (width - 1)), [(a,) for a in integers(width)]
        defined = [(a, b) for a, b in pairs if b and (a, b) != (least, -1)]
        for name in DIVISIONS.split() * (width > 1):
            yield f"arith.{name} %a, %b : {of}", defined, of, of
        for name, to in product(("sitofp", "uitofp"), ("f16", "f32", "f64")):
            yield f"arith.{name} %a : {of} to {to}", singles, of, to
        for name in ("extsi", "extui") if width < 64 else ():
            yield f"arith.{name} %a : {of} to i64", singles, of, "i64"
        if width > 4:
            yield f"arith.trunci %a : {of} to i4", singles, of, "i4"
            yield f"math.ctpop %a : {of}", singles, of, of
            yield f"math.absi %a : {of}", singles[1:], of, of


def float_cases():
    for of, words in FLOATS.items():
        pairs, singles = list(product(words.split(), repeat=2)), [(w,) for w in words.split()]
        for name in ("addf", "subf", "mulf", "divf"):
            yield f"arith.{name} %a, %b : {of}", pairs, of, of
        for name in ("maximumf", "minimumf"):
            yield f"arith.{name} %a, %b : {of}", list(product(words.split()[1:], repeat=2)), of, of
        for name in ORDERINGS.split() * (of == "f32"):
            yield f"arith.cmpf {name}, %a, %b : {of}", pairs, of, "i1"
        for name in ("sqrt", "absf", "floor", "ceil", "trunc", "roundeven"):
            yield f"math.{name} %a : {of}", singles, of, of
        yield f"arith.fptosi %a : {of} to i8", [("-128.5",), ("2.75",), ("-0.5",)], of, "i8"
        yield f"arith.fptoui %a : {of} to i8", [("255.0",), ("2.75",), ("-0.5",)], of, "i8"
        for to in ("f16", "f32", "f64"):
            if bits(to) != bits(of):
                name = "extf" if bits(to) > bits(of) else "truncf"
                yield f"arith.{name} %a : {of} to {to}", singles, of, to


def test_every_elementwise_op_gives_the_native_bits():
    cases = [*integer_cases(), *float_cases()]
    parts = [mapped(f"f{k}", *case) for k, case in enumerate(cases)]
    source = "\n".join(parts)
    result = optimise(source, PASS, **EAGER)
    left = [op.parent.attr("sym_name") for op in result.ops("linalg.map")]
    assert [cases[int(name[1:])][0] for name in left] == []
    assert_same(source, result.text)


@pytest.mark.parametrize(
    ("body", "row", "of", "to"),
    [
        ("arith.divsi %a, %b : i8", (-128, -1), "i8", "i8"),
        ("arith.remui %a, %b : i8", (3, 0), "i8", "i8"),
        ("arith.shli %a, %b : i8", (3, 8), "i8", "i8"),
        ("arith.fptosi %a : f32 to i8", ("128.0",), "f32", "i8"),
        ("arith.maximumf %a, %b : f32", ("0.0", "-0.0"), "f32", "f32"),
        ("arith.truncf %a toward_zero : f32 to f16", ("0.3",), "f32", "f16"),
        ("arith.truncf %a : f64 to bf16", ("0.3",), "f64", "bf16"),
        ("math.sin %a : f32", ("0.3",), "f32", "f32"),
        ("math.rsqrt %a : f32", ("0.3",), "f32", "f32"),
    ],
)
def test_what_is_undefined_or_up_to_the_target_is_not_evaluated(body, row, of, to):
    assert not optimise(mapped("f", body, [row], of, to), PASS, **EAGER).edits


WEIGHTS = "%w = arith.constant dense<[[1.0e8, 1.0, -1.0e8], [0.1, 0.2, 0.3]]> : tensor<2x3xf32>"
MOVES = {
    "3x2": """%e = tensor.empty() : tensor<3x2xf32>
      %v = linalg.transpose ins(%w : tensor<2x3xf32>) outs(%e : tensor<3x2xf32>) permutation = [1, 0]""",
    "2": """%z = arith.constant dense<0.5> : tensor<2xf32>
      %v = linalg.reduce { arith.addf } ins(%w : tensor<2x3xf32>) outs(%z : tensor<2xf32>) dimensions = [1]""",
    "2x2": """%z = arith.constant dense<1.0> : tensor<2x2xf32>
      %r = tensor.collapse_shape %w [[0, 1]] : tensor<2x3xf32> into tensor<6xf32>
      %t = tensor.expand_shape %r [[0, 1]] output_shape [3, 2] : tensor<6xf32> into tensor<3x2xf32>
      %v = linalg.matmul ins(%w, %t : tensor<2x3xf32>, tensor<3x2xf32>) outs(%z : tensor<2x2xf32>) -> tensor<2x2xf32>""",
    "1x2": """%k = tensor.extract_slice %w[0, 0] [2, 2] [1, 2] : tensor<2x3xf32> to tensor<2x2xf32>
      %z = arith.constant dense<0.0> : tensor<1x2xf32>
      %v = linalg.conv_2d ins(%w, %k : tensor<2x3xf32>, tensor<2x2xf32>) outs(%z : tensor<1x2xf32>) -> tensor<1x2xf32>""",
    "3x6": """%p = arith.constant 7.0 : f32
      %v = tensor.pad %w low[1, 2] high[0, 1] { ^bb0(%i: index, %j: index): tensor.yield %p : f32
      } : tensor<2x3xf32> to tensor<3x6xf32>""",
    "4x3": """%r = tensor.extract_slice %w[1, 0] [1, 2] [1, 1] : tensor<2x3xf32> to tensor<2xf32>
      %n = tensor.insert_slice %r into %w[0, 1] [2, 1] [1, 1] : tensor<2xf32> into tensor<2x3xf32>
      %v = tensor.concat dim(0) %w, %n : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<4x3xf32>""",
    "3": """%c1 = arith.constant 1 : index
      %c2 = arith.constant 2 : index
      %v = tensor.generate { ^bb0(%i: index):
        %j = arith.subi %c2, %i : index
        %x = tensor.extract %w[%c1, %j] : tensor<2x3xf32>
        tensor.yield %x : f32
      } : tensor<3xf32>""",
}


def test_data_moves_and_reductions_keep_their_order():
    source = "\n".join(
        f"""// ARGS @f{shape}: {shape}
        func.func @f{shape}(%out: memref<{shape}xf32>) {{
          {WEIGHTS}
          {body}
          bufferization.materialize_in_destination %v in writable %out
            : (tensor<{shape}xf32>, memref<{shape}xf32>) -> ()
          return
        }}"""
        for shape, body in MOVES.items()
    )
    result = optimise(source, PASS, **EAGER)
    assert result.rules == ["fold"] * len(MOVES)
    assert len(result.ops("arith.constant")) == len(MOVES)
    assert_same(source, result.text)


def test_a_scan_is_evaluated():
    source = """func.func @f() -> (tensor<4xi64>, tensor<i64>) {
      %w = arith.constant dense<[1, 2, 3, 4]> : tensor<4xi64>
      %e = tensor.empty() : tensor<4xi64>
      %z = arith.constant dense<0> : tensor<i64>
      %r:2 = tm_tensor.scan dimension(0) inclusive(true) ins(%w : tensor<4xi64>)
          outs(%e, %z : tensor<4xi64>, tensor<i64>) {
      ^bb0(%a: i64, %b: i64):
        %s = arith.addi %a, %b : i64
        tm_tensor.yield %s : i64
      } -> tensor<4xi64>, tensor<i64>
      return %r#0, %r#1 : tensor<4xi64>, tensor<i64>
    }"""
    text = optimise(source, PASS, **EAGER).text
    assert "dense<[1, 3, 6, 10]>" in text
    assert "dense<10>" in text


def test_index_has_the_width_of_the_target():
    source = """func.func @f() -> index {
      %a = arith.constant 65536 : index
      %b = arith.muli %a, %a : index
      return %b : index
    }"""
    assert "constant 0 : index" in optimise(source, PASS, index_bits=32, **EAGER).text
    assert "constant 4294967296 : index" in optimise(source, PASS, **EAGER).text


@pytest.mark.parametrize(
    ("literal", "expected"),
    [
        ("dense<[true, false]> : tensor<2xi1>", [-1, 0]),
        ("dense<[-8, 7]> : tensor<2xi4>", [-8, 7]),
        ("dense<-3> : tensor<2xi4>", [-3, -3]),
        ("dense<[1.5, -2.0]> : tensor<2xbf16>", [1.5, -2.0]),
        ("dense<[1.0, 2.0]> : tensor<2xf8E5M2>", [0x3C, 0x40]),
        ("dense<> : tensor<0xf32>", []),
        ("dense_resource<blob> : tensor<2xi32>", [1, -2]),
        ("dense_resource<blob> : tensor<3xi32>", None),
        ("dense_resource<blob> : tensor<8xi4>", None),
        ("dense_resource<__elided__> : tensor<2xi32>", None),
        ("dense<(1.0, 2.0)> : tensor<2xcomplex<f32>>", None),
        ("sparse<[[0]], [1]> : tensor<2xi32>", None),
    ],
)
def test_literals_are_read_and_made_again(literal, expected):
    resources = '{-# dialect_resources: {builtin: {blob: "0x0400000001000000FEFFFFFF"}} #-}'
    program = context_of(f"%0 = arith.constant {literal}\n{resources}").program
    op, literals = program.module.body.first, Literals(program)
    array = literals.read(op.attributes["value"], op.result.type)
    assert (None if array is None else array.tolist()) == expected
    if array is not None:
        again = literals.read(literals.make(array, op.result.type), op.result.type)
        assert np.array_equal(again, array)
