import pytest
from memory_cases import function
from programs import assert_all_same, optimise

from hoistery.domains.footprint_index import FootprintIndex

LOADS = ("load", "transfer_read", "tensor.extract")
SHARED = """
memref.global "private" constant @table : memref<4xi32> = dense<[5, 6, 7, 8]>
memref.global "private" @state : memref<4xi32> = dense<[5, 6, 7, 8]>
func.func private @reads(%a: memref<16xf32>) -> f32 {
  %0 = affine.load %a[0] : memref<16xf32>
  return %0 : f32
}
func.func private @writes(%a: memref<16xf32>, %x: f32) {
  affine.store %x, %a[1] : memref<16xf32>
  return
}
"""

# The rule that fires, the loads that are left, and the code.
FIRES = {
    "store_to_load": ("value", 0, "store %x, %a[%n]\n %r = load %a[%n]"),
    "load_to_load": ("value", 1, "%0 = load %a[%n]\n %1 = load %a[%n]\n %r = arith.addf %0, %1 : f32"),
    "past_a_dynamic_neighbour": ("value", 0, """
        %k = arith.addi %n, %c4 : index
        vector.store %lanes, %a[%n] : !A, !V
        store %x, %a[%k]
        %v = vector.transfer_read %a[%n], %y {in_bounds = [true]} : !A, !V
        vector.store %v, %b[%c0] : !A, !V"""),
    "through_views": ("value", 0, """
        %t = memref.transpose %m (i, j) -> (j, i) : !M to memref<4x4xf32, strided<[1, 4]>>
        %s = memref.subview %t[1, 0] [1, 2] [1, 2]
          : memref<4x4xf32, strided<[1, 4]>> to memref<2xf32, strided<[8], offset: 1>>
        memref.store %x, %s[%c1] : memref<2xf32, strided<[8], offset: 1>>
        %flat = memref.collapse_shape %m [[0, 1]] : !M into !A
        %r = affine.load %flat[9] : !A"""),
    "a_lane": ("part", 0, "vector.store %lanes, %a[%c1] : !A, !V\n %r = load %a[%c2]"),
    "a_column_of_a_tile": ("part", 1, """
        %tile = vector.transfer_read %m[%c0, %c0], %y {in_bounds = [true, true]}
          : !M, vector<4x4xf32>
        %v = vector.transfer_read %m[%c1, %c2], %y
          {in_bounds = [true, true], permutation_map = affine_map<(i, j) -> (j, i)>}
          : !M, vector<2x3xf32>
        vector.transfer_write %v, %m[%c0, %c0] {in_bounds = [true, true]} : vector<2x3xf32>, !M"""),
    "equal_masks": ("value", 0, """
        vector.transfer_write %lanes, %a[%c0], %mask {in_bounds = [true]} : !V, !A
        %v = vector.transfer_read %a[%c0], %y, %mask {in_bounds = [true]} : !A, !V
        vector.store %v, %b[%c0] : !A, !V"""),
    "past_a_call_that_reads": ("value", 0, """
        store %x, %a[%n]
        %0 = func.call @reads(%a) : (!A) -> f32
        %r = load %a[%n]"""),
    "past_a_loop_elsewhere": ("value", 0, """
        store %x, %a[%c0]
        scf.for %i = %c1 to %n step %c1 {
          store %y, %a[%i]
        }
        %r = load %a[%c0]"""),
    "across_blocks": ("value", 0, """
        store %x, %a[%c0]
        cf.cond_br %p, ^side, ^join
      ^side:
        store %y, %a[%c1]
        cf.br ^join
      ^join:
        %r = load %a[%c0]"""),
    "out_of_a_branch": ("merge", 0, """
        store %x, %a[%n]
        scf.if %p {
          store %y, %a[%n]
        }
        %r = load %a[%n]"""),
    "from_a_fill": ("fill", 0, "linalg.fill ins(%y : f32) outs(%a : !A)\n %r = load %a[%n]"),
    "through_a_copy": ("value", 0, """
        %t = memref.alloca() : !A
        store %y, %a[%n]
        memref.copy %a, %t : !A to !A
        %r = load %t[%n]"""),
    "from_the_source_of_a_copy": ("copy", 1, """
        %t = memref.alloca() : !A
        memref.copy %a, %t : !A to !A
        %r = load %t[%n]"""),
    "copy_of_a_fill": ("fill", 0, """
        %t = memref.alloca() : !A
        linalg.fill ins(%y : f32) outs(%t : !A)
        memref.copy %t, %a : !A to !A"""),
    "from_a_constant": ("constant", 0, """
        %g = memref.get_global @table : memref<4xi32>
        %0 = memref.load %g[%c2] : memref<4xi32>
        %r = arith.sitofp %0 : i32 to f32"""),
    "under_a_guard": ("guard", 0, """
        scf.for %i = %c0 to %n step %c1 {
          store %x, %a[%i]
          store %y, %b[%i]
          %0 = load %a[%i]
          %k = arith.addi %i, %c8 : index
          store %0, %b[%k]
        }"""),
    "to_the_next_iteration": ("carry", 1, """
        affine.for %i = 1 to %n {
          %0 = affine.load %a[%i - 1] : !A
          %1 = arith.addf %0, %x : f32
          affine.store %1, %a[%i] : !A
          affine.store %y, %b[%i] : !A
        }"""),
}  # fmt: skip

