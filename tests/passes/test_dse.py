import pytest
from memory_cases import function
from programs import assert_all_same, optimise

WRITES = ("store", "transfer_write", "fill", "copy", "insert")

# The rule that fires, the writes that are left, and the code.
FIRES = {
    "overwritten": ("overwritten", 1, "store %x, %a[%n]\n store %y, %a[%n]"),
    "by_a_larger_write": ("overwritten", 1, "store %x, %a[%n]\n linalg.fill ins(%y : f32) outs(%a : !A)"),
    "by_two_together": ("overwritten", 2, """
        %wide = vector.broadcast %x : f32 to vector<8xf32>
        vector.store %wide, %a[%c0] : !A, vector<8xf32>
        vector.store %lanes, %a[%c4] : !A, !V
        vector.store %lanes, %a[%c0] : !A, !V"""),
    "by_a_nest": ("overwritten", 1, """
        linalg.fill ins(%x : f32) outs(%m : !M)
        affine.for %i = 0 to 4 {
          affine.for %j = 0 to 4 {
            affine.store %y, %m[%i, %j] : !M
          }
        }"""),
    "in_both_arms": ("overwritten", 2, """
        store %x, %a[%n]
        scf.if %p {
          store %y, %a[%n]
        } else {
          %0 = arith.negf %y : f32
          store %0, %a[%n]
        }"""),
    "on_every_path": ("overwritten", 2, """
        store %x, %a[%n]
        cf.cond_br %p, ^side, ^join
      ^side:
        store %y, %b[%n]
        cf.br ^join
      ^join:
        store %y, %a[%n]"""),
    "under_the_same_mask": ("overwritten", 1, """
        %v = vector.broadcast %x : f32 to !V
        vector.maskedstore %a[%c0], %mask, %v : !A, vector<4xi1>, !V
        vector.maskedstore %a[%c0], %mask, %lanes : !A, vector<4xi1>, !V"""),
    "what_was_loaded": ("idle", 0, "%r = load %a[%n]\n store %r, %a[%n]"),
    "what_was_filled": ("idle", 1, "linalg.fill ins(%y : f32) outs(%a : !A)\n store %y, %a[%n]"),
    "never_read": ("unread", 1, """
        %t = memref.alloca() : !A
        store %x, %t[%c0]
        store %y, %t[%c1]
        %r = load %t[%c0]"""),
    "a_whole_buffer": ("buffer", 0, """
        %t = memref.alloc() : !A
        memref.copy %a, %t : !A to !A
        memref.dealloc %t : !A"""),
    "under_a_guard": ("guard", 1, """
        scf.for %i = %c0 to %n step %c1 {
          store %x, %a[%i]
          %0 = load %b[%i]
          store %0, %a[%i]
        }"""),
    "all_but_a_border": ("border", 5, """
        %t = memref.alloca() : memref<66x66xf32>
        linalg.fill ins(%x : f32) outs(%t : memref<66x66xf32>)
        %s = memref.subview %t[1, 1] [64, 64] [1, 1]
          : memref<66x66xf32> to memref<64x64xf32, strided<[66, 1], offset: 67>>
        linalg.fill ins(%y : f32) outs(%s : memref<64x64xf32, strided<[66, 1], offset: 67>>)
        %c65 = arith.constant 65 : index
        %r = scf.for %i = %c0 to %c65 step %c1 iter_args(%sum = %x) -> f32 {
          %k = arith.subi %c65, %i : index
          %0 = memref.load %t[%i, %n] : memref<66x66xf32>
          %1 = memref.load %t[%k, %c65] : memref<66x66xf32>
          %2 = memref.load %t[%c65, %i] : memref<66x66xf32>
          %3 = math.fma %0, %1, %2 : f32
          %4 = arith.addf %sum, %3 : f32
          scf.yield %4 : f32
        }"""),
}  # fmt: skip

TENSORS = {
    "a_hidden_insert": """
        %e = arith.constant dense<3.0> : !T
        %0 = tensor.insert %x into %e[%n] : !T
        %1 = tensor.insert %y into %0[%n] : !T
        %r = tensor.extract %1[%c0] : !T""",
    "an_element_put_back": """
        %e = tensor.splat %y : !T
        %0 = tensor.extract %e[%n] : !T
        %1 = tensor.insert %0 into %e[%n] : !T
        %r = tensor.extract %1[%c0] : !T""",
}

