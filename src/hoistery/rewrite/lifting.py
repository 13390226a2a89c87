"""Doing something only if some loops run."""

from collections.abc import Callable, Iterable, Sequence

from hoistery.analysis.facts import Facts
from hoistery.analysis.loops import counters_of, run_key
from hoistery.ir.mirror import Op, Value
from hoistery.rewrite.builder import Builder


def distinct_loops(loops: Iterable[Op], facts: Facts, known: Op | None = None) -> list[Op]:
    """One for each different test that they need, given that the loop `known` runs."""
    by_key = {run_key(loop, facts): loop for loop in loops}
    if by_key and known is not None:
        by_key.pop(run_key(known, facts), None)
    return list(by_key.values())


def all_run(loops: Sequence[Op], builder: Builder) -> Value | None:
    """Whether each of some counted loops, outermost first, runs. None if there are none."""
    counters = [counter for loop in loops for counter in counters_of(loop, builder.context.facts)]
    return builder.runs(counters) if counters else None


def only_if(
    condition: Value | None,
    builder: Builder,
    make: Callable[[Builder], Sequence[Value]],
    otherwise: Sequence[Value] = (),
) -> Sequence[Value]:
    """What `make` builds, in a branch if there is a condition."""
    if condition is None:
        return make(builder)
    branch = builder.branch(condition, [value.type for value in otherwise])
    taken = builder.arm(branch)
    made = make(taken)
    if otherwise:
        taken.yields(made)
        builder.arm(branch, 1).yields(otherwise)
    return branch.results


def move_under(condition: Value, ops: Sequence[Op], builder: Builder) -> None:
    """Move `ops` into a new branch. Where it is not taken, their results are zero."""
    editor, results = builder.editor, [result for op in ops for result in op.results]
    members = {inner for op in ops for inner in op.walk()}
    users = [[user for user in result.users if user not in members] for result in results]

    def move(taken: Builder) -> list[Value]:
        for op in ops:
            editor.move_before(op, taken.anchor)
        return results

    merged = only_if(condition, builder, move, [builder.constant(0, r.type) for r in results])
    for old, new, outside in zip(results, merged, users, strict=True):
        editor.replace_uses(old, new, outside)
