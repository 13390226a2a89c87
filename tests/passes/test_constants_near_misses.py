"""The least changes that must stop hoist-constants, or turn an answer of its oracle into a no."""

from near_misses import SKIP, assert_only_the_first, deferred, each, launched, makes
from programs import function_text, index_constants, optimise
from snippets import PROBE, S, load, loop, probed

import hoistery

PASS = "hoist-constants"


def oracle_on(body, symbols="", **options):
    facts, probe, _ = probed(body, symbols, **options)
    oracle = hoistery.ConstantOracle(facts)
    return oracle, probe, hoistery.ConstantExpressions(facts, oracle)


YIELD = '"acme.yield"() : () -> ()'
NO_PART = {
    "opts_out": "%v = arith.addi %x, %x {probe«|, hoistery.skip»} : i32",
    "a_call": f"%v = «arith.addi %x, %x {PROBE} : i32|func.call @same(%x) {PROBE} : (i32) -> i32»",
    "a_branch": f"«%v = arith.addi %x, %x {PROBE} : i32|cf.br ^next(%x : i32) {PROBE}\n^next(%v: i32):»",
    "an_unknown_region": f'"acme.«once|later»"() ({{ {YIELD} }}) {PROBE} : () -> ()',
    "convergent": f'%v = "acme.«pure|together»"(%x) {PROBE} : (i32) -> i32',
    "reads_a_resource": f'%v = "acme.«pure|mode»"(%x) {PROBE} : (i32) -> i32',
    "writes_another_buffer": f'"acme.«read|write»"(%s) {PROBE} : ({S}) -> ()',
    "keeps_a_buffer": f'"acme.«look|keep»"(%s) {PROBE} : ({S}) -> ()',
    "a_loop_of_unknown_length": f"{loop(to='«%c4|%n»')} {PROBE}",
    "reads_through_a_pointer": f'%h = "acme.pure"() : () -> «{S}|!llvm.ptr»\n"acme.read"(%h) {PROBE} : («{S}|!llvm.ptr») -> ()',
    "gives_a_buffer": f'%v = "acme.pure"(%x) {PROBE} : (i32) -> «i32|{S}»',
}  # fmt: skip
SAME = "func.func private @same(%x: i32) -> i32 { return %x : i32 }"


@each(NO_PART)
def test_it_is_no_part_of_a_constant(case):
    def may_be_part(body):
        oracle, probe, analysis = oracle_on(body, SAME)
        return oracle.may_be_part(probe, (), analysis)

    assert_only_the_first(may_be_part, case)


def free(operands="", types="", results="i32", region="", name="free", count=1):
    return f'%v:{count} = "acme.{name}"({operands}) {region} {PROBE} : ({types}) -> ({results})'


NO_ROOT = {
    "an_operand": free("«|%x»", "«|i32»"),
    "a_region": free(region=f"«|({{ {YIELD} }})»", name="«free|free_region»"),
    "convergent": free(name="«free|free_together»"),
    "two_results": free(results="i32«|, i32»", count="«1|2»"),
    "a_buffer": free(results=f"«i32|{S}»"),
    "pinned": free(name="«free|free_pinned»"),
}  # fmt: skip


@each(NO_ROOT)
def test_it_is_no_root_of_a_constant(case):
    def is_root(body):
        oracle, probe, analysis = oracle_on(body)
        return oracle.is_root(probe, analysis)

    assert_only_the_first(is_root, case)


MAY_TRAP = {
    "may_hang": f'%v = "acme.«pure|may_hang»"(%x) {PROBE} : (i32) -> i32',
    "in_bounds_only_under_a_test": f"""%small = arith.cmpi ult, %n, %c8 : index
        scf.if %small {{\n{load("%s", "«%c1|%n»", of=S, mark=PROBE)}\n}}""",
    "an_assertion": f'«%q = arith.xori %p, %p {PROBE} : i1|cf.assert %p, "no" {PROBE}»',
}  # fmt: skip


