"""Affine ops as their scf, memref and arith equivalents.

The affine dialect restricts where subscripts and bounds may come from. Rather than have every
pass keep to that, `repair` lowers the ops whose operands no longer qualify, and the loops that
upstream would bufferize wrongly.
"""

from hoistery.analysis.facts import Facts
from hoistery.domains.affine import AffineMap
from hoistery.ir import attributes
from hoistery.ir.mirror import Op, Value
from hoistery.ir.types import INDEX
from hoistery.legality import bufferization
from hoistery.rewrite.context import Context
from hoistery.semantics.description import Safety

_MAX_DEPTH = 200
_DIM_OPS = ("affine.apply", "affine.delinearize_index", "affine.linearize_index")
_ACCESSES = {
    "affine.load": "memref.load",
    "affine.store": "memref.store",
    "affine.vector_load": "vector.load",
    "affine.vector_store": "vector.store",
    "affine.prefetch": "memref.prefetch",
    "affine.dma_start": "memref.dma_start",
    "affine.dma_wait": "memref.dma_wait",
}
_MAPS = {"affine.dma_start": ["src_map", "dst_map", "tag_map"], "affine.dma_wait": ["tag_map"]}
_RESTRICTED = {*_ACCESSES, "affine.apply", "affine.for", "affine.if", "affine.parallel"}


def lower(op: Op, context: Context) -> Op | None:
    """Replace an access, `apply`, `for`, `if` or `parallel`. Values inside it stay the same."""
    described, editor, builder = context.facts.describe(op), context.editor, context.before(op)
    if op.name == "affine.apply" and described.linear is not None:
        editor.replace(op, [builder.index(described.linear)])
        return None
    if op.name in _ACCESSES:
        operands = list(op.operands)
        for held, inputs in reversed(_subscripts(op)):
            operands[inputs] = [builder.index(form) for form in held.apply(operands[inputs])]
        if op.name == "affine.dma_start":  # Its twin takes the number of elements before the tag.
            *_, tag = (k for k, operand in enumerate(operands) if operand.type.kind == "memref")
            operands.insert(tag, operands.pop(tag + 1 + len(operands[tag].type.shape)))
        _become(op, _ACCESSES[op.name], operands, _MAPS.get(op.name, ["map"]), context)
    elif described.test is not None:
        _become(op, "scf.if", [builder.holds(described.test)], ["condition"], context)
    elif described.loop is not None and described.loop.inits is not None:
        counters, inits = described.loop.counters, described.loop.inits
        bounds = [
            *(builder.greatest(counter.lower) for counter in counters),
            *(builder.least(counter.upper) for counter in counters),
            *(builder.index(counter.step) for counter in counters),
        ]
        own = [name for name in op.attributes if "Bound" in name or name.startswith("step")]
        name = "scf.parallel" if described.loop.parallel else "scf.for"
        _become(op, name, [*bounds, *inits], [*own, "reductions", "operandSegmentSizes"], context)
    return op


def _subscripts(access: Op) -> list[tuple[AffineMap, slice]]:
    """Each map of an access, and where among the operands its inputs lie: just after its buffer."""
    found, end = [], int(access.name.endswith("store"))
    for name in _MAPS.get(access.name, ["map"]):
        held, start = access.attr(name), end + 1
        end = start + held.dimensions + held.symbols
        found.append((held, slice(start, end)))
    return found


def _become(op: Op, name: str, operands: list[Value], dropped: list[str], context: Context) -> None:
    held = {key: attribute for key, attribute in op.attributes.items() if key not in dropped}
    if name == "scf.parallel":
        held["operandSegmentSizes"] = attributes.segments(*[len(operands) // 3] * 3, 0)
    context.editor.transmute(op, name, operands, held)
    for block in op.blocks():
        end = block.terminator
        ending = "scf.reduce" if name == "scf.parallel" else "scf.yield"
        context.editor.transmute(end, ending, end.operands, end.attributes)


def repair(function: Op, context: Context) -> None:
    if _RESTRICTED.isdisjoint(context.program.names):
        return
    rules = _Rules(context.facts)
    misread = bufferization.misread_loops(function, context.facts)
    for op in function.walk():
        if op.name in _RESTRICTED and (op in misread or not rules.allow(op)):
            lower(op, context)


class _Rules:
    """Never more lenient than MLIR's verifier."""

    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._symbols: dict[Value, bool] = {}
        self._dims: dict[Value, bool] = {}

    def allow(self, op: Op) -> bool:
        if not any(value.type is INDEX for value in op.operands):
            return True
        if op.name == "affine.apply":
            symbols = op.operands[op.attr("map").dimensions :]
            return all(self._is_symbol(value, 0) for value in symbols)
        operands = op.operands
        if op.name in _ACCESSES:
            subscripts = _subscripts(op)
            maps = [held for held, _ in subscripts]
            operands = [value for _, inputs in subscripts for value in operands[inputs]]
        elif op.name == "affine.if":
            maps = [op.attr("condition").constraints]
        else:
            plural = "s" if op.name == "affine.parallel" else ""
            maps = [op.attr(f"{side}Bound{plural}Map") for side in ("lower", "upper")]
        tests = [
            t for m in maps for t in [self._is_dim] * m.dimensions + [self._is_symbol] * m.symbols
        ]
        return all(test(value, 0) for test, value in zip(tests, operands, strict=False))

    def _is_symbol(self, value: Value, depth: int) -> bool:
        if value not in self._symbols:
            self._symbols[value] = value.type is INDEX and self._find_symbol(value, depth)
        return self._symbols[value]

    def _find_symbol(self, value: Value, depth: int) -> bool:
        if self._is_top_level(value):
            return True
        if (op := value.op) is None or depth > _MAX_DEPTH:
            return False
        described = self._facts.describe(op)
        if op.name in ("memref.dim", "tensor.dim"):
            return self._is_top_level(op.operands[0])
        is_pure = described.safety is Safety.ALWAYS or op.name.startswith("affine.")
        if (
            not is_pure
            or described.effects
            or op.regions
            or self._facts.descriptions.is_declared(op.name)
        ):
            return False
        return all(self._is_symbol(operand, depth + 1) for operand in op.operands)

    def _is_top_level(self, value: Value) -> bool:
        parent = value.block.parent
        return parent.name == "gpu.launch" or self._facts.describe(parent).regions == "function"

    def _is_dim(self, value: Value, depth: int) -> bool:
        if value not in self._dims:
            if value.op is None:
                owner = value.block.parent.name
                found = owner == "affine.parallel" or (owner == "affine.for" and not value.index)
            else:
                found = value.op.name in _DIM_OPS and depth < _MAX_DEPTH
                found = found and all(self._is_dim(v, depth + 1) for v in value.op.operands)
            self._dims[value] = found or self._is_symbol(value, depth)
        return self._dims[value]
