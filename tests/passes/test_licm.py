import pytest
from programs import assert_all_same, optimise
from snippets import (
    ASSERT,
    PROBE,
    UNKNOWN,
    Case,
    M,
    S,
    inner,
    load,
    loop,
    parallel,
    repeat,
    runnable,
    sometimes,
    store,
    use,
    when,
)

ADD = "%v = arith.addi %x, %d {probe} : i32"
DIVIDE = "%v = arith.divsi %x, %d {probe} : i32"
READ = load("%a", mark=PROBE)
SAFE_READ = load("%s", of=S, mark=PROBE)
INIT = store("%x", "%s", of=S, mark=PROBE)
FILL = f"linalg.fill {PROBE} ins(%x : i32) outs(%s : {S})"
PEEK = load("%s", "%i", "%u", S) + "\n" + use("%u")
NEW = f"%t = memref.alloc() {PROBE} : {S}"
SCRATCH = "\n".join([store("%x", "%t", "%i", S), load("%t", "%i", of=S), use()])
FREE = f"memref.dealloc %t : {S}"
PRIVATE = f"%t = memref.alloc() : {S}\nlinalg.fill ins(%d : i32) outs(%t : {S})"
SQUARE = """linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"], probe}
    outs(%s : memref<8xi32>) {
  ^bb0(%e: i32):
    %sq = arith.muli %e, %e : i32
    linalg.yield %sq : i32
  }"""
DOUBLED = (load("%s", "%j", of=S), "%w = arith.addi %v, %v : i32", store("%w", "%s", "%j", S))
HEAVY = "%h = tensor.splat %x {probe} : tensor<64xi32>"
UPDATE = "%w = tensor.insert %d into %h[%i] : tensor<64xi32>"
BOUNDED = "%k = affine.min affine_map<(i) -> (4, i + 1)>(%i)"


def table(*body):
    """A loop over all of %s that is itself the probe."""
    return inner(*body, to="%c4") + " {probe}"


def function(name, body, signature=f"(%r: {M}) -> i32"):
    return f"func.func private @{name}{signature} {{\n%c0 = arith.constant 0 : index\n{body}\n}}"


def natural(header="", body="", way_in="cf.br ^head(%c0 : index)"):
    return f"""{way_in}
    ^head(%i: index):
      {header}
      %more = arith.cmpi slt, %i, %n : index
      cf.cond_br %more, ^body, ^end
    ^body:
      {body}
      %next = arith.addi %i, %c1 : index
      cf.br ^head(%next : index)
    ^end:"""


