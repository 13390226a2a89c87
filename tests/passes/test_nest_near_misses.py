"""The least changes that must stop a nest from being read, rearranged, fused or cut."""

import re

import pytest
from near_misses import DECLARED, SKIP, assert_only_the_first, each, makes
from nests import nest
from programs import context_of, optimise

from hoistery.analysis.nest_reading import NotANestError, is_root, read_nest
from hoistery.analysis.nests import band, refs, statements
from hoistery.legality.schedules import Rearrangement, assumptions, can_vectorise, may_rearrange
from hoistery.rewrite import schedules
from hoistery.rewrite.fusion import fusions, shrunk
from hoistery.rewrite.packing import packed

X, M = "memref<?xf32>", "memref<?x?xf32>"


def function(body):
    return f"""func.func @f(%x: {X}, %m: {M}, %n: index, %d: index, %f: f32, %p: i1) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c2 = arith.constant 2 : index
      {body}
      return
    }}"""


def loop(body, header="scf.for %i = %c0 to %n step %c1"):
    return f"{header} {{\n{body}\n}}\n"


def read(source):
    """The facts, and the tree of the loops at the top of the function."""
    context = context_of(source, DECLARED)
    facts, (top,) = context.facts, context.program.module.body.ops
    return facts, read_nest([op for op in top.body.ops if op.regions and is_root(op, facts)], facts)


def is_nest(body):
    try:
        return read(function(body))
    except NotANestError:
        return None


def branch(body, value="%f", of="f32", other="%f"):
    return f"%v = scf.if %p -> {of} {{\n{body}\nscf.yield {value} : {of}\n}} else {{\nscf.yield {other} : {of}\n}}\n"


