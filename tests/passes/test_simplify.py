import pytest
from programs import assert_all_same
from snippets import ASSERT, PROBE, UNKNOWN, Case, S, load, loop, repeat, runnable, store, use, when


def add(name, flags="", mark=PROBE):
    return f"{name} = arith.addi %x, %d {flags} {mark} : i32\n{use(name, '%c0')}"


def twice(op, between=""):
    return "\n".join([op.replace("%v", "%u"), between, op])


def kept(op, of="i32"):
    return f'{op}\n"acme.keep"(%v) : ({of}) -> ()'


_DIAMOND = "cf.cond_br %p, ^left, ^end\n^left:\n{}\ncf.br ^end\n^end:\n{}"
CASES = {
    "equal": Case(add("%u") + "\n" + add("%v"), ""),
    "equal_inside_a_loop": Case(add("%u") + "\n" + loop(add("%v")), ""),
    "equal_in_a_dominated_block": Case(add("%u") + "\n" + _DIAMOND.format(add("%v"), ""), ""),
    "equal_divisions": Case(loop(twice("%v = arith.divsi %x, %d {probe} : i32\n" + use())), "for"),
    "not_dominated": Case(when(add("%u")) + "\n" + add("%v"), "if, "),
    "block_not_dominated": Case(_DIAMOND.format(add("%u"), add("%v")), ", "),
    "other_flags": Case(add("%u", "overflow<nsw>") + "\n" + add("%v"), ", "),
    "zeros_of_both_signs": Case(kept("%v = arith.constant {probe} 0.0 : f32", "f32").replace("%v", "%u") + "\n" + kept("%v = arith.constant {probe} -0.0 : f32", "f32"), ", ", runs=False),
    "loads": Case(twice(load("%s", of=S, mark=PROBE) + "\n" + use(iv="%c0"), store("%x", "%s", of=S)), ", "),
    "allocations": Case(twice(kept(f"%v = memref.alloc() {PROBE} : {S}", S)), ", ", runs=False),
    "tensors": Case(twice(kept("%v = tensor.empty() {probe} : tensor<4xi32>", "tensor<4xi32>")), ", ", runs=False),
    "unfoldable": Case(twice(kept("%v = util.unfoldable_constant {probe} 1 : i32")), ", ", runs=False),
    "calls_that_may_not_return": Case(twice(kept("%v = func.call @hang() {probe} : () -> i32")), ", ", None, "", "func.func private @hang() -> i32 { cf.br ^x\n^x: cf.br ^x }", runs=False),
    "shuffles": Case(twice(kept("%v, %v_valid = gpu.shuffle xor %x, %d, %d {probe} : i32")), ", ", runs=False),
    "into_an_unknown_region": Case(add("%u") + f'\n"acme.op"() ({{ {add("%v")}\n{UNKNOWN} }}) : () -> ()', ", op", runs=False),
    "unused_chain": Case("%u = arith.addi %x, %d {probe} : i32\n%v = arith.divsi %u, %d {probe} : i32", "", runs=False),
    "unused_load_and_its_loop": Case(loop(load("%a", mark=PROBE)) + PROBE, ""),
    "loop_that_writes": Case(loop(store("%x", "%a")) + PROBE + "\n" + add("%v"), ", "),
    "loop_that_asserts": Case(loop(ASSERT) + PROBE + "\n" + add("%v"), ", "),
    "loop_that_may_not_end": Case(repeat() + " attributes {probe}\n" + add("%v"), ", "),
    "unused_unknown_op": Case('%u = "acme.op"() {probe} : () -> i32\n' + add("%v"), ", ", runs=False),
}  # fmt: skip
SURVIVORS = {"unused_chain": 0, "unused_load_and_its_loop": 0}


@pytest.mark.parametrize("name", CASES)
def test_which_ops_are_left(name):
    done = CASES[name].check("simplify")
    assert done.text.count("probe") == SURVIVORS.get(name, CASES[name].around.count(",") + 1)


def test_declared_ops_may_differ_in_properties_that_cannot_be_seen():
    declare = 'version = 1\nops."acme.pick" = { effects = [], speculatable = true }'
    body = "\n".join(
        kept(f'%v = "acme.pick"() <{{k = {k}}}> {PROBE} : () -> i32').replace("%v", f"%v{k}")
        for k in (0, 1)
    )
    Case(body, ", ").check("simplify", declare=declare)


def test_the_results_are_the_same():
    assert_all_same(runnable(CASES), "simplify")