PURE = {
    "pure_leaves_a_nest": Case(loop(inner(ADD, use())), ""),
    "pure_leaves_a_condition": Case(loop(sometimes(ADD, use())), ""),
    "pure_leaves_a_while_body": Case(repeat(after=ADD + "\n" + use()), ""),
    "pure_leaves_a_parallel_loop": Case(parallel(ADD, use()), ""),
    "pure_leaves_a_forall": Case(f"scf.forall (%i) in (%n) {{ {ADD}\n{use()} }}", ""),
    "pure_leaves_affine_loops": Case(f"affine.parallel (%i) = (0) to (symbol(%n)) {{ affine.for %j = 0 to %m {{ {ADD}\n{use()} }} }}", ""),
    "pure_stops_at_its_operand": Case(loop(inner("%v = arith.index_cast %i {probe} : index to i32", use())), "for"),
    "varying": Case(loop("%v = arith.index_cast %i {probe} : index to i32", use()), "for", "varies"),
    "pure_region": Case(loop("%v = scf.if %p -> i32 { scf.yield %x : i32 } else { scf.yield %d : i32 } {probe}", use()), ""),
    "region_that_may_not_return": Case(loop(repeat().replace("%i", "%k") + " attributes {probe}"), "for", "may-stop"),
    "region_with_a_pinned_op": Case(loop(when(f"memref.prefetch %s[%c0], read, locality<3>, data : {S}") + PROBE), "for", "pinned"),
    "opted_out": Case(loop(ADD.replace("probe", "hoistery.skip"), "%q = arith.muli %v, %v {probe} : i32"), "for"),
    "out_of_an_unknown_region": Case(loop(f'"acme.op"() ({{ {ADD}\n"acme.end"() : () -> () }}) : () -> ()'), "for op", runs=False),
    "heavy_is_tested": Case(loop(HEAVY), "if", runs=False),
    "heavy_under_a_condition": Case(loop(sometimes(HEAVY)), "for if", "unprofitable", runs=False),
    "tensor_updated_in_an_scf_loop": Case(loop(HEAVY, UPDATE), "if", runs=False),
    "tensor_updated_in_an_affine_loop": Case(f"affine.for %i = 0 to %n {{ {HEAVY}\n{UPDATE} }}", "for", "unprofitable", runs=False),
    "heavy_in_a_while_body": Case(repeat(after=HEAVY), "", runs=False),
    "heavy_in_two_doubtful_loops": Case(loop(inner(HEAVY)), "if", runs=False),
    "trapping_tensor_in_two_doubtful_loops": Case(loop(inner("%h = tensor.splat %x[%m] {probe} : tensor<?xi32>")), "for if", "may-not-run", runs=False),
    "division_is_tested": Case(loop(DIVIDE, use()), "if"),
    "division_tests_both_loops": Case(loop(inner(DIVIDE, use())), "if if"),
    "division_tests_equal_loops_once": Case(loop(inner(DIVIDE, use(), to="%n")), "if"),
    "division_needs_no_test_inside_an_equal_loop": Case(loop("%y = arith.index_cast %i : index to i32", inner(DIVIDE.replace("%x", "%y"), use(), to="%n")), "for"),
    "division_in_a_triangle": Case(loop(inner(DIVIDE, use(), to="%i")), "for if", "may-not-run"),
    "safe_division_leaves_a_condition": Case(loop(sometimes(DIVIDE.replace("%d", "%seven"), use())), ""),
    "division_under_a_condition": Case(loop(sometimes(DIVIDE, use())), "for if", "conditional"),
    "division_after_an_assert": Case(loop(ASSERT, DIVIDE, use()), "for", "may-stop"),
    "division_before_an_assert": Case(loop(DIVIDE, ASSERT, use()), "if"),
    "division_in_a_while_body": Case(repeat(after=DIVIDE + "\n" + use()), "while", "conditional"),
    "division_in_a_while_test": Case(repeat(before=DIVIDE), "", runs=False),
    "division_in_a_loop_with_no_test": Case(f'%r = affine.parallel (%i) = (0) to (symbol(%n)) reduce ("addi") -> i32 {{ {DIVIDE}\naffine.yield %v : i32 }}', "parallel", "may-not-run"),
    "division_in_a_loop_whose_bound_may_trap": Case(f"affine.for %i = 0 to affine_map<()[n, m] -> (n floordiv m)>()[%n, %m] {{ {DIVIDE} }}", "for", "may-not-run", runs=False),
}  # fmt: skip

