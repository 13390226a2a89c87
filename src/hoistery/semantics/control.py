"""Control flow: builtin, func, cf and scf."""

from collections.abc import Sequence

from hoistery.ir.mirror import Op, Value
from hoistery.semantics.description import (
    TERMINATOR,
    Describer,
    Description,
    plain,
    pure,
    table,
)
from hoistery.semantics.structure import Counter, Index, Loop, mixed

FUNCTION = pure(pinned=True, copyable=False, regions="function")
MODULE = pure(pinned=True, copyable=False, regions="module")
DEFINITION = pure(pinned=True, copyable=False)
RETURN = pure(pinned=True, captures=True, returns=True)


def yielded(op: Op, result: Value) -> Sequence[Value] | None:
    """For an op whose results are what one of its regions yields."""
    if result.op is None:
        return None
    exits = [block.terminator for block in op.blocks() if not block.terminator.successors]
    if any(len(end.operands) != len(op.results) for end in exits):
        return None
    return [end.operands[result.index] for end in exits]


def carried(op: Op, value: Value) -> Sequence[Value] | None:
    """For a loop whose last operands and block arguments match its results."""
    from_end = value.index - len(op.results if value.op else op.body.arguments)
    if -from_end > len(op.results):
        return None
    return [op.operands[from_end], op.body.terminator.operands[from_end]]


def call(op: Op) -> Description:
    return plain(callee=op.attr("callee"), cost=50)


def _for(op: Op) -> Description:
    lower, upper, step, *inits = op.operands
    variable, *arguments = op.body.arguments
    counter = Counter(variable, (lower,), (upper,), step, "unsignedCmp" not in op.attributes)
    loop = Loop((counter,), False, inits, arguments)
    return pure(regions="loop", loop=loop, sources=carried, captures=True)


def _counters(
    op: Op, lower: Sequence[Index], upper: Sequence[Index], steps: Sequence[Index]
) -> tuple[Counter, ...]:
    rows = zip(op.body.arguments, lower, upper, steps, strict=False)
    return tuple(Counter(variable, (low,), (high,), step) for variable, low, high, step in rows)


def _parallel(op: Op) -> Description:
    lower, upper, steps, inits = op.operand_groups()
    loop = Loop(_counters(op, lower, upper, steps), True, inits)
    return pure(regions="loop", loop=loop, captures=True)


def _forall(op: Op) -> Description:
    *dynamic, outputs = op.operand_groups()
    names = ("staticLowerBound", "staticUpperBound", "staticStep")
    bounds = (mixed(op.attr(name), values) for name, values in zip(names, dynamic, strict=True))
    loop = Loop(_counters(op, *bounds), True, outputs)
    return pure(regions="loop", loop=loop, captures=True, accelerator="mapping" in op.attributes)


def _while_sources(op: Op, value: Value) -> Sequence[Value]:
    if value.owner is op.body:
        return [op.operands[value.index], op.regions[1][0].terminator.operands[value.index]]
    return [op.body.terminator.operands[value.index + 1]]


def _conditional_branch(op: Op) -> Description:
    (condition,), taken, otherwise = op.operand_groups()
    return pure(pinned=True, captures=True, test=condition, branch_operands=(taken, otherwise))


def _switch(op: Op) -> Description:
    _, default, rest = op.operand_groups()
    groups = [default]
    for size in op.attr("case_operand_segments"):
        groups.append(rest[:size])
        rest = rest[size:]
    return pure(pinned=True, captures=True, branch_operands=tuple(groups))


OPS: dict[str, Describer] = {
    "builtin.module": MODULE,
    "builtin.unrealized_conversion_cast": pure(captures=True),
    "func.func": FUNCTION,
    "func.return": RETURN,
    "func.call": call,
    "func.constant": pure(cost=0),
    "cf.br": lambda op: pure(pinned=True, captures=True, branch_operands=(op.operands,)),
    "cf.cond_br": _conditional_branch,
    "cf.switch": _switch,
    "cf.assert": pure(may_stop=True, pinned=True),
    "scf.for": _for,
    "scf.parallel": _parallel,
    "scf.forall": _forall,
    "scf.while": pure(
        regions="loop", loop=Loop(enters=True), may_stop=True, sources=_while_sources, captures=True
    ),
    "scf.if": lambda op: pure(regions="branch", test=op.operands[0], sources=yielded),
    "scf.index_switch": pure(regions="branch", sources=yielded),
    "scf.execute_region": lambda op: pure(
        regions="once",
        sources=yielded,
        may_stop=len(op.regions[0]) > 1,  # Its blocks may form an endless loop.
        pinned="no_inline" in op.attributes,
    ),
    **table("scf", "yield condition reduce reduce.return forall.in_parallel", TERMINATOR),
}
