"""Types as plain interned values: two types are equal exactly when they are the same object."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

from hoistery.ir.bindings import ir

Kind = Literal["integer", "index", "float", "vector", "memref", "tensor", "other"]
Shape = tuple[int | None, ...]


@dataclass(frozen=True, eq=False, slots=True)
class Type:
    text: str
    kind: Kind
    width: int = 0
    """The bits of a scalar. It is 0 for `index`, whose width is an option."""
    shape: Shape = ()
    """None stands for a size known at run time."""
    element: Type | None = None
    ranked: bool = True
    scalable: tuple[bool, ...] = ()
    layout: Literal["identity", "strided", "other"] = "identity"
    """Of a memref. A tensor with an encoding has the layout "other"."""
    strides: Shape = ()
    offset: int | None = 0
    memory_space: str = ""

    def __repr__(self) -> str:
        return self.text

    @property
    def scalar(self) -> Type:
        """The element type of a shaped type, and otherwise the type itself."""
        return self.element or self

    @property
    def is_integer(self) -> bool:
        """Whether this is `index` or a signless integer."""
        return self.kind in ("integer", "index")

    @property
    def is_number(self) -> bool:
        return self.kind in ("integer", "index", "float")

    @property
    def is_static(self) -> bool:
        return self.ranked and None not in self.shape and True not in self.scalable


_interned: dict[str, Type] = {}


def _intern(text: str, kind: Kind, **fields: Any) -> Type:
    if text not in _interned:
        _interned[text] = Type(text, kind, **fields)
    return _interned[text]


def integer(width: int) -> Type:
    return _intern(f"i{width}", "integer", width=width)


def shaped(kind: Kind, shape: Shape, element: Type) -> Type:
    """A vector, tensor or identity-layout memref."""
    text = f"{kind}<{''.join(f'{_size(size)}x' for size in shape)}{element.text}>"
    scalable = (False,) * len(shape) if kind == "vector" else ()
    return _intern(text, kind, shape=shape, element=element, scalable=scalable)


def strided(shape: Shape, element: Type, strides: Shape, offset: int | None) -> Type:
    """A memref with an explicit layout."""
    layout = f"[{', '.join(map(_size, strides))}]"
    if offset != 0:
        layout += f", offset: {_size(offset)}"
    text = f"{shaped('memref', shape, element).text[:-1]}, strided<{layout}>>"
    fields = {"layout": "strided", "strides": strides, "offset": offset}
    return _intern(text, "memref", shape=shape, element=element, **fields)


def scalar_memref(model: Type) -> Type:
    """A memref of rank zero with the element type and memory space of `model`."""
    space = f", {model.memory_space}" if model.memory_space else ""
    text = f"memref<{model.scalar.text}{space}>"
    return _intern(text, "memref", element=model.scalar, memory_space=model.memory_space)


def byte_size(of: Type, index_bits: int) -> int | None:
    """The bytes that a number takes in memory, where every target agrees on that."""
    width = index_bits if of.kind == "index" else of.width
    return max(1, width // 8) if width in (1, 8, 16, 32, 64) else None


def like(model: Type, element: Type) -> Type:
    """`element` in the shape of `model`, which is a scalar, vector or tensor type."""
    if model.element is None:
        return element
    head, _, tail = model.text.partition(f"x{model.element.text}" if model.shape else "<")
    text = f"{head}x{element.text}{tail}" if model.shape else f"{head}<{element.text}>"
    fields = {"ranked": model.ranked, "scalable": model.scalable, "layout": model.layout}
    return _intern(text, model.kind, shape=model.shape, element=element, **fields)


def _size(size: int | None) -> str:
    return "?" if size is None else str(size)


INDEX = _intern("index", "index")
I1, I32, I64 = integer(1), integer(32), integer(64)
DYNAMIC = -(2**63)
"""How MLIR's attributes spell a size, stride or offset that is an operand."""


def from_native(native: Any) -> Type:
    text = str(native)
    if text in _interned:
        return _interned[text]
    if isinstance(native, ir.IntegerType):
        return _intern(text, "integer" if native.is_signless else "other", width=native.width)
    if isinstance(native, ir.FloatType):
        return _intern(text, "float", width=native.width)
    if isinstance(native, ir.UnrankedMemRefType | ir.UnrankedTensorType):
        kind: Kind = "memref" if isinstance(native, ir.UnrankedMemRefType) else "tensor"
        element = from_native(native.element_type)
        return _intern(text, kind, element=element, ranked=False, layout="other")
    if not isinstance(native, ir.VectorType | ir.MemRefType | ir.RankedTensorType):
        return _intern(text, "other")
    fields: dict[str, Any] = {
        "shape": _shape(native.shape),
        "element": from_native(native.element_type),
    }
    if isinstance(native, ir.VectorType):
        return _intern(text, "vector", scalable=tuple(native.scalable_dims), **fields)
    if isinstance(native, ir.RankedTensorType):
        layout = "identity" if native.encoding is None else "other"
        return _intern(text, "tensor", layout=layout, **fields)
    space = "" if native.memory_space is None else str(native.memory_space)
    return _intern(text, "memref", memory_space=space, **fields, **_layout(native))


def _shape(sizes: list[int]) -> Shape:
    return tuple(None if size == DYNAMIC else size for size in sizes)


def _layout(memref: Any) -> dict[str, Any]:
    layout = memref.layout
    if isinstance(layout, ir.StridedLayoutAttr):
        (offset,) = _shape([layout.offset])
        return {"layout": "strided", "strides": _shape(layout.strides), "offset": offset}
    identity = ir.AffineMap.get_identity(memref.rank, memref.context)
    is_identity = isinstance(layout, ir.AffineMapAttr) and layout.value == identity
    return {"layout": "identity" if is_identity else "other"}