READS = {
    "read_is_tested": Case(loop(READ, use()), "if"),
    "read_in_bounds": Case(loop(sometimes(SAFE_READ, use())), ""),
    "read_with_an_alignment": Case(loop(sometimes(load("%s", of=S, mark="{probe, alignment = 4}"), use())), "for if", "conditional"),
    "read_before_a_view": Case(loop(sometimes(load("%w", "%less", of="memref<4xi32, strided<[1], offset: 2>>", mark=PROBE))), "for if", "conditional", f"%less = arith.constant -1 : index\n%w = memref.subview %s[2] [4] [1] : {S} to memref<4xi32, strided<[1], offset: 2>>", runs=False),
    "read_under_a_condition": Case(loop(sometimes(READ, use())), "for if", "conditional"),
    "read_of_a_freed_buffer": Case(loop(sometimes(load("%t", of=S, mark=PROBE))), "for if", "conditional", PRIVATE + "\n" + FREE, runs=False),
    "read_overwritten": Case(loop(READ, use(), store("%x", "%a", "%i")), "for", "may-be-overwritten"),
    "read_beside_other_cells": Case(loop(READ, use(), store("%x", "%a", "%i"), start="%c1"), "if"),
    "read_is_guarded": Case(loop(READ, use(), store("%x", "%b", "%i")), "if if"),
    "read_beside_an_unknown_op": Case(loop(READ, UNKNOWN), "for", "unknown-op", runs=False),
    "private_read_beside_an_unknown_op": Case(loop(load("%t", of=S, mark=PROBE), UNKNOWN), "", None, PRIVATE, runs=False),
    "workgroup_read_beside_a_barrier": Case(loop(load("%t", of="memref<8xi32, 3>", mark=PROBE), "gpu.barrier"), "for", "unknown-op", "%t = memref.alloc() : memref<8xi32, 3>", runs=False),
    "shared_read_beside_a_barrier": Case(parallel(inner(load("%t", of=S, mark=PROBE), "gpu.barrier"), store("%x", "%t", "%i", S)), "parallel for", "unknown-op", PRIVATE, runs=False),
    "read_beside_an_atomic": Case(loop(READ, f"%u = memref.atomic_rmw addi %v, %s[%c0] : (i32, {S}) -> i32"), "for", "unknown-op"),
    "read_leaves_a_parallel_loop": Case(parallel(READ, use()), "if"),
    "call_that_reads": Case(loop(f"%v = func.call @first(%a) {PROBE} : ({M}) -> i32", use()), "if", None, "", function("first", load("%r") + "\nreturn %v : i32")),
    "call_that_counts": Case(loop(f"%v = func.call @count(%a) {PROBE} : ({M}) -> i32", use()), "for", "may-be-overwritten", "", function("count", "\n".join([load("%r"), "%u = arith.addi %v, %v : i32", store("%u", "%r"), "return %u : i32"]))),
    "call_that_loops_by_its_argument": Case(loop(sometimes("func.call @spin(%m) {probe} : (index) -> ()")), "for if", "conditional", "", function("spin", "scf.for %i = %c0 to %r step %r { }\nreturn", "(%r: index)"), runs=False),
    "call_that_never_returns": Case(loop("func.call @hang(%m) {probe} : (index) -> ()"), "for", "may-stop", "", "func.func private @hang(%r: index) { cf.br ^x\n^x: cf.br ^x }", runs=False),
    "call_that_allocates": Case(loop(f"%t = func.call @make() {PROBE} : () -> {S}", SCRATCH, FREE), "for", "escapes", "", function("make", f"%t = memref.alloc() : {S}\nreturn %t : {S}", f"() -> {S}")),
}  # fmt: skip

