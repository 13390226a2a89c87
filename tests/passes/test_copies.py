"""The passes copies, scalarize and copy-to-loops."""

import pytest
from memory_cases import OUT, copy, fill, function
from programs import assert_all_same, optimise

ROW = "memref<4xf32, strided<[1], offset: 4>>"
COLUMN = "memref<4xf32, strided<[4], offset: 1>>"


def around(body, of="!A"):
    return f"%t = memref.alloc() : {of}\n{body}\n memref.dealloc %t : {of}"


def negate(source, target):
    return f"linalg.negf ins({source} : !A) outs({target} : !A)\n"


FILL, COPY_IN = fill("%t"), copy("%a", "%t")

FIRES = {
    "filled": (["in-place"], around(FILL + OUT)),
    "computed_from_an_argument": (["guard", "in-place"], around(negate("%b", "%t") + OUT)),
    "computed_from_the_target": (["in-place"], around(negate("%a", "%t") + OUT)),
    "in_and_out": (["in-place"], around(COPY_IN + "store %y, %t[%n]\n" + OUT)),
    "read_afterwards": (["in-place"], around(FILL + OUT + "%r = load %t[%n]")),
    "only_read": (["source"], around(COPY_IN + "%r = load %t[%n]")),
    "only_read_beside_a_write": (["guard", "source"], around(COPY_IN + negate("%t", "%b"))),
    "into_a_later_view": (["in-place"], around(f"""
        linalg.fill ins(%x : f32) outs(%t : memref<4xf32>)
        %s = memref.subview %t[1] [2] [2] : memref<4xf32> to memref<2xf32, strided<[2], offset: 1>>
        linalg.fill ins(%y : f32) outs(%s : memref<2xf32, strided<[2], offset: 1>>)
        %column = memref.subview %m[0, 1] [4, 1] [1, 1] : !M to {COLUMN}
        memref.copy %t, %column : memref<4xf32> to {COLUMN}""", "memref<4xf32>")),
    "into_a_later_allocation": (["in-place"], around(FILL + """
        %u = memref.alloca() : !A
        memref.copy %t, %u : !A to !A
        store %y, %u[%c0]
        %r = load %u[%n]""")),
    "through_a_reshape": (["in-place"], around(FILL + """
        store %y, %t[%n]
        %square = memref.expand_shape %t [[0, 1]] output_shape [4, 4] : !A into !M
        memref.copy %square, %m : !M to !M""")),
    "in_a_loop": (["in-place"], around(f"scf.for %i = %c0 to %n step %c1 {{\n{FILL}{OUT}}}")),
}  # fmt: skip

STAYS = {
    "the_target_is_read_meanwhile": ("may-be-read", around(FILL + "%r = load %a[%n]\n" + OUT)),
    "the_target_is_written_meanwhile": ("may-be-overwritten", around(FILL + "store %y, %a[%n]\n" + OUT)),
    "the_source_changes": ("may-be-overwritten", around(COPY_IN + "store %y, %a[%n]\n %r = load %t[%n]")),
    "the_copy_changes": ("may-be-overwritten", around(COPY_IN + "store %y, %t[%n]\n %r = load %t[%c0]")),
    "the_copy_is_conditional": ("may-be-read", around(f"{FILL}scf.if %p {{\n{OUT}}}")),
    "the_program_may_stop": ("may-stop", around(FILL + """
        %small = arith.cmpi ule, %n, %c8 : index
        cf.assert %small, "stop"
        """ + OUT)),
    "transposed_from_the_target": ("may-be-read", around("""
        linalg.transpose ins(%m : !M) outs(%t : !M) permutation = [1, 0]
        memref.copy %t, %m : !M to !M""", "!M")),
    "vectors_need_a_row": ("unsupported", around(f"""
        vector.store %lanes, %t[%c0] : memref<4xf32>, !V
        %column = memref.subview %m[0, 1] [4, 1] [1, 1] : !M to {COLUMN}
        memref.copy %t, %column : memref<4xf32> to {COLUMN}""", "memref<4xf32>")),
    "a_view_of_a_view_in_an_affine_loop": ("unsupported", "affine.for %i = 0 to 4 {" + around("""
        linalg.fill ins(%x : f32) outs(%t : memref<4xf32>)
        %s = memref.subview %t[0] [2] [1] : memref<4xf32> to memref<2xf32, strided<[1]>>
        linalg.fill ins(%y : f32) outs(%s : memref<2xf32, strided<[1]>>)
        %part = memref.subview %a[%i] [4] [1] : !A to memref<4xf32, strided<[1], offset: ?>>
        memref.copy %t, %part : memref<4xf32> to memref<4xf32, strided<[1], offset: ?>>
        """, "memref<4xf32>") + "}"),
    "a_guard_costs_too_much": ("unprofitable", "%t = memref.alloca() : !A\n" + negate("%b", "%t") + OUT),
    "it_packs_a_column": ("unprofitable", around(f"""
        %column = memref.subview %m[0, 1] [4, 1] [1, 1] : !M to {COLUMN}
        memref.copy %column, %t : {COLUMN} to memref<4xf32>
        affine.for %i = 0 to 4 {{
          affine.for %j = 0 to 4 {{
            %0 = affine.load %t[%j] : memref<4xf32>
            affine.store %0, %b[%i + %j] : !A
          }}
        }}""", "memref<4xf32>")),
}  # fmt: skip

