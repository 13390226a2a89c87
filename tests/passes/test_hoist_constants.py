"""The pass `hoist-constants`: what it hoists, what it leaves, and both kinds of initializer."""

import ctypes
import math
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from programs import assert_same, context_of, function_text, index_constants, ops_named, optimise

import hoistery
from hoistery.errors import UsageError
from hoistery.run.building import Recipe, build
from scripts.models import run_with_iree

PASS = "hoist-constants"
T, M = "tensor<4xi32>", "memref<4xi32>"
W = f"%w = arith.constant dense<[5, 0, 2, 1]> : {T}"
SQUARED = f"{W}\n %v = arith.muli %w, %w : {T}"
TABLE = f'memref.global "private" constant @w : {M} = dense<[5, 0, 2, 1]>'
SQUARE_INTO_T = f"linalg.map {{ arith.muli }} ins(%w, %w : {M}, {M}) outs(%t : {M})"
COPY_OUT = f"memref.copy %t, %out : {M} to {M}"
FREE = f"memref.dealloc %t : {M}"


def function(body, result=T, arguments="", name="f"):
    return function_text(name, arguments, body, returns=f"%v : {result}")


def on_buffers(*steps, name="f"):
    start = index_constants(1), f"%w = memref.get_global @w : {M}", f"%t = memref.alloc() : {M}"
    return function_text(name, f"%out: {M}, %x: i32", *start, *steps, inputs=["4 1"])


def decisions(source, **options):
    """The name of each op that computes a constant, with the decision on its first result."""
    facts = context_of(source, **options).facts
    analysis = hoistery.ConstantExpressions(facts, hoistery.ConstantOracle(facts))
    policy = hoistery.CostPolicy(analysis)
    policy.run()
    return {each.op.name: policy.decision(each.values[0]) for each in analysis.in_order}


def dequantised(count, size):
    return "\n".join(
        function(
            f"""%w = arith.constant dense_resource<w{k}> : tensor<{size}xi8>
            %s = arith.constant 0.5 : f32
            %e = tensor.empty() : tensor<{size}xf32>
            %v = linalg.map ins(%w : tensor<{size}xi8>) outs(%e : tensor<{size}xf32>) (%a: i8, %o: f32) {{
              %f = arith.sitofp %a : i8 to f32
              %p = arith.mulf %f, %s : f32
              linalg.yield %p : f32
            }}""",
            f"tensor<{size}xf32>",
            name=f"f{k}",
        )
        for k in range(count)
    )


def test_the_analysis_gives_roots_producers_and_consumers_through_regions():
    context = context_of(
        function(
            f"""{W}
            %k = arith.constant 3 : i32
            %e = tensor.empty() : {T}
            %c = linalg.map ins(%w : {T}) outs(%e : {T}) (%a: i32, %o: i32) {{
              %p = arith.muli %a, %k : i32
              linalg.yield %p : i32
            }}
            %v = arith.addi %c, %x : {T}""",
            arguments=f"%x: {T}",
        )
    )
    analysis = hoistery.ConstantExpressions(context.facts, hoistery.ConstantOracle(context.facts))
    w, k, empty, mapped, added, _ = ops_named(context, "func.func")[0].body.ops
    assert analysis.roots(mapped.result) == [w.result, k.result]
    assert analysis.producers(mapped.result) == [w.result, empty.result, k.result]
    assert analysis.consumers(k.result) == [analysis.expressions[mapped.result]]
    assert analysis.consumers(mapped.result) == [added]
    assert not analysis.is_constant(added.result)
    assert not analysis.is_constant(mapped.body.first.result)


def test_the_weight_dies_with_the_work():
    result = optimise(function(SQUARED), PASS)
    assert result.rules == ["fold"]
    assert len(result.ops("arith.constant")) == 1
    assert "dense<[25, 0, 4, 1]>" in result.text


@pytest.mark.parametrize("form", ["util", "once"])
def test_equal_expressions_share_one_global(form):
    other = function(f"{W}\n %v = arith.addi %w, %w : {T}", name="h")
    source = "\n".join([function(SQUARED), function(SQUARED, name="g"), other])
    result = optimise(source, PASS, fold_constants=False, initializer=form)
    assert result.rules == ["initialize"] * 3
    assert (len(result.ops("util.global")) or result.text.count("filled_once")) == 2
    assert result.text.count("arith.muli") == result.text.count("[5, 0, 2, 1]") == 1
    assert not optimise(result.text, PASS, fold_constants=False, initializer=form).edits


