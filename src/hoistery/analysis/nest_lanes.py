"""How the statements of a nest behave when the iterations of one loop run side by side."""

from collections.abc import Sequence

from hoistery.analysis.nests import Node, Statement, Step, Var, statements
from hoistery.ir.mirror import Value


def can_vectorise(statement: Statement, var: Var) -> bool:
    """Whether each step has a form for vectors. No value that varies may choose an address."""
    steps = [s for s, used in zip(statement.steps, statement.variables, strict=True) if var in used]
    varying = {result for step in steps for result in step.results}
    return all(_has_vector_form(step, var, varying) for step in steps)


def _has_vector_form(step: Step, var: Var, varying: set[Value]) -> bool:
    if step.ref:
        return varying.isdisjoint(step.ref.leaves()) and _has_lanes(step.ref.array.element.width)
    if step.form:
        is_linear = step.form.is_linear_in(lambda leaf: leaf is var)
        return is_linear and varying.isdisjoint(step.form.leaves())
    return step.kind == "select" or step.op.name.startswith(("arith.", "math."))


def _has_lanes(width: int) -> bool:
    """Whether a vector of such elements lies in memory as an array of them does."""
    return width in (0, 8, 16, 32, 64)


def is_reduction(statement: Statement, across: Var, along: Var | None) -> bool:
    """Whether each lane of `across` stores to cells of its own, the same all through `along`."""
    stores = [ref.variables for ref, is_store in statement.refs if is_store]
    stays = all(across in used and along not in used for used in stores)
    return stays and can_vectorise(statement, across)


def has_vectors(nodes: Sequence[Node]) -> bool:
    return any(around and around[-1].mode == "vector" for _, around in statements(nodes))
