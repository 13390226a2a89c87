"""A loop nest as a small tree, which can be rearranged and costed without touching the IR.

Loops count by a constant step between linear bounds. A statement is a run of straight-line steps
that shares no value with another: what must cross from one to the next goes through a *local*
array, of which each iteration of the loops around its definition has its own copy.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import count
from typing import Any, Literal, NamedTuple

from hoistery.domains.footprint import Frame
from hoistery.domains.linear import ONE, Linear
from hoistery.ir.mirror import Op, Value
from hoistery.ir.types import Type

SLOW = 10
"""The cost of a division. A step that costs as much is never run more often than it was."""

_serial = count()


@dataclass(frozen=True, eq=False, slots=True)
class Var:
    """The variable of a loop, as an atom of linear forms."""

    origin: Op
    """The loop or linalg op that it comes from."""
    parallel: bool = False
    """Its iterations are independent, and so are those of every loop around it in the nest."""
    order: tuple[float, int] = field(default_factory=lambda: (float("inf"), next(_serial)))

    @property
    def form(self) -> Linear:
        return Linear.of(self)


@dataclass(frozen=True, eq=False, slots=True)
class Array:
    base: Hashable
    element: Type
    sizes: tuple[Linear, ...]
    frame: Frame | None = None
    """None for a local array."""
    stride: Linear = ONE
    """That of the last dimension. If it is known only at run time, it is tested to be one."""


@dataclass(frozen=True)
class Ref:
    array: Array
    subscripts: tuple[Linear, ...]
    """Their atoms are variables, values from outside the nest, and results of earlier steps."""
    home: tuple[Linear, ...] = ()
    """Which copy of a local array."""

    def substitute(self, replacement: Callable[[Any], Linear | None]) -> Ref:
        subscripts, home = (
            tuple(f.substitute(replacement) for f in part) for part in (self.subscripts, self.home)
        )
        return Ref(self.array, subscripts, home)

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash((self.array, self.subscripts, self.home))

    @cached_property
    def variables(self) -> frozenset[Var]:
        return frozenset(leaf for leaf in self.leaves() if isinstance(leaf, Var))

    def leaves(self) -> list[Any]:
        return [leaf for form in self.subscripts + self.home for leaf in form.leaves()]

    def is_local_to(self, var: Var) -> bool:
        return any(var in form.leaves() for form in self.home)

    def is_contiguous_in(self, var: Var) -> bool:
        """Whether the lanes of `var` lie side by side. Those of a local scalar do."""
        return not self.subscripts if self.is_local_to(var) else self.spacing(var) == 1

    def spacing(self, var: Var) -> int | None:
        """How many cells apart the lanes of `var` lie, if they are all in one row."""
        if self.array.stride.value not in (1, None) or not self.subscripts or self.is_local_to(var):
            return None
        *outer, last = self.subscripts
        factor = last.coefficient(var)
        is_even = not any(var in form.leaves() for form in (*outer, last - var.form * factor))
        return factor if is_even else None

    def is_interleaved_in(self, var: Var) -> bool:
        """Whether the lanes lie so close that it pays to load the cells between them too."""
        return self.array.stride == ONE and self.spacing(var) in (2, 3, 4)


class Step(NamedTuple):
    """Values of the IR name what steps compute. Any other operand comes from outside the nest."""

    kind: Literal["load", "store", "compute", "select", "index"]
    op: Op
    results: tuple[Value, ...] = ()
    operands: tuple[Value, ...] = ()
    ref: Ref | None = None
    form: Linear | None = None

    def inputs(self) -> list[Any]:
        """Its operands, and the atoms of its subscripts or form."""
        leaves = self.ref.leaves() if self.ref else self.form.leaves() if self.form else ()
        return [*self.operands, *leaves]


@dataclass(frozen=True, eq=False)
class Statement:
    steps: tuple[Step, ...]

    @cached_property
    def defined(self) -> frozenset[Value]:
        return frozenset(result for step in self.steps for result in step.results)

    @cached_property
    def variables(self) -> tuple[frozenset[Var], ...]:
        """For each step, the variables in its subscripts and in those of the steps that feed it."""
        known: dict[Any, frozenset[Var]] = {}
        found = []
        for step in self.steps:
            inputs = step.inputs()
            used = frozenset(leaf for leaf in inputs if isinstance(leaf, Var))
            found.append(used.union(*(known[leaf] for leaf in inputs if leaf in known)))
            known.update(dict.fromkeys(step.results, found[-1]))
        return tuple(found)

    @cached_property
    def refs(self) -> tuple[tuple[Ref, bool], ...]:
        """Each different reference, and whether it is a store."""
        return tuple({(s.ref, s.kind == "store"): None for s in self.steps if s.ref})

    def transposable(self, ref: Ref, across: Var, along: Var) -> bool:
        """Whether a square of its cells can be loaded ahead as rows, and turned into columns."""
        is_row = (
            ref.array.stride == ONE and not ref.is_local_to(along) and ref.is_contiguous_in(along)
        )
        is_stable = self.defined.isdisjoint(ref.leaves()) and not any(
            stores and other.array.base is ref.array.base for other, stores in self.refs
        )
        return is_row and is_stable and across in ref.variables and not ref.is_contiguous_in(across)


Mode = Literal["serial", "unrolled", "vector"]


class Strips(NamedTuple):
    """Says of a loop that each iteration stands for `step` values of another variable."""

    lane: Var
    mode: Mode
    """How the lanes run. Serial lanes make a cache tile."""
    rest: Loop | None = None
    """Takes over where no whole strip is left. Without it, the last strip is short."""


@dataclass(frozen=True, eq=False)
class Loop:
    """`var` runs from the greatest of `lower` to below the least of `upper`."""

    var: Var
    lower: tuple[Linear, ...]
    upper: tuple[Linear, ...]
    body: tuple[Node, ...]
    step: int = 1
    mode: Mode = "serial"
    """A vector loop holds one statement, and runs each step of it for all lanes at once."""
    strips: Strips | None = None
    is_lane: bool = False

    def holding(self, body: Sequence[Node]) -> Loop:
        lower, upper = self.lower, self.upper
        return Loop(
            self.var, lower, upper, tuple(body), self.step, self.mode, self.strips, self.is_lane
        )

    @property
    def gaps(self) -> tuple[Linear, ...]:
        """The least of them is the distance between the bounds."""
        return _gaps(self.lower, self.upper)

    @property
    def width(self) -> int:
        """The number of lanes of a vector or unrolled loop."""
        return self.gaps[0].constant

    def bounds_use(self, var: Var) -> bool:
        return any(leaf is var for bound in self.lower + self.upper for leaf in bound.leaves())

    @property
    def is_plain(self) -> bool:
        """Whether it is as the program had it, and so may still be cut into strips."""
        return self.strips is None and not self.is_lane

    @property
    def is_parallel(self) -> bool:
        return (self.strips.lane if self.strips else self.var).parallel

    def pieces(self) -> list[Loop]:
        """The loop, and those that finish what it leaves."""
        rest = self.strips and self.strips.rest
        return [self, *rest.pieces()] if rest else [self]


@lru_cache(maxsize=1024)
def _gaps(lower: tuple[Linear, ...], upper: tuple[Linear, ...]) -> tuple[Linear, ...]:
    return tuple(end - start for end in upper for start in lower)


Node = Loop | Statement


class Nest(NamedTuple):
    ops: tuple[Op, ...]
    """What it stands for: ops of one block, in order."""
    nodes: tuple[Node, ...]
    results: tuple[tuple[Value, Ref], ...] = ()
    """Where each result of those ops is found afterwards."""


class NotANestError(Exception):
    """`op` has no place in a tree."""

    def __init__(self, op: Op) -> None:
        self.op = op


def statements(
    nodes: Sequence[Node], around: tuple[Loop, ...] = ()
) -> Iterator[tuple[Statement, tuple[Loop, ...]]]:
    """Each statement, with the loops around it."""
    for node in nodes:
        if isinstance(node, Statement):
            yield node, around
        else:
            for piece in node.pieces():
                yield from statements(piece.body, (*around, piece))


def refs(nodes: Sequence[Node]) -> list[tuple[Ref, bool]]:
    return [ref for statement, _ in statements(nodes) for ref in statement.refs]


def height(nodes: Sequence[Node]) -> int:
    return max((len(around) for _, around in statements(nodes)), default=0)


def deepest(nodes: Sequence[Node]) -> tuple[Statement, tuple[Loop, ...]]:
    """The first statement with the most loops around it, and those loops."""
    return max(statements(nodes), key=lambda found: len(found[1]))


def band(loop: Loop) -> list[Loop]:
    """`loop`, and the plain loops that are perfectly nested in it."""
    found = [loop]
    while len(body := found[-1].body) == 1 and isinstance(body[0], Loop) and body[0].is_plain:
        found.append(body[0])
    return found


def parallel_band(node: Node) -> list[Loop]:
    """The loops at the top of a tree that make one parallel loop: a perfectly nested box."""
    found: list[Loop] = []
    while isinstance(node, Loop) and node.is_parallel and not node.is_lane:
        if any(node.bounds_use(outer.var) for outer in found):
            break
        found.append(node)
        if len(node.body) > 1 or len(node.pieces()) > 1:
            break
        (node,) = node.body
    return found


def chained(pieces: Sequence[Loop]) -> Loop:
    """The inverse of `Loop.pieces`."""
    first, *rest = pieces
    if not rest or first.strips is None:
        return first
    return replace(first, strips=first.strips._replace(rest=chained(rest)))


def locals_varying_with(var: Var, nodes: Sequence[Node]) -> set[Array]:
    return {ref.array for ref, _ in refs(nodes) if ref.is_local_to(var)}


def steps_behind(steps: Sequence[Step], is_wanted: Callable[[Array], bool]) -> tuple[Step, ...]:
    """The stores to the arrays that are wanted, and the steps that feed them."""
    needed: set[Any] = set()
    kept = []
    for step in reversed(steps):
        stores = step.kind == "store" and step.ref and is_wanted(step.ref.array)
        if stores or not needed.isdisjoint(step.results):
            needed.update(step.inputs())
            kept.append(step)
    return tuple(reversed(kept))


def map_steps(node: Node, change: Callable[[Step], Step]) -> Node:
    if isinstance(node, Statement):
        return Statement(tuple(map(change, node.steps)))
    return node.holding([map_steps(child, change) for child in node.body])


def substitute(node: Node, values: dict[Var, Linear]) -> Node:
    """A copy of a tree without strips, with forms in place of some variables."""
    if isinstance(node, Statement):
        return map_steps(
            node,
            lambda step: step._replace(
                ref=step.ref and step.ref.substitute(values.get),
                form=step.form and step.form.substitute(values.get),
            ),
        )
    lower, upper = (
        tuple(b.substitute(values.get) for b in side) for side in (node.lower, node.upper)
    )
    body = tuple(substitute(child, values) for child in node.body)
    return replace(node, lower=lower, upper=upper, body=body)