TENSORS = {
    "past_another_insert": """
        %e = tensor.empty() : !T
        %k = arith.addi %n, %c1 : index
        %0 = tensor.insert %x into %e[%n] : !T
        %1 = tensor.insert %y into %0[%k] : !T
        %r = tensor.extract %1[%n] : !T""",
    "a_lane_of_a_tensor": """
        %e = tensor.empty() : !T
        %0 = vector.transfer_write %lanes, %e[%c1] {in_bounds = [true]} : !V, !T
        %r = tensor.extract %0[%c2] : !T""",
    "a_filled_tensor": """
        %e = tensor.empty() : !T
        %0 = linalg.fill ins(%y : f32) outs(%e : !T) -> !T
        %r = tensor.extract %0[%n] : !T""",
}

STAYS = {
    "another_argument": "store %x, %a[%c1]\n store %y, %b[%c1]\n %r = load %a[%c1]",
    "an_unknown_subscript": "store %x, %a[%c0]\n store %y, %a[%n]\n %r = load %a[%c0]",
    "a_call_that_writes": """
        store %x, %a[%c1]
        func.call @writes(%a, %y) : (!A, f32) -> ()
        %r = load %a[%c1]""",
    "a_masked_store": """
        vector.maskedstore %a[%c0], %mask, %lanes : !A, vector<4xi1>, !V
        %r = load %a[%c2]""",
    "half_of_a_vector": """
        vector.store %lanes, %a[%c0] : !A, !V
        %v = vector.load %a[%c2] : !A, !V
        vector.store %v, %b[%c0] : !A, !V""",
    "one_arm_only": "scf.if %p {\n store %y, %a[%n]\n }\n %r = load %a[%n]",
    "a_back_edge": """
        store %x, %a[%c0]
        cf.br ^loop(%c0 : index)
      ^loop(%i: index):
        %r = load %a[%c0]
        store %y, %a[%c0]
        %k = arith.addi %i, %c1 : index
        %more = arith.cmpi ult, %k, %n : index
        cf.cond_br %more, ^loop(%k : index), ^end
      ^end:""",
    "a_changed_source": """
        %t = memref.alloca() : !A
        memref.copy %a, %t : !A to !A
        store %y, %a[%n]
        %r = load %t[%n]""",
    "a_mutable_global": """
        %g = memref.get_global @state : memref<4xi32>
        %0 = memref.load %g[%c2] : memref<4xi32>
        %r = arith.sitofp %0 : i32 to f32""",
    "a_loop_too_short_for_a_guard": """
        scf.for %i = %c0 to %c2 step %c1 {
          store %x, %a[%i]
          store %y, %b[%i]
          %0 = load %a[%i]
          store %0, %b[%c8]
        }""",
    "the_last_iteration_only_loaded": """
        affine.for %i = 1 to %n {
          %0 = affine.load %a[%i - 1] : !A
          %1 = affine.load %a[%i] : !A
          %2 = arith.addf %0, %1 : f32
          affine.store %2, %b[%i] : !A
        }""",
    "a_store_between_iterations": """
        affine.for %i = 1 to %n {
          %0 = affine.load %a[%i - 1] : !A
          affine.store %0, %a[%i] : !A
          affine.store %y, %a[2] : !A
        }""",
}