@each(MAY_TRAP)
def test_it_may_trap_in_an_initializer(case):
    def cannot_trap(body):
        oracle, probe, _ = oracle_on(body)
        return oracle.cannot_trap(probe)

    assert_only_the_first(cannot_trap, case)


def test_a_constant_is_not_hoisted_into_a_destination():
    def may_take(body):
        oracle, probe, _ = oracle_on(body)
        return oracle.may_take_hoisted(probe, ops_of(probe)[0].result)

    def ops_of(probe):
        return [op for op in probe.block.ops if op.name == "tensor.splat"]

    body = f"""%w = tensor.splat %seven : tensor<4xi32>
        %e = tensor.empty() : tensor<4xi32>
        %v = bufferization.materialize_in_destination «%w in %e|%e in %w» {PROBE}
          : (tensor<4xi32>, tensor<4xi32>) -> tensor<4xi32>"""
    assert_only_the_first(may_take, body)


def squared(of):
    return f"%w = arith.constant dense<3> : {of}\n%v = arith.muli %w, %w {PROBE} : {of}"


NO_FORM = {
    "a_vector": squared("«tensor|vector»<4xi32>"),
    "a_dynamic_shape": f"""%w = arith.constant dense<3> : tensor<4xi32>
        %v = "acme.pure"(%w) {PROBE} : (tensor<4xi32>) -> tensor<«4|?»xi32>""",
    "a_packed_scalar": f'%v = "acme.pure"(%seven) {PROBE} : (i32) -> «tensor<4xi4>|i4»',
    "elements_of_no_known_size": f'%v = "acme.pure"(%seven) {PROBE} : (i32) -> tensor<4x«i4|!acme.thing»>',
}


@each(NO_FORM)
def test_no_initializer_can_store_it(case):
    def form(body):
        oracle, probe, analysis = oracle_on(body, initializer="util")
        return oracle.form_for(probe.result, analysis.expressions[probe.result])

    assert_only_the_first(form, case)


def mapped(body, of="i32", source="i32"):
    return f"""%w = arith.constant dense<3> : tensor<64x{source}>
        %e = tensor.empty() : tensor<64x{of}>
        %v = linalg.map ins(%w : tensor<64x{source}>) outs(%e : tensor<64x{of}>) {PROBE} (%in: {source}, %out: {of}) {{
          {body}
          linalg.yield %r : {of}
        }}"""


CHEAP = {
    "a_widening": mapped("%r = arith.sitofp %in : i32 to «f32|f64»", "«f32|f64»"),
    "a_sequence": mapped(
        "%i = linalg.index 0 : index\n%k = arith.index_cast %i : index to i32\n%bits = arith.bitcast %k : i32 to f32\n%r = «math.sqrt|arith.negf» %bits : f32",
        "f32",
    ),
}


@each(CHEAP)
def test_a_constant_is_cheaper_to_make_than_to_load(case):
    def is_leaf(body):
        oracle, probe, analysis = oracle_on(body)
        return oracle.why_no_leaf(analysis.expressions[probe.result]) is None

    assert_only_the_first(is_leaf, case)


def test_only_functions_of_known_kinds_get_an_initializer():
    body = squared("tensor<4xi32>") + '\n"acme.pure"(%v) : (tensor<4xi32>) -> ()'
    source = (
        f'«func.func @f() {{|"acme.function"() ({{»\n{body}\n«return\n}}|{YIELD}\n}}) : () -> ()»'
    )
    assert_only_the_first(makes("initialize", PASS, fold_constants=False), source)


def test_a_constant_that_no_hoisted_value_needs_is_left_alone():
    body = f"%unused = arith.constant 5 : i32\n{squared('tensor<4xi32>')}"
    result = optimise(function_text("f", "", body, returns="%v : tensor<4xi32>"), PASS)
    assert result.rules == ["fold"]
    assert len(result.ops("arith.constant")) == 2


