"""Pass `divide`: division by a loop-invariant value becomes a multiplication and shifts.

`domains.division` gives the arithmetic, which is right for every dividend and divisor. Its
constants are computed before the outermost loop in which the divisor is invariant, as far as
`legality.division` allows. They cost a few divisions, so the loop must be long enough.
"""

from __future__ import annotations

from itertools import islice
from typing import NamedTuple

from hoistery.analysis.facts import Facts
from hoistery.domains import division
from hoistery.domains.transfer import DIVISIONS, SIGNED_DIVISIONS
from hoistery.ir import types
from hoistery.ir.mirror import Op, Value
from hoistery.legality.division import may_prepare
from hoistery.legality.lengths import runs_at_least
from hoistery.legality.verdict import No, Reason, Verdict
from hoistery.policy.division import Length, is_waited_for, repays_set_up
from hoistery.rewrite.arithmetic import Emitter
from hoistery.rewrite.context import Context
from hoistery.rewrite.pieces import BORDER
from hoistery.semantics import integers
from hoistery.semantics.description import OPEN

_DIVIDING = {name for name, twin in integers.MNEMONICS.items() if twin in DIVISIONS}
_MAX_LEVELS = 12


class _Constants(NamedTuple):
    """Divisions that agree in all of this share their constants."""

    loop: Op
    divisor: Value
    is_signed: bool
    dividend_nonnegative: bool


def run(function: Op, context: Context) -> None:
    if context.program.names.isdisjoint(_DIVIDING):
        return
    facts = context.facts
    groups: dict[_Constants, list[Op]] = {}
    for op in context.walk(function):
        if op.name not in _DIVIDING or not (loops := _loops_around(op, facts)):
            continue
        dividend, divisor = op.operands
        loop, verdict = _judge(op, loops, facts)
        if not (verdict := context.secure(verdict, loop)):
            context.missed(op, "stays a division", verdict, loop)
            continue
        is_signed = integers.MNEMONICS[op.name] in SIGNED_DIVISIONS
        key = _Constants(loop, divisor, is_signed, facts.ranges.of(dividend, op).known_nonnegative)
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


def _judge(op: Op, loops: list[Op], facts: Facts) -> tuple[Op, Verdict]:
    """The loop before which the constants would go, and whether they should."""
    divisor = op.operands[1]
    if divisor.op and facts.describe(divisor.op).constant:
        return loops[-1], No(Reason.UNPROFITABLE)
    if is_waited_for(op, loops[0], facts):
        detail = "the next iteration waits for it, as long either way"
        return loops[-1], No(Reason.UNPROFITABLE, None, detail)
    loops, verdict = may_prepare(op, loops, facts)
    if verdict and not (length := repays_set_up(loops, facts)):
        detail = "this loop may be too short to repay the set-up"
        verdict = No(Reason.UNPROFITABLE, loops[-1], detail)
    elif verdict and isinstance(length, Length):
        verdict = runs_at_least(*length, facts) & verdict
    return loops[-1], verdict


def _replace(key: _Constants, ops: list[Op], context: Context) -> None:
    loop, divisor, is_signed, dividend_nonnegative = key
    width = divisor.type.scalar.width or context.options.index_bits
    of, divider = types.like(divisor.type, types.integer(width)), None
    for op in ops:
        if op.erased or not context.apply("multiply", op, "became a multiplication", loop):
            continue
        dividend, divisor = op.operands  # Either may have been a division itself.
        if divider is None:
            before = context.before(loop, op)
            divider = division.prepare(
                Emitter(before, of),
                before.cast(divisor, of),
                width,
                signed=is_signed,
                dividend_nonnegative=dividend_nonnegative,
                divisor_nonnegative=context.facts.ranges.of(divisor, loop).known_nonnegative,
                widest_division=context.options.index_bits,
            )
        builder, mnemonic = context.before(op), integers.MNEMONICS[op.name]
        result = divider.apply(Emitter(builder, of), mnemonic, builder.cast(dividend, of))
        context.editor.replace(op, [builder.cast(result, op.result.type)])
