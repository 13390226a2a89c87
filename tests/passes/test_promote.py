import pytest
from programs import assert_all_same, optimise
from snippets import (
    ASSERT,
    PROBE,
    UNKNOWN,
    Case,
    M,
    S,
    V,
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

PRIVATE = f"%t = memref.alloca() : {S}\nlinalg.fill ins(%d : i32) outs(%t : {S})"
SHOW = "\n" + load("%t", name="%last", of=S) + "\n" + use("%last", "%c0")
MASK = "%k = vector.create_mask %m : vector<4xi1>"
VIEW = "memref<4xi32, strided<[1], offset: 2>>"

MASKED = f"""%v = vector.mask %k {{ vector.transfer_read %s[%c1], %d : {S}, {V} }} : vector<4xi1> -> {V}
  %u = arith.addi %v, %splat : {V}
  vector.mask %k {{ vector.transfer_write %u, %s[%c1] {PROBE} : {V}, {S} }} : vector<4xi1>"""


def bump(buffer="%a", index="%c0", of=M, name="%v", mark=PROBE):
    added = f"{name}1 = arith.addi {name}, %x : i32"
    return "\n".join(
        [load(buffer, index, name, of), added, store(f"{name}1", buffer, index, of, mark)]
    )


def tile(read="%s[%c0], %d", write="%s[%c0]", of=S, inside="true"):
    return f"""%v = vector.transfer_read {read} {{in_bounds = [{inside}]}} : {of}, {V}
      %u = arith.addi %v, %splat : {V}
      %e = vector.reduction <add>, %u : {V} into i32
      {use("%e")}
      vector.transfer_write %u, {write} {{in_bounds = [{inside}], probe}} : {V}, {of}"""


CELLS = {
    "cell": Case(loop(bump()), "if"),
    "cell_in_a_loop_that_runs": Case(loop(bump("%s", of=S), to="%c4"), ""),
    "cell_leaves_a_nest": Case(loop(inner(bump())), "if"),
    "cell_of_a_row": Case(loop(inner(bump(index="%i"))), "for if"),
    "cell_in_a_triangle": Case(loop(inner(bump(), to="%i")), "for if"),
    "cell_in_an_affine_loop": Case(f"affine.for %i = 0 to %n {{ %v = affine.load %a[0] : {M}\n%u = arith.addi %v, %x : i32\naffine.store %u, %a[0] {PROBE} : {M} }}", "if"),
    "only_stored": Case(loop("%v = arith.index_cast %i : index to i32", store("%v", "%a", mark=PROBE)), "if"),
    "stored_again_sometimes": Case(loop(bump(), sometimes(bump(name="%u"))), "if"),
    "through_a_view": Case(loop(load("%s", "%c2", of=S), "%u = arith.addi %v, %x : i32", store("%u", "%w", of=VIEW, mark=PROBE)), "if", None, f"%w = memref.subview %s[2] [4] [1] : {S} to {VIEW}"),
    "guarded": Case(loop(bump(), load("%b", "%i", "%u"), use("%u")), "if if"),
    "varying": Case(loop(bump(index="%i")), "for"),
    "conditional": Case(loop(sometimes(bump())), "for if", "conditional"),
    "conditional_in_bounds": Case(loop(sometimes(bump("%s", of=S))), "for if", "conditional"),
    "conditional_and_private": Case(loop(sometimes(bump("%t", of=S))) + SHOW, "", None, PRIVATE),
    "conditional_private_and_never_loaded": Case(loop(sometimes(store("%x", "%t", of=S, mark=PROBE))) + SHOW, "for if", "conditional", PRIVATE),
    "conditional_private_and_out_of_bounds": Case(loop(sometimes(bump("%t", "%m", S))), "for if", "conditional", PRIVATE),
    "conditional_and_shared_by_threads": Case(parallel(inner(sometimes(bump("%t", of=S)))) + SHOW, "parallel for if", "conditional", PRIVATE),
    "conditional_in_a_global": Case(loop(sometimes(bump("%g", of=S))), "for if", "conditional", f"%g = memref.get_global @g : {S}", f"memref.global @g : {S} = uninitialized", runs=False),
    "in_a_while": Case(repeat(after=bump()), "while", "conditional"),
    "in_a_loop_whose_bound_may_trap": Case(f"affine.for %i = 0 to affine_map<()[n, m] -> (n floordiv m)>()[%n, %m] {{ {bump()} }}", "for", "may-not-run", runs=False),
    "tile_past_an_end_that_moves": Case(loop(f"%w = memref.subview %s[0] [%i] [1] : {S} to memref<?xi32, strided<[1]>>", tile("%w[%c0], %d", "%w[%c0]", "memref<?xi32, strided<[1]>>", "false")), "for"),
    "private_in_a_while": Case(repeat(after=bump("%t", of=S)) + SHOW, "", None, PRIVATE),
    "loaded_where_the_store_may_not_run": Case(loop(load("%a", name="%u"), use("%u"), inner(bump())), "for if"),
    "also_read_elsewhere": Case(loop(bump(), load("%a", "%i", "%u"), use("%u")), "for", "may-be-read"),
    "also_written_elsewhere": Case(loop(bump(), store("%x", "%a", "%i")), "for", "may-be-overwritten"),
    "beside_other_cells": Case(loop(bump(), store("%x", "%a", "%i"), start="%c1"), "if"),
    "beside_an_assert": Case(loop(ASSERT, bump()), "for", "may-stop"),
    "beside_an_unknown_op": Case(loop(bump(), UNKNOWN), "for", "unknown-op", runs=False),
    "across_a_parallel_loop": Case(inner(parallel(bump())), "for parallel", "parallel", runs=False),
    "across_an_unfamiliar_region": Case(loop("scf.execute_region {", bump("%t", of=S), "scf.yield }") + SHOW, "for execute_region", "unsupported", PRIVATE),
    "load_that_opts_out": Case(loop(bump().replace("[%c0] ", "[%c0] {hoistery.skip}", 1)), "for", "unsupported"),
    "memref_in_a_cell": Case(loop(store("%a", "%t", "", f"memref<{M}>", PROBE)), "for", "unsupported", f"%t = memref.alloca() : memref<{M}>"),
    "subscript_that_cannot_be_had": Case(loop("%z = arith.subi %i, %i : index", bump(index="%z")), "for", "unsupported"),
    "tile": Case(loop(tile()), "if"),
    "tile_past_the_end": Case(loop(tile("%a[%m], %d", "%a[%m]", M, "false").replace("%m", "%k")), "if", None, "%k = arith.constant 6 : index"),
    "tile_under_a_mask": Case(loop(tile("%s[%c0], %d, %k", "%s[%c0], %k")), "if", None, MASK),
    "tile_in_a_mask_region": Case(loop(MASKED), "if", None, MASK),
    "tile_in_a_varying_mask_region": Case(loop(MASK.replace("%m", "%i"), MASKED), "for mask"),
    "tile_under_a_varying_mask": Case(loop(MASK.replace("%m", "%i"), tile("%s[%c0], %d, %k", "%s[%c0], %k")), "for"),
    "tile_loaded_without_the_mask": Case(loop(tile(write="%s[%c0], %k")), "for", "may-be-read", MASK),
    "tile_that_is_shifted": Case(loop(tile(write="%s[%c1]")), "for", "may-be-read"),
    "tile_of_one_repeated_cell": Case(loop(tile("%w[%c0], %d", "%w[%c0]", "memref<4xi32, strided<[0]>>")), "for", None, f"%w = memref.reinterpret_cast %s to offset: [0], sizes: [4], strides: [0] : {S} to memref<4xi32, strided<[0]>>", runs=False),
    "tile_that_is_huge": Case(loop(tile().replace(V, "vector<2048xi32>").replace("%splat", "%v").replace("%s[", "%a[").replace(S, M)), "for", "unprofitable", runs=False),
}  # fmt: skip

T, PART = "tensor<8xi32>", "tensor<4xi32>"
START = f"%blank = tensor.empty() : {T}\n%t0 = linalg.fill ins(%d : i32) outs(%blank : {T}) -> {T}"


def carrying(*body, to="%n", yields="%t2", source="%t0", argument="%t1", result="%r", iv="%i"):
    head = f"{result} = scf.for {iv} = %c0 to {to} step %c1 iter_args({argument} = {source}) -> {T}"
    return "\n".join([head + " {", *body, f"scf.yield {yields} : {T} }}"])


def nested(*body, to="%m"):
    return carrying(*body, to=to, yields="%t4", source="%t1", argument="%t3", result="%t2", iv="%j")


def element(old="%t1", new="%t2", at="%c1", mark=PROBE):
    return f"""{new}v = tensor.extract {old}[{at}] : {T}
      {new}u = arith.addi {new}v, %x : i32
      {new} = tensor.insert {new}u into {old}[{at}] {mark} : {T}"""


def sliced(update, at="2", old="%t1", new="%t2"):
    return f"""%v = tensor.extract_slice {old}[{at}] [4] [1] : {T} to {PART}
      {update}
      {new} = tensor.insert_slice %u into {old}[{at}] [4] [1] {PROBE} : {PART} into {T}"""


def tensors(body, around, reason=None, before="", runs=True):
    shown = f"bufferization.materialize_in_destination %r in writable %s : ({T}, {S}) -> ()"
    return Case(f"{body}\n{shown}", around, reason, f"{START}\n{before}", runs=runs)


DOUBLE = f"%u = linalg.map {{ arith.addi }} ins(%v, %v : {PART}, {PART}) outs(%v : {PART})"
IN_PLACE = element("%v", "%u").replace(T, PART)
PARTS = {
    "element": tensors(carrying(element()), ""),
    "element_that_may_not_exist": tensors(carrying(element(at="%m")), "if"),
    "element_in_a_nest": tensors(carrying(nested(element("%t3", "%t4", "%m"))), "if"),
    "two_elements": tensors(carrying(element(new="%t5"), element("%t5", at="%c2")), ", "),
    "element_under_a_condition": tensors(carrying("%odd = arith.cmpi eq, %i, %c1 : index", f"%t2 = scf.if %odd -> {T} {{", element(new="%t5"), f"scf.yield %t5 : {T} }} else {{ scf.yield %t1 : {T} }}"), ""),
    "doubtful_element_under_a_condition": tensors(carrying(f"%t2 = scf.if %p -> {T} {{", element(new="%t5", at="%m"), f"scf.yield %t5 : {T} }} else {{ scf.yield %t1 : {T} }}"), "for if", "conditional"),
    "doubtful_element_after_an_assert": tensors(carrying(ASSERT, element(at="%m")), "for", "may-stop"),
    "doubtful_element_before_an_assert": tensors(carrying(element(at="%m"), ASSERT), "if"),
    "element_of_an_older_version": tensors(carrying(element(), f"%e = tensor.extract %t1[%c1] : {T}", use("%e")), "", runs=False),
    "varying_element": tensors(carrying(element(at="%i")), "for"),
    "element_read_elsewhere": tensors(carrying(f"%e = tensor.extract %t1[%i] : {T}", use("%e"), element()), "for", "may-be-read"),
    "element_written_elsewhere": tensors(carrying(element(new="%t5"), f"%t2 = tensor.insert %x into %t5[%i] : {T}"), "for", "may-be-overwritten"),
    "tensor_used_whole": tensors(carrying(f'"acme.op"(%t1) : ({T}) -> ()', element()), "for", "may-be-read", runs=False),
    "tensor_in_a_while": tensors(carrying(element(), f"%e = scf.while (%w = %t2) : ({T}) -> {T} {{ scf.condition(%p) %w : {T} }} do {{ ^bb0(%y: {T}): scf.yield %y : {T} }}"), "for", "may-be-read", runs=False),
    "tensor_with_too_many_versions": tensors(carrying(element(new="%e0"), *(f"%e{k + 1} = tensor.insert %x into %e{k}[%c2] : {T}" for k in range(300)), yields="%e300"), "for", "over-budget", runs=False),
    "doubtful_element_before_many_asserts": tensors(carrying(element(at="%m"), *['cf.assert %p, "no"'] * 64), "for", "may-stop", runs=False),
    "tensor_stored_whole": tensors(carrying(f"%e = tensor.insert_slice %t1 into %t0[0] [8] [1] : {T} into {T}", element()), "for", "may-be-read", runs=False),
    "another_tensor_yielded": tensors(carrying(element(), yields="%t0"), "for", runs=False),
    "another_tensor_in_a_branch": tensors(carrying(f"%t5 = scf.if %p -> {T} {{ scf.yield %t1 : {T} }} else {{ scf.yield %t0 : {T} }}", element("%t5")), "for", "unsupported", runs=False),
    "tensor_yielded_twice": tensors(f"%r, %q = scf.for %i = %c0 to %n step %c1 iter_args(%t1 = %t0, %t3 = %t0) -> ({T}, {T}) {{ {element()}\nscf.yield %t2, %t2 : {T}, {T} }}", "for", "unsupported", runs=False),
    "load_of_a_tensor_that_opts_out": tensors(carrying(element().replace("] :", "] {hoistery.skip} :", 1)), "for", "unsupported"),
    "subscript_of_a_tensor_that_cannot_be_had": tensors(carrying("%z = arith.subi %i, %i : index", element(at="%z")), "for", "unsupported"),
    "tensor_tile": tensors(carrying(tile("%t1[%m], %d, %k", "%t1[%m], %k", T, "false").replace("vector.transfer_write", "%t2 = vector.transfer_write")), "if", None, MASK),
    "slice": tensors(carrying(sliced(DOUBLE)), ""),
    "slice_that_may_not_exist": tensors(carrying(sliced(DOUBLE, "%m")), "if"),
    "slice_in_a_doubtful_nest": tensors(carrying(nested(sliced(DOUBLE, "%m", "%t3", "%t4"))), "for if"),
    "element_of_a_slice": tensors(carrying(sliced(IN_PLACE)), ", "),
    "slice_made_afresh": tensors(carrying(sliced("%w = tensor.empty() : tensor<4xi32>\n" + DOUBLE.replace("outs(%v", "outs(%w"))), "for", "unprofitable"),
}  # fmt: skip
CASES = CELLS | PARTS


@pytest.mark.parametrize("name", CASES)
def test_where_the_store_goes(name):
    CASES[name].check("promote")


@pytest.mark.parametrize(
    "name", ["varying", "tile_under_a_varying_mask", "tile_past_an_end_that_moves"]
)
def test_cells_that_vary_are_no_candidates(name):
    assert not CASES[name].check("promote").remarks


def test_a_declared_branch_may_look_at_a_whole_tensor():
    declare = (
        'version = 1\nops."acme.*" = { effects = [], speculatable = true, regions = "branch" }'
    )
    look = f'"acme.if"(%t1) ({{ "acme.end"() : () -> () }}) : ({T}) -> ()'
    tensors(carrying(look, element()), "for", "may-be-read").check("promote", declare=declare)


def test_no_load_is_left_in_the_nest():
    assert CASES["cell_leaves_a_nest"].check("promote").depths("memref.load") == [0]


def test_a_tensor_that_no_longer_changes_is_not_carried():
    done = CASES["element_in_a_nest"].check("promote")
    assert [[r.type.text for r in op.results] for op in done.ops("scf.for")] == [["i32"], ["i32"]]


def test_without_guards_the_cell_stays_in_memory():
    CASES["guarded"]._replace(around="for", reason="may-overlap").check("promote", guards=False)


def test_a_branch_that_does_not_store_gets_no_result():
    source = Case(loop(bump(), when(load("%a", name="%u"), use("%u")), to="%c4"), "").source("f")
    assert [op.results for op in optimise(source, "promote").ops("scf.if")] == [[]]


@pytest.mark.parametrize("name", ["cell", "element"])
def test_the_edit_limit_is_kept(name):
    CASES[name]._replace(around="for").check("promote", edit_limit=0)


@pytest.mark.parametrize("cases", [CELLS, PARTS], ids=["cells", "parts"])
def test_the_results_are_the_same(cases):
    assert_all_same(runnable(cases), "promote")
