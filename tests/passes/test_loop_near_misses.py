"""The least changes that must stop split, delinearize, divide, ranges, unswitch and inline."""

from loop_cases import STORE, M, X, function, loop
from near_misses import (
    BORDER,
    DECLARED,
    SKIP,
    assert_only_the_first,
    deferred,
    each,
    launched,
    makes,
    on_a_gpu,
)
from programs import optimise


def clipped(
    header="scf.for %i = %c0 to %n step %c1",
    before="",
    test="%i, %d : index",
    inside="",
    after="",
    around=str,
):
    return function(before + around(loop(f"""{inside}\n%in = arith.cmpi slt, {test}
        scf.if %in {{\nmemref.store %f, %x[%c0] : {X}\n}}\n{after}""", header)))  # fmt: skip


def narrow(of):
    before = f"%lo = arith.constant 0 : {of}\n%one = arith.constant 1 : {of}\n%hi = arith.index_cast %n : index to {of}\n%at = arith.constant 50 : {of}\n"
    return clipped(f"scf.for %i = %lo to %hi step %one : {of}", before, f"%i, %at : {of}")


REDUCE = "scf.reduce(%f : f32) {\n^bb0(%l: f32, %r: f32):\nscf.reduce.return %l : f32\n}"
NOT_SPLIT = {
    "unsigned": clipped("scf.for «|unsigned» %i = %c0 to %n step %c1"),
    "a_dynamic_step": clipped("scf.for %i = %c0 to %n step «%c2|%d»"),
    "a_huge_step": clipped("scf.for %i = %c0 to %n step %s", "%s = arith.constant «2|8192» : index\n"),
    "a_wide_counter": narrow("«i32|i128»"),
    "a_counter_of_another_width": narrow("«i32|i48»"),
    "a_parallel_reduction": clipped("«|%sum = »scf.parallel (%j, %i) = (%c0, %c0) to (%n, %n) step (%c1, %c1) «|init (%f) -> f32»", after=f"«|{REDUCE}»"),
    "a_long_body": clipped(after="«|" + STORE * 1000 + "»"),
    "on_an_accelerator": clipped(around=launched),
    "the_limit_varies": clipped(inside="%e = arith.xori %i, %d : index", test="%i, «%d|%e» : index"),
    "the_limit_is_carried": clipped("%last = scf.for %i = %c0 to %n step %c1 iter_args(%e = %d) -> index", test="%i, «%d|%e» : index", after="scf.yield %n : index"),
    "the_test_may_wrap": clipped(before="%k = arith.constant «2|1152921504606846976» : index\n", inside="%e = arith.muli %i, %k : index", test="%e, %d : index"),
    "the_test_wraps_soon": clipped(before="%k = arith.constant «2|1125899906842624» : index\n", inside="%e = arith.muli %d, %k : index", test="%i, %e : index"),
    "the_limit_is_an_inner_counter": function(loop(loop(f"""%in = arith.cmpi slt, %i, «%d|%j» : index
        scf.if %in {{\nmemref.store %f, %x[%j] : {X}\n}}""", "scf.for %j = %c0 to %n step %d"))),
    "a_window_has_an_irregular_end": function(loop(loop(f"""%e = arith.addi %i, %j : index
        %in = arith.cmpi slt, %e, %d : index
        scf.if %in {{\n{STORE}}}""", "affine.for %j = 0 to affine_map<()[n] -> («n|n floordiv 2»)>()[%n] step 8192"))),
}  # fmt: skip


@each(NOT_SPLIT)
def test_a_loop_is_not_split(case):
    assert_only_the_first(makes("interior", "split"), case)


def test_a_loop_is_not_split_at_a_value_wider_than_an_index():
    source = clipped(
        before='%w = "acme.ranged"() : () -> «i32|i64»\n',
        inside="%k = arith.index_cast %i : index to «i32|i64»",
        test="%k, %w : «i32|i64»",
    )
    assert_only_the_first(makes("interior", "split", index_bits=32), source)