def test_expressions_that_differ_in_an_attribute_are_not_shared():
    compared = (
        function(f"{W}\n %v = arith.cmpi {p}, %w, %w : {T}", "tensor<4xi1>", name=p)
        for p in ("eq", "ne")
    )
    text = optimise("\n".join(compared), PASS).text
    assert "dense<true>" in text
    assert "dense<false>" in text


def test_a_chain_of_broadcasts_and_reshapes_stays_but_its_source_goes():
    source = function(
        f"""{W}
        %s = arith.muli %w, %w : {T}
        %e = tensor.empty() : tensor<8x4xi32>
        %b = linalg.broadcast ins(%s : {T}) outs(%e : tensor<8x4xi32>) dimensions = [0]
        %v = tensor.collapse_shape %b [[0, 1]] : tensor<8x4xi32> into tensor<32xi32>""",
        "tensor<32xi32>",
    )
    enabled = [name for name, d in decisions(source).items() if d.outcome.name == "ENABLE"]
    assert enabled == ["arith.muli"]


def test_a_destination_is_not_hoisted():
    source = function(
        f"""{W}
        %s = arith.muli %w, %w : {T}
        %v = linalg.add ins(%x, %x : {T}, {T}) outs(%s : {T}) -> {T}""",
        arguments=f"%x: {T}",
    )
    assert "updated in place" in decisions(source)["arith.muli"].reason


def test_dequantising_is_refused_once_the_allowance_is_spent():
    assert optimise(dequantised(1, 1 << 20), PASS).reasons() == ["unprofitable"]
    assert len(optimise(dequantised(8, 1 << 17), PASS).edits) == 2
    assert optimise(dequantised(1, 1 << 20), PASS, constant_work_per_byte=0).edits
    assert not optimise(dequantised(1, 1 << 10), PASS, constant_allowance=0).edits


def test_little_work_and_endless_work_are_refused():
    assert not optimise(function(SQUARED), PASS, min_constant_work=1000).edits
    endless = """%z = arith.constant 0.5 : f32
      %v = affine.for %i = 0 to 1000000000000 iter_args(%a = %z) -> f32 {
        %s = math.sin %a : f32
        affine.yield %s : f32
      }"""
    assert "start-up" in decisions(function(endless, "f32"))["affine.for"].reason


def test_a_division_is_hoisted_only_if_it_cannot_trap():
    def guarded(divisors):
        return function(
            f"""{W}
            %d = arith.constant dense<{divisors}> : {T}
            %v = scf.if %c -> {T} {{
              %q = arith.divsi %w, %d : {T}
              scf.yield %q : {T}
            }} else {{ scf.yield %w : {T} }}""",
            arguments="%c: i1",
        )

    assert optimise(guarded([1, 2, 3, 4]), PASS).rules == ["fold"]
    refused = optimise(guarded([1, 0, 3, 4]), PASS)
    assert (refused.rules, refused.reasons("arith.divsi")) == ([], ["conditional"])


@pytest.mark.parametrize(
    "body",
    [
        f"{W}\n %v = arith.muli %w, %w {{hoistery.skip}} : {T}",
        f'{W}\n %v = "acme.op"(%w) : ({T}) -> {T}',
        f'{W}\n %v = "acme.run"() ({{ %s = arith.muli %w, %w : {T} "acme.end"(%s) : ({T}) -> () }}) : () -> {T}',
        f"{W}\n %s = arith.muli %w, %w : {T}\n %v = arith.addi %s, %x {{hoistery.skip}} : {T}",
        f"""%t = gpu.thread_id x
        %i = arith.index_cast %t : index to i32
        %s = tensor.splat %i : {T}
        %v = arith.muli %s, %s : {T}""",
    ],
    ids=["skipped", "unknown", "in-unknown-region", "used-by-skipped", "thread-number"],
)
def test_what_is_not_known_to_be_constant_or_opts_out_stays(body):
    assert not optimise(function(body, arguments=f"%x: {T}"), PASS).edits


