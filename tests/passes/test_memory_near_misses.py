"""The least changes that must stop forward, dse, copies and scalarize."""

from memory_cases import function
from near_misses import DECLARED, SKIP, assert_only_the_first, each, makes
from programs import optimise


def check(body, rule, passes, symbols=""):
    def is_made(text):
        head, _, code = text.partition("\0")
        return makes(rule, passes)(head + function("f", code))

    assert_only_the_first(is_made, f"{symbols}\0{body}")


def fill(buffer, of="!A", value="%x"):
    return f"linalg.fill ins({value} : f32) outs({buffer} : {of})\n"


def copy(source, target, of="!A", to=None):
    return f"memref.copy {source}, {target} : {of} to {to or of}\n"


def generic(inputs, outputs, body, maps=None):
    count = len(inputs) + len(outputs)
    maps = ", ".join(f"affine_map<(i) -> ({each})>" for each in maps or ["i"] * count)
    listed = [
        f"({', '.join(side)} : {', '.join(['!A'] * len(side))})" for side in (inputs, outputs)
    ]
    return f"""linalg.generic {{indexing_maps = [{maps}], iterator_types = ["parallel"]}}
        ins{listed[0]} outs{listed[1]} {{
      ^bb0({", ".join(f"%e{k}: f32" for k in range(count))}):
        {body}
      }}\n"""


T = "%t = memref.alloc() : !A\n"
U = "%u = memref.alloca() : !A\n"
OUT = copy("%t", "%a")
LAUNCH = "gpu.launch blocks(%b0, %b1, %b2) in (%g0 = %c1, %g1 = %c1, %g2 = %c1) threads(%t0, %t1, %t2) in (%s0 = %c1, %s1 = %c1, %s2 = %c1)"
REPEATING = "memref<4x4xf32, strided<[«4|0», 1]>>"
SHIFTED = "memref<8xf32, strided<[1], offset: ?>>"
YIELD = "linalg.yield %e0 : f32"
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


OVERWRITTEN = {
    "its_body_is_pinned": generic(["%b"], ["%t"], '%s = "acme.«pure|pinned»"(%e0) : (f32) -> f32\nlinalg.yield %s : f32'),
    "may_hang": '"acme.«write|write_or_hang»"(%t) : (!A) -> ()',
    "convergent": '"acme.«write|write_together»"(%t) : (!A) -> ()',
    "its_result_is_used": '%v = "acme.write"(%t) : (!A) -> f32\n store «%x|%v», %b[%n]',
    "its_body_writes": generic(["%b"], ["%t"], f"«|memref.store %e0, %m[%c0, %c0] : !M»\n{YIELD}"),
    "its_body_may_stop": generic(["%b"], ["%t"], f'«|"acme.may_hang"() : () -> ()»\n{YIELD}'),
    "its_body_is_convergent": generic(["%b"], ["%t"], f'"acme.«pure|together»"() : () -> ()\n{YIELD}'),
    "pinned": '"acme.«write|pinned_write»"(%t) : (!A) -> ()',
}  # fmt: skip


@each(OVERWRITTEN)
def test_a_write_that_is_never_read_stays_if_it_does_more(case):
    check(T + case, "unread", "dse")


E = "%e = tensor.splat %y : !T\n %other = tensor.splat %x : !T\n"
FIRST = E + "%0 = tensor.insert %x into %e[%n] : !T\n"
LAST = "\n%r = tensor.extract %1[%c0] : !T"
INSERTS = {
    "taken_from_another_tensor": f"""{E}%0 = tensor.extract «%e|%other»[%n] : !T
        %1 = tensor.insert %0 into %e[%n] : !T{LAST}""",
    "stores_the_result_of_an_insert": f"""{E}%0 = «tensor.extract_slice %e[0] [16] [1] : !T to !T|tensor.insert_slice %other into %e[0] [16] [1] : !T into !T»
        %1 = tensor.insert_slice %0 into %e[0] [16] [1] : !T into !T{LAST}""",
    "used_by_another_op": f"{FIRST}%1 = «tensor.insert %y into %0[%n]|math.absf %0» : !T{LAST}",
    "read_in_the_same_place": f"{FIRST}«%1 = tensor.insert %y into|%r = tensor.extract» %0[%n] : !T",
    "inserted_elsewhere": f"{FIRST}%1 = tensor.insert_slice «%other into %0|%0 into %other»[0] [16] [1] : !T into !T{LAST}",
    "the_later_one_opts_out": f"{FIRST}%1 = tensor.insert %y into %0[%n] «|{SKIP}» : !T{LAST}",
    "the_later_one_is_in_a_branch": f"{FIRST}«|scf.if %p {{» %1 = tensor.insert %y into %0[%n] : !T «|}}»",
}  # fmt: skip


