"""Pass `divide`: division by a loop-invariant value becomes a multiplication and shifts.

`domains.division` gives the arithmetic, which is right for every dividend and divisor. Its
constants are computed before the outermost loop in which the divisor is invariant. That cannot trap
unless the divisor is poison; if it may be, the division must be certain to run, and then the
original is undefined too. The constants cost a few divisions, so the loop must be long enough.
"""

from __future__ import annotations

from itertools import islice
from math import prod

from hoistery.analysis.facts import Facts
from hoistery.analysis.loops import bound_values, known_to_run, trip_count
from hoistery.analysis.poison import known_not_poison
from hoistery.domains import division
from hoistery.domains.transfer import DIVISIONS, SIGNED_DIVISIONS
from hoistery.ir import types
from hoistery.ir.mirror import Op, Value
from hoistery.legality.lengths import runs_at_least
from hoistery.legality.verdict import YES, No, Reason, Verdict
from hoistery.rewrite.builder import Builder
from hoistery.rewrite.context import Context
from hoistery.rewrite.pieces import BORDER
from hoistery.semantics import integers
from hoistery.semantics.description import OPEN
from hoistery.semantics.structure import Counter

_DIVIDING = {name for name, twin in integers.MNEMONICS.items() if twin in DIVISIONS}
_ENOUGH = 16
"""The number of divisions that repays the constants."""
_MAX_LEVELS = 12
_MAX_CHAIN = 48

_Key = tuple[Op, Value, bool, bool]


def run(function: Op, context: Context) -> None:
    if context.program.names.isdisjoint(_DIVIDING):
        return
    facts = context.facts
    groups: dict[_Key, list[Op]] = {}
    for op in context.walk(function):
        if op.name not in _DIVIDING or not (loops := _loops_around(op, facts)):
            continue
        dividend, divisor = op.operands
        verdict = _verdict(op, loops, facts)
        if not (verdict := context.secure(verdict, loops[-1])):
            context.missed(op, "stays a division", verdict, loops[-1])
            continue
        is_signed = integers.MNEMONICS[op.name] in SIGNED_DIVISIONS
        key = (loops[-1], divisor, is_signed, facts.ranges.of(dividend, op).known_nonnegative)
        groups.setdefault(key, []).append(op)
    # Only now, so that the copy that a test falls back on is free of the constants.
    for key, ops in groups.items():
        _replace(key, ops, context)


def _loops_around(op: Op, facts: Facts) -> list[Op]:
    """Those in which a division's divisor, and not its dividend, is invariant. Innermost first."""
    (dividend, divisor), found = op.operands, []
    if op.result.type.kind == "tensor" or op.result.type.scalar.width not in (0, 8, 16, 32, 64):
        return []
    for around in islice(op.ancestors(), _MAX_LEVELS):
        described = facts.describe(around)
        is_open = described.regions in OPEN or described.structured is not None
        if not is_open or not divisor.is_visible_at(around):
            break
        if described.loop or described.structured:
            found.append(around)
    if not found or dividend.is_visible_at(found[-1]) or facts.on_accelerator(op):
        return []
    if BORDER in found[-1].attributes:
        return []
    return found if facts.ranges.of(divisor).modulus else []


def _counters(loop: Op, facts: Facts) -> tuple[Counter, ...]:
    described = facts.describe(loop).loop
    return described.counters if described else ()


def _verdict(op: Op, loops: list[Op], facts: Facts) -> Verdict:
    """Cuts `loops` down to those that the constants can leave."""
    divisor = op.operands[1]
    if divisor.op and facts.describe(divisor.op).constant:
        return No(Reason.UNPROFITABLE)
    if op.result.type.width in (8, 16, 32) and _feeds_itself(op, loops[0], facts):
        return No(Reason.UNPROFITABLE, None, "the next iteration waits for it, as long either way")
    if known_not_poison(divisor, facts, loops[-1]):
        return _is_long(loops, facts)
    certain: list[Op] = []
    inner = op
    for loop in loops:
        counters = _counters(loop, facts)
        if inner.parent is not loop or not counters or facts.effects.may_stop(loop):
            break
        if not all(v.is_visible_at(loop) for each in certain for v in bound_values(each, facts)):
            break
        certain.append(inner := loop)
    if not certain:
        return No(Reason.CONDITIONAL, op.parent, "it may not run, and its divisor may be poison")
    loops[:] = certain
    verdict = _is_long(loops, facts)
    for loop in loops:
        for counter in () if known_to_run(loop, facts) else _counters(loop, facts):
            verdict &= runs_at_least(counter, 1, facts)
    return verdict


