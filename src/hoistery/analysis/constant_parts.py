"""The parts of a linalg op's body that read only constants, all indexed alike."""

from __future__ import annotations

from typing import NamedTuple

from hoistery.analysis.constants import ConstantExpressions
from hoistery.analysis.facts import Facts
from hoistery.ir import types
from hoistery.ir.mirror import Op, Value
from hoistery.semantics.description import Safety

Loops = tuple[int, ...]


def loops_of(op: Op, facts: Facts) -> list[Loops] | None:
    """For each operand the loops that index it, if all subscripts are distinct plain loops."""
    structured = facts.describe(op).structured
    rows = [held.selection for held in structured.maps] if structured else []
    if not rows or any(None in row or len(set(row)) < len(row) for row in rows):
        return None
    return rows  # type: ignore[return-value]


class Part(NamedTuple):
    ops: list[Op]
    """In order. The last gives its value."""
    loops: Loops
    table: types.Type
    """Of a tensor or buffer with its value at each point of those loops."""
    users: list[Op]
    """The ops that use its value, and are not constant themselves."""


def constant_parts(op: Op, place: Op, analysis: ConstantExpressions) -> list[Part]:
    """The largest that could be computed just before `place`, which is `op` or lies around it."""
    varies, parts = _varying(op, place, analysis), []
    for value in (result for inner in op.body.ops for result in inner.results):
        users = [user for user in value.users if not (user.results and user.result in varies)]
        if not (varies.get(value) and users and value.type.is_number):
            continue
        ops = _slice(value, op)
        read = (v for inner in ops for v in inner.operands if v.owner is op.body and varies[v])
        model = op.operands[next(read).index].type
        parts.append(
            Part(ops, varies[value], types.shaped(model.kind, model.shape, value.type), users)
        )
    return parts


def _varying(op: Op, place: Op, analysis: ConstantExpressions) -> dict[Value, Loops]:
    """The loops that each value of the body varies with, if it comes from constants alone."""
    facts, body = analysis.facts, op.body
    if (loops := loops_of(op, facts)) is None:
        return {}

    def is_at_hand(value: Value) -> bool:
        if (expression := analysis.expressions.get(value)) is None:
            return False
        is_value = value.type.kind != "memref" and value.is_visible_at(place)
        return expression.is_root or place is op or is_value

    inputs = op.operand_groups()[0]
    varies: dict[Value, Loops] = {
        argument: row
        for operand, argument, row in zip(inputs, body.arguments, loops, strict=False)
        if is_at_hand(operand) and operand.type.is_static and operand.type.layout == "identity"
    }
    for inner in body.ops[:-1]:
        outer = [value for value in inner.operands if value.block is not body]
        varies |= {value: () for value in outer if value.type.is_number and is_at_hand(value)}
        rows = {varies.get(operand) for operand in inner.operands} - {()}
        described = facts.describe(inner)
        is_pure = described.safety is Safety.ALWAYS and facts.effects.is_effect_free(inner)
        is_plain = len(inner.results) == 1 and not (inner.regions or described.pinned)
        is_fixed = (inner.operands or described.constant) and None not in rows and len(rows) <= 1
        if is_pure and is_plain and is_fixed and not inner.skipped:
            varies[inner.result] = (rows.pop() if rows else None) or ()
    return varies


def _slice(value: Value, op: Op) -> list[Op]:
    """The ops of the body that `value` needs, in order."""
    needed, found = {value}, []
    for inner in reversed(op.body.ops):
        if not needed.isdisjoint(inner.results):
            needed.update(inner.operands)
            found.append(inner)
    return found[::-1]
