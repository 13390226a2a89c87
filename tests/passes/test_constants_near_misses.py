"""The least changes that must stop hoist-constants, or turn an answer of its oracle into a no."""

from near_misses import assert_only_the_first, each
from snippets import PROBE, S, load, loop, probed

import hoistery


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
}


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
}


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