@pytest.mark.parametrize(
    ("visibility", "elsewhere", "is_constant"),
    [
        ("private", "", True),
        ("public", "", False),
        ("private", f"util.global.store %x, @w : {T}", False),
        ("private", '"acme.poke"() <{target = @w}> : () -> ()', False),
    ],
)
def test_a_mutable_global_is_a_root_if_nothing_can_store_to_it(visibility, elsewhere, is_constant):
    source = f"""util.global {visibility} mutable @w = dense<[5, 0, 2, 1]> : {T}
    func.func @other(%x: {T}) {{ {elsewhere}\n return }}
    {function(f"%w = util.global.load @w : {T} %v = arith.muli %w, %w : {T}")}"""
    result = optimise(source, PASS)
    assert result.rules == ["fold"] * is_constant
    assert len(result.ops("util.global")) == (not is_constant)


BUILT = {
    "mapped": (SQUARE_INTO_T, COPY_OUT, FREE),
    "patched": (
        f"memref.copy %w, %t : {M} to {M}",
        f"%s = memref.subview %t[1] [2] [1] : {M} to memref<2xi32, strided<[1], offset: 1>>",
        "%k = arith.constant 9 : i32",
        "linalg.fill ins(%k : i32) outs(%s : memref<2xi32, strided<[1], offset: 1>>)",
        f"memref.store %k, %t[%c1] : {M}",
        COPY_OUT,
        FREE,
    ),
    "chained": (
        SQUARE_INTO_T,
        f"%u = memref.alloc() : {M}",
        f"linalg.add ins(%t, %w : {M}, {M}) outs(%u : {M})",
        FREE,
        f"memref.copy %u, %out : {M} to {M}",
        f"memref.dealloc %u : {M}",
    ),
    "looped": (
        f"""affine.for %i = 0 to 4 {{
          %a = affine.load %w[3 - %i] : {M}
          affine.store %a, %t[%i] : {M}
        }}""",
        COPY_OUT,
        FREE,
    ),
}


@pytest.mark.parametrize("fold", [True, False])
def test_private_buffers_built_from_constants_become_globals(fold):
    source = "\n".join([TABLE, *(on_buffers(*steps, name=n) for n, steps in BUILT.items())])
    result = optimise(source, PASS, fold_constants=fold, min_constant_work=1)
    assert result.rules == ["fold" if fold else "initialize"] * 3 + ["initialize"]
    assert not result.ops("memref.alloc")
    assert not result.ops("memref.dealloc")
    assert_same(source, result.text)


@pytest.mark.parametrize(
    "steps",
    [
        (SQUARE_INTO_T, f"memref.store %x, %t[%c1] : {M}", COPY_OUT),
        (SQUARE_INTO_T, COPY_OUT, f"memref.copy %w, %t : {M} to {M}", COPY_OUT),
        (SQUARE_INTO_T, f'"acme.keep"(%t) : ({M}) -> ()'),
        ("%c = arith.trunci %x : i32 to i1", f"scf.if %c {{ {SQUARE_INTO_T} }}", COPY_OUT),
        (f"affine.for %i = 0 to 2 {{ {SQUARE_INTO_T}\n {COPY_OUT} }}",),
        ("%k = arith.constant 9 : i32", f"linalg.fill ins(%k : i32) outs(%t : {M})", COPY_OUT),
        (
            f"affine.for %i = 0 to 5 {{ %a = affine.load %w[%i] : {M} affine.store %a, %t[%i] : {M} }}",
            COPY_OUT,
        ),
    ],
    ids=["updated", "read-early", "escapes", "conditional", "other-write", "filled", "past-end"],
)
def test_other_buffers_stay(steps):
    assert not optimise(f"{TABLE}\n{on_buffers(*steps)}", PASS, min_constant_work=0).edits


def test_a_policy_is_a_subclass_and_cannot_overrule_the_oracle():
    class Everything(hoistery.ConstantPolicy):
        def decide_locally(self, value):
            return hoistery.Decision.enable("why not")

    class Reluctant(hoistery.CostPolicy):
        asked = 0

        def weigh(self, value):
            Reluctant.asked += 1
            return hoistery.Decision(hoistery.Choice.UNDECIDED)

    source = function(f"%k = arith.constant 7 : i32\n %v = tensor.splat %k : {T}")
    assert not optimise(source, PASS).edits
    assert optimise(source, PASS, constant_policy=Everything).rules == ["fold"]
    result = optimise(function(SQUARED), PASS, constant_policy=Reluctant)
    assert [remark.note for remark in result.remarks] == ["it was never decided"]
    assert Reluctant.asked == 1


