"""A starter declaration file for the ops of a program of which nothing is known."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from hoistery.analysis.facts import Facts
from hoistery.errors import Position
from hoistery.ir.mirror import Op
from hoistery.report.words import printable
from hoistery.rewrite.hints import is_undeclared
from hoistery.rewrite.remarks import Remark
from hoistery.semantics.declarations import VERSION, is_op_name

_PREFACE = f"""\
# Pass this file to --declare. An empty entry changes nothing: the op may still do anything.
# Uncomment and correct only what is true of every use of the op. A false line can cause a
# miscompile. The suggestions follow from operand types alone.
version = {VERSION}
"""


@dataclass
class UnknownOp:
    name: str
    position: Position
    signature: str
    suggestions: list[str]
    uses: int = 0
    uses_in_loops: int = 0


def unknown_ops(facts: Facts) -> list[UnknownOp]:
    """Call before the program is optimised."""
    program = facts.program
    found: dict[str, UnknownOp] = {}
    for op in program.module.walk():
        if not is_undeclared(op, facts):
            continue
        name = program.name_of(op)
        if name not in found:
            found[name] = UnknownOp(name, program.position(op), _signature(op), [*_suggestions(op)])
        found[name].uses += 1
        found[name].uses_in_loops += any(facts.describe(around).loop for around in op.ancestors())
    return list(found.values())


def _signature(op: Op) -> str:
    operands, results = (", ".join(v.type.text for v in vs) for vs in (op.operands, op.results))
    return f"({operands}) -> ({results})"


def _suggestions(op: Op) -> Iterator[str]:
    buffers = [k for k, value in enumerate(op.operands) if value.type.kind == "memref"]
    if buffers:
        yield "effects = ["
        for k in buffers:
            yield f'  {{ kind = "read", operand = {k} }}, {{ kind = "write", operand = {k} }},'
        yield '  { kind = "read", resource = "state" },  # If it depends on what other ops set.'
        yield "]"
        yield "captures = false     # It keeps no buffer, and is done with them when it returns."
    elif op.results or op.regions or op.next is None:
        yield "effects = []         # It touches no memory and no other state."
    else:
        yield 'effects = [{ kind = "init", resource = "state" }]  # If its operands set that state.'
    if buffers and [result.type.kind for result in op.results] == ["memref"]:
        yield f'view = {{ operand = {buffers[0]}, cells = "within" }}'
    if op.regions:
        yield 'regions = "sealed"   # Or "once", "branch", "loop" or "parallel".'
    yield "terminates = true    # It always returns."
    yield "speculatable = true  # It also cannot trap, whatever its operands."


def as_toml(unknown: list[UnknownOp], remarks: Iterable[Remark]) -> str:
    """The ops that stand in the way of most work come first."""
    blocked: Counter[str] = Counter()
    work: Counter[str] = Counter()
    for remark in remarks:
        if remark.unknown_op and remark.op_name != remark.unknown_op:
            blocked[remark.unknown_op] += 1
            work[remark.unknown_op] += remark.cost
    ranked = sorted(unknown, key=lambda op: (-work[op.name], -op.uses_in_loops, -op.uses))
    entries = [_entry(op, blocked[op.name]) for op in ranked]
    return "\n".join([_PREFACE, *(entries or ["# Every op of the program is known.\n"])])


def _entry(op: UnknownOp, blocked: int) -> str:
    counts = f"Uses: {op.uses}, in loops: {op.uses_in_loops}. Edits that it blocks: {blocked}."
    lines = [f"# {counts}", f"# {printable(f'{op.position}: {op.signature}')}"]
    if op.name.isprintable() and is_op_name(op.name) and "*" not in op.name:
        lines.append(f"[ops.{json.dumps(op.name, ensure_ascii=False)}]")
        lines += [f"# {suggestion}" for suggestion in op.suggestions]
    else:
        lines.append(f"# A file cannot declare an op that is named '{printable(op.name)}'.")
    return "".join(f"{line}\n" for line in lines)