def generic(maps, inputs, outputs, body):
    """`inputs` and `outputs` give the type of each operand. The body sees %e0, %e1 and so on."""
    operands = [*inputs.values(), *outputs.values()]
    ins, outs = (f"{', '.join(side)} : {', '.join(side.values())}" for side in (inputs, outputs))
    held = ", ".join(f"affine_map<(i, j, k) -> ({each})>" for each in maps)
    arguments = ", ".join(f"%e{k}: f32" for k in range(len(operands)))
    return f"""linalg.generic {{indexing_maps = [{held}], iterator_types = ["parallel", "parallel", "reduction"]}}
        ins({ins}) outs({outs}) {{
      ^bb0({arguments}):
        {body}
      }}"""


A = "memref<4x4xf32>"
ROWS = f"dense<{[[float(4 * i + j + 1) for j in range(4)] for i in range(4)]}>"
ADDED = "%p = arith.mulf %e0, %r : f32\n%s = arith.addf %e2, %p : f32\nlinalg.yield %s : f32"


def weighted(
    work="",
    maps=("i, k", "j, k", "i, j"),
    of=A,
    value=ROWS,
    mark="",
    before="",
    around=str,
    op=None,
    y=A,
):
    """A sum of products of %x with %r, which `work` makes from an element of the weight %w."""
    body = f"{work}\n{ADDED}" if work else ADDED.replace("%r", "%e1")
    op = op or generic(maps, {"%x": A, "%w": of}, {"%y": y}, body)
    code = f"%w = memref.get_global @w : {of} {mark}\n{before}\n{around(op)}"
    parameters = f"%x: {A}, %y: {y}, %z: {A}"
    return f'memref.global "private" constant @w : {of} = {value}\n' + function_text(
        "f", parameters, index_constants(1), code
    )


ROOT = "%r = math.sqrt %e1 : f32"
NOT_SPLIT = {
    "a_sum_of_loops": weighted(ROOT, ("i, k", "j, «k|(j + k) floordiv 2»", "i, j")),
    "a_diagonal": weighted(ROOT, ("i, k", "«j|k», k", "i, j")),
    "in_a_later_block": weighted(ROOT, before="«|cf.br ^next\n^next:»"),
    "a_complex_part": weighted("""%c = complex.create %e1, %e1 : complex<f32>
        %q = complex.exp %c : complex<f32>
        %d = complex.create %e0, %e0 : complex<f32>
        «%r = complex.re %q : complex<f32>|%t = complex.add %q, %d : complex<f32>
        %r = complex.re %t : complex<f32>»"""),
    "too_large_for_the_stack": weighted(ROOT, value="dense<2.0>").replace("4x4x", "«4x4|256x256»x"),
    "on_an_accelerator": weighted(ROOT, around=launched),
    "in_a_branch_that_opts_out": weighted(ROOT, around=lambda op: f"scf.execute_region {{\n{op}\nscf.yield\n}} «|{SKIP}»"),
    "in_an_unknown_region": weighted(ROOT, around=deferred),
    "in_a_loop_over_threads": weighted(ROOT, around=lambda op: f"scf.forall (%t) in (4) {{\n{op}\n}} «|{{mapping = [#gpu.thread<x>]}}»"),
}  # fmt: skip


@each(NOT_SPLIT)
def test_a_body_keeps_its_constant_part(case):
    assert_only_the_first(makes("split", PASS), case)


def test_only_the_end_of_a_constant_part_becomes_an_operand():
    source = weighted("%q = math.exp %e1 : f32\n%r = math.sqrt %q : f32")
    assert optimise(source, PASS).rules.count("split") == 1


