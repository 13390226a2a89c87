"""The least changes that must stop copies, scalarize and copy-to-loops."""

from memory_cases import OUT, REPEATING, SHIFTED, YIELD, T, U, check, copy, fill, function, generic
from near_misses import (
    DECLARED,
    LAUNCH,
    SKIP,
    assert_only_the_first,
    deferred,
    each,
    makes,
    on_a_gpu,
)
from programs import function_text, optimise

SUM = "%s = arith.addf %e0, %e1 : f32\n linalg.yield %s : f32"

IN_PLACE = {
    "onto_itself": f"""{T}{fill("%t")}{copy("%t", "«%a|%t»")}%r = load %t[%n]""",
    "target_repeats_its_cells": f"""%t = memref.alloc() : !M
        %v = memref.reinterpret_cast %m to offset: [0], sizes: [4, 4], strides: [«4|0», 1] : !M to {REPEATING}
        {fill("%t", "!M")}store %y, %t[%c0, %c1]
        {copy("%t", "%v", "!M", REPEATING)}""",
    "target_changes_before_a_read": f"{T}{fill('%t')}{OUT}«|store %y, %a[%n]»\n %r = load %t[%n]",
    "target_is_read_by_a_later_op": f"""{T}{generic(["%a"], ["%t"], YIELD)}
        «|{generic(["%a"], ["%t"], SUM)}»{OUT}""",
    "target_is_read_at_an_offset": f"""%t = memref.alloc() : memref<8xf32>
        %from = memref.subview %a[«%c1|%c0»] [8] [1] : !A to {SHIFTED}
        %to = memref.subview %a[%c1] [8] [1] : !A to {SHIFTED}
        linalg.negf ins(%from : {SHIFTED}) outs(%t : memref<8xf32>)
        {copy("%t", "%to", "memref<8xf32>", SHIFTED)}""",
    "written_through_a_transpose": f"""%t = memref.alloc() : !M
        %v = memref.transpose %t (i, j) -> («i, j|j, i») : !M to memref<4x4xf32, strided<[«4, 1|1, 4»]>>
        linalg.negf ins(%m : !M) outs(%v : memref<4x4xf32, strided<[«4, 1|1, 4»]>>)
        {copy("%t", "%m", "!M")}""",
    "target_is_read_backwards": T + generic(["%a"], ["%t"], YIELD, ["«i|15 - i»", "i"]) + OUT,
    "temporary_is_an_input_too": T + generic(["%a", "«%a|%t»"], ["%t"], SUM) + OUT,
    "temporary_is_updated": T + generic(["%a"], ["%t"], "%s = arith.addf %e0, «%e0|%e1» : f32\n linalg.yield %s : f32") + OUT,
    "far_from_its_copy": T + fill("%t") + "«|" + '"acme.look"() : () -> ()\n' * 520 + "»" + OUT,
    "in_an_unknown_region": f'"acme.«once|later»"() ({{\n{T}{fill("%t")}{OUT} "acme.yield"() : () -> ()\n}}) : () -> ()',
    "on_an_accelerator": f"«scf.execute_region|{LAUNCH}» {{\n scf.if %p {{\n{T}{fill('%t')}{OUT}}}\n«scf.yield|gpu.terminator»\n}}",
    "the_first_writer_is_no_linalg_op": f'{T}«{generic(["%a"], ["%t"], YIELD)}|"acme.set"(%a, %t) : (!A, !A) -> ()»\n{OUT}',
    "target_is_allocated_later_and_pinned": f'{T}{fill("%t")}%u = «memref.alloc() :|"acme.pinned_alloc"() : () ->» !A\n{copy("%t", "%u")}store %y, %u[%c0]',
    "target_is_allocated_later_and_opts_out": f'{T}{fill("%t")}%u = memref.alloc() «|{SKIP}» : !A\n{copy("%t", "%u")}store %y, %u[%c0]',
    "the_copy_computes": T + fill("%t") + generic(["%t"], ["%a"], "%s = arith.negf %e0 : f32\nlinalg.yield «%e0|%s» : f32").replace("%s = arith.negf %e0 : f32", "«|%s = arith.negf %e0 : f32»"),
    "its_body_reads_the_temporary": T + generic(["%a"], ["%t"], f"«|%s = memref.load %t[%c0] : !A»\n{YIELD}") + OUT,
    "a_cell_is_computed_twice": T + generic(["%a", "%b"], ["%t"], YIELD, ["«i|i floordiv 2»", "i", "«i|i floordiv 2»"]) + OUT,
    "blocks_repeat_the_stretch": f"""{T}scf.execute_region {{
        «|cf.br ^again\n^again:»
        %0 = load %t[%c0]
        %1 = arith.addf %0, %x : f32
        store %1, %t[%c0]
        {OUT}«|cf.cond_br %p, ^again, ^end\n^end:»
        scf.yield
      }}""",
    "target_comes_later_from_elsewhere": f'{T}{fill("%t")}%u = «memref.alloc() :|"acme.pure"() : () ->» !A\n{copy("%t", "%u")}store %y, %u[%c0]',
    "the_copy_yields_its_output": T + fill("%t") + generic(["%t"], ["%a"], "linalg.yield «%e0|%e1» : f32"),
    "the_copy_yields_an_outer_value": "%z = arith.negf %y : f32\n" + T + fill("%t") + generic(["%t"], ["%a"], "linalg.yield «%e0|%z» : f32"),
    "the_copy_is_reversed": T + fill("%t") + generic(["%t"], ["%a"], YIELD, ["i", "«i|15 - i»"]),
    **{f"the_place_of_the_target_{name}": f"""%t = memref.alloc() : memref<8xf32>
        {fill("%t", "memref<8xf32>")}%k = «arith.addi %n, %c0 : index|{op}»
        %to = memref.subview %a[%k] [8] [1] : !A to {SHIFTED}
        {copy("%t", "%to", "memref<8xf32>", SHIFTED)}""" for name, op in {
        "is_read": '"acme.peek"(%b) : (!A) -> index',
        "is_pinned": '"acme.pinned"() : () -> index',
        "may_trap": "arith.divui %c8, %n : index",
        "is_chosen_by_a_branch": "scf.if %p -> index { scf.yield %c0 : index } else { scf.yield %c1 : index }",
    }.items()},
}  # fmt: skip


