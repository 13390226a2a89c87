"""The least changes that must stop a nest from being read, or a value in it from being private."""

from loop_cases import LOAD, STORE, M, X, function, loop, read, tree
from near_misses import SKIP, assert_only_the_first, each

from hoistery.analysis.nests import NotANestError, refs


def is_nest(body):
    try:
        return read(function(body))
    except NotANestError:
        return None


def branch(body, value="%f", of="f32", other="%f"):
    return f"%v = scf.if %p -> {of} {{\n{body}\nscf.yield {value} : {of}\n}} else {{\nscf.yield {other} : {of}\n}}\n"


COMPLEX = "memref<?x«f32|complex<f32>»>"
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
    "a_second_result_of_a_view": loop(f"""%v, %k = "acme.within"(%x) : ({X}) -> ({X}, f32)
        memref.store «%f|%k», %x[%i] : {X}"""),
    "scratch_is_kept_by_a_view": loop(f'%t = memref.alloc(%n) : {X}\n%v = "acme.«within|kept_view»"(%t) : ({X}) -> {X}\n{STORE}'),
    "a_vector_of_no_rank": loop(f"%v = «memref.load %x[%i] : {X}|vector.load %x[%i] : {X}, vector<f32>»\n{STORE}"),
    "a_step_of_zero": "%s = arith.subi %c2, «%c1|%c2» : index\n" + loop(STORE, "scf.for %i = %c0 to %n step %s"),
    "a_copy_of_complex_numbers": f"""%t, %u = "acme.pure"() : () -> ({COMPLEX}, {COMPLEX})
        linalg.copy ins(%t : {COMPLEX}) outs(%u : {COMPLEX})""",
    "an_input_is_a_vector": f"""%v = vector.broadcast %f : f32 to vector<f32>
        linalg.generic {{indexing_maps = [affine_map<(i) -> ()>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}}
            ins(«%f : f32|%v : vector<f32>») outs(%x : {X}) {{
        ^bb0(%in: «f32|vector<f32>», %out: f32):
          linalg.yield %f : f32
        }}""",
    "a_bound_may_trap": loop(STORE, "affine.for %i = 0 to affine_map<()[n, d] -> (n floordiv «2|d»)>()[%n, %d]"),
}  # fmt: skip


@each(NO_NEST)
def test_it_is_no_nest(case):
    assert_only_the_first(is_nest, case)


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


CHAIN = "".join(f"%w{k + 1} = arith.negf %w{k} : f32\n" for k in range(20))
KEPT = {
    "long": f"%w0 = arith.negf %w : f32\n{CHAIN}%u = arith.negf «%w2|%w20» : f32\n",
    "slow": "%u = «arith.addf %w, %f|math.powf %w, %f» : f32\n",
    "carried": """%s = scf.for %k = %c0 to %n step %c1 iter_args(%a = %f) -> f32 {
          %b = arith.addf %a, %w : f32
          scf.yield %b : f32
        }
        %u = arith.negf «%w|%s» : f32\n""",
}


@each(KEPT)
def test_a_computation_is_kept_and_not_repeated(case):
    def is_repeated(body):
        return all(ref.array.frame for ref, _ in refs(read(function(body))[1].nodes))

    inner = loop(f"memref.store %u, %m[%i, %j] : {M}", "scf.for %j = %c0 to %n step %c1")
    assert_only_the_first(is_repeated, loop(LOAD + case + inner))


@each({"unknown": '"acme.pure"() : () ->', "a_global": "memref.get_global @g :"})
def test_a_variable_from_elsewhere_is_not_private_to_an_iteration(case):
    def is_local(body):
        _, found = read('memref.global "private" @g : memref<f32> = dense<0.0>\n' + function(body))
        return all(ref.subscripts or not ref.array.frame for ref, _ in refs(found.nodes))

    cell = f"%s = «memref.alloca() :|{case}» memref<f32>\n"
    assert_only_the_first(is_local, cell + loop(f"memref.store %f, %s[] : memref<f32>\n{STORE}"))
