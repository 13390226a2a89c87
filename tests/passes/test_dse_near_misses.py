"""The least changes that must stop dse."""

from memory_cases import INSERTED, TENSORS, YIELD, T, check, copy, fill, generic
from near_misses import SKIP, each
from programs import optimise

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


LAST = "\n%r = tensor.extract %1[%c0] : !T"
INSERTS = {
    "taken_from_another_tensor": f"""{TENSORS}%0 = tensor.extract «%e|%other»[%n] : !T
        %1 = tensor.insert %0 into %e[%n] : !T{LAST}""",
    "stores_the_result_of_an_insert": f"""{TENSORS}%0 = «tensor.extract_slice %e[0] [16] [1] : !T to !T|tensor.insert_slice %other into %e[0] [16] [1] : !T into !T»
        %1 = tensor.insert_slice %0 into %e[0] [16] [1] : !T into !T{LAST}""",
    "used_by_another_op": f"{INSERTED}%1 = «tensor.insert %y into %0[%n]|math.absf %0» : !T{LAST}",
    "read_in_the_same_place": f"{INSERTED}«%1 = tensor.insert %y into|%r = tensor.extract» %0[%n] : !T",
    "inserted_elsewhere": f"{INSERTED}%1 = tensor.insert_slice «%other into %0|%0 into %other»[0] [16] [1] : !T into !T{LAST}",
    "the_later_one_opts_out": f"{INSERTED}%1 = tensor.insert %y into %0[%n] «|{SKIP}» : !T{LAST}",
    "the_later_one_is_in_a_branch": f"{INSERTED}«|scf.if %p {{» %1 = tensor.insert %y into %0[%n] : !T «|}}»",
    "under_a_mask_op": f"""{TENSORS}%0 = «|vector.mask %mask {{» vector.transfer_write %lanes, %e[%c0] {{in_bounds = [true]}} : !V, !T «|}} : vector<4xi1> -> !T»
        %1 = vector.transfer_write %lanes, %0[%c0] {{in_bounds = [true]}} : !V, !T{LAST}""",
    "into_its_own_result": f"""{TENSORS}cf.br ^end
      ^never:
        %0 = tensor.extract «%e|%1»[%n] : !T
        %1 = tensor.insert %0 into «%e|%1»[%n] : !T
        cf.br ^end
      ^end:""",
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


FOLDED = "memref<66x66xf32«|, affine_map<(i, j) -> (i, j floordiv 2, j mod 2)>»>"
PLANE = "memref<66x66xf32, strided<[66, 1], offset: ?>>"
BORDERS = {
    "the_interior_is_read_first": padded(between="«|%0 = memref.load %t[%n, %n] : memref<66x66xf32>\n store %0, %a[%n]»"),
    "another_memory_space": padded("memref<66x66xf32«|, 1»>", "memref<64x64xf32, strided<[66, 1], offset: 67>«|, 1»>"),
    "a_dynamic_size": "%rows = arith.constant 66 : index\n" + padded("memref<«66|?»x66xf32>", sizes="«|%rows»"),
    "a_dynamic_place": "%k = affine.apply affine_map<()[n] -> (n mod 2)>()[%n]\n" + padded(inner="memref<64x64xf32, strided<[66, 1], offset: «67|?»>>", at="«1|%k», 1"),
    "a_small_interior": padded(inner="memref<«64x64|2x2»xf32, strided<[66, 1], offset: 67>>", size="«64, 64|2, 2»"),
    "another_buffer_is_read_first": padded(between="«|%0 = load %a[%n]\n store %0, %b[%n]»").replace("memref.alloc() :", '"acme.pure"() : () ->'),
    "complex_cells": "%z = complex.create %x, %y : complex<f32>\n" + padded().replace("xf32", "x«f32|complex<f32>»").replace("%x : f32", "«%x : f32|%z : complex<f32>»").replace("%y : f32", "«%y : f32|%z : complex<f32>»"),
    "mlir_cannot_lower_the_subviews": "«scf.for %i = %c0 to %n step %c1|affine.for %i = 0 to 4» {\n" + f"""
        %all = memref.alloc() : memref<9x66x66xf32>
        %t = memref.subview %all[%c1, 0, 0] [1, 66, 66] [1, 1, 1] : memref<9x66x66xf32> to {PLANE}
        {fill("%t", PLANE)}%s = memref.subview %t[1, 1] [64, 64] [1, 1] : {PLANE} to {PLANE.replace("66x66", "64x64")}
        {fill("%s", PLANE.replace("66x66", "64x64"), "%y")}%k = "acme.read"(%t) : ({PLANE}) -> f32
        store %k, %a[%n]
      }}""",
    "a_layout_that_is_not_strided": f"""%t = memref.alloc() : {FOLDED}
        {fill("%t", FOLDED)}affine.for %i = 1 to 65 {{
          affine.for %j = 1 to 65 {{
            affine.store %y, %t[%i, %j] : {FOLDED}
          }}
        }}
        %r = "acme.read"(%t) : ({FOLDED}) -> f32""",
}  # fmt: skip


@each(BORDERS)
def test_a_fill_stays_whole(case):
    check(case, "border", "dse")


def test_an_unused_buffer_stays_if_its_allocation_is_pinned():
    check('%t = «memref.alloc() :|"acme.pinned_alloc"() : () ->» !A', "buffer", "dse")


READ = "%r = load %a[%n]\n"
NOT_IDLE = {
    "another_value": f"store %x, %a[%c0]\nstore %x, %a[%c1]\n{READ}store «%x|%y», %a[%c0]",
    "known_only_through_a_copy": f"""store %x, %a[%c0]
        store %x, %a[%c1]
        %row = memref.subview %a[0] [4] [1] : !A to memref<4xf32, strided<[1]>>
        %to = memref.subview %a[8] [4] [1] : !A to memref<4xf32, strided<[1], offset: 8>>
        {copy("%row", "%to", "memref<4xf32, strided<[1]>>", "memref<4xf32, strided<[1], offset: 8>>")}
        {READ}store %x, %a[«%c0|%c8»]""",
}  # fmt: skip


@each(NOT_IDLE)
def test_a_write_is_not_known_to_be_idle(case):
    check(case, "idle", "dse")


def swept(header, cell="%i", first="%c1"):
    """A store, and a loop that may overwrite it."""
    return f"store %x, %a[{first}]\n{header} {{\nstore %y, %a[{cell}]\n}}"


NOT_SWEPT = {
    "two_starts": swept("affine.for %i = max affine_map<()[n] -> (0«|, n»)>()[%n] to 8"),
    "two_ends": swept("affine.for %i = 0 to min affine_map<()[n] -> (8«|, n»)>()[%n]"),
    "unsigned": swept("scf.for «|unsigned» %i = %c0 to %c8 step %c1"),
    "a_dynamic_step": swept("scf.for %i = %c0 to %c8 step «%c1|%n»"),
    "a_negative_step": """store %x, %a[%c1]
        %step = arith.constant «1|-1» : index
        scf.for %i = %c0 to %c8 step %step {
          %k = arith.muli %i, %step : index
          store %y, %a[%k]
        }""",
    "a_start_with_no_lower_limit": "%k = arith.«minui|minsi» %n, %c4 : index\n%end = arith.addi %k, %c4 : index\n"
        + swept("scf.for %i = %k to %end step %c1", first="%k"),
    "long_steps_to_a_dynamic_end": """%k = arith.andi %n, %c4 : index
        %end = arith.addi %k, %c4 : index
        store %x, %a[%c1]
        scf.for %i = %c0 to «%c8|%end» step %c4 {
          vector.store %lanes, %a[%i] : !A, !V
        }""",
    "a_second_counter_may_not_run": swept("scf.parallel (%i«|, %j») = (%c0«|, %c0») to (%c8«|, %n») step (%c1«|, %c1»)"),
    "a_start_that_may_be_negative": "%k = arith.«andi %n, %c4|addi %n, %c0» : index\n%end = arith.addi %k, %c4 : index\n"
        + swept("scf.for %i = %k to %end step %c1", first="%k"),
}  # fmt: skip


@each(NOT_SWEPT)
def test_a_loop_is_not_known_to_overwrite_a_store(case):
    check(case, "overwritten", "dse")
