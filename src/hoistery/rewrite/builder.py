"""Makes ops at one place."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import TYPE_CHECKING, Any

from hoistery.analysis.views import Stride
from hoistery.domains.comparisons import PREDICATES
from hoistery.domains.linear import Linear, Product, Quotient
from hoistery.ir import attributes, types
from hoistery.ir.attributes import Attribute
from hoistery.ir.mirror import Block, Op, Value
from hoistery.ir.types import I1, I64, INDEX, Type
from hoistery.semantics.structure import Counter, Index, Size, Test

if TYPE_CHECKING:
    from hoistery.rewrite.context import Context


class Builder:
    """New ops go before `anchor`, and take the location of `origin`."""

    def __init__(self, context: Context, anchor: Op, origin: Op | None = None) -> None:
        self.context = context
        self.editor = context.editor
        self.anchor = anchor
        self.origin = origin or anchor
        self._emitted: dict[Any, Value] = {}

    def insert(self, op: Op) -> Op:
        return self.editor.insert(op, self.anchor.block, self.anchor)

    def op(
        self,
        name: str,
        operands: Sequence[Value] = (),
        results: Sequence[Type] = (),
        **held: Attribute,
    ) -> Op:
        return self.insert(self.editor.create(name, operands, results, held, self.origin))

    def value(self, name: str, operands: Sequence[Value], of: Type, **held: Attribute) -> Value:
        return self.op(name, operands, [of], **held).result

    def clone(self, op: Op, mapping: dict[Value, Value]) -> Op:
        return self.insert(self.editor.clone(op, mapping))

    def constant(self, number: int | float, of: Type = INDEX) -> Value:
        """A scalar or splat. It is made once, at the top of the function."""
        context, attribute = self.context, attributes.number(number, of)
        top = context.top_block(self.anchor)
        known = context.constants.get((top, attribute.text))
        if known is None or known.erased or known.block is not top:
            known = self.editor.create(
                "arith.constant", [], [of], {"value": attribute}, self.origin
            )
            context.constants[top, attribute.text] = self.editor.insert(known, top, top.first)
        return known.result

    def arith(self, mnemonic: str, *operands: Value) -> Value:
        """An op whose result has the type of its last operand."""
        return self.value(f"arith.{mnemonic}", operands, operands[-1].type)

    def compare(self, predicate: str, left: Value, right: Value) -> Value:
        number = attributes.number(PREDICATES.index(predicate), I64)
        return self.value("arith.cmpi", [left, right], types.like(left.type, I1), predicate=number)

    def cast(self, value: Value, to: Type, *, signed: bool = True) -> Value:
        """Between integer types and `index`, extending or truncating."""
        source, target = value.type.scalar, to.scalar
        if source is target:
            return value
        if INDEX in (source, target):
            name = "index_cast" if signed else "index_castui"
        else:
            name = "trunci" if target.width < source.width else "extsi" if signed else "extui"
        return self.value(f"arith.{name}", [value], to)

    def all_of(self, conditions: Iterable[Value]) -> Value:
        """A later condition may be poison where an earlier one is false."""
        terms = list(conditions) or [self.constant(1, I1)]
        return reduce(lambda a, b: self.arith("select", a, b, self.constant(0, I1)), terms)

    def index(self, index: Index) -> Value:
        """Compute a number or form. A value is returned as it is."""
        if isinstance(index, Value):
            return index
        if isinstance(index, int):
            return self.constant(index)
        if (known := self._emitted.get(index)) is None:
            made = self._form(index) if isinstance(index, Linear) else self._atom(index)
            known = self._emitted[index] = made
        return known

    def least(self, indices: Iterable[Index]) -> Value:
        return reduce(lambda a, b: self.arith("minsi", a, b), map(self.index, indices))

    def greatest(self, indices: Iterable[Index]) -> Value:
        return reduce(lambda a, b: self.arith("maxsi", a, b), map(self.index, indices))

    def _form(self, form: Linear) -> Value:
        if not form.terms:
            return self.constant(form.constant)
        if form.constant:
            return self.arith(
                "addi", self.index(Linear(0, form.terms)), self.constant(form.constant)
            )
        atom, factor = form.terms[-1]
        rest = Linear(0, form.terms[:-1])
        term = self.cast(self.index(atom), INDEX)  # type: ignore[arg-type]
        subtract = factor < 0 and bool(rest.terms)
        if (scale := -factor if subtract else factor) != 1:
            term = self.arith("muli", term, self.constant(scale))
        if not rest.terms:
            return term
        return self.arith("subi" if subtract else "addi", self.index(rest), term)

    def _atom(self, atom: Any) -> Value:
        match atom:
            case Size(value, dim):
                return self.value(f"{value.type.kind}.dim", [value, self.constant(dim)], INDEX)
            case Stride(value, dim):
                return self._metadata(value)[1 if dim < 0 else 2 + len(value.type.shape) + dim]
            case Product(factors):
                return reduce(lambda a, b: self.arith("muli", a, b), map(self.index, factors))  # type: ignore[arg-type]
            case Quotient(dividend, divisor):
                if (number := divisor.value) and number > 0 and number.bit_count() == 1:
                    shift = self.constant(number.bit_length() - 1)
                    return self.arith("shrsi", self.index(dividend), shift)
                return self.arith("floordivsi", self.index(dividend), self.index(divisor))
        return self.value("vector.vscale", [], INDEX)

    def _metadata(self, memref: Value) -> list[Value]:
        of = memref.type
        results = [types.scalar_memref(of), *[INDEX] * (1 + 2 * len(of.shape))]
        return self.op("memref.extract_strided_metadata", [memref], results).results

    def holds(self, test: Value | Test) -> Value:
        if isinstance(test, Value):
            return test
        zero, pairs = self.constant(0), zip(*test, strict=True)
        return self.all_of(
            self.compare("eq" if eq else "sge", self.index(f), zero) for f, eq in pairs
        )

    def runs(self, counters: Iterable[Counter]) -> Value:
        """Whether each of the counters takes at least one value."""
        return self.all_of(
            self.compare("slt" if c.signed else "ult", self.greatest(c.lower), self.least(c.upper))
            for c in counters
        )

    def loop(
        self, lower: Index, upper: Index, step: Index = 1, inits: Sequence[Value] = ()
    ) -> tuple[Op, Builder]:
        """An `scf.for` that yields its arguments unchanged, and a builder for its body."""
        bounds, carried = [self.index(i) for i in (lower, upper, step)], [v.type for v in inits]
        loop = self.editor.create("scf.for", [*bounds, *inits], carried, None, self.origin)
        body = self.editor.add_region(loop, [bounds[0].type, *carried])
        inside = self._ended(body, body.arguments[1:])
        return self.insert(loop), inside

    def branch(
        self, condition: Value, results: Sequence[Type] = (), *, otherwise: bool = False
    ) -> Op:
        """An `scf.if`. Fill it through `arm`, and give it its results through `yields`."""
        branch = self.editor.create("scf.if", [condition], results, None, self.origin)
        self._ended(self.editor.add_region(branch), [])
        if results or otherwise:
            self._ended(self.editor.add_region(branch), [])
        else:
            branch.regions += ([],)
        return self.insert(branch)

    def arm(self, op: Op, region: int = 0) -> Builder:
        """A builder for the end of a region."""
        return Builder(self.context, op.regions[region][0].terminator, self.origin)

    def yields(self, values: Sequence[Value]) -> None:
        """Set the operands of the terminator that this builder stands at."""
        self.editor.set_operands(self.anchor, values)

    def _ended(self, block: Block, yielded: Sequence[Value]) -> Builder:
        end = self.editor.create("scf.yield", yielded, [], None, self.origin)
        block.link(end, None)
        return Builder(self.context, end, self.origin)

    def load(self, buffer: Value, indices: Iterable[Index]) -> Value:
        return self.value("memref.load", [buffer, *map(self.index, indices)], buffer.type.scalar)

    def store(self, stored: Value, buffer: Value, indices: Iterable[Index]) -> Op:
        return self.op("memref.store", [stored, buffer, *map(self.index, indices)])

    def allocate(self, sizes: Sequence[Linear], element: Type, *, on_stack: bool = False) -> Value:
        dynamic = [self.index(size) for size in sizes if size.terms]
        return self.value(
            "memref.alloca" if on_stack else "memref.alloc",
            dynamic,
            types.shaped("memref", tuple(size.value for size in sizes), element),
            operandSegmentSizes=attributes.segments(len(dynamic), 0),
            alignment=attributes.number(64, I64),
        )

    def buffer(self, enclosure: Value | Op) -> Value:
        """A memref, or a handle to a global."""
        if isinstance(enclosure, Value):
            return enclosure
        name = attributes.symbol(enclosure.attr("sym_name"))
        made = self.editor.create(
            "memref.get_global", [], [enclosure.attr("type")], {"name": name}, self.origin
        )
        return self.insert(made).result


def has_zero(of: Type) -> bool:
    """Whether `Builder.constant` can make a value of this type, at no cost."""
    return of.kind != "tensor" and of.kind != "memref" and of.scalar.is_number


def may_hold_control(block: Block) -> bool:
    """MLIR 22 cannot lower a loop or branch in an `alloca_scope`, which must stay one block."""
    return block.parent.name != "memref.alloca_scope"