INITS = {
    "store_is_tested": Case(loop(INIT, PEEK), "if"),
    "store_in_a_loop_that_runs": Case(loop(INIT, PEEK, to="%c4"), ""),
    "fill_leaves_a_nest": Case(loop(inner(FILL, PEEK)), "if if"),
    "table": Case(loop(table("%e = arith.index_cast %j : index to i32", store("%e", "%s", "%j", S)), PEEK), "if"),
    "fill_and_update": Case(loop(FILL, SQUARE, PEEK), "if, if"),
    "fill_that_opts_out_and_update": Case(loop(FILL.replace("probe", "hoistery.skip"), SQUARE, PEEK), "for", "may-be-overwritten"),
    "varying_fill_and_update": Case(loop("%y = arith.index_cast %i : index to i32", FILL.replace("%x", "%y"), SQUARE, PEEK), "for, for", "may-be-overwritten"),
    "partial_fill_and_update": Case(loop(INIT, SQUARE, PEEK), "for, for"),
    "update_and_fill": Case(loop(SQUARE, PEEK, FILL), "for, for"),
    "update": Case(loop(SQUARE, PEEK), "for", "may-be-overwritten"),
    "table_that_shifts": Case(loop(table("%k = arith.addi %j, %c1 : index", load("%s", "%k", of=S), store("%v", "%s", "%j", S)), PEEK), "for", "not-idempotent"),
    "table_that_is_reread": Case(loop(table(store("%x", "%s", "%j", S), load("%s", "%j", of=S), store("%v", "%s", "%j", S)), PEEK), "if"),
    "table_that_is_sometimes_set": Case(loop(table(when(store("%x", "%s", "%j", S)), *DOUBLED), PEEK), "for", "not-idempotent"),
    "table_that_is_set_under_a_mask": Case(loop(table("%k = vector.create_mask %m : vector<1xi1>", "%e = vector.broadcast %x : i32 to vector<1xi32>", f"vector.maskedstore %s[%j], %k, %e : {S}, vector<1xi1>, vector<1xi32>", *DOUBLED), PEEK), "for", "not-idempotent"),
    "table_of_many_stores": Case(loop(table(*[store("%x", "%s", "%j", S)] * 65)), "for", "over-budget"),
    "store_before_many_readers": Case(loop(INIT, *(load("%s", "%i", f"%v{k}", S) for k in range(65))), "for", "may-be-read"),
    "store_before_many_readers_that_may_overlap": Case(loop(store("%x", "%a", mark=PROBE), *(load("%b", "%i", f"%v{k}") for k in range(65))), "if if"),
    "padding_with_many_writers": Case(loop(FILL, "%e = arith.index_cast %i : index to i32", *[store("%e", "%s", "%c1", S)] * 65), "for", "may-be-overwritten"),
    "padding_that_wanders": Case(loop(FILL, store("%d", "%s", "%i", S), load("%s", of=S), use()), "for", "may-be-overwritten"),
    "write_that_is_no_init": Case(loop(f"%v = func.call @say(%x) {PROBE} : (i32) -> i32"), "for", None, "", function("say", "vector.print %r : i32\nreturn %r : i32", "(%r: i32) -> i32"), runs=False),
    "region_that_frees": Case(loop(when(FREE) + PROBE, to="%c1"), "for", "not-idempotent", PRIVATE, runs=False),
    "store_under_a_condition": Case(loop(sometimes(INIT), PEEK), "for if", "conditional"),
    "store_after_an_assert": Case(loop(ASSERT, INIT), "for", "may-stop"),
    "store_after_a_reader": Case(loop(PEEK, INIT), "for", "may-be-read"),
    "store_after_a_reader_that_may_overlap": Case(loop(load("%b", "%i"), use(), store("%x", "%a", mark=PROBE)), "if if"),
    "store_before_a_reader_that_may_overlap": Case(loop(store("%x", "%a", mark=PROBE), load("%b", "%i"), use()), "if"),
    "store_before_a_writer_that_may_overlap": Case(loop(store("%x", "%a", mark=PROBE), store("%d", "%b", "%i")), "if if"),
    "store_overwritten_somewhere": Case(loop(INIT, PEEK, store("%d", "%s", "%i", S)), "for", "may-be-overwritten"),
    "store_overwritten_sometimes": Case(loop(INIT, sometimes(store("%d", "%s", of=S)), PEEK), "for", "may-be-overwritten"),
    "padding": Case(loop(FILL, "%e = arith.index_cast %i : index to i32", store("%e", "%s", "%c1", S), PEEK), "if"),
    "padding_seen_first": Case(loop(FILL, PEEK, "%e = arith.index_cast %i : index to i32", store("%e", "%s", "%c1", S)), "for", "may-be-overwritten"),
    "padding_under_a_mask": Case(loop(FILL, "%k = vector.create_mask %i : vector<4xi1>", f"vector.maskedstore %s[%c0], %k, %splat : {S}, vector<4xi1>, vector<4xi32>", PEEK), "for", "may-be-overwritten"),
    "copy_of_a_changing_source": Case(loop(f"memref.copy %t, %s {PROBE} : {S} to {S}", PEEK, store("%x", "%t", "%i", S)) + FREE, "for", "may-be-overwritten", PRIVATE),
    "store_in_a_parallel_loop": Case(parallel(INIT), "parallel", "parallel"),
    "store_stays_with_its_thread": Case(parallel(inner(INIT)), "parallel if", "parallel"),
}  # fmt: skip

