"""Runs the recipes of `domains.division` on values of the IR."""

from hoistery.ir import types
from hoistery.ir.mirror import Value
from hoistery.rewrite.builder import Builder


class Emitter:
    """The `Arithmetic` that makes ops, in the shape of `model`."""

    def __init__(self, builder: Builder, model: types.Type) -> None:
        self._builder, self._model = builder, model

    def _type(self, width: int) -> types.Type:
        return types.like(self._model, types.integer(width))

    def const(self, value: int, width: int) -> Value:
        return self._builder.constant(value, self._type(width))

    def op(self, mnemonic: str, *operands: Value) -> Value:
        dialect = "math" if mnemonic == "ctlz" else "arith"
        return self._builder.value(f"{dialect}.{mnemonic}", operands, operands[-1].type)

    def compare(self, predicate: str, a: Value, b: Value) -> Value:
        return self._builder.compare(predicate, a, b)

    def cast(self, mnemonic: str, value: Value, width: int) -> Value:
        return self._builder.value(f"arith.{mnemonic}", [value], self._type(width))

    def high_product(self, mnemonic: str, a: Value, b: Value) -> Value:
        return self._builder.op(f"arith.{mnemonic}", [a, b], [a.type, a.type]).results[1]
