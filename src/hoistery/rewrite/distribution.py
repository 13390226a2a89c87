"""Distributing the loops of a nest's tree over the parts of their bodies."""

from hoistery.analysis.nests import Loop, Node, Statement, locals_varying_with, steps_behind
from hoistery.legality.schedules import Rearrangement, may_rearrange
from hoistery.rewrite.schedules import Around


def distributed(loop: Loop, around: Around) -> list[Loop]:
    """The loop cut wherever it may be, after the loops inside it."""
    body: list[Node] = []
    for node in loop.body:
        if isinstance(node, Loop) and node.is_plain:
            body += distributed(node, (*around, loop))
        else:
            body.append(node)
    parts, rest, at = [], loop if body == list(loop.body) else loop.holding(body), 1
    while at < len(rest.body):
        early, late = rest.holding(rest.body[:at]), rest.holding(rest.body[at:])
        shared = locals_varying_with(loop.var, [early]) & locals_varying_with(loop.var, [late])
        if not shared and may_rearrange(Rearrangement(around, [rest], [early, late])):
            parts.append(early)
            rest, at = late, 0
        at += 1
    return [*parts, rest]


def with_inner_loops_apart(loop: Loop) -> Loop | None:
    """A loop of its own for each independent part of a statement directly two loops deep."""
    body: list[Node] = []
    for node in loop.body:
        match node:
            case Loop(is_plain=True, body=(Statement() as statement,)):
                body += [node.holding([part]) for part in _independent_parts(statement)]
            case _:
                body.append(node)
    return loop.holding(body) if len(body) > len(loop.body) else None


def _independent_parts(statement: Statement) -> list[Statement]:
    """One statement for each buffer that it stores to, if none reads what another stores."""
    bases = {ref.array.base: None for ref, stores in statement.refs if stores}

    def part(base: object) -> Statement:
        return Statement(steps_behind(statement.steps, lambda array: array.base is base))

    parts = {base: part(base) for base in bases if len(bases) > 1}
    for base, each in parts.items():
        if any(ref.array.base is not base and ref.array.base in bases for ref, _ in each.refs):
            return [statement]
    return [*parts.values()] or [statement]