STAYS = {
    "read_first": "store %x, %a[%c0]\n %r = load %a[%n]\n store %y, %a[%c0]",
    "read_through_another_argument": "store %x, %a[%n]\n %r = load %b[%n]\n store %y, %a[%n]",
    "one_arm_only": "store %x, %a[%n]\n scf.if %p {\n store %y, %a[%n]\n }",
    "a_loop_that_may_not_run": """
        store %x, %a[%c0]
        scf.for %i = %c0 to %n step %c1 {
          store %y, %a[%i]
        }""",
    "a_loop_with_gaps": """
        linalg.fill ins(%x : f32) outs(%a : !A)
        affine.for %i = 0 to 16 step 2 {
          affine.store %y, %a[%i] : !A
        }""",
    "a_masked_overwrite": """
        store %x, %a[%c2]
        vector.maskedstore %a[%c0], %mask, %lanes : !A, vector<4xi1>, !V""",
    "read_by_the_next_iteration": """
        %t = memref.alloca() : !A
        store %x, %t[%c0]
        affine.for %i = 1 to %n {
          %0 = affine.load %t[%i - 1] : !A
          affine.store %0, %a[%i] : !A
          affine.store %y, %t[%i] : !A
        }""",
    "changed_since_it_was_loaded": "%r = load %a[%n]\n store %x, %b[%n]\n store %r, %a[%n]",
}


@pytest.mark.parametrize("name", FIRES)
def test_erases(name):
    rule, left, body = FIRES[name]
    result = optimise(function(name, body), "dse")
    assert rule in result.rules
    assert result.count(*WRITES) == left


@pytest.mark.parametrize("name", TENSORS)
def test_erases_in_tensors(name):
    assert optimise(function(name, TENSORS[name]), "dse").rules == ["tensor"]


@pytest.mark.parametrize("name", STAYS)
def test_leaves(name):
    assert optimise(function(name, STAYS[name]), "dse").rules == []


def test_an_insert_that_is_read_stays():
    body = TENSORS["a_hidden_insert"].replace("%r =", "%z = tensor.extract %0[%n] : !T\n %r =")
    assert optimise(function("f", body), "dse").rules == []


def test_a_store_goes_if_its_buffer_is_freed_next():
    body = "store %x, %a[%n]\n memref.dealloc %a : !A"
    assert optimise(function("f", body), "dse").rules == ["overwritten"]


@pytest.mark.parametrize("between", ['cf.assert %p, "stop"', '"some.op"() : () -> ()'])
def test_a_store_shows_to_whatever_may_stop_the_program(between):
    body = f"store %x, %a[%n]\n {between}\n store %y, %a[%n]"
    assert optimise(function("f", body), "dse").reasons("memref.store") == ["unknown-op"]


def test_guards_and_borders_can_be_had_without():
    guarded, padded = (
        function("f", FIRES[name][2]) for name in ("under_a_guard", "all_but_a_border")
    )
    assert optimise(guarded, "dse-unguarded").reasons() == ["may-overlap"]
    assert optimise(padded, "dse", level=1).rules == []


def test_of_three_writes_through_views_only_the_last_is_left():
    source = """
    func.func @f(%a: memref<?x?xf32>, %v: vector<[8]x[8]xf32>, %n: index, %pad: f32) {
      %c0 = arith.constant 0 : index
      vector.transfer_write %v, %a[%c0, %c0] {in_bounds = [true, true]}
        : vector<[8]x[8]xf32>, memref<?x?xf32>
      %s = memref.subview %a[0, 0] [%n, %n] [1, 1]
        : memref<?x?xf32> to memref<?x?xf32, strided<[?, 1]>>
      %t = memref.cast %s : memref<?x?xf32, strided<[?, 1]>> to memref<?x?xf32>
      %0 = vector.transfer_read %t[%c0, %c0], %pad {in_bounds = [true, true]}
        : memref<?x?xf32>, vector<[8]x[8]xf32>
      %1 = arith.negf %0 : vector<[8]x[8]xf32>
      vector.transfer_write %1, %t[%c0, %c0] {in_bounds = [true, true]}
        : vector<[8]x[8]xf32>, memref<?x?xf32>
      %2 = arith.mulf %1, %0 : vector<[8]x[8]xf32>
      vector.transfer_write %2, %s[%c0, %c0] {in_bounds = [true, true]}
        : vector<[8]x[8]xf32>, memref<?x?xf32, strided<[?, 1]>>
      return
    }"""
    result = optimise(source, "forward,dse")
    (write,) = result.ops("vector.transfer_write")
    assert write.operands[0].op.name == "arith.mulf"
    assert not result.ops("vector.transfer_read")


def test_all_compute_the_same():
    bodies = {name: case[2] for name, case in FIRES.items()} | STAYS
    assert_all_same(map(function, bodies, bodies.values()), "dse")
    assert_all_same(map(function, TENSORS, TENSORS.values()), "dse")