def _is_long(loops: list[Op], facts: Facts) -> Verdict:
    counts: list[int | None] = []
    for loop in loops:
        if facts.describe(loop).structured:
            shapes = [v.type.shape for v in loop.operands]
            is_static = not any(None in shape for shape in shapes)
            counts += (
                [max(prod(n or 0 for n in shape) for shape in shapes)] if is_static else [None] * 2
            )
        else:
            counts += [trip_count(counter, facts) for counter in _counters(loop, facts)] or [None]
    known, unknown = prod(n for n in counts if n is not None), counts.count(None)
    if known >= _ENOUGH or (known and unknown > 1):
        return YES
    counters = [c for loop in loops for c in _counters(loop, facts) if trip_count(c, facts) is None]
    if not known or not counters:
        return No(Reason.UNPROFITABLE, loops[-1], "this loop may be too short to repay the set-up")
    owner = counters[0].variable.block.parent
    if not all(value.is_visible_at(loops[-1]) for value in bound_values(owner, facts)):
        return YES if known > 1 else No(Reason.UNPROFITABLE, owner)
    return runs_at_least(counters[0], -(-_ENOUGH // known), facts)


def _feeds_itself(op: Op, loop: Op, facts: Facts) -> bool:
    """Whether each iteration waits for the last one's result."""
    pending = [op.operands[0]]
    for value in islice(pending, _MAX_CHAIN):
        if value.op is op:
            return True
        if value.is_inside(loop):
            pending += value.op.operands if value.op else facts.sources(value) or []
    return False


def _replace(key: _Key, ops: list[Op], context: Context) -> None:
    loop, divisor, is_signed, is_natural = key
    width = divisor.type.scalar.width or context.options.index_bits
    of, divider = types.like(divisor.type, types.integer(width)), None
    for op in ops:
        if op.erased or not context.apply("multiply", op, "became a multiplication", loop):
            continue
        dividend, divisor = op.operands  # Either may have been a division itself.
        if divider is None:
            before = context.before(loop, op)
            divider = division.prepare(
                _Emitter(before, of),
                before.cast(divisor, of),
                width,
                signed=is_signed,
                dividend_nonnegative=is_natural,
                divisor_nonnegative=context.facts.ranges.of(divisor, loop).known_nonnegative,
                widest_division=context.options.index_bits,
            )
        builder, mnemonic = context.before(op), integers.MNEMONICS[op.name]
        result = divider.apply(_Emitter(builder, of), mnemonic, builder.cast(dividend, of))
        context.editor.replace(op, [builder.cast(result, op.result.type)])


class _Emitter:
    """The `Arithmetic` that makes ops, in the shape of `model`."""

    def __init__(self, builder: Builder, model: types.Type) -> None:
        self._builder, self._model = builder, model

    def _type(self, width: int) -> types.Type:
        return types.like(self._model, types.integer(width))

    def const(self, value: int, width: int) -> Value:
        return self._builder.constant(value, self._type(width))

    def op(self, mnemonic: str, *operands: Value) -> Value:
        dialect = "math" if mnemonic == "ctlz" else "arith"
        return self._builder.value(f"{dialect}.{mnemonic}", operands, operands[-1].type)

    def compare(self, predicate: str, a: Value, b: Value) -> Value:
        return self._builder.compare(predicate, a, b)

    def cast(self, mnemonic: str, value: Value, width: int) -> Value:
        return self._builder.value(f"arith.{mnemonic}", [value], self._type(width))

    def high_product(self, mnemonic: str, a: Value, b: Value) -> Value:
        return self._builder.op(f"arith.{mnemonic}", [a, b], [a.type, a.type]).results[1]