STORE = f"memref.store %f, %x[%i] : {X}\n"
LOAD = f"%w = memref.load %x[%i] : {X}\n"
SCRATCH = "memref<4xf32«|, 1»>"
STRIDED = "memref<4x4xf32, strided<[«4|0», 1]>>"
NO_NEST = {
    "a_store_of_buffers": f"%t = memref.alloc(%n) : memref<?x«f32|{X}»>\n" + loop(f"memref.store «%f|%x», %t[%i] : memref<?x«f32|{X}»>"),
    "scratch_on_a_device": loop(f"%t = memref.alloca() : memref<4xf32«|, #gpu.address_space<private>»>\n{STORE}"),
    "opts_out": loop(f"memref.store %f, %x[%i] «|{SKIP}» : {X}"),
    "may_hang": loop(f'%v = "acme.«pure|may_hang»"(%f) : (f32) -> f32\n{STORE}'),
    "convergent": loop(f'%v = "acme.«pure|together»"(%f) : (f32) -> f32\n{STORE}'),
    "another_region": loop(f'%v = "acme.«pure|once»"() «|({{ "acme.yield"() : () -> () }})» : () -> f32\n{STORE}'),
    "a_vector": loop(f"%v = «arith.negf %f : f32|vector.broadcast %f : f32 to vector<2xf32>»\n{STORE}"),
    "another_effect": loop(f'%v = "acme.«pure|mode»"(%f) : (f32) -> f32\n{STORE}'),
    "frees_an_argument": loop(f"%t = memref.alloc(%n) : {X}\n{STORE}memref.dealloc «%t|%x» : {X}"),
    "a_store_in_a_branch": loop(LOAD + branch(f"«%u = memref.load|memref.store %f,» %x[%i] : {X}")),
    "a_new_load_in_a_branch": loop(LOAD + branch(f"%u = memref.load %x[«%i|%d»] : {X}")),
    "a_trap_in_a_branch": loop(branch('%u = "acme.«free|free_trap»"(%f) : (f32) -> f32')),
    "an_allocation_in_a_branch": loop(branch("«|%u = memref.alloca() : memref<f32>»")),
    "costly_work_in_a_branch": loop(branch("%u = «arith.negf|math.exp» %f : f32")),
    "a_branch_gives_a_buffer": loop(branch("", "«%f|%x»", f"«f32|{X}»", "«%f|%x»")),
    "an_affine_branch": loop("«scf.if %p|affine.if affine_set<()[n] : (n >= 3)>()[%n]» {\n}"),
    "a_bound_is_not_linear": loop(f"%e = «arith.addi %i, %n|arith.xori %i, %n» : index\n{loop(STORE, 'scf.for %j = %c0 to %e step %c1')}"),
    "a_dynamic_step": loop(STORE, "scf.for %i = %c0 to %n step «%c2|%d»"),
    "unsigned": loop(STORE, "scf.for «|unsigned» %i = %c0 to %n step %c1"),
    "a_narrow_counter": "%k = arith.constant 1 : «index|i8»\n" + loop("", "scf.for %i = %k to %k step %k «|: i8»"),
    "a_step_from_two_bounds": loop(STORE, "affine.for %i = max affine_map<()[d] -> (d, 1)>()[%d] to %n step «1|2»"),
    "carries_a_buffer": loop(f"scf.yield %s : «f32|{X}»", f"%r = scf.for %i = %c0 to %n step %c1 iter_args(%s = «%f|%x») -> «f32|{X}»"),
    "scratch_escapes": loop(f'%t = memref.alloc() : memref<4xf32>\n«|%k = memref.extract_aligned_pointer_as_index %t : memref<4xf32> -> index»\n{STORE}'),
    "scratch_of_vectors": loop(f"%t = memref.alloca() : memref<4x«f32|vector<2xf32>»>\n{STORE}"),
    "scratch_is_kept": loop(f'%t = memref.alloc() : memref<4xf32>\n«|%k = "acme.keep"(%t) : (memref<4xf32>) -> f32»\n{STORE}'),
    "scratch_in_another_space": loop(f"%t = memref.alloca() : {SCRATCH}\n{STORE}"),
    "scratch_of_varying_size": loop(f"%t = memref.alloc(«%n|%i») : {X}\n{STORE}"),
    "cells_repeat": f'%v = "acme.pure"() : () -> {STRIDED}\n' + loop(f"memref.store %f, %v[%i, %i] : {STRIDED}"),
    "cells_hold_vectors": "%t = memref.alloc() : memref<4x«f32|vector<2xf32>»>\n" + loop("%v = memref.load %t[%i] : memref<4x«f32|vector<2xf32>»>"),
    "a_view_made_inside": f'«%v = "acme.within"(%x) : ({X}) -> {X}|»\n'
        + loop(f'«|%v = "acme.within"(%x) : ({X}) -> {X}»\nmemref.store %f, %v[%i] : {X}'),
    "too_deep": "«|" + "".join(f"scf.for %j{k} = %c0 to %n step %c1 {{\n" for k in range(9)) + f"»{loop(STORE)}«|{'}' * 9}»",
    "too_long": loop(f"{STORE}«|{STORE * 600}»"),
    "pinned": loop(f'%v = "acme.«pure|pinned»"(%f) : (f32) -> f32\n{STORE}'),
    "the_size_of_a_view_made_inside": loop(f"""%v = "acme.within"(%x) : ({X}) -> {X}
        %k = memref.dim «%x|%v», %c0 : {X}
        memref.store %f, %x[%k] : {X}"""),
}  # fmt: skip


@each(NO_NEST)
def test_it_is_no_nest(case):
    assert_only_the_first(is_nest, case)


def tree(code):
    return read(nest("f", code))[1].nodes


VARIABLES = {
    "read_afterwards": "for i in range(n):\n  s = x[i]\n  y[i] = s\n«|y[0] = s»",
    "read_before_it_is_set_again": "for i in range(n):\n  s = x[i]\n  y[i] = s\n«s = 1|»\ny[0] = s\ns = 2",
    "set_only_before": "«|s = 1»\nfor i in range(n):\n  s = x[i]\n  y[i] = s\n«s = 1|»\ny[0] = s",
    "read_by_another_op": """for i in range(n):\n  s = x[i]\n  y[i] = s\n«|'"acme.read"(%s) : (memref<f32>) -> ()'»""",
    "carried": "for i in range(n):\n  «s = x[i]|»\n  y[i] = s\n  s = y[i]",
}


@each(VARIABLES)
def test_a_variable_is_not_private_to_an_iteration(case):
    def is_local(code):
        return all(ref.subscripts or not ref.array.frame for ref, _ in refs(tree(code)))

    assert_only_the_first(is_local, case)


