"""Memoised facts about values, computed without recursion however long a chain of them is."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from hoistery.ir.mirror import Value

Fact = TypeVar("Fact")


def evaluate(
    value: Value,
    memo: dict[Value, Fact],
    inputs: Callable[[Value], Iterable[Value]],
    compute: Callable[[Value], Fact],
    worst: Callable[[Value], Fact],
) -> Fact:
    """Fill `memo`, inputs first. `worst` breaks the cycles that a graph region may have."""
    pending, opened = [value], set()
    while pending:
        top = pending[-1]
        if top in memo:
            pending.pop()
        elif not (missing := [needed for needed in inputs(top) if needed not in memo]):
            memo[top] = compute(top)
        elif top in opened:
            memo[top] = worst(top)
        else:
            opened.add(top)
            pending += missing
    return memo[value]