ALLOCATIONS = {
    "allocation": Case(loop(inner(NEW, SCRATCH, FREE + " ")), ""),
    "stack_allocation": Case(loop(NEW.replace("alloc", "alloca"), SCRATCH), ""),
    "stack_allocation_in_a_scope": Case(loop("memref.alloca_scope {", NEW.replace("alloc", "alloca"), SCRATCH, "}"), "for alloca_scope", "pinned"),
    "allocation_of_an_invariant_size": Case(loop(f"%t = memref.alloc(%n) {PROBE} : {M}", SCRATCH.replace(S, M), FREE.replace(S, M)), "if"),
    "allocation_of_a_bounded_size": Case(loop(BOUNDED, f"%t = memref.alloc(%k, %k) {PROBE} : memref<?x?xi32>", "linalg.fill ins(%x : i32) outs(%t : memref<?x?xi32>)", load("%t", "%i, %i", of="memref<?x?xi32>"), use(), "memref.dealloc %t : memref<?x?xi32>"), ""),
    "allocation_of_a_bounded_size_that_escapes": Case(loop(BOUNDED, f"%t = memref.alloc(%k) {PROBE} : {M}", f'"acme.op"(%t) : ({M}) -> ()'), "for", "escapes", runs=False),
    "allocation_of_any_size": Case(loop(f"%t = memref.alloc(%i) {PROBE} : {M}", FREE.replace(S, M)), "for", "varies"),
    "allocation_that_is_huge": Case(loop(NEW.replace("8x", "1000000000x")), "for", "unprofitable", runs=False),
    "allocation_that_escapes": Case(loop(NEW, f"%e = arith.select %p, %t, %s : {S}", FREE), "for", "escapes"),
    "allocation_under_a_condition": Case(loop(sometimes(NEW, SCRATCH, FREE)), "for if", "conditional"),
    "allocation_freed_under_a_condition": Case(loop(NEW, SCRATCH, when(FREE)), "for", "unsupported", runs=False),
    "allocation_freed_through_a_view": Case(loop(NEW, SCRATCH, f"%e = memref.cast %t : {S} to {M}", f"memref.dealloc %e : {M}"), "for", "unsupported"),
    "allocation_freed_by_a_call": Case(loop(NEW, SCRATCH, f"func.call @drop(%t) : ({S}) -> ()"), "for", "unsupported", "", function("drop", f"memref.dealloc %r : {S}\nreturn", f"(%r: {S})")),
    "allocation_in_a_parallel_loop": Case(parallel(NEW, SCRATCH, FREE), "parallel", "parallel"),
    "allocation_stays_with_its_thread": Case(parallel(inner(NEW, SCRATCH, FREE)), "parallel", "parallel"),
}  # fmt: skip


def unsafe(body, before="", around="for if"):
    """Under a condition, which only a safe op may leave."""
    return Case(loop(sometimes(body)), around, "conditional", before, runs=False)