def test_a_load_is_not_repeated_after_a_store_to_its_buffer():
    def is_repeated(body):
        return all(ref.array.frame for ref, _ in refs(read(function(body))[1].nodes))

    inner = loop(
        f"memref.store %w, %m[%i, %j] : {M}\n«|{STORE}»", "scf.for %j = %c0 to %n step %c1"
    )
    assert_only_the_first(is_repeated, loop(LOAD + inner))


NO_LANES = {
    "an_op_without_vectors": loop(f'{LOAD}%v = «arith.negf %w : f32|"acme.pure"(%w) : (f32) -> f32»\nmemref.store %v, %x[%i] : {X}'),
    "packed_elements": "%t = memref.alloc(%n) : memref<?x«i8|i4»>\n%k = arith.constant 1 : «i8|i4»\n" + loop("memref.store %k, %t[%i] : memref<?x«i8|i4»>"),
    "a_computed_address": loop(f"%k = arith.«addi|xori» %i, %d : index\nmemref.store %f, %x[%k] : {X}"),
    "an_index_that_is_not_linear": loop(f"""%k = affine.apply affine_map<(i) -> («i * 2|i floordiv 2»)>(%i)
        %e = arith.index_cast %k : index to i32
        %v = arith.sitofp %e : i32 to f32
        memref.store %v, %x[%i] : {X}"""),
}  # fmt: skip


@each(NO_LANES)
def test_it_has_no_form_for_vectors(case):
    def has_lanes(body):
        ((statement, (around,)),) = statements(read(function(body))[1].nodes)
        return can_vectorise(statement, around.var)

    assert_only_the_first(has_lanes, case)


@pytest.mark.parametrize("bound", ["arith.minsi", "arith.maxsi"])
def test_a_bound_that_is_limited_on_one_side_only_is_tested(bound):
    def needs_no_guard(body):
        facts, found = read(function(body))
        return not assumptions(found, facts).guards

    start = f"%small = arith.index_cast %p : i1 to index\n%s = {bound} «%small|%d», %c1 : index\n"
    assert_only_the_first(needs_no_guard, start + loop(STORE, "scf.for %i = %s to %n step %c1"))


def test_too_many_accesses_are_not_compared():
    def is_allowed(code):
        nodes = tree(code)
        return may_rearrange(Rearrangement((), nodes, nodes))

    assert_only_the_first(
        is_allowed, "for i in range(n):\n  x[i] = 1\n«|" + "  x[i] = 1\n" * 45 + "»"
    )


def loops(body, *ranges):
    heads = "".join(f"{' ' * k}for {'ijkl'[k]} in range({r}):\n" for k, r in enumerate(ranges))
    return heads + "".join(f"{' ' * len(ranges)}{line}\n" for line in body.split("; "))


def interchanged(code):
    (outer,) = tree(code)
    return schedules.permuted(outer, [each.var for each in band(outer)][::-1], ())


def tiled(code):
    (outer,) = tree(code)
    return schedules.tiled(outer, {each.var: 8 for each in band(outer)}, ())


ALLOCATE = "'%k = memref.alloca() : memref<f32>'"
NO_BAND = {
    "a_triangle": loops("A[i, j] = 1", "n", "«n|i»"),
    "scratch_of_the_outer_loop": f"""«{ALLOCATE}|»\nfor i in range(n):
      «|{ALLOCATE}»
      for j in range(n):
        '%old = memref.load %k[] : memref<f32>'
        'memref.store %old, %A[%i, %j] : {M}'
        A[j, i] = 1""",
}


@each(NO_BAND)
@pytest.mark.parametrize("rearranged", [interchanged, tiled])
def test_the_loops_of_a_band_keep_their_order(rearranged, case):
    assert_only_the_first(rearranged, case)


def test_a_loop_is_not_cut_between_the_uses_of_a_variable():
    code = "for i in range(n):\n «x[i]|s» = 1\n for j in range(n):\n  A[i, j] = «x[i]|s»"
    assert_only_the_first(lambda text: schedules.cut(tree(text)[0], 1, ()), code)


