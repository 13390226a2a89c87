"""Pass `ranges`: fold what integer ranges and relations decide, and make divisions cheaper.

Every fold replaces an op with what it gives at its own place, wherever that is not poison. So the
folds do not depend on one another: all are decided first and then made, and no edit disturbs the
facts while they are in use.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from hoistery.analysis.choices import CLAMPS, REMAINDERS, TRANSFERS, choices
from hoistery.analysis.expansion import Expansion
from hoistery.analysis.relations import Relations
from hoistery.domains import comparisons, transfer
from hoistery.domains.ranges import IntRange, to_signed
from hoistery.ir.mirror import Op
from hoistery.rewrite import settling
from hoistery.rewrite.context import Context
from hoistery.semantics import integers

_UNSIGNED = {"divsi": "divui", "floordivsi": "divui", "ceildivsi": "ceildivui", "remsi": "remui"}
_CHEAPER = ("narrow", "unsigned")
_PROOFS, _PROOFS_PER_SUCCESS = 1000, 4
"""Proofs of relations are slow, so only so many may fail in one function."""
_SUMS = ("arith.addi", "arith.subi", "index.add", "index.sub", "affine.apply")


class _Fold(NamedTuple):
    rule: str
    message: str
    make: Callable[[], object]


def run(function: Op, context: Context) -> None:
    if context.program.names.isdisjoint(_FOLDERS):
        return
    ops = [op for op in context.walk(function) if op.name in _FOLDERS]
    folds, credit = [], _PROOFS
    for op in ops:
        fold = _FOLDERS[op.name](op, context)
        if (fold is None or fold.rule in _CHEAPER) and credit > 0 and _may_be_related(op, context):
            proved = _by_relations(op, context)
            credit += _PROOFS_PER_SUCCESS if proved else -1
            fold = proved or fold
        if fold:
            folds.append((op, fold))
    cut: dict[Op, None] = {}
    for op, fold in folds:
        if not op.erased and context.apply(fold.rule, op, fold.message):
            if op.successors:
                cut[op.parent] = None
            fold.make()
    for op in cut:
        if not op.erased:
            settling.erase_unreachable_blocks(op, context)


def _arithmetic(op: Op, context: Context) -> _Fold | None:
    if op.result.type.kind not in ("integer", "index", "vector"):
        return None
    ranges, mnemonic = context.facts.ranges, integers.MNEMONICS[op.name]
    if (number := ranges.of(op.result, op).value) is not None:
        make = partial(settling.make_constant, op, number, context)
        return _Fold("constant", "always has the same value", make)
    left, right = (ranges.of(operand, op) for operand in op.operands)
    if (kept := comparisons.unchanged_operand(mnemonic, left, right)) is not None:
        make = partial(settling.keep_operand, op, kept, context)
        return _Fold("identity", "changes nothing", make)
    return _cheaper(op, left, right, context) if mnemonic in transfer.DIVISIONS else None


def _may_be_related(op: Op, context: Context) -> bool:
    if op.name in TRANSFERS:
        return not all(op.attr("in_bounds"))
    if integers.MNEMONICS.get(op.name) not in ("cmpi", *CLAMPS, *REMAINDERS):
        return op.name in _BY_RELATIONS_ONLY
    if not op.result.type.is_integer:
        return False
    # Against a constant, a relation can say more than a range only of a sum.
    has_sum = any(operand.op and operand.op.name in _SUMS for operand in op.operands)
    return has_sum or all(context.facts.constant(operand) is None for operand in op.operands)


def _by_relations(op: Op, context: Context) -> _Fold | None:
    relations = Relations(context.facts, op)
    operands = op.operands if op.name in integers.MNEMONICS else []
    known = {v: form for v in operands if (form := relations.exact_form(v)) is not None}
    expansion = Expansion(context.facts, known)
    for pick, constraints in choices(op, expansion, context.facts):
        if relations.all_nonnegative((*constraints, *expansion.conditions)):
            make = partial(settling.settle, op, pick, context)
            if op.name in TRANSFERS:
                return _Fold("in-bounds", "stays within its buffer", make)
            return _Fold("relation", "is decided by the bounds and tests around it", make)
    return None


def _cheaper(op: Op, left: IntRange, right: IntRange, context: Context) -> _Fold | None:
    mnemonic = integers.MNEMONICS[op.name]
    if mnemonic in _UNSIGNED and not (left.known_nonnegative and right.known_nonnegative):
        return None
    unsigned = _UNSIGNED.get(mnemonic, mnemonic)
    is_wide = left.width > 32 and op.result.type.is_integer and right.value is None
    if is_wide and max(left.umax, right.umax) < 1 << 32:
        make = partial(settling.narrow, op, unsigned, context)
        return _Fold("narrow", "needs only 32 bits", make)
    if unsigned == mnemonic:
        return None
    make = partial(settling.rename, op, f"arith.{unsigned}", context)
    return _Fold("unsigned", "never sees a negative number", make)


def _select(op: Op, context: Context) -> _Fold | None:
    if (holds := context.facts.ranges.of(op.operands[0], op).value) is None:
        return None
    make = partial(settling.keep_operand, op, 1 if holds else 2, context)
    return _Fold("select", "always chooses alike", make)


def _branch(op: Op, context: Context) -> _Fold | None:
    if (number := context.facts.ranges.of(op.operands[0], op).value) is None:
        return None
    if op.name == "scf.index_switch":
        cases = op.attr("cases")
        if any(n != to_signed(32, n) for n in (number, *cases)):  # MLIR 22 lowers it in 32 bits.
            return None
        way = cases.index(number) + 1 if number in cases else 0
    else:
        way = 0 if number else 1
    make = partial(settling.jump if op.successors else settling.inline, op, way, context)
    return _Fold("branch", "always goes the same way", make)


def _assert(op: Op, context: Context) -> _Fold | None:
    if not context.facts.ranges.of(op.operands[0], op).value:
        return None
    return _Fold("assert", "cannot fail", partial(context.discard, op))


_BY_RELATIONS_ONLY = ("affine.if", "affine.min", "affine.max", "vector.create_mask")
_FOLDED = ("cmpi", "andi", "ori", "xori", *CLAMPS, *transfer.DIVISIONS)
_FOLDERS: dict[str, Callable[[Op, Context], _Fold | None]] = {
    **{name: _arithmetic for name, twin in integers.MNEMONICS.items() if twin in _FOLDED},
    **dict.fromkeys((*_BY_RELATIONS_ONLY, *TRANSFERS), lambda _op, _context: None),
    **dict.fromkeys(("scf.if", "scf.index_switch", "cf.cond_br"), _branch),
    "arith.select": _select,
    "cf.assert": _assert,
}