@each(INSERTS)
def test_an_insert_stays(case):
    check(case, "tensor", "dse")


def padded(
    of="memref<66x66xf32>",
    inner="memref<64x64xf32, strided<[66, 1], offset: 67>>",
    between="",
    at="1, 1",
    size="64, 64",
    sizes="",
):
    return f"""%t = memref.alloc({sizes}) : {of}
        {fill("%t", of)}{between}
        %s = memref.subview %t[{at}] [{size}] [1, 1] : {of} to {inner}
        {fill("%s", inner, "%y")}%r = "acme.read"(%t) : ({of}) -> f32"""


BORDERS = {
    "the_interior_is_read_first": padded(between="«|%0 = memref.load %t[%n, %n] : memref<66x66xf32>\n store %0, %a[%n]»"),
    "another_memory_space": padded("memref<66x66xf32«|, 1»>", "memref<64x64xf32, strided<[66, 1], offset: 67>«|, 1»>"),
    "a_dynamic_size": "%rows = arith.constant 66 : index\n" + padded("memref<«66|?»x66xf32>", sizes="«|%rows»"),
    "a_dynamic_place": "%k = affine.apply affine_map<()[n] -> (n mod 2)>()[%n]\n" + padded(inner="memref<64x64xf32, strided<[66, 1], offset: «67|?»>>", at="«1|%k», 1"),
    "a_small_interior": padded(inner="memref<«64x64|2x2»xf32, strided<[66, 1], offset: 67>>", size="«64, 64|2, 2»"),
    "another_buffer_is_read_first": padded(between="«|%0 = load %a[%n]\n store %0, %b[%n]»").replace("memref.alloc() :", '"acme.pure"() : () ->'),
    "complex_cells": "%z = complex.create %x, %y : complex<f32>\n" + padded().replace("xf32", "x«f32|complex<f32>»").replace("%x : f32", "«%x : f32|%z : complex<f32>»").replace("%y : f32", "«%y : f32|%z : complex<f32>»"),
}  # fmt: skip


@each(BORDERS)
def test_a_fill_stays_whole(case):
    check(case, "border", "dse")


def table(value, of="2xf32", load="memref.load %g[%c1] : memref<{}>", kind="constant"):
    symbols = f'memref.global "private" {kind} @g : memref<{of}> = {value}\n'
    return symbols, f"%g = memref.get_global @g : memref<{of}>\n %0 = {load.format(of)}"


TABLES = {
    "mutable": (table("dense<1.0>", kind="«constant|»")[0].replace("private", "public"),
        table("")[1] + "\n %1 = memref.load %g[%c1] : memref<2xf32>"),
    "uninitialised": table("«dense<1.0>|uninitialized»"),
    "a_dynamic_subscript": table("dense<[5, 6]>", "2xi32", "memref.load %g[«%c1|%n»] : memref<{}>"),
    "a_nan_with_a_payload": table("dense<«1.0|0x7FA00001»>"),
    "wider_than_a_double": table("dense<0.1>", "2x«f64|f128»"),
    "packed_lanes": table("dense<1>", "8x«i8|i4»", "vector.load %g[%c0] : memref<{}>, vector<4x«i8|i4»>"),
    "a_wide_integer": table("dense<5>", "2x«i64|i128»"),
}  # fmt: skip