TWO = "for i in range(n):\n for j in range({}):\n  A[i, j] = 1\n for j in range({}):\n  B[i, j] = 1"
NO_LOCKSTEP = {
    "a_deeper_bound_varies": loops("A[j, k] = 1", "n", "i", "«n|i»"),
    "a_bound_shrinks": loops("A[i, j] = 1", "n", "«n + i|n - i»"),
    "two_starts_vary": TWO.format("i, n", "«n|i, n»"),
    "a_start_shrinks": loops("A[i, j] = 1", "n", "«i|n - i», n"),
}


@each(NO_LOCKSTEP)
def test_iterations_do_not_run_side_by_side(case):
    assert_only_the_first(
        lambda code: schedules.in_lockstep(tree(code)[0], [4], "unrolled", ()), case
    )


@pytest.mark.parametrize(
    "bounds",
    [
        "max affine_map<(i)[d] -> (i«|, d»)>(%i)[%d] to %n",
        "0 to min affine_map<(i)[d] -> (i«|, d»)>(%i)[%d]",
        "0 to affine_map<(i) -> («i|i mod 5»)>(%i)",
    ],
)
def test_iterations_do_not_run_side_by_side_over_an_irregular_loop(bounds):
    def in_lockstep(body):
        return schedules.in_lockstep(read(function(body))[1].nodes[0], [4], "unrolled", ())

    inner = loop(f"memref.store %f, %m[%i, %j] : {M}", f"affine.for %j = {bounds}")
    assert_only_the_first(in_lockstep, loop(inner, "affine.for %i = 0 to %n"))


PRODUCT = "C[i, j] += B[j, k]"
NOT_PACKED = {
    "it_is_written": loops("«C|B»[i, j] += B[j, k]", "n", "n", "n"),
    "it_is_read_once": loops("C[i, j] += B[j«|+ i», k]", "n", "n", "n"),
    "every_loop_moves_it": loops("«C[k, j]|C[i, j]» = B[j, i]", "n", "n", "«n|1»"),
    "two_variables_in_a_subscript": loops("C[i, j] += B[j, k«| + j»]", "n", "n", "n"),
    "a_held_loop_widens_and_narrows": loops(PRODUCT, "n", "i", "«i|i, n»"),
    "a_held_loop_depends_on_another": loops("C[i, j] += B[j, i]", "n", "n", "«n|i»"),
    "a_held_loop_bounds_another": loops(PRODUCT, "n", "n", "n", "«n|i»"),
}


@each(NOT_PACKED)
def test_an_operand_is_not_packed(case):
    def is_packed(code):
        (outer,) = tree(code)
        return packed(outer, band(outer)[1].var)

    assert_only_the_first(is_packed, case)


@pytest.mark.parametrize(
    "end", ["min affine_map<(i)[n] -> (n«|, 9»)>", "affine_map<(i)[n] -> («i|i mod 5»)>"]
)
def test_an_operand_is_not_packed_in_an_irregular_loop(end):
    def is_packed(body):
        (outer,) = read(function(body))[1].nodes
        return packed(outer, band(outer)[1].var)

    body = f"%v = memref.load %m[%j, %k] : {M}\nmemref.store %v, %x[%i] : {X}"
    for header in (f"%k = 0 to {end}(%i)[%n]", "%j = 0 to %n", "%i = 0 to %n"):
        body = loop(body, f"affine.for {header}")
    assert_only_the_first(is_packed, body)


def pair(first, second, cell="%i"):
    return loop(STORE, f"affine.for %i = {first}") + loop(
        f"memref.store %f, %x[{cell}] : {X}", f"affine.for %i = {second}"
    )


NOT_JOINED = {
    "another_start": pair("0 to %n", "«0|1» to %n"),
    "two_ends": pair("0 to %n", "0 to min affine_map<()[d] -> (d«|, 9»)>()[%d]"),
    "ends_that_differ": pair("0 to 8", "0 to «8|9»"),
    "two_ends_first": pair("0 to min affine_map<()[d] -> (d«|, 9»)>()[%d]", "0 to %n"),
}


@each(NOT_JOINED)
def test_loops_over_different_ranges_are_not_joined(case):
    assert_only_the_first(lambda body: fusions(*read(function(body))[1].nodes), case)


