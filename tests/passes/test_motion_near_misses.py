"""The least changes that must stop an op from leaving its loop, or from running early."""

from near_misses import DECLARED, assert_only_the_first, each, makes
from programs import optimise, region
from snippets import PROBE, Case, M, S, inner, load, loop, probed, store, use

from hoistery.analysis.poison import known_not_poison
from hoistery.legality import asking
from hoistery.legality.lengths import runs_at_least
from hoistery.legality.speculation import known_safe_at

FILL = f"linalg.fill {PROBE} ins(%x : i32) outs(%a : {M})"
INITS = {
    "only_reads": f"«{FILL}|{load('%a', mark=PROBE)}»",
    "may_read_what_it_writes": f"linalg.copy {PROBE} ins(«%o|%b» : {M}) outs(%a : {M})",
}


@each(INITS)
def test_it_is_no_init(case):
    def is_init(body):
        facts, probe, _ = probed(body)
        return asking.is_init(probe, facts)

    assert_only_the_first(is_init, case)


CANNOT_LEAVE = {
    "varies": loop(f"%v = arith.addi %n, «%n|%i» {PROBE} : index"),
    "is_freed": loop(f"%t = memref.alloc() {PROBE} : {S}", f"«|memref.dealloc %t : {S}»", to="%c4"),
    "needs_a_guard": loop(load("%a", mark=PROBE), store("%v", "«%o|%b»", "%i"), to="%c4"),
    "may_not_run": loop(load("%a", mark=PROBE), to="«%c4|%n»"),
}


@each(CANNOT_LEAVE)
def test_it_cannot_leave_without_a_test(case):
    def may_leave(body):
        facts, probe, around = probed(body)
        return asking.may_leave(probe, around, facts, with_tests=False)

    assert_only_the_first(may_leave, case)


PLACE = loop()
POISON = "%poison = arith.addi %n, %m overflow<nsw> : index\n"
READ = load("%t", of=S, mark=PROBE)
FREE = f"memref.dealloc %t : {S}\n"
T = f"%t = memref.alloc() : {S}\n"
UNSAFE = {
    "its_body_may_trap": f"{PLACE} scf.if %p {{\n %q = arith.divui %x, «%seven|%d» : i32\n}} {PROBE}",
    "may_hang": f'{PLACE} "acme.«pure|may_hang»"() {PROBE} : () -> ()',
    "may_stop_on_a_step": f"{PLACE} scf.for %j = %c0 to %n step «%c1|%m» {{\n}} {PROBE}",
    "a_loop_without_a_counter": f"""{PLACE} «scf.for %j = %c0 to %n step %c1 {{|scf.while : () -> () {{
        scf.condition(%p)
      }} do {{»
        scf.yield
      }} «|attributes» {PROBE}""",
    "branches_on_poison": f"{POISON}%test = arith.cmpi eq, «%n|%poison», %c0 : index\n{PLACE} scf.if %test {{\n}} {PROBE}",
    "an_affine_divisor": f"{PLACE} %q = affine.apply affine_map<()[a, b] -> (a floordiv b)>()[%n, «%c4|%m»] {PROBE}",
    "a_reinterpreted_size": f"""%t = «memref.cast %s : {S} to {S}|memref.reinterpret_cast %a to offset: [0], sizes: [8], strides: [1] : {M} to {S}»
        {PLACE}{READ}""",
    "a_subscript_may_be_poison": f"""{POISON}%k = arith.remui «%n|%poison», %c8 : index
        {PLACE}{load("%s", "%k", of=S, mark=PROBE)}""",
    "a_buffer_from_elsewhere": f'%t = «memref.alloc() :|"acme.pure"() : () ->» {S}\n{PLACE}{READ}',
    "freed_before": f"{T}«|{FREE}»{PLACE}{READ}\n«{FREE}|»",
    "freed_in_another_block": f"{T}«|cf.br ^free\n^free:\n{FREE}cf.br ^next\n^next:»\n{PLACE}{READ}",
    "perhaps_freed_in_another_block": f"{T}{PLACE}{READ}\n«|cf.br ^free\n^free:»\n{FREE}",
    "asked_in_another_block": f"{T}«|{FREE}cf.br ^next\n^next:»\n{PLACE}{READ}",
    "too_many_frees_to_look_at": f"{T}{PLACE}{READ}\n«|" + f"scf.if %p {{\n{FREE}}}\n" * 9 + "»",
    "an_assertion": f'{PLACE} «%q = arith.xori %p, %p {PROBE} : i1|cf.assert %p, "no" {PROBE}»',
}  # fmt: skip


