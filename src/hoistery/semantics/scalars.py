"""Arithmetic: arith, index, math, complex and ub."""

from collections.abc import Callable

from hoistery.domains.linear import Linear
from hoistery.ir.mirror import Op, Value
from hoistery.ir.types import INDEX
from hoistery.semantics.description import (
    HEAVY,
    HEAVY_IF_DEFINED,
    HEAVY_PURE,
    PURE,
    UNKNOWN,
    Describer,
    Description,
    Safety,
    plain,
    pure,
    table,
)
from hoistery.semantics.structure import Division

_Describing = Callable[[Op], Description]
_CONSTANT = pure(constant=True, cost=0)
_INDEX_DIVISIONS = {
    "divs": "divsi",
    "divu": "divui",
    "ceildivs": "ceildivsi",
    "ceildivu": "ceildivui",
    "floordivs": "floordivsi",
    "rems": "remsi",
    "remu": "remui",
}


def _elementwise(cost: int) -> _Describing:
    scalar = pure(cost=cost)

    def describe(op: Op) -> Description:
        of = op.results[0].type
        if of.kind != "tensor":
            return scalar
        sizes_agree = of.is_static or len(op.operands) == 1
        return HEAVY_PURE if sizes_agree else HEAVY_IF_DEFINED

    return describe


def _index_arithmetic(on_index: _Describing) -> _Describing:
    otherwise = _elementwise(1)
    return lambda op: on_index(op) if op.results[0].type is INDEX else otherwise(op)


def _sum(op: Op) -> Description:
    return pure(linear=Linear.of(op.operands[0]) + Linear.of(op.operands[1]))


def _difference(op: Op) -> Description:
    return pure(linear=Linear.of(op.operands[0]) - Linear.of(op.operands[1]))


def _product(op: Op) -> Description:
    return pure(linear=Linear.of(op.operands[0]) * Linear.of(op.operands[1]))


def _least(op: Op) -> Description:
    return pure(least_of=tuple(op.operands))


def _greatest(op: Op) -> Description:
    return pure(greatest_of=tuple(op.operands))


def _division(op: Op) -> Description:
    mnemonic = op.name.partition(".")[2]
    dividend, divisor = op.operands
    # These two are lowered to divisions of the dividend's neighbours, which -1 may overflow.
    is_direct = mnemonic not in ("ceildivs", "floordivs")
    division = Division(
        _INDEX_DIVISIONS.get(mnemonic, mnemonic), dividend if is_direct else None, divisor
    )
    of = op.result.type
    safety = Safety.DIVISORS if of.kind != "tensor" or of.is_static else Safety.UNKNOWN
    return plain(safety=safety, divisions=(division,), cost=HEAVY if of.kind == "tensor" else 20)


def _cast(op: Op) -> Description:
    kind = op.result.type.kind
    if kind == "memref":  # The result is then an alias.
        return UNKNOWN
    return HEAVY_PURE if kind == "tensor" else PURE


def _chosen(op: Op, _result: Value) -> list[Value]:
    return op.operands[1:]


_SELECT = pure(sources=_chosen, captures=True)
_SELECT_TENSOR = plain(sources=_chosen, cost=HEAVY)

OPS: dict[str, Describer] = {
    "arith.constant": _CONSTANT,
    "index.constant": _CONSTANT,
    "index.bool.constant": _CONSTANT,
    "complex.constant": PURE,
    "ub.poison": pure(cost=0),
    "ub.unreachable": UNKNOWN,
    "llvm.mlir.undef": pure(cost=0),
    "llvm.mlir.poison": pure(cost=0),
    "llvm.mlir.constant": pure(cost=0),
    "arith.addi": _index_arithmetic(_sum),
    "arith.subi": _index_arithmetic(_difference),
    "arith.muli": _index_arithmetic(_product),
    "arith.minsi": _index_arithmetic(_least),
    "arith.maxsi": _index_arithmetic(_greatest),
    "arith.select": lambda op: _SELECT_TENSOR if op.operands[0].type.kind == "tensor" else _SELECT,
    **table(
        "arith",
        """andi ori xori shli shrsi shrui minui maxui cmpi cmpf addf subf mulf negf minimumf
        maximumf minnumf maxnumf extf truncf extsi extui trunci sitofp uitofp fptosi fptoui
        addui_extended mulsi_extended mului_extended scaling_extf scaling_truncf""",
        _elementwise(1),
    ),
    **table("arith", "bitcast index_cast index_castui", _cast),
    **table("arith", "divf remf", _elementwise(12)),
    **table("arith", " ".join(_INDEX_DIVISIONS.values()), _division),
    **table("index", " ".join(_INDEX_DIVISIONS), _division),
    "index.add": _sum,
    "index.sub": _difference,
    "index.mul": _product,
    "index.mins": _least,
    "index.maxs": _greatest,
    **table("index", "minu maxu and or xor shl shrs shru cmp casts castu sizeof", PURE),
    **table(
        "math",
        """absf absi ceil floor round roundeven trunc copysign ctlz cttz ctpop fma isfinite isinf
        isnan isnormal clampf""",
        _elementwise(1),
    ),
    **table("math", "sqrt rsqrt", _elementwise(15)),
    **table(
        "math",
        """acos acosh asin asinh atan atan2 atanh cbrt cos cosh erf erfc exp exp2 expm1 fpowi log
        log10 log1p log2 powf sin sincos sinh tan tanh""",
        _elementwise(40),
    ),
    "math.ipowi": plain(cost=40),  # Zero to a negative power divides by zero.
    **table("complex", "create re im add sub mul neg conj eq neq bitcast", PURE),
    **table(
        "complex",
        "abs angle atan2 cos div exp expm1 log log1p pow powi rsqrt sign sin sqrt tan tanh",
        pure(cost=40),
    ),
}