VARIABLES = {
    "in_a_loop_and_a_branch": around(FILL + """
        scf.for %i = %c0 to %n step %c1 {
          %0 = load %t[%c1]
          %1 = load %a[%i]
          %2 = arith.addf %0, %1 : f32
          scf.if %p {
            store %2, %t[%c1]
          } else {
            store %2, %t[%c2]
          }
        }
        %3 = load %t[%c1]
        %4 = load %t[%c2]
        %r = arith.subf %3, %4 : f32"""),
    "across_blocks": around("""
        store %x, %t[%c0]
        cf.br ^loop(%c0 : index)
      ^loop(%i: index):
        %0 = load %t[%c0]
        %1 = arith.mulf %0, %y : f32
        %k = arith.addi %i, %c1 : index
        %more = arith.cmpi ult, %k, %n : index
        cf.cond_br %p, ^latch, ^update
      ^update:
        store %1, %t[%c0]
        cf.br ^latch
      ^latch:
        cf.cond_br %more, ^loop(%k : index), ^end
      ^end:
        %r = load %t[%c0]"""),
    "a_vector_in_a_region": around(FILL + """
        scf.execute_region {
          vector.store %lanes, %t[%c4] : !A, !V
          scf.yield
        }
        %v = vector.load %t[%c4] : !A, !V
        vector.store %v, %a[%n] : !A, !V"""),
}  # fmt: skip

IN_MEMORY = {
    "a_dynamic_subscript": around(FILL + "store %y, %t[%n]\n %r = load %t[%c0]"),
    "parts_that_overlap": around("vector.store %lanes, %t[%c0] : !A, !V\n %r = load %t[%c1]"),
    "a_parallel_store": around("""
        scf.parallel (%i) = (%c0) to (%c1) step (%c1) {
          store %y, %t[%c0]
        }
        %r = load %t[%c0]"""),
}

STRIDED = f"""
    %t = memref.alloca() : memref<4xf32>
    %row = memref.subview %a[4] [4] [1] : !A to {ROW}
    %column = memref.subview %m[0, 1] [4, 1] [1, 1] : !M to {COLUMN}
    memref.copy %row, %t : {ROW} to memref<4xf32>
    memref.copy %t, %column : memref<4xf32> to {COLUMN}"""


@pytest.mark.parametrize("name", FIRES)
def test_a_temporary_gives_way(name):
    rules, body = FIRES[name]
    result = optimise(function(name, body), "copies")
    assert result.rules == rules
    assert result.count("copy", "memref.alloc") == 0


@pytest.mark.parametrize("name", STAYS)
def test_a_temporary_stays(name):
    reason, body = STAYS[name]
    result = optimise(function(name, body), "copies")
    assert (result.rules, result.reasons()) == ([], [reason])


def test_a_guard_takes_in_only_some_of_a_long_function():
    filler = "store %y, %m[%c0, %c0]\n" * 400
    result = optimise(
        function("f", filler + FIRES["computed_from_an_argument"][1] + "\n" + filler), "copies"
    )
    assert result.rules == ["guard", "in-place"]
    assert not result.around("memref.store")


def test_a_temporary_that_escapes_stays():
    body = around(FILL + '"some.op"(%t) : (!A) -> ()\n' + OUT)
    assert optimise(function("f", body), "copies").reasons() == ["escapes"]


def test_what_one_iteration_leaves_for_the_next_stays():
    body = around(f"scf.for %i = %c0 to %n step %c1 {{\n store %x, %t[%i]\n{OUT}}}")
    assert optimise(function("f", body), "copies").reasons() == ["may-be-read"]


@pytest.mark.parametrize("name", VARIABLES)
def test_a_small_buffer_becomes_values(name):
    result = optimise(function(name, VARIABLES[name]), "scalarize")
    assert result.rules == ["values"]
    assert not result.ops("memref.alloc")


@pytest.mark.parametrize("name", IN_MEMORY)
def test_a_small_buffer_stays_in_memory(name):
    assert optimise(function(name, IN_MEMORY[name]), "scalarize").rules == []


def test_only_a_copy_that_is_no_memcpy_becomes_loops():
    result = optimise(function("f", STRIDED), "copy-to-loops")
    (kept,) = result.ops("memref.copy")
    assert kept.operands[0].type.text == ROW
    assert result.depths("memref.store") == [1]


def test_all_compute_the_same():
    copies = {name: body for name, (_, body) in (FIRES | STAYS).items()} | {"strided": STRIDED}
    assert_all_same(map(function, copies, copies.values()), "copies,copy-to-loops")
    small = VARIABLES | IN_MEMORY
    assert_all_same(map(function, small, small.values()), "scalarize")


def test_a_target_allocated_in_an_earlier_block_stays_there():
    source = """
    func.func @f(%x: f32, %a: memref<4xf32>) {
      %target = memref.alloc() : memref<4xf32>
      linalg.fill ins(%x : f32) outs(%target : memref<4xf32>)
      cf.br ^next
    ^next:
      %t = memref.alloc() : memref<4xf32>
      linalg.negf ins(%a : memref<4xf32>) outs(%t : memref<4xf32>)
      memref.copy %t, %target : memref<4xf32> to memref<4xf32>
      memref.dealloc %t : memref<4xf32>
      "acme.use"(%target) : (memref<4xf32>) -> ()
      return
    }"""
    text = optimise(source, "copies").text
    assert text.index("memref.alloc") < text.index("linalg.fill")
