"""Loops of every kind."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass

from fuzz import scalars
from fuzz.builder import Builder, require
from fuzz.cells import own_cell, publish, store
from fuzz.indices import materialise
from fuzz.program import RUNS
from fuzz.values import Affine, Form, Index


@dataclass(frozen=True)
class Bounds:
    lower: Form
    upper: Form
    step: int = 1

    @property
    def is_affine(self) -> bool:
        return self.lower.is_affine and self.upper.is_affine

    def last(self, run: int) -> int:
        """No value of the counter is larger. The first value, if the loop does not run."""
        first, last = self.lower.low(run), self.upper.high(run) - 1
        if first == self.lower.high(run):
            last -= (last - first) % self.step
        return max(first, last)

    def operands(self, b: Builder) -> tuple[str, str, str]:
        return materialise(b, self.lower), materialise(b, self.upper), b.constant(self.step)


def long_size(b: Builder) -> Form:
    """A size that in some run passes the guards against short loops."""
    size = b.pick(b.sizes)
    if size.terms and b.chance(0.75):
        return size * b.pick((3, 4, 5, 7)) + b.pick((0, 0, 1, 3))
    return Form(constant=b.pick((15, 16, 17, 32, 64, 65, b.rng.randrange(16, 96))))


def any_bounds(b: Builder) -> Bounds:
    lower, upper = Form(constant=b.pick((0, 0, 0, 0, 1, 1, 2))), b.pick(b.sizes)
    roll = b.rng.random()
    if roll < 0.3 and (buffers := [buffer for buffer in b.buffers() if buffer.rank]):
        buffer = b.recent(buffers)
        upper = b.size_of(buffer, b.rng.randrange(buffer.rank))
    elif roll < 0.4:
        upper = Form(constant=b.pick((0, 1, 2, 3, 4, 12)))
    elif roll < 0.5 and b.scope.counters:
        upper = Form.of(b.recent(b.scope.counters)) + b.pick((0, 1, 2))
    elif roll < 0.58 and b.scope.counters:
        lower = Form.of(b.recent(b.scope.counters)) + b.pick((0, 1))
    return Bounds(lower, upper + b.pick((0, 0, 0, 0, -1)), b.pick((1, 1, 1, 1, 1, 1, 2, 3, 4)))


@contextmanager
def iterating(
    b: Builder, name: str, bounds: Bounds, kind: Affine = Affine.NONE, **changes: object
) -> Iterator[Index]:
    """The body of a loop, which is free to be undefined in runs that skip it."""
    b.require_room()
    low = tuple(bounds.lower.low(run) for run in RUNS)
    counter = Index(name, low, tuple(map(bounds.last, RUNS)), kind)
    live = tuple(run for run in b.scope.live if low[run] < bounds.upper.high(run)) or b.scope.live
    trips = max((counter.high[run] - low[run]) // bounds.step + 1 for run in live)
    with b.region(live=live, work=b.scope.work * trips, **changes):
        b.remember(indices=counter, counters=counter)
        yield counter


def _for_header(b: Builder, name: str, bounds: Bounds) -> tuple[str, Affine]:
    if b.prefers_affine and bounds.is_affine:
        limits = f"{bounds.lower.applied()} to {bounds.upper.applied()}"
        return f"affine.for {name} = {limits} step {bounds.step}", Affine.DIM
    is_unsigned = b.is_natural(bounds.lower) and b.is_natural(bounds.upper) and b.chance(0.1)
    lower, upper, step = bounds.operands(b)
    limits = f"{lower} to {upper} step {step}"
    return f"scf.for {'unsigned ' * is_unsigned}{name} = {limits}", Affine.NONE


@contextmanager
def counted(b: Builder, bounds: Bounds) -> Iterator[Index]:
    """An `scf.for` or `affine.for` that carries nothing."""
    name = b.fresh("%i")
    header, kind = _for_header(b, name, bounds)
    b.emit(f"{header} {{")
    with iterating(b, name, bounds, kind) as counter:
        yield counter
    b.require_body()
    b.emit("}")


def folded(b: Builder, bounds: Bounds, initial: str, type: str, step: Callable[[str], str]) -> str:
    """The result of a loop that carries one value through `step`."""
    name, carried = b.fresh("%i"), b.fresh()
    header, kind = _for_header(b, name, bounds)
    result = b.define(f"{header} iter_args({carried} = {initial}) -> ({type}) {{")
    with iterating(b, name, bounds, kind):
        b.emit(f"{header.partition('.')[0]}.yield {step(carried)} : {type}")
    b.emit("}")
    if type == b.element:
        b.module.data.add(result)
    return result


def _body(b: Builder) -> None:
    b.statements(b.pick((1, 2, 2, 3)))


def _next_value(b: Builder, carried: str) -> str:
    b.remember(data=carried)
    b.statements(b.pick((0, 1, 2)))
    return scalars.combine(b, carried, scalars.value(b))


def plain_loop(b: Builder) -> None:
    with counted(b, any_bounds(b)):
        _body(b)


def carrying_loop(b: Builder) -> None:
    initial = scalars.atom(b)
    publish(b, folded(b, any_bounds(b), initial, b.element, lambda old: _next_value(b, old)))


def edge_loop(b: Builder) -> None:
    """A loop that counts in the element type, at the ends of its signed or unsigned range."""
    require(not b.is_float)
    b.require_room()
    top, is_unsigned, step = 2 ** (scalars.bits(b.element) - 1), b.chance(0.5), b.pick((1, 1, 3))
    first = b.pick((top - 3, 2 * top - 10) if is_unsigned else (top - 10, -top, -3))
    wrapped = ((bound + top) % (2 * top) - top for bound in (first, first + b.pick((1, 5, 7))))
    lower, upper, stride = (b.constant(number, b.element) for number in (*wrapped, step))
    name, limits = b.fresh("%i"), f"{lower} to {upper} step {stride}"
    b.emit(f"scf.for {'unsigned ' * is_unsigned}{name} = {limits} : {b.element} {{")
    with b.region(work=b.scope.work * 7):
        b.remember(data=name)
        _body(b)
    b.emit("}")


def while_loop(b: Builder) -> None:
    bounds = any_bounds(b)
    lower, upper, step = bounds.operands(b)
    tested, held, name, carried, last, result = (b.fresh() for _ in range(6))
    types = f"index, {b.element}"
    state = f"{tested} = {lower}, {held} = {scalars.atom(b)}"
    b.emit(f"{last}, {result} = scf.while ({state}) : ({types}) -> ({types}) {{")
    with b.region(work=b.scope.work * 10):
        b.statements(b.pick((0, 0, 1)))
    more = b.define(f"arith.cmpi slt, {tested}, {upper} : index")
    b.emit(f"scf.condition({more}) {tested}, {held} : {types}", "} do {")
    b.emit(f"^bb0({name}: index, {carried}: {b.element}):")
    with iterating(b, name, bounds):
        updated, following = _next_value(b, carried), b.define(f"arith.addi {name}, {step} : index")
    b.emit(f"scf.yield {following}, {updated} : {types}", "}")
    b.module.data.add(result)
    publish(b, result)


@contextmanager
def _execute_region(b: Builder) -> Iterator[None]:
    b.emit("scf.execute_region {")
    with b.region(allows_blocks=True):
        yield
    b.emit("scf.yield", "}")


def blocks(b: Builder) -> AbstractContextManager[None]:
    """A place where several blocks may stand."""
    return nullcontext() if b.scope.allows_blocks else _execute_region(b)


def branch_loop(b: Builder) -> None:
    """A `cf` loop, which may have a second exit."""
    with blocks(b):
        bounds = any_bounds(b)
        lower, upper, step = bounds.operands(b)
        head, body, done = (b.fresh("^bb") for _ in range(3))
        name, carried, types = b.fresh("%i"), b.fresh(), f"index, {b.element}"
        b.emit(f"cf.br {head}({lower}, {scalars.atom(b)} : {types})")
        b.emit(f"{head}({name}: index, {carried}: {b.element}):")
        more = b.define(f"arith.cmpi slt, {name}, {upper} : index")
        b.emit(f"cf.cond_br {more}, {body}, {done}", f"{body}:")
        with iterating(b, name, bounds, allows_blocks=True):
            if b.chance(0.3):
                b.statements(1)
                rest = b.fresh("^bb")
                b.emit(f"cf.cond_br {scalars.test(b)}, {rest}, {done}", f"{rest}:")
            updated = _next_value(b, carried)
        following = b.define(f"arith.addi {name}, {step} : index")
        b.emit(f"cf.br {head}({following}, {updated} : {types})", f"{done}:")
        publish(b, carried)


@contextmanager
def _parallel(b: Builder, bounds: Sequence[Bounds]) -> Iterator[list[Index]]:
    """One parallel op, in which nothing may be written until the builder `own`s it."""
    names, kind = [b.fresh("%i") for _ in bounds], Affine.NONE
    if b.prefers_affine and all(each.is_affine for each in bounds):
        op, kind = "affine.parallel", Affine.DIM
        limits = [(x.lower.subscript(), x.upper.subscript(), str(x.step)) for x in bounds]
    else:
        may_be_forall = all(b.is_natural(each.upper) for each in bounds)
        op = "scf.forall" if may_be_forall and b.chance(0.3) else "scf.parallel"
        limits = [each.operands(b) for each in bounds]
    lower, upper, step = (", ".join(column) for column in zip(*limits, strict=True))
    b.emit(f"{op} ({', '.join(names)}) = ({lower}) to ({upper}) step ({step}) {{")
    with ExitStack() as body:
        yield [
            body.enter_context(iterating(b, name, each, kind, private_roots=frozenset()))
            for name, each in zip(names, bounds, strict=True)
        ]
    b.emit("}")


@contextmanager
def perfect_nest(
    b: Builder, bounds: Sequence[Bounds], parallel: Sequence[bool] = ()
) -> Iterator[tuple[Form, ...]]:
    """Gives the counters. Neighbouring `parallel` loops mostly share an op."""
    require(not any(parallel) or b.scope.private_roots is None)
    counters: list[Index] = []
    with ExitStack() as nest:
        while (start := len(counters)) < len(bounds):
            if not parallel or not parallel[start]:
                counters.append(nest.enter_context(counted(b, bounds[start])))
                continue
            end = start + 1
            while end < len(bounds) and parallel[end] and b.chance(0.75):
                end += 1
            counters += nest.enter_context(_parallel(b, bounds[start:end]))
        yield tuple(map(Form.of, counters))


def over(sizes: Sequence[Form], margin: int = 0) -> list[Bounds]:
    return [Bounds(Form(constant=margin), size + -margin) for size in sizes]


def parallel_loop(b: Builder) -> None:
    """Free of races: an iteration writes only its own scratch and one cell that no other sees."""
    bounds = [any_bounds(b) for _ in range(b.pick((1, 1, 2)))]
    with perfect_nest(b, bounds, [True] * len(bounds)) as point:
        b.statements(b.pick((0, 1, 2)))
        result = scalars.value(b)
        store(b, result, cell := own_cell(b, point))
    b.remember(buffers=cell.buffer)