@each(TABLES)
def test_a_load_of_a_global_is_no_constant(case):
    symbols, body = case
    check(body, "constant", "forward", symbols)


IN = T + copy("%a", "%t")
FROM_THE_SOURCE = {
    "a_row_that_was_not_copied": f"""%t = memref.alloc() : !M
        %row = memref.subview %t[0, 0] [1, 4] [1, 1] : !M to memref<4xf32, strided<[1]>>
        %from = memref.subview %a[0] [4] [1] : !A to memref<4xf32, strided<[1]>>
        {copy("%from", "%row", "memref<4xf32, strided<[1]>>")}%r = load %t[«%c0|%n», %c1]""",
    "a_vector": IN + "%0 = «memref.load %t[%c1] : !A|vector.load %t[%c1] : !A, !V»",
    "a_vector_of_no_rank": IN
    + "%0 = «memref.load %t[%c1] : !A|vector.load %t[%c1] : !A, vector<f32>»",
    "the_source_may_change": IN + "«|store %x, %b[%n]»\n %r = load %t[%c1]",
    "the_source_changes": IN + "«|store %x, %a[%c1]»\n %r = load %t[%c1]",
    "the_source_is_freed": IN + "«|memref.dealloc %a : !A»\n %r = load %t[%c1]",
    "the_copy_may_change": IN + "«|store %x, %t[%n]»\n %r = load %t[%c1]",
    "in_a_branch": IN + "«|scf.if %p {»\n %0 = load %t[%c1]\n«|}»",
    "the_copy_escapes": IN + '%r = load %t[%c1]\n "acme.«look|keep»"(%t) : (!A) -> ()',
    "through_another_shape": IN
    + "%v = memref.reinterpret_cast %t to offset: [0], sizes: [4, 4], strides: [4, 1] : !A to !M\n %r = load «%t[%c1]|%v[%n, %c1]»",
}


@each(FROM_THE_SOURCE)
def test_a_load_does_not_go_to_the_source_of_a_copy(case):
    check(case, "copy", "forward")


def test_a_copy_of_a_fill_that_may_have_changed_is_no_fill():
    check(f"{T}{fill('%a')}«|store %y, %b[%n]»\n{copy('%a', '%t')}", "fill", "forward-unguarded")


def recurrence(body, before=""):
    return f"{before}\nscf.for %i = %c0 to %n step %c1 {{\n%next = arith.addi %i, %c1 : index\n{body}\n}}"


BITS = "memref<64x«i8|i4»>"
RECURRENCES = {
    "the_row_varies": recurrence("""%row = arith.xori %i, %n : index
        %0 = load %m[«%n|%row», %i]
        store %0, %m[«%n|%row», %next]"""),
    "another_type": recurrence("""%0 = «memref.load %a[%i] : !A|vector.load %a[%i] : !A, vector<f32>»
        store %x, %a[%next]"""),
    "packed_lanes": recurrence(f"""%0 = vector.load %t[%i] : {BITS}, vector<2x«i8|i4»>
        vector.store %0, %t[%next] : {BITS}, vector<2x«i8|i4»>""", f"%t = memref.alloc() : {BITS}"),
    "no_zero": recurrence("""%0 = memref.load %t[%i] : memref<9x«f32|memref<f32>»>
        memref.store %0, %t[%next] : memref<9x«f32|memref<f32>»>""", "%t = memref.alloc() : memref<9x«f32|memref<f32>»>"),
    "lanes_share_cells": recurrence(f"""%0 = vector.transfer_read %v[%c0, %i], %x {{in_bounds = [true, true]}} : {REPEATING}, vector<2x1xf32>
        vector.transfer_write %0, %v[%c0, %next] {{in_bounds = [true, true]}} : vector<2x1xf32>, {REPEATING}""",
        f'%v = "acme.pure"() : () -> {REPEATING}'),
    "a_subscript_is_long_to_rebuild": recurrence("%k0 = arith.addi %i, %c0 : index\n"
        + "".join(f"%k{k + 1} = arith.addi %k{k}, %c0 : index\n" for k in range(40)) + """
        %0 = load %a[«%k0|%k40»]
        store %0, %a[%next]"""),
}  # fmt: skip