def divided(by="24", trips="96", cell="%q"):
    return function(loop(f"""%q = affine.apply affine_map<(i) -> (i floordiv {by})>(%i)
        %k = arith.index_cast %q : index to i32
        %v = arith.sitofp %k : i32 to f32
        memref.store %v, %x[{cell}] : {X}""", f"affine.for %i = 0 to {trips}"))  # fmt: skip


@each(
    {
        "no_subscript": divided(cell="«%q|%i»"),
        "one_row": divided(trips="«96|24»"),
        "short_and_ragged": divided("16", "«1001|17»"),
    }
)
def test_a_division_is_not_worth_two_loops(case):
    assert_only_the_first(lambda source: optimise(source, "delinearize").rules, case)


def rows(header="scf.for %i = %c0 to %n step %c1", of="index", extra="", before="", around=str):
    return function(before + around(loop(f"""%q = arith.divsi %i, %by : {of}
        %r = arith.remsi %i, %by : {of}
        %k = arith.index_cast %q : {of} to {"i64" if of == "index" else "index"}
        memref.store %f, %x[{"%q" if of == "index" else "%k"}] : {X}\n{extra}""", header)))  # fmt: skip


def divided_by(dividend):
    return f"%q = arith.divsi {dividend}, %by : index\nmemref.store %f, %x[%q] : {X}"


BY = "%by = arith.maxsi %d, %c1 : index\n"
WIDE = "«i64|i128»"
NOT_CUT = {
    "a_long_body": rows(before=BY, extra=f"«|{STORE * 1000}»"),
    "a_wide_counter": rows(f"scf.for %i = %lo to %hi step %one : {WIDE}", WIDE, before="".join(
        f"%{name} = arith.constant {number} : {WIDE}\n" for name, number in {"lo": 0, "hi": 960, "one": 1, "by": 24}.items())),
    "on_an_accelerator": rows(before=BY, around=launched),
    "a_divisor_of_one": rows("affine.for %i = 0 to 960", before="%by = arith.constant «24|1» : index\n"),
    "a_border": function(BY + loop(divided_by("%i")) + f"«|{BORDER}»"),
    "twice_the_counter": function(BY + loop("%e = arith.addi %i, «%c1|%i» : index\n" + divided_by("%e"))),
    "an_offset_that_is_not_linear": function(loop(f"""%v = affine.load %x[(%i + symbol(%d)«| floordiv 3») floordiv 24] : {X}
        {STORE}""", "affine.for %i = 0 to 960")),
    "twice_a_bounded_counter": function("%by = arith.constant 24 : index\n" + loop("%e = arith.addi %i, «%c1|%i» : index\n" + divided_by("%e"), "affine.for %i = 0 to 960")),
    "two_ends": divided(trips="min affine_map<()[n] -> (960«|, n»)>()[%n]"),
    "a_negative_start": function("%by = arith.constant 24 : index\n" + loop(divided_by("%i"), "affine.for %i = «0|-48» to 960")),
}  # fmt: skip


@each(NOT_CUT)
def test_a_loop_is_not_cut_into_rows(case):
    assert_only_the_first(makes("rows", "delinearize"), case)


def test_a_division_with_a_huge_offset_is_not_cut_into_rows():
    body = f"""%e = arith.addi %i, %far : index
        %q = arith.divsi %e, %by : index
        memref.store %f, %x[%q] : {X}"""
    source = function(f"{BY}%far = arith.constant «3|{(1 << 62) + 9}» : index\n{loop(body)}")
    assert_only_the_first(makes("rows", "delinearize"), source)


def test_a_divisor_that_is_a_constant_is_left_to_the_code_generator():
    body = f"%q = arith.divui %i, «%d|%seven» : index\nmemref.store %f, %x[%q] : {X}"
    source = function("%seven = arith.constant 7 : index\n" + loop(body))
    assert_only_the_first(makes("multiply", "divide"), source)


def test_a_loop_that_never_runs_sets_up_no_division():
    inner = loop(
        f"%q = arith.divui %j, %d : index\nmemref.store %f, %x[%q] : {X}",
        "scf.for %j = %c0 to %n step %c1",
    )
    assert_only_the_first(
        makes("multiply", "divide"), function(loop(inner, "affine.for %i = 0 to «2|0»"))
    )


