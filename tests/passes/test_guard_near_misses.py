"""The least changes that must stop a guard, or change where and what it tests."""

from memory_cases import T, function
from near_misses import DECLARED, assert_only_the_first, deferred, each, launched
from programs import assert_same, context_of, function_text, ops_named

from hoistery.domains.linear import Linear
from hoistery.ir.commit import commit
from hoistery.ir.writing import render
from hoistery.legality.verdict import AtLeastZero, Disjoint, Yes


def marked(context, mark):
    return [op for op in context.walk(context.program.module) if mark in op.attributes]


def secure(context, mark="probe"):
    """Guard the marked ops: the operands of the last are disjoint, or else not negative."""
    ops = marked(context, mark)
    tested = ops[-1].operands
    if tested[0].type.kind == "memref":
        guards = [Disjoint(*tested)]
    else:
        guards = [AtLeastZero(Linear.of(value)) for value in tested]
    return context.secure(Yes(tuple(guards)), ops[0], ops[-1])


def opened(body, **options):
    return context_of(function("f", body), DECLARED, **options)


def probe(operands="%a, %b", types="!A, !A", mark="probe"):
    return f'"acme.look"({operands}) {{{mark}}} : ({types}) -> ()\n'


def of_type(held):
    return f'%t = "acme.pure"() : () -> {held}\n' + probe("%a, %t", f"!A, {held}")


def loop(body):
    return f"scf.for %i = %c0 to %n step %c1 {{\n{body}\n}}\n"


def sizes(count):
    defined = "".join(f"%k{k} = arith.xori %n, %c1 : index\n" for k in range(count))
    return defined + probe(", ".join(f"%k{k}" for k in range(count)), ", ".join(["index"] * count))


FIRST = '"acme.write"(%a) {probe} : (!A) -> ()\n'
PURE = '%t = "acme.pure"() : () -> !A\n'
ON_T = probe("%a, %t")
UNGUARDED = {
    "poison": "%k = arith.addi %n, %n «|overflow<nsw>» : index\n" + probe("%k", "index"),
    "a_layout_that_is_not_strided": of_type("memref<4xf32«|, affine_map<(i) -> (i floordiv 2, i mod 2)>»>"),
    "another_memory_space": of_type("memref<4xf32«|, 1»>"),
    "cells_of_no_known_size": of_type("memref<4x«f32|memref<f32>»>"),
    "no_rank": of_type("memref<«?|*»xf32>"),
    "on_an_accelerator": launched(probe()),
    "too_many_tests": f"«{sizes(64)}|{sizes(65)}»",
    "in_an_alloca_scope": f"«scf.execute_region|memref.alloca_scope» {{\n{probe()}«scf.yield|»\n}}",
    "a_convergent_op": FIRST + '"acme.«write|write_together»"(%a) : (!A) -> ()\n' + probe(),
    "a_stack_buffer_that_is_used_later": "%t = memref.«alloc|alloca»() {probe} : !A\n" + probe() + "%r = load %t[%n]",
    "too_much_to_copy": FIRST + "«|" + '"acme.write"(%a) : (!A) -> ()\n' * 1500 + "»" + probe(),
    "the_buffer_is_read_from_memory": FIRST + '%t = "acme.«look|read»"(%a) : (!A) -> !A\n' + ON_T,
    "the_buffer_may_trap": FIRST + '%t = "acme.«pure|free_trap»"() : () -> !A\n' + ON_T,
    "the_buffer_is_pinned": FIRST + '%t = "acme.«pure|pinned»"() : () -> !A\n' + ON_T,
    "the_buffer_needs_a_value_from_inside": FIRST + '%v = "acme.read"(%a) : (!A) -> f32\n%t = "acme.pure"(«%x|%v») : (f32) -> !A\n' + ON_T,
    "the_buffer_comes_from_a_region": FIRST + '%t = "acme.«pure|once»"() «|({\n"acme.write"(%a) : (!A) -> ()\n"acme.yield"() : () -> ()\n})» : () -> !A\n' + ON_T,
    "an_op_may_stop_before_the_allocation": FIRST + '"acme.«pure|may_hang»"() : () -> ()\n' + T + ON_T + "%r = load %t[%n]",
    "a_region_may_stop_before_the_allocation": FIRST + 'scf.if %p {\n"acme.«pure|may_hang»"() : () -> ()\n}\n' + T + ON_T + "%r = load %t[%n]",
}  # fmt: skip


@each(UNGUARDED)
def test_there_is_no_guard(case):
    assert_only_the_first(lambda body: secure(opened(body)), case)