@each(RECURRENCES)
def test_a_stored_value_is_not_carried_to_the_next_iteration(case):
    check(case, "carry", "forward")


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
}  # fmt: skip


@each(IN_MEMORY)
def test_a_small_buffer_stays_in_memory(case):
    check(case, "values", "scalarize")


def test_a_copy_of_a_fill_of_complex_numbers_stays_a_copy():
    of = "memref<4x«f32|complex<f32>»>"
    body = f"""%z = complex.create %x, %y : complex<f32>
        %t = memref.alloc() : {of}
        %u = memref.alloc() : {of}
        linalg.fill ins(«%x : f32|%z : complex<f32>») outs(%t : {of})
        {copy("%t", "%u", of)}"""
    check(body, "fill", "forward")


def test_a_buffer_is_tried_against_only_a_few_of_its_copies():
    body = T + f"store %x, %t[%n]\n{OUT}store %y, %a[%n]\n" * 6
    assert "over-budget" in optimise(function("f", body), "copies").reasons()


EXTRACT = "%r = tensor.extract %0[%n] : !T"
EXTRACTS = {
    "a_block_argument": f"{FIRST}cf.br ^next(%0 : !T)\n^next(%given: !T):\n%r = tensor.extract «%0|%given»[%n] : !T",
    "a_slice_made_it": f"{FIRST}%1 = tensor.extract_slice %e[0] [16] [1] : !T to !T\n%r = tensor.extract «%0|%1»[%n] : !T",
    "made_by_an_op_that_moves_nothing": f"{FIRST}%1 = math.absf %0 : !T\n%r = tensor.extract «%0|%1»[%n] : !T",
    "the_insert_opts_out": f"{E}%0 = tensor.insert %x into %e[%n] «|{SKIP}» : !T\n{EXTRACT}",
    "in_an_unknown_region": f"""{FIRST}"acme.«once|later»"() ({{
        %1 = tensor.extract %0[%n] : !T
        "acme.yield"(%1) : (f32) -> ()
      }}) : () -> f32""",
}


@each(EXTRACTS)
def test_an_extract_stays(case):
    assert_only_the_first(
        lambda body: optimise(function("f", body), "forward", DECLARED).rules, case
    )


def test_a_masked_load_in_another_order_is_not_forwarded():
    body = f"""{fill("%m", "!M")}%square = vector.create_mask %n, %c1 : vector<4x4xi1>
        %0 = vector.transfer_read %m[%c0, %c0], %y, %square
          {{in_bounds = [true, true], permutation_map = affine_map<(i, j) -> («i, j|j, i»)>}}
          : !M, vector<4x4xf32>"""
    check(body, "fill", "forward")


def test_a_masked_load_of_a_constant_in_another_order_stays():
    body = """%g = memref.get_global @g : !M
        %square = vector.create_mask %n, %c1 : vector<4x4xi1>
        %0 = vector.transfer_read %g[%c0, %c0], %y, %square
          {in_bounds = [true, true], permutation_map = affine_map<(i, j) -> («i, j|j, i»)>}
          : !M, vector<4x4xf32>"""
    check(body, "constant", "forward", table("dense<1.0>", "4x4xf32")[0])


def test_an_unread_write_stays_if_an_op_in_its_body_opts_out():
    source = """
    func.func @f(%a: memref<4xf32>) {
      %t = memref.alloc() : memref<4xf32>
      linalg.map ins(%a : memref<4xf32>) outs(%t : memref<4xf32>) (%x: f32, %old: f32) {
        %y = arith.addf %x, %x {hoistery.skip} : f32
        linalg.yield %y : f32
      }
      return
    }"""
    assert optimise(source, "dse").ops("linalg.map")
    assert not optimise(source.replace("{hoistery.skip}", ""), "dse").ops("linalg.map")
