"""Edits to the mirror, and the native module after `commit`."""

import random

import pytest
from programs import context_of, ops_named

from hoistery.errors import InternalError, StaleHandleError
from hoistery.ir import attributes
from hoistery.ir.commit import commit
from hoistery.ir.writing import render
from hoistery.rewrite import carrying

SOURCE = """func.func @f(%a: memref<?xindex>, %n: index) -> index {
  %c1 = arith.constant 1 : index
  %r = scf.for %i = %c1 to %n step %c1 iter_args(%s = %n) -> index {
    %j = arith.muli %n, %n {acme.note = "kept"} : index
    %t = arith.addi %s, %j : index
    memref.store %t, %a[%j] : memref<?xindex>
    scf.yield %t : index
  }
  return %r : index
}"""


def shape(context):
    """Everything about the mirror but the identity of its objects."""
    ops = context.program.module.walk()
    values = [
        v for op in ops for v in (*op.results, *(a for b in op.blocks() for a in b.arguments))
    ]
    numbers = {value: k for k, value in enumerate(values)}
    for value in values:
        assert set(value.users) == {op for op in ops if value in op.operands}
    return [
        (op.name, [numbers[v] for v in op.operands], [r.type for r in op.results], len(op.walk()))
        for op in ops
    ]


def committed(context):
    """The verified text, which must read back as the mirror stood."""
    expected = shape(context)
    commit(context.editor)
    text = render(context.program.document).decode()
    assert shape(context_of(text)) == expected
    return text


def named(*names):
    context = context_of(SOURCE)
    return context, context.editor, *(ops_named(context, name)[0] for name in names)


def test_moves_and_copies_keep_unknown_attributes():
    context, editor, loop, product = named("scf.for", "arith.muli")
    context.after(loop).clone(loop, {})
    editor.move_before(product, loop)
    assert committed(context).count('acme.note = "kept"') == 2


def test_a_loop_gains_and_loses_a_carried_value():
    context, _, loop = named("scf.for")
    before = shape(context)
    _, result = carrying.carry(loop, loop.operands[0], context)
    assert len(loop.results) == 2 and not carrying.drop_if_unchanged(loop.result, context)
    assert carrying.drop_if_unchanged(result, context)
    assert shape(context) == before
    committed(context)


def test_an_op_changes_its_kind_and_attributes():
    context, editor, product = named("arith.muli")
    editor.transmute(product, "arith.subi", product.operands, {})
    editor.set_attribute(product, "acme.say", attributes.string('"é"\n'))
    assert ops_named(context_of(committed(context)), "arith.subi")[0].attr("acme.say") == '"é"\n'


def test_mistakes_are_refused_before_they_reach_the_native_module():
    _, editor, product, store = named("arith.muli", "memref.store")
    with pytest.raises(InternalError, match="in use"):
        editor.erase(product)
    with pytest.raises(InternalError, match="replaced by one of"):
        editor.replace_uses(product.result, store.operands[1])
    editor.erase(store)
    with pytest.raises(StaleHandleError):
        editor.move_before(store, product)
    with pytest.raises(StaleHandleError):
        editor.move_before(product, store)


def test_facts_follow_edits():
    context, editor, loop, product, store = named("scf.for", "arith.muli", "memref.store")
    facts, one = context.facts, loop.operands[0]
    assert facts.effects.own(store)[0].footprint.origin[0].value is None
    assert [access.op for access in facts.effects.inside(loop).writes] == [store]
    editor.set_operands(product, [one, one])
    assert [a.footprint.origin[0].value for a in facts.effects.inside(loop).writes] == [1]
    editor.move_after(store, loop)
    assert facts.effects.is_effect_free(loop)


def test_order_survives_many_insertions_at_one_place():
    context, _, loop = named("scf.for")
    for _ in range(200):
        made = context.before(loop).arith("addi", loop.operands[0], loop.operands[0]).op
        assert made.previous.is_before(made) and made.is_before(loop)


@pytest.mark.parametrize("seed", range(25))
def test_random_edits_commit_to_what_the_mirror_holds(seed):
    rng, context = random.Random(seed), context_of(SOURCE)
    editor, function = context.editor, context.facts.functions()[0]
    for _ in range(12):
        op = rng.choice([op for op in function.walk()[1:] if op.next] or [None])
        size, roll = function.body.arguments[1], rng.randrange(6)
        if op is None:
            break
        if roll == 0:
            context.after(op).clone(op, {})
        elif roll == 1 and all(result.type is size.type for result in op.results):
            editor.replace(op, [size] * len(op.results))
        elif roll == 2:
            editor.skip(op)
        elif op.name == "scf.for" and roll == 3:
            carrying.carry(op, size, context)
        elif op.name == "scf.for":
            carrying.wrap_in_run_test(op, context)
        elif op.parent is not function and all(v.is_visible_at(op.parent) for v in op.captured()):
            editor.move_before(op, op.parent)
    committed(context)
