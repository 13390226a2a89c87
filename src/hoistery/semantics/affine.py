"""The affine dialect."""

from collections.abc import Sequence
from typing import Any

from hoistery.domains.affine import AffineMap
from hoistery.domains.linear import Linear
from hoistery.ir.mirror import Op, Value
from hoistery.semantics import control, memrefs, vectors
from hoistery.semantics.description import (
    PURE,
    TERMINATOR,
    UNKNOWN,
    Describer,
    Description,
    Safety,
    plain,
    pure,
)
from hoistery.semantics.structure import Counter, Division, Loop, Test, Transfer, mixed


def _arithmetic(op: Op, **more: Any) -> Description:
    held: AffineMap = op.attr("map")
    if not held.divisors:
        return pure(**more)
    divisors = AffineMap(held.dimensions, held.symbols, held.divisors).apply(op.operands)
    divisions = tuple(Division("floordiv", None, divisor) for divisor in divisors)
    return plain(safety=Safety.DIVISORS, divisions=divisions, cost=20, **more)


def _results(op: Op, operands: Sequence[Value], name: str = "map") -> tuple[Linear, ...]:
    held: AffineMap = op.attr(name)
    return held.apply(operands)


def _access(op: Op) -> Description:
    stored = None if op.results else op.operands[0]
    buffer, *indices = op.operands[0 if op.results else 1 :]
    transfer = Transfer(buffer, _results(op, indices), stored)
    if "vector" in op.name:
        return vectors.contiguous(transfer, stored or op.result)
    return memrefs.transferring(transfer, proved_by_bounds=not op.attr("map").divisors)


def _safety(*maps: AffineMap) -> Safety:
    return Safety.UNKNOWN if any(held.divisors for held in maps) else Safety.ALWAYS


def _for(op: Op) -> Description:
    lower, upper, inits = op.operand_groups()
    variable, *arguments = op.body.arguments
    bounds = _results(op, lower, "lowerBoundMap"), _results(op, upper, "upperBoundMap")
    return plain(
        safety=_safety(op.attr("lowerBoundMap"), op.attr("upperBoundMap")),
        regions="loop",
        loop=Loop((Counter(variable, *bounds, op.attr("step")),), False, inits, arguments),
        sources=control.carried,
        captures=True,
    )


def _parallel(op: Op) -> Description:
    lower_map, upper_map = op.attr("lowerBoundsMap"), op.attr("upperBoundsMap")
    split = lower_map.dimensions + lower_map.symbols

    def groups(forms: tuple[Linear, ...], name: str) -> list[tuple[Linear, ...]]:
        sizes, remaining = op.attr(name), iter(forms)
        counts = sizes.integers or (sizes.splat,) * len(op.body.arguments)
        return [tuple(next(remaining) for _ in range(count)) for count in counts]

    lower = groups(lower_map.apply(op.operands[:split]), "lowerBoundsGroups")
    upper = groups(upper_map.apply(op.operands[split:]), "upperBoundsGroups")
    counters = tuple(map(Counter, op.body.arguments, lower, upper, op.attr("steps")))
    loop = Loop(counters, True, None if op.results else ())
    return plain(safety=_safety(lower_map, upper_map), regions="loop", loop=loop)


def _if(op: Op) -> Description:
    constraints, equalities = op.attr("condition")
    test = Test(constraints.apply(op.operands), equalities)
    return plain(safety=_safety(constraints), regions="branch", test=test, sources=control.yielded)


def _delinearize(op: Op) -> Description:
    basis = mixed(op.attr("static_basis"), op.operands[1:])
    used = basis[len(basis) - len(op.results) + 1 :]
    divisions = tuple(Division("floordiv", None, n) for n in used if isinstance(n, Value))
    # It divides by products of the basis, and those of positive numbers may wrap to zero.
    safety = Safety.UNKNOWN if divisions and len(used) > 1 else Safety.DIVISORS
    return plain(safety=safety, divisions=divisions, cost=20)


OPS: dict[str, Describer] = {
    "affine.apply": lambda op: _arithmetic(op, linear=_results(op, op.operands)[0]),
    "affine.min": lambda op: _arithmetic(op, least_of=_results(op, op.operands)),
    "affine.max": lambda op: _arithmetic(op, greatest_of=_results(op, op.operands)),
    "affine.load": _access,
    "affine.store": _access,
    "affine.vector_load": _access,
    "affine.vector_store": _access,
    "affine.for": _for,
    "affine.parallel": _parallel,
    "affine.if": _if,
    "affine.yield": TERMINATOR,
    "affine.delinearize_index": _delinearize,
    "affine.linearize_index": PURE,
    "affine.prefetch": pure(pinned=True),
    "affine.dma_start": UNKNOWN,
    "affine.dma_wait": UNKNOWN,
}