@each(UNSAFE)
def test_it_is_not_safe_to_speculate(case):
    def is_safe(body):
        facts, probe, place = probed(body)
        return known_safe_at(probe, place, facts)

    assert_only_the_first(is_safe, case)


def length_test(body):
    facts, probe, _ = probed(body)
    return runs_at_least(facts.describe(probe).loop.counters[0], 4, facts)


def counting(of, sign=""):
    return f"""%end = arith.index_cast %n : index to {of}
        %one = arith.constant 1 : {of}
        scf.for {sign} %i = %one to %end step %one : {of} {{\n}} {PROBE}"""


@each({"unsigned": counting("i32", "«|unsigned»"), "wide": counting("«i64|i128»")})
def test_the_length_of_a_loop_cannot_be_tested(case):
    assert_only_the_first(length_test, case)


def test_a_bound_that_may_be_negative_is_tested_as_well_as_the_length():
    body = f"%size = memref.dim %a, %c0 : {M}\n{loop(to='«%size|%n»')} {PROBE}"
    assert_only_the_first(lambda text: len(length_test(text).guards) == 1, body)


INIT = f"linalg.fill {PROBE} ins(%x : i32) outs(%s : {S})\n{load('%s', of=S)}\n{use()}"
ALLOCATION = f"%t = memref.alloc() {PROBE} : {S}\n" + f'"acme.write"(%t) : ({S}) -> ()'
INNER = "«scf.for %j = %c0 to %c4 step %c1|scf.parallel (%j) = (%c0) to (%c4) step (%c1)»"
STOPPED_INSIDE = {
    "an_init_in_a_parallel_loop": ("init", region(INNER, INIT)),
    "an_allocation_in_a_branch": ("allocation", inner("«|scf.if %p {»", ALLOCATION, "«|}»", to="%c4")),
}  # fmt: skip


@each(STOPPED_INSIDE)
def test_what_cannot_leave_the_inner_loop_does_not_leave_the_outer(case):
    rule, body = case
    assert_only_the_first(makes(rule, "licm"), Case(loop(body, to="%c4"), "").source("f"))


def test_a_free_is_not_reported_as_staying_in_its_loop():
    body = loop(f'"acme.«write|release»"(%a) : ({M}) -> ()')
    assert_only_the_first(
        lambda text: optimise(text, "licm", DECLARED).reasons(), Case(body, "").source("f")
    )


STAYS = {
    "a_cheap_read_of_what_changes": ("read", f"""%v = "acme.peek"(%s) : ({S}) -> i32
        {use()}\n«|{store("%x", "%s", "%i", of=S)}»"""),
    "an_allocation_that_may_hang": ("allocation", f"""%t = "acme.«alloc|alloc_or_hang»"() : () -> {S}
        "acme.write"(%t) : ({S}) -> ()"""),
}  # fmt: skip


@each(STAYS)
def test_a_declared_op_stays_in_its_loop(case):
    rule, body = case
    assert_only_the_first(makes(rule, "licm"), Case(loop(body, to="%c4"), "").source("f"))


def test_an_empty_tensor_leaves_as_a_pure_op():
    source = Case(loop("%t = tensor.empty() : tensor<4xi32>"), "").source("f")
    assert optimise(source, "licm").rules[0] == "pure"


MAY_BE_POISON = {
    "exact": "arith.shrui %x, %seven «|exact» : i32",
    "a_shift_that_may_overflow": "arith.shli %x, %seven «|overflow<nsw>» : i32",
    "promised_not_negative": "arith.extui %p «|{nonNeg}» : i1 to i32",
}  # fmt: skip


@each(MAY_BE_POISON)
def test_a_flag_may_make_poison(case):
    def is_defined(body):
        facts, probe, _ = probed(body)
        return known_not_poison(probe.result, facts)

    assert_only_the_first(is_defined, f"%u = {case}\n%v = arith.addi %u, %x {PROBE} : i32")


def test_only_a_value_that_a_branch_has_tested_is_known_to_be_defined():
    def is_defined(body):
        facts, probe, _ = probed(body)
        return known_not_poison(probe.operands[0], facts, probe)

    body = f"""%u = "acme.pure"() : () -> i1
        scf.if «%u|%p» {{\n%v = arith.xori %u, %p {PROBE} : i1\n}}"""
    assert_only_the_first(is_defined, body)