TWO_SUMS = ADDED.replace("%r", "%e1").replace("%s : f32", "%s, %s : f32, f32")
KEEPS_ITS_LAYOUT = {
    "opts_out": weighted(mark=f"«|{SKIP}»"),
    "a_sum_of_loops": weighted(maps=("i, «k|(i + k) floordiv 2»", "j, k", "i, j")),
    "two_outputs": f"«{weighted()}|" + weighted(op=generic(("i, k", "j, k", "i, j", "i, j"), {"%x": A, "%w": A}, {"%y": A, "%z": A}, TWO_SUMS)) + "»",
    "a_scalar_output": weighted(maps=("i, k", "j, k", "«i, j|»"), y="memref<«4x4x|»f32>"),
    "the_same_along_the_output": weighted(maps=("«i|j», k", "«j|i», k", "i, j")),
    "a_layout_of_its_own": weighted(of="memref<4x4xf32«|, strided<[1, 4]>»>"),
    "another_memory_space": weighted(of="memref<4x4xf32«|, 1»>"),
    "its_data_is_elided": weighted(value=f"«{ROWS}|dense_resource<__elided__>»"),
    "the_first_operand_of_a_named_op": weighted(op=f"""linalg.matmul indexing_maps = [affine_map<(i, j, k) -> (i, k)>,
        affine_map<(i, j, k) -> (j, k)>, affine_map<(i, j, k) -> («i, j|j, i»)>]
        ins(«%x, %w|%w, %x» : {A}, {A}) outs(%y : {A})"""),
    "has_another_user": weighted(before=f"«|memref.copy %w, %z : {A} to {A}»"),
    "is_two_operands": f"«{weighted()}|" + weighted(op=generic(("j, k", "j, k", "i, j"), {"%w": A, "%w ": A}, {"%y": A}, ADDED.replace("%r", "%e1"))) + "»",
    "its_global_opts_out": weighted(value=f"{ROWS} «|{SKIP}»"),
    "on_an_accelerator": weighted(around=launched),
}  # fmt: skip


@each(KEEPS_ITS_LAYOUT)
def test_a_weight_keeps_its_layout(case):
    assert_only_the_first(makes("lay-out", PASS), case)


def test_a_literal_of_another_dialect_keeps_its_layout():
    of = "tensor<4x4xf32>"
    op = generic(
        ("i, k", "j, k", "i, j"), {"%x": of, "%w": of}, {"%x ": of}, ADDED.replace("%r", "%e1")
    )
    literal = f'«arith.constant {ROWS} :|"tosa.const"() <{{values = {ROWS} : {of}}}> : () ->» {of}'
    source = function_text(
        "f", f"%x: {of}", f"%w = {literal}\n%v = {op} -> {of}", returns=f"%v : {of}"
    )
    assert_only_the_first(makes("lay-out", PASS, initializer="once"), source)


def test_a_generic_op_that_is_declared_unknown_is_left_alone():
    declare = 'version = 1\n«|ops."linalg.generic" = {}»'
    assert_only_the_first(lambda text: optimise(weighted(), PASS, text).rules, declare)


@each({"written": "memref.store %k, %w[%c1] : {}", "freed": "memref.dealloc %w : {}"})
def test_a_private_global_is_no_constant_if_another_function_changes_it(case):
    of = "memref<4xi32>"
    start = f"{index_constants(1)}\n%w = memref.get_global @w : {of}"
    squares = f"%k = memref.load %w[%c1] : {of}\n%v = arith.muli %k, %k : i32"
    source = (
        f'memref.global "private" @w : {of} = dense<[5, 0, 2, 1]>\n'
        + function_text("other", "%k: i32", start, f"«|{case.format(of)}»")
        + function_text("f", "", start, squares, returns="%v : i32")
    )
    assert_only_the_first(lambda text: optimise(text, PASS, min_constant_work=0).rules, source)


def test_a_global_that_an_initializer_stores_to_is_not_read_at_compile_time():
    of = "tensor<4xi32>"
    source = f"""util.global private @w = dense<[5, 0, 2, 1]> : {of}
    util.initializer {{
      %new = arith.constant dense<9> : {of}
      «|util.global.store %new, @w : {of}»
      util.return
    }}\n"""
    body = f"%w = util.global.load @w : {of}\n%v = arith.muli %w, %w : {of}"
    source += function_text("f", "", body, returns=f"%v : {of}")
    assert_only_the_first(makes("fold", PASS), source)