POISON = "%z = ub.poison : index\n%q = ub.poison : i1"
RECAST = f"%w = memref.reinterpret_cast %a to offset: [0], sizes: [8], strides: [1] : {M} to {S}"
GLOBAL = "util.global private mutable @g : i32"
GET = "%v = util.global.load @g {probe} : i32"
SPECULATION = {
    "branch_that_may_trap": unsafe(f"%u = scf.if %p -> i32 {{ {DIVIDE.replace(PROBE, '')}\nscf.yield %v : i32 }} else {{ scf.yield %x : i32 }} {PROBE}"),
    "branch_on_poison": unsafe(f"%u = scf.if %q -> i32 {{ scf.yield %d : i32 }} else {{ scf.yield %x : i32 }} {PROBE}", POISON),
    "loop_whose_step_may_be_zero": unsafe(f"%u = scf.for %j = %c0 to %c4 step %m iter_args(%y = %x) -> i32 {{ scf.yield %d : i32 }} {PROBE}\n" + use("%u")),
    "affine_division": unsafe("%v = affine.apply affine_map<()[n, m] -> (n mod m)>()[%n, %m] {probe}"),
    "read_of_a_claimed_size": unsafe(load("%w", of=S, mark=PROBE), RECAST),
    "read_at_poison": unsafe(load("%s", "%k", of=S, mark=PROBE), POISON + "\n%k = arith.andi %z, %c3 : index"),
    "read_of_a_buffer_that_may_be_dead": unsafe(load("%w", of=S, mark=PROBE), f"%w = ub.poison : {S}"),
    "read_before_many_frees": Case(loop(sometimes(SAFE_READ)) + "\n" + "\n".join([UNKNOWN] * 9), "for if", "conditional", runs=False),
    "read_and_a_free_in_a_later_block": Case(loop(sometimes(load("%t", of=S, mark=PROBE))) + f"\ncf.br ^x\n^x:\n{FREE}", "for if", "conditional", PRIVATE, runs=False),
    "read_in_a_later_block_than_a_free": unsafe(load("%t", of=S, mark=PROBE), f"{PRIVATE}\n{FREE}\ncf.br ^x\n^x:"),
    "read_after_a_free_in_another_block": unsafe(load("%t", of=S, mark=PROBE), f"{PRIVATE}\ncf.br ^x\n^x:\n{FREE}"),
    "global": Case(loop(GET, use()), "", None, "", GLOBAL, runs=False),
    "global_that_is_set": Case(loop(GET, "%u = arith.addi %v, %x : i32", "util.global.store %u, @g : i32"), "for", "may-be-overwritten", "", GLOBAL, runs=False),
}  # fmt: skip

_DIAMOND = f"cf.cond_br %p, ^left, ^head(%c0 : index)\n^left:\n{store('%x', '%s', of=S)}\ncf.br ^head(%c0 : index)"
_OPTIONAL = "cf.cond_br %p, ^head(%c0 : index), ^end"
_SIBLING = "cf.br ^spin\n^spin:\ncf.cond_br %p, ^spin, ^head(%c0 : index)"
NATURAL = {
    "natural_pure": (natural(body=ADD + "\n" + use()), True, None),
    "natural_read": (natural(body=SAFE_READ + "\n" + use()), True, None),
    "natural_init": (natural(INIT, PEEK), True, None),
    "natural_init_in_the_body": (natural(body=INIT), False, "conditional"),
    "natural_init_in_an_optional_loop": (natural(INIT, way_in=_OPTIONAL), False, "may-not-run"),
    "natural_read_after_a_diamond": (natural(body=SAFE_READ + "\n" + use(), way_in=_DIAMOND), False, "unsupported"),
    "natural_read_that_needs_a_guard": (natural(READ, store("%v", "%b", "%i")), False, "may-overlap"),
    "natural_allocation": (natural(NEW + "\n" + FREE), False, "unsupported"),
    "natural_division_after_an_endless_loop": (natural(DIVIDE, way_in=_SIBLING), False, "may-not-run"),
    "natural_unknown_branch": (natural(ADD, way_in='"acme.br"(%c0)[^head] : (index) -> ()'), False, None),
}  # fmt: skip
CASES = PURE | READS | INITS | ALLOCATIONS | SPECULATION


@pytest.mark.parametrize("name", CASES)
def test_where_the_op_goes(name):
    CASES[name].check("licm")


@pytest.mark.parametrize("name", NATURAL)
def test_natural_loops(name):
    body, leaves, reason = NATURAL[name]
    done = Case(body, "", reason).check("licm")
    (probe,) = (op for op in done.context.program.module.walk() if "probe" in op.attributes)
    assert (probe.block is probe.block.region[0]) == leaves


def test_irreducible_control_flow_is_no_loop():
    body = f"cf.cond_br %p, ^x, ^y\n^x:\n{ADD}\ncf.cond_br %p, ^y, ^z\n^y:\ncf.br ^x\n^z:"
    assert not Case(body, "").check("licm").edits


@pytest.mark.parametrize(
    ("name", "around"),
    [
        ("pure_leaves_a_nest", ""),
        ("table", "if"),
        ("store_is_tested", "for"),
        ("read_is_guarded", "for"),
        ("division_tests_both_loops", "for for"),
    ],
)
def test_unguarded_adds_no_test_inside_a_nest(name, around):
    CASES[name]._replace(around=around).check("licm-unguarded")


