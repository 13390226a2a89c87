"""The least changes that must stop forward."""

from memory_cases import INSERTED, REPEATING, TENSORS, T, check, copy, fill, function, generic
from near_misses import DECLARED, SKIP, assert_only_the_first, each
from programs import optimise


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
    "through_an_opaque_view": (table("dense<[5, 6]>", "2xi32")[0], """%g = memref.get_global @g : memref<2xi32>
        %v = "acme.within"(%g) : (memref<2xi32>) -> memref<2xi32>
        %0 = memref.load «%g|%v»[%c0] : memref<2xi32>"""),
    "as_another_type": (table("dense<1>", "8xi8")[0], """%g = memref.get_global @g : memref<8xi8>
        %v = memref.view %g[%c0][] : memref<8xi8> to memref<2xi32>
        %0 = memref.load «%g[%c0] : memref<8xi8>|%v[%c0] : memref<2xi32>»"""),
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
    "at_a_fixed_place_of_another_shape": IN
    + "%v = memref.reinterpret_cast %t to offset: [0], sizes: [4, 4], strides: [4, 1] : !A to !M\n %r = load «%t[%c1]|%v[%c1, %c1]»",
    "copied_without_a_rank": T + "%u = memref.cast %t : !A to memref<«?|*»xf32>\n"
    + copy("%a", "%u", to="memref<«?|*»xf32>") + "%r = load %t[%c1]",
    "at_no_known_place_in_the_copy": f"""%t = memref.alloc() : !A
        %v = "acme.within"(%t) : (!A) -> !A
        {copy("%a", "%t")}%r = load «%t|%v»[%c1]""",
    "a_region_op_that_is_no_copy": T + "«" + copy("%a", "%t") + """|"acme.set"(%a, %t) ({
      ^bb0(%cell: f32):
        "acme.yield"(%cell) : (f32) -> ()
      }) : (!A, !A) -> ()\n»%r = load %t[%c1]""",
}  # fmt: skip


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
    "too_short_for_a_guard": """affine.for %i = 0 to 4 {
        %0 = affine.load %a[%i] : !A
        affine.store %0, %a[%i + 1] : !A
        «|affine.store %x, %b[%i] : !A»
      }""",
}  # fmt: skip


@each(RECURRENCES)
def test_a_stored_value_is_not_carried_to_the_next_iteration(case):
    check(case, "carry", "forward")


def test_a_copy_of_a_fill_of_complex_numbers_stays_a_copy():
    of = "memref<4x«f32|complex<f32>»>"
    body = f"""%z = complex.create %x, %y : complex<f32>
        %t = memref.alloc() : {of}
        %u = memref.alloc() : {of}
        linalg.fill ins(«%x : f32|%z : complex<f32>») outs(%t : {of})
        {copy("%t", "%u", of)}"""
    check(body, "fill", "forward")


EXTRACT = "%r = tensor.extract %0[%n] : !T"
EXTRACTS = {
    "a_block_argument": f"{INSERTED}cf.br ^next(%0 : !T)\n^next(%given: !T):\n%r = tensor.extract «%0|%given»[%n] : !T",
    "a_slice_made_it": f"{INSERTED}%1 = tensor.extract_slice %e[0] [16] [1] : !T to !T\n%r = tensor.extract «%0|%1»[%n] : !T",
    "made_by_an_op_that_moves_nothing": f"{INSERTED}%1 = math.absf %0 : !T\n%r = tensor.extract «%0|%1»[%n] : !T",
    "the_insert_opts_out": f"{TENSORS}%0 = tensor.insert %x into %e[%n] «|{SKIP}» : !T\n{EXTRACT}",
    "in_an_unknown_region": f"""{INSERTED}"acme.«once|later»"() ({{
        %1 = tensor.extract %0[%n] : !T
        "acme.yield"(%1) : (f32) -> ()
      }}) : () -> f32""",
    "under_a_mask_op": f"""{TENSORS}%0 = vector.transfer_write %lanes, %e[%c0] {{in_bounds = [true]}} : !V, !T
        %1 = «|vector.mask %mask {{» vector.transfer_read %0[%c0], %y {{in_bounds = [true]}} : !T, !V «|}} : vector<4xi1> -> !V»""",
    "masked_in_another_order": """%e = tensor.empty() : tensor<4x4xf32>
        %0 = linalg.fill ins(%x : f32) outs(%e : tensor<4x4xf32>) -> tensor<4x4xf32>
        %square = vector.create_mask %n, %c1 : vector<4x4xi1>
        %1 = vector.transfer_read %0[%c0, %c0], %y, %square
          {in_bounds = [true, true], permutation_map = affine_map<(i, j) -> («i, j|j, i»)>}
          : tensor<4x4xf32>, vector<4x4xf32>""",
    "at_an_unknown_lane": f"""{TENSORS}%0 = vector.transfer_write %lanes, %e[%c0] {{in_bounds = [true]}} : !V, !T
        %k = affine.apply affine_map<()[n] -> (n mod 4)>()[%n]
        %r = tensor.extract %0[«%c1|%k»] : !T""",
    "yielded_by_a_region": f"{INSERTED}%1 = scf.execute_region -> !T {{\nscf.yield %e : !T\n}}\n%r = tensor.extract «%0|%1»[%n] : !T",
    "made_by_an_op_with_an_empty_region": f'{INSERTED}%1 = "acme.later"(%e) ({{}}) : (!T) -> !T\n%r = tensor.extract «%0|%1»[%n] : !T',
}  # fmt: skip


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