NOT_SHRUNK = {
    "read_first": loops("«T[i, j] = 1|»; A[i, j] = T[i, j]; T[i, j] = 2", "n", "n"),
    "a_row": loops("T[i, j] = 1; A[i, j] = T[i, «j|0»]", "n", "n"),
    "another_row": loops("T[i, j] = 1; A[i, j] = T[«i|0», j]", "n", "n"),
    "one_cell_for_all": loops("t[«i|0»] = 1; A[i, i] = t[«i|0»]", "n"),
}


@each(NOT_SHRUNK)
def test_a_temporary_that_may_hold_older_values_keeps_its_size(case):
    def is_shrunk(code):
        (outer,) = tree(code)
        (array,) = {r.array for r, _ in refs([outer]) if r.array.base.op}
        return shrunk(outer, array, is_fresh=False) is not outer

    assert_only_the_first(is_shrunk, case)


CHAIN = nest("f", loops("T[i, j] = A[i, j]", "n", "n") + loops("B[i, j] = T[i, j]", "n", "n"))


def test_a_nest_that_opts_out_is_not_fused():
    assert_only_the_first(
        makes("fuse", "simplify,fuse"), CHAIN.replace("}\n}", f"}}\n}} «|{SKIP}»", 1)
    )


def test_fusion_needs_room():
    assert optimise(CHAIN, "simplify,fuse", max_growth=1).reasons() == ["over-budget"]


def test_fusion_names_the_dependence_that_stops_it():
    code = loops("T[i, j] = A[i, j]", "n", "n") + loops("B[i, j] = T[j, i]", "n", "n")
    assert optimise(nest("f", code), "simplify,fuse").reasons() == ["dependence"]


def test_nests_that_walk_nothing_in_step_are_not_fused():
    code = loops("B[i, j] = A[i, j]", "n", "n") + loops("C[i, j] = A[«i, j|j, i»]", "n", "n")
    assert_only_the_first(lambda text: makes("fuse", "simplify,fuse")(nest("f", text)), code)


def test_a_small_nest_is_not_reordered():
    source = re.sub(
        r"memref\.dim.*", "arith.constant 2 : index", nest("f", loops(PRODUCT, "n", "n", "n"))
    )
    remark = optimise(source, "reorder").remarks[0]
    assert "too small" in str(remark)


def clipped(
    header="scf.for %i = %c0 to %n step %c1", before="", test="%i, %d : index", inside="", after=""
):
    return function(before + loop(f"""{inside}\n%in = arith.cmpi slt, {test}
        scf.if %in {{\nmemref.store %f, %x[%c0] : {X}\n}}\n{after}""", header))  # fmt: skip


def narrow(of):
    before = f"%lo = arith.constant 0 : {of}\n%one = arith.constant 1 : {of}\n%hi = arith.index_cast %n : index to {of}\n%at = arith.constant 50 : {of}\n"
    return clipped(f"scf.for %i = %lo to %hi step %one : {of}", before, f"%i, %at : {of}")