@each(IN_PLACE)
def test_a_temporary_is_not_computed_in_place(case):
    check(case, "in-place", "copies")


def test_a_temporary_that_is_used_before_it_is_copied_into_is_not_its_source():
    body = f"{T}«|store %x, %t[%c0]»\n{copy('%a', '%t')}%r = load %t[%n]"
    check(body, "source", "copies")


BESIDE_A_GUARD = {
    "opts_out": f"memref.store %x, %m[%c0, %c0] {SKIP} : !M",
    "stack": "%s = memref.alloca() : !A",
    "convergent": '%0 = "acme.together"() : () -> f32',
    "may_stop": 'cf.assert %p, "stop"',
}


@each(BESIDE_A_GUARD)
def test_the_guard_of_a_copy_takes_in_no_more_than_it_may(case):
    def is_taken_in(body):
        result = optimise(function("f", body), "copies", DECLARED)
        assert result.rules == ["guard", "in-place"]
        return result.around("linalg.fill")

    body = f"{T}linalg.negf ins(%b : !A) outs(%t : !A)\n{OUT}{fill('%b', value='%y')}"
    wider = body.replace(
        "linalg.fill", "linalg.negf ins(%a : !A) outs(%b : !A)\n«|" + case + "»\nlinalg.fill"
    )
    assert_only_the_first(is_taken_in, wider)


def test_a_buffer_is_tried_against_only_a_few_of_its_copies():
    body = T + f"store %x, %t[%n]\n{OUT}store %y, %a[%n]\n" * 6
    assert "over-budget" in optimise(function("f", body), "copies").reasons()