def test_the_form_of_initializer_suits_the_program():
    elided = function(
        f"%w = arith.constant dense_resource<__elided__> : {T}\n %v = arith.muli %w, %w : {T}"
    )
    assert "memref.atomic_rmw" in optimise(elided, PASS).text
    assert "util.initializer" in optimise(f"util.global @g : i32\n{elided}", PASS).text
    assert not optimise(elided, PASS, level=1).edits
    with pytest.raises(UsageError, match="initializer"):
        optimise(elided, PASS, initializer="eager")


def test_the_initializer_follows_those_it_needs_and_serves_none_of_their_callees():
    def squares(name):
        return f"""util.func private @{name}() -> {T} {{
          %w = util.global.load @w : {T}
          %v = arith.muli %w, %w : {T}
          util.return %v : {T}
        }}"""

    source = f"""util.global private @w : {T}
    {squares("late")}
    util.initializer {{
      {W}
      util.global.store %w, @w : {T}
      %v = util.call @early() : () -> {T}
      util.return
    }}
    {squares("early")}"""
    result = optimise(source, PASS)
    holders = [op.parent.attr("sym_name", op.parent.name) for op in result.ops("arith.muli")]
    assert holders == ["util.initializer", "early"]
    assert result.ops("arith.muli")[0].parent is result.ops("util.initializer")[1]


def test_edits_stop_at_the_limit():
    source = "\n".join(function(SQUARED, name=name) for name in "fgh")
    assert len(optimise(source, PASS, edit_limit=2).ops("arith.muli")) == 1


def test_threads_that_make_the_first_call_together_all_see_the_whole_value(tmp_path):
    """The table fills backwards, so a thread that did not wait would read cells still empty."""
    source = """func.func @first(%at: index) -> f64 {
      %t = memref.alloc() : memref<400000xf64>
      affine.for %i = 0 to 400000 {
        %n = arith.index_cast %i : index to i64
        %f = arith.sitofp %n : i64 to f64
        %x = math.cos %f : f64
        affine.store %x, %t[399999 - %i] : memref<400000xf64>
      }
      %r = memref.load %t[%at] : memref<400000xf64>
      memref.dealloc %t : memref<400000xf64>
      return %r : f64
    }"""
    result = optimise(source)
    assert "initialize" in result.rules
    library = build(result.text, Recipe("threads", ("-O0",))).read_bytes()
    for turn in range(5):
        fresh = tmp_path / f"{turn}.so"  # A copy has globals of its own.
        fresh.write_bytes(library)
        first = ctypes.CDLL(str(fresh)).first
        first.argtypes, first.restype = [ctypes.c_int64], ctypes.c_double
        start = threading.Barrier(4)
        with ThreadPoolExecutor(4) as pool:
            seen = list(pool.map(lambda _, f=first, s=start: (s.wait(), f(0))[1], range(4)))
        assert seen == [math.cos(399999)] * 4


def small_model():
    """In the style of torch-mlir: a weight in a resource, transposed, and then a batch norm."""
    rng, blobs = np.random.default_rng(0), {}
    for name, size in (("w", 32 * 24), ("variance", 32)):
        blobs[name] = rng.uniform(0.5, 1.5, size).astype("<f4").tobytes().hex()
    return f"""
    func.func @main(%x: tensor<2x24xf32>) -> tensor<2x32xf32> {{
      %zero = arith.constant 0.0 : f32
      %w = arith.constant dense_resource<w> : tensor<32x24xf32>
      %variance = arith.constant dense_resource<variance> : tensor<32xf32>
      %e = tensor.empty() : tensor<24x32xf32>
      %t = linalg.transpose ins(%w : tensor<32x24xf32>) outs(%e : tensor<24x32xf32>) permutation = [1, 0]
      %o = tensor.empty() : tensor<2x32xf32>
      %z = linalg.fill ins(%zero : f32) outs(%o : tensor<2x32xf32>) -> tensor<2x32xf32>
      %y = linalg.matmul ins(%x, %t : tensor<2x24xf32>, tensor<24x32xf32>) outs(%z : tensor<2x32xf32>) -> tensor<2x32xf32>
      %n = linalg.generic {{indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (j)>,
          affine_map<(i, j) -> (i, j)>], iterator_types = ["parallel", "parallel"]}}
          ins(%y, %variance : tensor<2x32xf32>, tensor<32xf32>) outs(%o : tensor<2x32xf32>) {{
      ^bb0(%a: f32, %v: f32, %old: f32):
        %r = math.rsqrt %v : f32
        %p = arith.mulf %a, %r : f32
        linalg.yield %p : f32
      }} -> tensor<2x32xf32>
      return %n : tensor<2x32xf32>
    }}
    {{-# dialect_resources: {{builtin: {{{", ".join(f'{n}: "0x04000000{b}"' for n, b in blobs.items())}}}}} #-}}
    """