@each({"level": {"level": 1}, "guards": {"guards": False}, "growth": {"max_growth": 0}, "edits": {"edit_limit": 0}})  # fmt: skip
def test_an_option_forbids_a_guard(case):
    assert secure(opened(probe()))
    assert not secure(opened(probe(), **case))


INSIDE_THE_LOOP = {
    "the_buffer_varies": f"«{PURE}|»" + loop(f"«|{PURE}»{ON_T}"),
    "the_code_may_run_later": loop(deferred(probe())),
    "the_loop_cannot_be_copied": loop('"acme.«pure|together»"() : () -> ()\n' + probe()),
}


@each(INSIDE_THE_LOOP)
def test_a_guard_is_not_tested_before_the_loop(case):
    def is_outside(body):
        context = opened(body)
        assert secure(context)
        return ops_named(context, "scf.for")[0].parent.name == "scf.if"

    assert_only_the_first(is_outside, case)


def guarded_twice(body, **options):
    """The context once the op marked `outer` has a guard, and whether the probe then gets one."""
    context = opened(body, **options)
    assert secure(context, "outer")
    return context, secure(context)


OUTER = probe("%a, %m", "!A, !M", "outer")
NOT_JOINED = {
    "the_buffer_is_defined_inside": f"«{PURE}|»" + loop(f"{OUTER}«|{PURE}»{ON_T}"),
    "the_code_may_run_later": loop(OUTER + deferred(probe())),
    "the_code_is_elsewhere": loop(f"{OUTER}«{probe()}|»") + f"«|{probe()}»",
    "the_test_is_full": "«" + "|".join(
        sizes(count).replace('"acme.look"', 'scf.for %i = %c0 to %n step %c1 {\n"acme.look"')
        for count in (63, 64)
    ) + "»" + OUTER + "}",
}  # fmt: skip


@each(NOT_JOINED)
def test_a_guard_does_not_join_an_earlier_one(case):
    def joins(body):
        context, verdict = guarded_twice(body)
        assert verdict
        return len(ops_named(context, "scf.if")) == 1

    assert_only_the_first(joins, case)


def test_a_guard_that_joins_another_counts_as_an_edit():
    assert guarded_twice(loop(OUTER + probe()), edit_limit=2)[1]
    assert not guarded_twice(loop(OUTER + probe()), edit_limit=1)[1]


STRIDED = "memref<{}xf32, strided<[{}], offset: ?>>"
# A view of 64 cells, and the lowest and the highest cell of it.
VIEWS = {
    "dense": ("memref<3x4xf32>", "[0], sizes: [3, 4], strides: [4, 1]", 0, 11),
    "dense_dynamic": ("memref<?x4xf32>", "[0], sizes: [%c3, 4], strides: [4, 1]", 0, 11),
    "gaps": (STRIDED.format("3x2", "8, 2"), "[%c30], sizes: [3, 2], strides: [8, 2]", 30, 48),
    "backwards": (STRIDED.format("3x2", "-8, 2"), "[%c30], sizes: [3, 2], strides: [-8, 2]", 14, 32),
    "dynamic": (STRIDED.format("?x2", "?, ?"), "[%c30], sizes: [%c3, 2], strides: [%back, %c3]", 14, 33),
}  # fmt: skip


def test_a_guard_fails_on_the_ends_of_a_view_and_holds_just_past_them():
    cell, functions = STRIDED.format(1, 1), []
    for name, (of, window, low, high) in VIEWS.items():
        places = [k for k in (low - 1, low, high, high + 1) if k >= 0]
        body = f"""%v = memref.reinterpret_cast %a to offset: {window} : memref<64xf32> to {of}
            %cell = memref.subview %a[%k] [1] [1] : memref<64xf32> to {cell}
            %r = arith.ori %apart, %apart {{{name}}} : i32"""
        functions.append(
            function_text(
                name,
                "%a: memref<64xf32>, %k: index, %c3: index, %c30: index, %back: index, %apart: i32",
                "%yes = arith.constant 1 : i32\n%no = arith.constant 0 : i32",
                body,
                inputs=[f"_ {k} 3 30 -8 {int(not low <= k <= high)}" for k in places],
                returns="%r : i32",
            )
        )
    source = "\n".join(functions)
    context = context_of(source)
    for name in VIEWS:
        (op,) = marked(context, name)
        yes, no, view, one = (each.result for each in op.block.ops[:4])
        # The fallback gives 0 and the guarded code 1, where the source gives what it is told.
        for index in (0, 1):
            context.editor.set_operand(op, index, no)
        assert context.secure(Yes((Disjoint(view, one),)), op)
        context.editor.set_operand(op, 0, yes)
    commit(context.editor)
    assert_same(source, render(context.program.document).decode())