def test_unguarded_adds_no_overlap_test_to_a_loop_that_runs():
    Case(loop(READ, store("%v", "%b", "%i"), to="%c4"), "for", "may-overlap").check(
        "licm-unguarded"
    )


@pytest.mark.parametrize("options", [{"guards": False}, {"level": 1}, {"max_growth": 3}])
def test_options_that_forbid_a_guard(options):
    CASES["read_is_guarded"]._replace(around="for", reason="may-overlap").check("licm", **options)


def test_promised_arguments_need_no_guard():
    CASES["read_is_guarded"]._replace(around="if").check("licm", assume_noalias_args=True)


def test_a_nest_is_versioned_once():
    body = loop(
        inner(
            READ,
            load("%a", "%c1", "%u", mark=PROBE),
            store("%v", "%b", "%i"),
            store("%u", "%b", "%j"),
        )
    )
    assert optimise(Case(body, "").source("f"), "licm").text.count("hoistery.skip") == 1


def test_a_buffer_that_has_to_stay_is_not_enlarged():
    assert "enlarge" not in CASES["allocation_of_a_bounded_size_that_escapes"].check("licm").rules


def test_a_remark_names_the_value_that_varies():
    done = Case(loop(BOUNDED, "%v = arith.addi %n, %k {probe} : index"), "for").check("licm")
    assert [r.blocker_name for r in done.remarks if r.op_name == "arith.addi"] == ["affine.min"]


@pytest.mark.parametrize(
    ("effects", "around", "reason"),
    [
        ('{ kind = "init", resource = "r", extent = "full" }, { kind = "read", resource = "r", stage = 1 }', "if", None),
        ('{ kind = "init", resource = "q", extent = "full" }, { kind = "read", resource = "r", stage = 1 }, { kind = "init", resource = "r", stage = 2 }', "for", "may-be-overwritten"),
        ('{ kind = "read" }, { kind = "init" }', "for", "unknown-op"),
    ],
)  # fmt: skip
def test_an_init_may_read_only_what_it_has_written_itself(effects, around, reason):
    declare = f'version = 1\nops."acme.op" = {{ effects = [{effects}], terminates = true }}'
    Case(loop('"acme.op"() {probe} : () -> ()'), around, reason).check("licm", declare=declare)


def test_an_emptied_loop_goes():
    assert Case(loop(inner(ADD), use("%x")), "").check("licm").depths("scf.for") == [0]


def test_a_declared_loop_is_not_run_where_it_was_not():
    declare = 'version = 1\nops."acme.*" = { effects = [], speculatable = true, regions = "loop" }'
    whole = '%v = "acme.repeat"() ({ "acme.end"() : () -> () }) {probe} : () -> i32'
    unsafe(whole + "\n" + use()).check("licm", declare=declare)


def test_live_values_are_limited():
    body = loop(ADD, "%u = arith.muli %x, %d {probe} : i32", use(), use("%u"))
    Case(body, ", for", "unprofitable").check("licm", max_live_values=1)


def test_an_op_leaves_200_loops_in_one_edit():
    body = "\n".join([ADD, READ.replace("%v", "%u"), use(iv="%i0"), use("%u", "%i0")])
    for depth in range(200):
        body = loop(body, iv=f"%i{depth}")
    done = Case(body, ", if").check("licm")
    assert (done.rules.count("pure"), done.rules.count("read")) == (1, 1)


def test_every_edit_leaves_a_whole_program():
    source = "\n".join(
        CASES[name].source(name) for name in ("read_is_guarded", "allocation_of_a_bounded_size")
    )
    total = len(optimise(source, "licm").edits)
    assert [len(optimise(source, "licm", edit_limit=k).edits) for k in range(total)] == [
        *range(total)
    ]


def test_the_results_are_the_same():
    runs = ("natural_pure", "natural_read", "natural_init", "natural_read_after_a_diamond")
    naturals = {name: Case(NATURAL[name][0], "") for name in runs}
    assert_all_same(runnable(CASES | naturals), "licm")