def in_both_arms(first, second, before=""):
    return f"{before}\nscf.if %p {{\n{first}\n}} else {{\n{second}\n}}\n"


WHOLE = "vector.transfer_write %lanes, %a[%c0]«|, %mask» {in_bounds = [true]} : !V, !A"
ONE_LANE = "%v = vector.broadcast %y : f32 to vector<1xf32>"
NOT_MERGED = {
    "masked": in_both_arms(WHOLE, WHOLE) + "%0 = vector.load %a[%c0] : !A, !V",
    "of_two_types": in_both_arms("store %x, %a[%c0]", "«memref.store %y, %a[%c0] : !A|vector.store %v, %a[%c0] : !A, vector<1xf32>»", ONE_LANE) + "%r = load %a[%c0]",
    "by_fills": in_both_arms(*["«memref.store %x, %a[%c0] : !A|" + fill("%a") + "»"] * 2) + "%r = load %a[%c0]",
}  # fmt: skip


@each(NOT_MERGED)
def test_what_two_arms_store_is_not_merged(case):
    check(case, "merge", "forward")


WIDE = "%wide = vector.broadcast %x : f32 to vector<{0}xf32>\nvector.store %wide, %a[%c0] : !A, vector<{0}xf32>\n"
TILE = """%tile = vector.broadcast %x : f32 to vector<2x{0}xf32>
    vector.transfer_write %tile, %m[%c0, %c0] {{in_bounds = [true, true]}} : vector<2x{0}xf32>, !M
    %flat = memref.collapse_shape %m [[0, 1]] : !M into !A\n"""
FLAT = (
    WIDE.format(16) + "%square = memref.expand_shape %a [[0, 1]] output_shape [4, 4] : !A into !M\n"
)
EVERY = "memref<4xf32, strided<[«1|2»]>>"
NO_LANES = {
    "of_a_scalable_vector": WIDE.format("«4|[4]»") + "%r = load %a[%c1]",
    "every_other_lane": WIDE.format(8) + f"""%s = memref.subview %a[0] [4] [«1|2»] : !A to {EVERY}
        %0 = vector.transfer_read %s[%c0], %y {{in_bounds = [true]}} : {EVERY}, !V""",
    "a_scalable_part": WIDE.format(16) + "%0 = vector.transfer_read %a[%c0], %y {in_bounds = [true]} : !A, vector<«1|[1]»xf32>",
    "a_column_by_address": FLAT + "%0 = vector.transfer_read %square[%c0, %c0], %y {in_bounds = [true], permutation_map = affine_map<(i, j) -> («j|i»)>} : !M, !V",
    "two_rows_by_address": FLAT + "%0 = vector.transfer_read %square[%c0, %c0], %y {in_bounds = [true, true]} : !M, vector<«1|2»x4xf32>",
    "of_a_tile_with_gaps": TILE.format("«4|2»") + "%r = load %flat[%c4]",
}  # fmt: skip


@each(NO_LANES)
def test_no_part_of_a_stored_vector_is_taken(case):
    check(case, "part", "forward")


TENSOR_PARTS = {
    "of_a_slice": f"""{TENSORS}%s = tensor.splat %x : tensor<4xf32>
        %0 = «vector.transfer_write %lanes, %e[%c0] {{in_bounds = [true]}} : !V, !T|tensor.insert_slice %s into %e[0] [4] [1] : tensor<4xf32> into !T»
        %r = tensor.extract %0[%c1] : !T""",
    "as_a_slice": f"""{TENSORS}%0 = vector.transfer_write %lanes, %e[%c0] {{in_bounds = [true]}} : !V, !T
        %1 = «tensor.extract %0[%c1] : !T|tensor.extract_slice %0[1] [2] [1] : !T to tensor<2xf32>»""",
}


@each(TENSOR_PARTS)
def test_no_part_of_an_insert_is_taken(case):
    check(case, "tensor", "forward")


def test_a_fill_of_two_buffers_is_no_fill_of_the_second():
    two = generic(["%b"], ["%a", "%t"], "linalg.yield %x, %y : f32, f32")
    check(f"{T}«{fill('%t')}|{two}»%r = load %t[%n]", "fill", "forward")


def test_a_buffer_with_too_many_origins_may_be_any():
    chain = "".join(
        f"%t{k} = memref.alloc() : !A\n%s{k + 1} = arith.select %p, %s{k}, %t{k} : !A\n"
        for k in range(9)
    )
    body = f"%s0 = memref.alloc() : !A\n{chain}store %x, %a[%c0]\nstore %y, «%s1|%s9»[%c0]\n%r = load %a[%c0]"
    check(body, "value", "forward")


def test_a_load_that_was_replaced_is_no_source_for_the_next():
    body = "store %y, %a[%c0]\n%0 = load %a[%c0]\n%r = load %a[%c0]"
    (returned,) = optimise(function("f", body), "forward").ops("func.return")
    assert returned.operands[0] is returned.block.arguments[-1]


def test_a_fill_of_unknown_cells_tells_nothing():
    body = f'%v = "acme.within"(%a) : (!A) -> !A\n{fill("«%a|%v»")}%r = load %a[%c1]'
    check(body, "fill", "forward")