def forwarded(body, passes="forward", **options):
    return optimise(SHARED + function("f", body), passes, **options)


@pytest.mark.parametrize("name", FIRES)
def test_forwards(name):
    rule, left, body = FIRES[name]
    result = forwarded(body)
    assert rule in result.rules
    assert result.count(*LOADS) == left + 1  # One is in @reads.


@pytest.mark.parametrize("name", TENSORS)
def test_forwards_in_tensors(name):
    assert forwarded(TENSORS[name]).rules == ["tensor"]


@pytest.mark.parametrize("name", STAYS)
def test_leaves(name):
    assert forwarded(STAYS[name]).rules == []


def test_an_insert_that_may_be_in_the_way_stops_a_tensor_read():
    assert forwarded(TENSORS["past_another_insert"].replace("%0[%k]", "%0[%c2]")).rules == []


@pytest.mark.parametrize("name", ["under_a_guard", "to_the_next_iteration", "out_of_a_branch"])
def test_the_unguarded_form_reshapes_nothing(name):
    assert forwarded(FIRES[name][2], "forward-unguarded").rules == []


def test_arguments_are_distinct_only_if_promised():
    body = STAYS["another_argument"]
    assert forwarded(body).reasons("memref.load") == ["may-overlap"]
    assert forwarded(body, assume_noalias_args=True).rules == ["value"]


def test_an_unknown_op_hides_all_but_private_memory():
    body = 'store %x, %t[%n]\n "some.op"() : () -> ()\n %r = load %t[%n]'
    assert forwarded(body.replace("%t", "%a")).reasons("memref.load") == ["unknown-op"]
    assert forwarded(f"%t = memref.alloca() : !A\n{body}").rules == ["value"]


def test_a_first_load_does_not_pass_an_assert():
    body = FIRES["to_the_next_iteration"][2].replace("%0 = ", 'cf.assert %p, "stop"\n %0 = ')
    assert forwarded(body).reasons("affine.load") == ["may-stop"]


def test_many_exits_that_end_every_claim_cost_no_more_each(monkeypatch):
    def steps(exits):
        body = "".join(
            f"affine.store %x, %d[{k}] : memref<?xf32>\n %l{k} = affine.load %d[{k + 1}] : memref<?xf32>\n"
            f"cf.cond_br %p, ^exit{k}, ^on{k}\n ^exit{k}: memref.store %l{k}, %d[%n] : memref<?xf32>\n"
            f"return\n ^on{k}:\n"
            for k in range(exits)
        )
        added = []
        monkeypatch.setattr(FootprintIndex, "add", lambda *a: (added.append(a), add(*a)))
        optimise(
            f"func.func @f(%d: memref<?xf32>, %n: index, %x: f32, %p: i1) {{{body} return }}",
            "forward",
        )
        return len(added)

    add = FootprintIndex.add
    assert steps(200) < 2.5 * steps(100)


def test_packed_bits_are_not_taken_for_bytes():
    source = """func.func @f(%a: memref<8xi1>, %v: vector<8xi1>) -> i1 {
      affine.vector_store %v, %a[0] : memref<8xi1>, vector<8xi1>
      %0 = affine.load %a[1] : memref<8xi1>
      return %0 : i1
    }"""
    assert optimise(source, "forward").rules == []
    assert optimise(source.replace("i1", "i8"), "forward").rules == ["part"]


def test_all_compute_the_same():
    bodies = {name: case[2] for name, case in FIRES.items()} | STAYS
    assert_all_same([SHARED, *map(function, bodies, bodies.values())], "forward")
    assert_all_same(map(function, TENSORS, TENSORS.values()), "forward")