STORE, LOAD = "store %x, %u[%c0]\n", "%r = load %u[%c0]\n"
PART = "memref<«16|8»xf32, strided<[1]>>"
IN_MEMORY = {
    "cells_hold_vectors": "%u = memref.alloca() : memref<2x!V>\n%v = vector.type_cast %u : memref<2x!V> to memref<vector<2x4xf32>>\n«%0 = memref.load %u[%c0] : memref<2x!V>|%0 = memref.load %v[] : memref<vector<2x4xf32>>»",
    "a_layout_that_is_not_strided": "%u = memref.alloca() : memref<4xf32«|, affine_map<(i) -> (i mod 2)>»>\n%r = memref.load %u[%c0] : memref<4xf32«|, affine_map<(i) -> (i mod 2)>»>",
    "in_an_unknown_region": f'"acme.«once|later»"() ({{\n{U}{STORE}%0 = load %u[%c0]\n "acme.yield"() : () -> ()\n}}) : () -> ()',
    "a_store_opts_out": f"{U}memref.store %x, %u[%c0] «|{SKIP}» : !A\n{LOAD}",
    "a_branch_opts_out": f"{U}{STORE}cf.br ^next «|{SKIP}»\n^next:\n{LOAD}",
    "a_switch": f"{U}{STORE}%k = arith.index_cast %n : index to i32\n«cf.br ^next|cf.switch %k : i32, [default: ^next]»\n^next:\n{LOAD}",
    "a_block_that_is_not_reached": f"{U}{STORE}cf.br ^next\n«|^never:\n cf.br ^next»\n^next:\n{LOAD}",
    "too_many_results": f"""{U}%many:«2|64» = scf.execute_region -> («f32, f32|{", ".join(["f32"] * 64)}») {{
        {STORE}scf.yield «%x, %x : f32, f32|{", ".join(["%x"] * 64)} : {", ".join(["f32"] * 64)}»
        }}\n{LOAD}""",
    "copied": f"{U}{STORE}{LOAD}«|{copy('%u', '%a')}»",
    "read_by_a_declared_op": f'{U}{STORE}{LOAD}«|%0 = "acme.read"(%u) : (!A) -> f32»',
    "partly_filled": f"{U}%s = memref.subview %u[0] [«16|8»] [1] : !A to {PART}\n{fill('%s', PART)}{LOAD}",
    "through_an_opaque_view": f'{U}%v = "acme.within"(%u) : (!A) -> !A\nstore %x, «%u|%v»[%c0]\n%r = load «%u|%v»[%c0]',
    "masked": f"{U}vector.transfer_write %lanes, %u[%c0]«|, %mask» {{in_bounds = [true]}} : !V, !A",
    "one_dynamic_subscript": f"{U}store %x, %u[«%c0|%n»]\n%r = load %u[«%c0|%n»]",
    "a_dynamic_offset": f"""{U}%v = memref.reinterpret_cast %u to offset: [«%c1|%n»], sizes: [8], strides: [1] : !A to {SHIFTED}
        memref.store %x, %v[%c0] : {SHIFTED}""",
    "cells_repeat": f"""{U}%v = memref.reinterpret_cast %u to offset: [0], sizes: [4, 4], strides: [«4|0», 1] : !A to {REPEATING}
        %0 = vector.transfer_read %v[%c0, %c0], %x {{in_bounds = [true, true]}} : {REPEATING}, vector<2x2xf32>""",
    "cells_hold_buffers": "%u = memref.alloca() : memref<2x«f32|!A»>\n%0 = memref.load %u[%c0] : memref<2x«f32|!A»>",
    "too_many_parts": "%u = memref.alloca() : memref<40xf32>\n" + "«|".join("".join(f"affine.store %x, %u[{k}] : memref<40xf32>\n" for k in part) for part in (range(32), [32])) + "»",
    "read_in_an_unknown_region": U + STORE + deferred("%0 = load %u[%c0]"),
    "too_many_cells": "%u = memref.alloca() : memref<«16|2048»xf32>\n%r = memref.load %u[%c0] : memref<«16|2048»xf32>",
    "freed_through_a_cast": f'{U}%v = memref.cast %u : !A to memref<*xf32>\n{LOAD}«|"acme.write"(%v) : (memref<*xf32>) -> ()»',
    "a_scalable_vector": f"{U}%0 = vector.load %u[%c0] : !A, vector<«4|[4]»xf32>",
    "looked_at_by_a_declared_op": f'{U}{STORE}{LOAD}«|"acme.look"(%u) : (!A) -> ()»',
}  # fmt: skip


@each(IN_MEMORY)
def test_a_small_buffer_stays_in_memory(case):
    check(case, "values", "scalarize")


def test_a_temporary_that_is_copied_onto_itself_has_no_source():
    check(f"{T}{copy('«%a|%t»', '%t')}%r = load %t[%n]", "source", "copies")


def strided(source="", target="", op="memref.copy %s, %t : {} to {}"):
    types = [f"memref<4xf32, strided<[2]>{space}>" for space in (source, target)]
    return f'%s, %t = "acme.pure"() : () -> ({", ".join(types)})\n{op.format(*types)}\n'


UNRANKED = "«memref<4xf32, strided<[2]>>|memref<*xf32>»"
STAYS_A_COPY = {
    "from_another_space": strided(source="«|, 1»"),
    "to_another_space": strided(target="«|, 1»"),
    "in_an_unknown_region": deferred(strided()),
    "a_linalg_op": copy("%a", "%b") + strided(op="«memref.copy %s, %t : {0} to {1}|linalg.copy ins(%s : {0}) outs(%t : {1})»"),
    "of_no_known_rank": f'%s, %t = "acme.pure"() : () -> ({UNRANKED}, {UNRANKED})\n{copy("%s", "%t", UNRANKED)}',
}  # fmt: skip


@each(STAYS_A_COPY)
def test_a_copy_does_not_become_loops(case):
    check(case, "loops", "copy-to-loops")


def test_a_copy_in_a_kernel_does_not_become_loops():
    source = on_a_gpu(function_text("f", "", strided()))
    assert_only_the_first(makes("loops", "copy-to-loops"), source)
