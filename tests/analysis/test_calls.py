import pytest
from programs import context_of, ops_named

from hoistery.semantics.description import Kind, Safety

M = "memref<4xi32>"
LOAD = f"%v = affine.load %a[0] : {M}"
STORE = f"affine.store %x, %b[0] : {M}"
ANYTHING = ["free anything", "read anything", "write anything"]


def call(name, first="%a", second="%b"):
    return f"func.call @{name}({first}, {second}, %x) : ({M}, {M}, i32) -> ()"


def function(name, body, attributes=""):
    return f"func.func private @{name}(%a: {M}, %b: {M}, %x: i32) {attributes} {{\n{body}\nreturn\n}}\n"


def described(*functions):
    """A call to @f, and its effects in words."""
    header = f"memref.global @g : {M} = uninitialized\n" + function("main", call("f"))
    context = context_of(header + "".join(functions))
    op = ops_named(context, "func.call")[0]
    found = context.facts.describe(op)
    names = {None: "anything", op.operands[0]: "a", op.operands[1]: "b"}
    return found, sorted(f"{e.kind.value} {names.get(e.on, 'g')}" for e in found.effects)


@pytest.mark.parametrize(
    ("functions", "effects"),
    [
        ([function("f", "")], []),
        ([function("f", f"{LOAD}\n{STORE}")], ["init b", "read a"]),
        ([function("f", call("h", "%b", "%a")), function("h", LOAD)], ["read b"]),
        ([function("f", f"%t = memref.alloca() : {M}\n" + STORE.replace("%b", "%t"))], []),
        ([function("f", f"%t = memref.get_global @g : {M}\n" + STORE.replace("%b", "%t"))], ["init g"]),
        ([function("f", f"%t = memref.reinterpret_cast %b to offset: [0], sizes: [4], strides: [1] : {M} to {M}\n" + STORE.replace("%b", "%t"))], ["init anything"]),
        ([function("f", f"memref.dealloc %a : {M}")], ["free a"]),
        ([f"func.func private @f({M}, {M}, i32)"], ANYTHING),
        ([function("f", "", "attributes {llvm.linkage = #llvm.linkage<weak>}")], ANYTHING),
        ([function("f", call("f"))], ANYTHING),
        ([function("f", call("h")), function("h", call("f"))], ANYTHING),
    ],
)  # fmt: skip
def test_a_call_has_the_effects_of_its_callee(functions, effects):
    found, words = described(*functions)
    assert words == effects
    assert found.may_stop == (effects == ANYTHING)


def test_blocks_that_form_a_cycle_may_not_return():
    body = "%p = arith.trunci %x : i32 to i1\ncf.br ^x\n^x:\ncf.cond_br %p, ^x, ^y\n^y:"
    assert described(function("f", body))[0].may_stop


def test_only_a_callee_that_cannot_trap_is_safe():
    bodies = ("%v = arith.addi %x, %x : i32", "%v = arith.divui %x, %x : i32")
    assert [described(function("f", b))[0].safety for b in bodies] == [
        Safety.ALWAYS,
        Safety.UNKNOWN,
    ]


def test_a_callee_that_hands_an_argument_on_captures_it():
    bodies = (LOAD, f"%v = memref.extract_aligned_pointer_as_index %a : {M} -> index")
    assert [described(function("f", body))[0].captures for body in bodies] == [False, True]


def test_a_chain_of_10000_calls():
    chain = [function(f"f{k}" if k else "f", call(f"f{k + 1}")) for k in range(10_000)]
    found, _ = described(*chain, function("f10000", LOAD))
    assert [effect.kind for effect in found.effects] == [Kind.READ]