def test_an_unsigned_division_is_not_made_unsigned_again():
    source = function("%k = arith.andi %n, %c2 : index\n%q = arith.«divsi|divui» %k, %c2 : index")
    assert_only_the_first(makes("unsigned", "ranges"), source)


def test_arithmetic_on_tensors_is_left_to_others():
    of = "«vector|tensor»<4xi32>"
    body = f'%t = "acme.pure"() : () -> {of}\n%z = arith.constant dense<0> : {of}\n%r = arith.andi %t, %z : {of}'
    assert_only_the_first(makes("constant", "ranges"), function(body))


def test_a_branch_leaves_its_loop_only_if_there_is_room():
    source = function(loop(f"scf.if %p {{\n{STORE}}}"))
    assert optimise(source, "unswitch").rules == ["invariant"]
    assert optimise(source, "unswitch", max_growth=1).reasons() == ["over-budget"]


def test_a_nest_is_unswitched_only_a_few_times():
    tests = "".join(
        f"%k{k} = arith.constant {k} : index\n%p{k} = arith.cmpi eq, %d, %k{k} : index\n"
        for k in range(4)
    )
    branches = "".join(f"scf.if %p{k} {{\n{STORE}}}\n" for k in range(4))
    result = optimise(function(tests + loop(branches)), "unswitch")
    assert (result.rules, result.reasons()) == (["invariant"] * 3, ["over-budget"])


FOR_A_CPU = {
    "unswitch": ("invariant", "unswitch", function(loop(f"scf.if %p {{\n{STORE}}}"))),
    "delinearize": ("rows", "delinearize", divided()),
}


@each(FOR_A_CPU)
def test_a_kernel_keeps_its_loops(case):
    rule, passes, source = case
    assert_only_the_first(makes(rule, passes), on_a_gpu(source))


CALLEE = f"""func.func private @g(%x: {X}, %n: index, %f: f32) {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  {loop(STORE)}
  func.return
}}"""
CALL = loop(f"func.call @g(%x, %n, %f) : ({X}, index, f32) -> ()")


def test_a_test_that_fails_in_every_window_is_not_settled():
    body = f"""%end = arith.addi %i, %c2 : index
        scf.for %j = %i to %end step %c1 {{
          %first = arith.cmpi sle, %j, %i : index
          %in = arith.cmpi slt, %i, %d : index
          %both = arith.andi %first, %in : i1
          scf.if %both {{\n{STORE}}}
        }}"""
    result = optimise(function(loop(body)), "split")
    assert (result.rules, result.reasons()) == (["interior"], ["unprofitable"])


LOADED = '%by = "acme.pure"() : () -> index\n'  # It may be poison.
DIVISION = f"%q = arith.divui %i, %by : index\nmemref.store %f, %x[%q] : {X}\n"
STAYS_A_DIVISION = {
    "in_an_unknown_region": BY + loop(deferred(DIVISION)),
    "the_loop_may_stop_first": LOADED + loop(f'"acme.«pure|may_hang»"() : () -> ()\n{DIVISION}'),
    "a_body_that_cannot_be_tested_to_run": f"""«{BY}|{LOADED}»
        linalg.map outs(%m : {M}) (%old: f32) {{
          %i = linalg.index 0 : index
          {DIVISION}linalg.yield %f : f32
        }}""",
    "a_constant_vector": """%by = «vector.broadcast %d : index to|arith.constant dense<[3, 5]> :» vector<2xindex>\n"""
        + loop("%v = vector.broadcast %i : index to vector<2xindex>\n%q = arith.divui %v, %by : vector<2xindex>"),
    "the_length_varies": BY + loop("%e = arith.xori %k, %n : index\n" + loop(DIVISION, "scf.for %i = %c0 to «%n|%e» step %c1"), "affine.for %k = 0 to 1"),
}  # fmt: skip


@each(STAYS_A_DIVISION)
def test_a_division_stays(case):
    assert_only_the_first(makes("multiply", "divide"), function(case))


def test_a_divisor_that_may_be_poison_stays_where_its_loop_can_be_tested():
    def leaves_the_nest(body):
        return optimise(function(body), "divide", DECLARED).depths("math.ctlz")[0] == 0

    inner = loop(DIVISION, "scf.for %i = %c0 to «%n|%k» step %c1")
    assert_only_the_first(leaves_the_nest, LOADED + loop(inner, "scf.for %k = %c0 to %n step %c1"))


