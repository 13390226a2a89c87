"""The least changes that must stop a proof about a buffer or a global."""

from memory_cases import T, function
from near_misses import DECLARED, assert_only_the_first, each
from programs import context_of, ops_named

from hoistery.analysis.globals import Globals

ESCAPED = T + '"acme.keep"(%t) : (!A) -> ()\n'
PROBE = '"acme.look"(%t, %u) : (!A, !A) -> ()\n'
MAY_ALIAS = {
    "two_results_of_one_op": '%t, %u = «memref.distinct_objects %a, %b : !A, !A|"acme.pure"(%a, %b) : (!A, !A) -> (!A, !A)»\n' + PROBE,
    "promised_apart_from_others": "%t, %other = memref.distinct_objects %a, %b : !A, !A\n«|%u, %last = memref.distinct_objects %a, %b : !A, !A»\n"
        + PROBE.replace("%u", "«%other|%u»"),
    "an_allocation_that_is_kept": '%t = "acme.«alloc|kept_alloc»"() : () -> !A\n%u = "acme.pure"() : () -> !A\n' + PROBE,
    "the_argument_of_a_region": f"""{ESCAPED}"acme.«function|later»"() ({{
      ^bb0(%u: !A):
        {PROBE}"acme.yield"() : () -> ()
      }}) : () -> ()""",
    "the_argument_of_a_later_block": f"""{ESCAPED}«cf.br ^next(%a : !A)|"acme.jump"(%t)[^next] : (!A) -> ()»
      ^next(%u: !A):
        {PROBE}""",
}  # fmt: skip


@each(MAY_ALIAS)
def test_two_buffers_are_not_known_to_be_apart(case):
    def are_apart(body):
        context = context_of(function("f", body), DECLARED)
        aliases, (probe,) = context.facts.aliases, ops_named(context, "acme.look")
        return not aliases.may_alias(*map(aliases.base, probe.operands))

    assert_only_the_first(are_apart, case)


def test_a_global_of_an_unknown_kind_may_change():
    def is_immutable(source):
        context = context_of(source)
        return context.facts.aliases.is_immutable(context.program.module.body.ops[0])

    known = "ml_program.global private @g(dense<1> : tensor<i32>) : tensor<i32>"
    assert_only_the_first(is_immutable, f'«{known}|"acme.global"() {{sym_name = "g"}} : () -> ()»')


def test_a_buffer_that_is_no_global_has_no_literal():
    def has_literal(body):
        table = 'memref.global "private" constant @g : memref<16xf32> = dense<1.0>\n'
        context = context_of(table + function("f", body))
        (returned,) = ops_named(context, "func.return")
        return Globals(context.facts).literal(returned.previous) is not None

    assert_only_the_first(has_literal, "%0 = «memref.get_global @g|memref.alloc()» : !A")