LAUNCH = "gpu.launch blocks(%b0, %b1, %b2) in (%g0 = %c1, %g1 = %c1, %g2 = %c1) threads(%t0, %t1, %t2) in (%s0 = %c1, %s1 = %c1, %s2 = %c1)"
REDUCE = "scf.reduce(%f : f32) {\n^bb0(%l: f32, %r: f32):\nscf.reduce.return %l : f32\n}"
NOT_SPLIT = {
    "unsigned": clipped("scf.for «|unsigned» %i = %c0 to %n step %c1"),
    "a_dynamic_step": clipped("scf.for %i = %c0 to %n step «%c2|%d»"),
    "a_huge_step": clipped("scf.for %i = %c0 to %n step %s", "%s = arith.constant «2|8192» : index\n"),
    "a_wide_counter": narrow("«i32|i128»"),
    "a_counter_of_another_width": narrow("«i32|i48»"),
    "a_parallel_reduction": clipped("«|%sum = »scf.parallel (%j, %i) = (%c0, %c0) to (%n, %n) step (%c1, %c1) «|init (%f) -> f32»", after=f"«|{REDUCE}»"),
    "a_long_body": clipped(after="«|" + STORE * 1000 + "»"),
    "on_an_accelerator": clipped(before=f"«scf.execute_region|{LAUNCH}» {{\n").replace("return", "«scf.yield|gpu.terminator»\n}\nreturn"),
    "the_limit_varies": clipped(inside="%e = arith.xori %i, %d : index", test="%i, «%d|%e» : index"),
    "the_limit_is_carried": clipped("%last = scf.for %i = %c0 to %n step %c1 iter_args(%e = %d) -> index", test="%i, «%d|%e» : index", after="scf.yield %n : index"),
    "the_test_may_wrap": clipped(before="%k = arith.constant «2|1152921504606846976» : index\n", inside="%e = arith.muli %i, %k : index", test="%e, %d : index"),
    "the_test_wraps_soon": clipped(before="%k = arith.constant «2|1125899906842624» : index\n", inside="%e = arith.muli %d, %k : index", test="%i, %e : index"),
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


def test_a_divisor_that_is_a_constant_is_left_to_the_code_generator():
    body = f"%q = arith.divui %i, «%d|%seven» : index\nmemref.store %f, %x[%q] : {X}"
    source = function("%seven = arith.constant 7 : index\n" + loop(body))
    assert_only_the_first(makes("multiply", "divide"), source)


def test_a_branch_leaves_its_loop_only_if_there_is_room():
    source = function(loop(f"scf.if %p {{\n{STORE}}}"))
    assert optimise(source, "unswitch").rules == ["invariant"]
    assert optimise(source, "unswitch", max_growth=1).reasons() == ["over-budget"]


def contraction(of):
    return function(f"""%t = "acme.pure"() : () -> {of}
        %r = linalg.matmul ins(%t, %t : {of}, {of}) outs(%t : {of}) -> {of}""")  # fmt: skip


@each({"complex": "tensor<64x64x«f32|complex<f32>»>", "encoded": 'tensor<64x64xf32«|, "packed"»>'})
def test_a_contraction_stays_on_tensors(case):
    assert_only_the_first(makes("to-buffers", "to-buffers"), contraction(case))


def rows(header="scf.for %i = %c0 to %n step %c1", of="index", extra="", before=""):
    return function(before + loop(f"""%q = arith.divsi %i, %by : {of}
        %r = arith.remsi %i, %by : {of}
        %k = arith.index_cast %q : {of} to {"i64" if of == "index" else "index"}
        memref.store %f, %x[{"%q" if of == "index" else "%k"}] : {X}\n{extra}""", header))  # fmt: skip


BY = "%by = arith.maxsi %d, %c1 : index\n"
WIDE = "«i64|i128»"
NOT_CUT = {
    "a_long_body": rows(before=BY, extra=f"«|{STORE * 1000}»"),
    "a_wide_counter": rows(f"scf.for %i = %lo to %hi step %one : {WIDE}", WIDE, before="".join(
        f"%{name} = arith.constant {number} : {WIDE}\n" for name, number in {"lo": 0, "hi": 960, "one": 1, "by": 24}.items())),
    "on_an_accelerator": rows(before=f"{BY}«scf.execute_region|{LAUNCH}» {{\n").replace("return", "«scf.yield|gpu.terminator»\n}\nreturn"),
    "a_divisor_of_one": rows("affine.for %i = 0 to 960", before="%by = arith.constant «24|1» : index\n"),
}  # fmt: skip


@each(NOT_CUT)
def test_a_loop_is_not_cut_into_rows(case):
    assert_only_the_first(makes("rows", "delinearize"), case)


def test_an_unsigned_division_is_not_made_unsigned_again():
    source = function("%k = arith.andi %n, %c2 : index\n%q = arith.«divsi|divui» %k, %c2 : index")
    assert_only_the_first(makes("unsigned", "ranges"), source)


def test_arithmetic_on_tensors_is_left_to_others():
    of = "«vector|tensor»<4xi32>"
    body = f'%t = "acme.pure"() : () -> {of}\n%z = arith.constant dense<0> : {of}\n%r = arith.andi %t, %z : {of}'
    assert_only_the_first(makes("constant", "ranges"), function(body))


def test_a_nest_is_unswitched_only_a_few_times():
    tests = "".join(
        f"%k{k} = arith.constant {k} : index\n%p{k} = arith.cmpi eq, %d, %k{k} : index\n"
        for k in range(4)
    )
    branches = "".join(f"scf.if %p{k} {{\n{STORE}}}\n" for k in range(4))
    result = optimise(function(tests + loop(branches)), "unswitch")
    assert (result.rules, result.reasons()) == (["invariant"] * 3, ["over-budget"])


def test_a_loop_that_never_runs_sets_up_no_division():
    inner = loop(
        f"%q = arith.divui %j, %d : index\nmemref.store %f, %x[%q] : {X}",
        "scf.for %j = %c0 to %n step %c1",
    )
    assert_only_the_first(
        makes("multiply", "divide"), function(loop(inner, "affine.for %i = 0 to «2|0»"))
    )


def on_a_gpu(source):
    """In a function, or else in a kernel."""
    kernel = source.replace("func.func", "«func|gpu».func").replace("return", "«func|gpu».return")
    return f"«|gpu.module @m {{»\n{kernel}\n«|}}»"


FOR_A_CPU = {
    "fuse": ("fuse", "simplify,fuse", CHAIN),
    "unswitch": ("invariant", "unswitch", function(loop(f"scf.if %p {{\n{STORE}}}"))),
    "delinearize": ("rows", "delinearize", divided()),
}


@each(FOR_A_CPU)
def test_a_kernel_keeps_its_loops(case):
    rule, passes, source = case
    assert_only_the_first(makes(rule, passes), on_a_gpu(source))


def test_a_nest_that_does_nothing_is_not_fused():
    code = loops("T[i, j] = A[i, j]", "n", "n") + loops("«B[i, j]|s» = T[i, j]", "n", "n")
    assert_only_the_first(lambda text: makes("fuse", "simplify,fuse")(nest("f", text)), code)


@pytest.mark.parametrize("trips", [("«n|1»", "n"), ("n", "«n|1»")])
def test_a_loop_of_one_iteration_is_not_fused(trips):
    code = loops("t[i] = x[i]", trips[0]) + loops("y[i] = t[i]", trips[1])
    assert_only_the_first(lambda text: makes("fuse", "simplify,fuse")(nest("f", text)), code)


def test_a_division_with_a_huge_offset_is_not_cut_into_rows():
    body = f"""%e = arith.addi %i, %far : index
        %q = arith.divsi %e, %by : index
        memref.store %f, %x[%q] : {X}"""
    source = function(f"{BY}%far = arith.constant «3|{(1 << 62) + 9}» : index\n{loop(body)}")
    assert_only_the_first(makes("rows", "delinearize"), source)


def test_a_long_computation_is_kept_and_not_repeated():
    def is_repeated(body):
        return all(ref.array.frame for ref, _ in refs(read(function(body))[1].nodes))

    chain = "".join(f"%w{k + 1} = arith.negf %w{k} : f32\n" for k in range(20))
    inner = loop(f"memref.store «%w2|%w20», %m[%i, %j] : {M}", "scf.for %j = %c0 to %n step %c1")
    assert_only_the_first(is_repeated, loop(f"{LOAD}%w0 = arith.negf %w : f32\n{chain}{inner}"))


def test_a_variable_that_escapes_is_not_private_to_an_iteration():
    def is_local(body):
        return all(
            ref.subscripts or not ref.array.frame for ref, _ in refs(read(function(body))[1].nodes)
        )

    cell = '%s = «memref.alloca() :|"acme.pure"() : () ->» memref<f32>\n'
    assert_only_the_first(is_local, cell + loop(f"memref.store %f, %s[] : memref<f32>\n{STORE}"))


CALLEE = f"""func.func private @g(%x: {X}, %n: index, %f: f32) {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  {loop(STORE)}
  func.return
}}"""
CALLER = function(loop(f"func.call @g(%x, %n, %f) : ({X}, index, f32) -> ()"))
LAUNCHED = CALLER.replace("scf.for", f"«scf.execute_region|{LAUNCH}» {{\nscf.for").replace(
    "return", "«scf.yield|gpu.terminator»\n}\nreturn"
)


def test_a_call_on_an_accelerator_is_not_inlined():
    assert_only_the_first(makes("inline", "inline"), CALLEE + LAUNCHED)