def test_a_small_model_runs_the_same_natively():
    result = optimise(small_model(), PASS)
    assert sorted(result.rules) == ["fold", "initialize", "split"]
    assert "dense_resource<hoisted>" in result.text
    assert "dense_resource<w>" not in result.text
    assert not result.ops("linalg.transpose") + result.ops("math.rsqrt")
    assert_same(small_model(), result.text)


def test_a_small_model_runs_the_same_under_iree(tmp_path):
    before, after = tmp_path / "before.mlir", tmp_path / "after.mlir"
    before.write_text(small_model())
    after.write_text(optimise(small_model(), PASS, initializer="util").text)
    assert "util.initializer" in after.read_text()
    np.testing.assert_allclose(run_with_iree(after), run_with_iree(before), rtol=1e-5, atol=1e-5)


def contraction(name, weight, of="f32"):
    return f"""// ARGS @{name}: 2x3 2x2
    func.func @{name}(%x: memref<2x3x{of}>, %y: memref<2x2x{of}>) {{
      %w = memref.get_global @{weight} : memref<2x3x{of}>
      linalg.matmul indexing_maps = [affine_map<(i, j, k) -> (i, k)>,
          affine_map<(i, j, k) -> (j, k)>, affine_map<(i, j, k) -> (i, j)>]
        ins(%x, %w : memref<2x3x{of}>, memref<2x3x{of}>) outs(%y : memref<2x2x{of}>)
      return
    }}"""


def test_a_weight_is_laid_out_along_the_output_if_nothing_else_sees_it():
    rows = "dense<[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]>"
    source = f"""memref.global "private" constant @own : memref<2x3xf32> = {rows}
    memref.global "private" constant @shared : memref<2x3xf32> = {rows}
    memref.global "public" constant @open : memref<2x3xf32> = {rows}
    memref.global "private" constant @whole : memref<2x3xi32> = {rows.replace(".0", "")}
    {contraction("a", "own")} \n{contraction("b", "shared")} \n{contraction("c", "shared")}
    {contraction("d", "open")} \n{contraction("e", "whole", "i32")}"""
    result = optimise(source, PASS)
    assert result.rules == ["lay-out"]
    assert "@own : memref<3x2xf32>" in result.text
    assert not optimise(source, PASS, level=1).edits
    assert_same(source, result.text)


def test_a_body_is_split_only_at_level_two_and_for_costly_parts():
    assert "split" not in optimise(small_model(), PASS, level=1).rules
    assert "split" not in optimise(small_model().replace("math.rsqrt", "math.absf"), PASS).rules
    assert "split" not in optimise(small_model().replace("rsqrt %v", "rsqrt %a"), PASS).rules


def test_a_result_that_dwarfs_its_inputs_is_not_put_in_the_file():
    big = "tensor<1000000xf32>"
    body = f"""%z = arith.constant dense<3.0> : {big}
      %v = linalg.generic {{indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}}
          outs(%z : {big}) {{
      ^bb0(%three: f32):
        %i = linalg.index 0 : index
        %n = arith.index_cast %i : index to i32
        %f = arith.sitofp %n : i32 to f32
        %r = math.sqrt %f : f32
        %q = arith.divf %three, %r : f32
        linalg.yield %q : f32
      }} -> {big}"""
    assert optimise(function(body, big), PASS).rules == ["initialize"]
    assert optimise(function(body, big), PASS, constant_allowance=1 << 22).rules == ["fold"]


def test_a_global_that_is_defined_elsewhere_may_change():
    source = on_buffers(SQUARE_INTO_T, COPY_OUT)
    assert optimise(f"{TABLE.replace('constant ', '')}\n{source}", PASS).edits
    assert not optimise(f'memref.global "private" @w : {M}\n{source}', PASS).edits


def test_a_stack_buffer_is_kept_out_of_irees_initializer_which_has_no_stack():
    body = f"""%c1 = arith.constant 1 : index
      %w = memref.get_global @w : {M}
      %t = memref.alloca() : {M}
      {SQUARE_INTO_T}
      %v = memref.load %t[%c1] : {M}"""
    source = f"{TABLE}\n{function(body, 'i32')}"
    assert optimise(source, PASS, initializer="util", fold_constants=False).ops("func.call")