def test_vectors_are_not_compared_by_relations():
    of = "«i32|vector<4xi32>»"
    body = f'%v = "acme.pure"() : () -> {of}\n%r = arith.minsi %v, %v : {of}'
    assert_only_the_first(makes("relation", "ranges"), function(body))


BRANCH = f"scf.if %p {{\n{STORE}}}\n"
NOT_UNSWITCHED = {
    "in_an_unknown_region": loop(deferred(BRANCH)),
    "a_long_body": loop(f"{BRANCH}«|{STORE * 150}»"),
    "a_border": f"{loop(BRANCH)}«|{BORDER}»",
    "the_test_may_trap": loop(f"affine.if affine_set<()[n, d] : (n floordiv «2|d» >= 3)>()[%n, %d] {{\n{STORE}}}"),
}  # fmt: skip


@each(NOT_UNSWITCHED)
def test_a_branch_stays_in_its_loop(case):
    assert_only_the_first(makes("invariant", "unswitch"), function(case))


NOT_INLINED = {
    "on_an_accelerator": CALLEE + function(launched(CALL)),
    "in_a_kernel": f"«|gpu.module @m {{»\n{CALLEE}{function(CALL)}«|}}»",
    "defined_elsewhere": f"«{CALLEE}|func.func private @g({X}, index, f32)»\n{function(CALL)}",
    "opts_out": CALLEE.replace("f32) {", f"f32) «|attributes {SKIP}» {{") + function(CALL),
    "a_call_of_another_dialect": CALLEE + CALLEE.replace("@g", "@h").replace("func.", "util.")
        + function(CALL.replace("func.call @g", "«func.call @g|util.call @h»") + f"func.call @g(%x, %n, %f) : ({X}, index, f32) -> ()"),
}  # fmt: skip


@each(NOT_INLINED)
def test_a_call_is_not_inlined(case):
    assert_only_the_first(makes("inline", "inline"), case)


def test_a_call_is_inlined_only_if_there_is_room():
    assert not optimise(CALLEE + function(CALL), "inline", max_growth=1).rules


def test_a_call_in_an_unknown_region_is_not_inlined():
    source = CALLEE + function(f"scf.execute_region {{\n{CALL}scf.yield\n}}")
    declare = 'version = 1\nops."scf.execute_region" = { effects = [], regions = "«once|unknown»" }'
    assert_only_the_first(lambda text: optimise(source, "inline", text).rules, declare)


def test_nothing_is_folded_in_a_branch_that_has_gone():
    body = f"""%never = arith.constant false
        scf.if %never {{
          %k = arith.andi %n, %c0 : index
          memref.store %f, %x[%k] : {X}
        }}"""
    assert optimise(function(body), "ranges").rules == ["branch"]


REDECLARED = {
    "split": ("interior", "split", "scf.for", clipped()),
    "forward": ("carry", "forward", "scf.for", function(loop(f"""%next = arith.addi %i, %c1 : index
        %v = memref.load %x[%i] : {X}
        memref.store %v, %x[%next] : {X}"""))),
    "unswitch": ("invariant", "unswitch", "scf.if", function(loop(BRANCH))),
    "delinearize": ("rows", "delinearize", "scf.for", rows(before=BY)),
    "its_division": ("rows", "delinearize", "affine.apply", divided()),
}  # fmt: skip


@each(REDECLARED)
def test_an_op_that_is_declared_unknown_is_left_alone(case):
    rule, passes, name, source = case
    declare = f'version = 1\n«|ops."{name}" = {{}}»'
    assert_only_the_first(lambda text: rule in optimise(source, passes, text).rules, declare)


def test_an_affine_test_stays_in_the_front_of_a_split_loop():
    branch = f"affine.if affine_set<(i) : (i - 5 >= 0)>(%i) {{\n{STORE}}}"
    result = optimise(function(loop(branch, "affine.for %i = 0 to %n")), "split")
    assert result.rules == ["interior"]
    assert result.count("scf.if", "affine.if") >= 1
