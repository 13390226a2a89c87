"""Users' declaration files: see docs/declarations.md. What they omit is the worst case."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from os import PathLike, fspath
from pathlib import Path

from hoistery.ir.attributes import SymbolName
from hoistery.ir.mirror import Op, Value
from hoistery.semantics import toml
from hoistery.semantics.description import (
    ANYTHING,
    HEAVY,
    UNKNOWN,
    Describer,
    Description,
    Effect,
    Kind,
    Regions,
    Resource,
    Safety,
)
from hoistery.semantics.registry import Descriptions
from hoistery.semantics.structure import Index, Loop, Opaque, Permuted, View, sizes_of
from hoistery.semantics.toml import Entry

VERSION = 1
_NAME = re.compile(r"[^\s.*]+(\.[^\s.*]+)*\.([^\s.*]+|\*)")
_FLAGS = ("speculatable", "terminates", "captures", "convergent", "pinned", "leaf")
_KEYS = ("effects", *_FLAGS, "view", "allocation", "regions", "cost", "ranges")
_TARGETS = ("operand", "result", "resource", "symbol", "symbol_attribute")
_REGIONS: dict[str, tuple[Regions, Loop | None]] = {
    "once": ("once", None),
    "branch": ("branch", None),
    "loop": ("loop", Loop()),
    "parallel": ("loop", Loop(parallel=True)),
    "sealed": ("sealed", None),
    "function": ("function", None),
    "unknown": ("unknown", None),
}
_DEFAULT_COST = 10


def load(paths: Iterable[str | PathLike[str]]) -> Descriptions:
    """The built-in descriptions with those of some files. Of two for one op, the later wins."""
    files = (_declared(Path(path).read_bytes(), fspath(path)) for path in paths)
    return Descriptions({name: each for file in files for name, each in file.items()})


def parse(text: str, name: str = "<declarations>") -> Descriptions:
    """As `load`, for the text of one file."""
    return Descriptions(_declared(text.encode(), name))


def is_op_name(name: str) -> bool:
    return _NAME.fullmatch(name) is not None


def _declared(source: bytes, name: str) -> dict[str, Describer]:
    file = toml.parse(source, name)
    version = file.get("version") or file.fail(f"the file must begin with 'version = {VERSION}'")
    if version.of_type(int) != VERSION:
        version.fail(f"this release reads only version {VERSION}")
    file.allow_only(("version", "ops"))
    return {op: _Declaration(op, file["ops"][op]) for op in file.field("ops", dict, {})}


class _MisfitError(Exception):
    """An op lacks what its declaration speaks of."""

    def __init__(self, entry: Entry, lack: str) -> None:
        self.entry, self.lack = entry, lack


class _Declaration:
    """Checked as it is read. Called with an op, it describes that."""

    def __init__(self, name: str, entry: Entry) -> None:
        if not is_op_name(name):
            entry.fail('expected a quoted name, as in [ops."acme.add"] or [ops."acme.*"]')
        entry.allow_only(_KEYS)
        self.name, self.entry = name, entry
        self.flags = {flag: held.of_type(bool) for flag in _FLAGS if (held := entry.get(flag))}
        self.effects = [_checked_effect(e) for e in _items(entry, "effects")]
        self.ranges = [_checked_range(e) for e in _items(entry, "ranges")]
        self.regions, self.loop = _REGIONS[_word(entry, "regions", _REGIONS) or "unknown"]
        self.allocation = _word(entry, "allocation", ("heap", "stack"))
        self.view = entry.get("view")
        self.cost = _cost(entry.get("cost"))
        if self.view:
            self.view.allow_only(("operand", "cells"))
            self.view["operand"].of_type(int)
            _word(self.view, "cells", ("same", "within", "anywhere"))
        if self.allocation and (self.view or self.effects):
            entry["allocation"].fail("an allocation has no view and no other effects")
        if self.flags.get("speculatable") and self.flags.get("terminates") is False:
            entry["terminates"].fail("a speculatable op always terminates")

    def __call__(self, op: Op) -> Description:
        try:
            return self._describe(op)
        except _MisfitError as misfit:
            if self.name.endswith("*"):
                return UNKNOWN
            misfit.entry.fail(f"the program has a '{self.name}' {misfit.lack}")

    def _describe(self, op: Op) -> Description:
        flags, convergent = self.flags, self.flags.get("convergent", False)
        is_complete = bool(self.allocation or self.entry.get("effects"))
        effects = [effect for entry in self.effects for effect in _effects(entry, op)]
        sizes = self._sizes(op) if self.allocation else None
        if sizes is not None:
            effects.append(Effect(Kind.ALLOCATE, op.result, True))
        is_last = op.next is None  # So it may be a terminator.
        gives_buffer = bool(self.view) or any(e.kind is Kind.ALLOCATE for e in effects)
        speculatable = flags.get("speculatable", False) and not convergent
        on_tensors = any(result.type.kind == "tensor" for result in op.results)
        return Description(
            effects=tuple(effects) if is_complete else ANYTHING,
            safety=Safety.ALWAYS if speculatable else Safety.UNKNOWN,
            may_stop=convergent or not (speculatable or flags.get("terminates", False)),
            pinned=(
                flags.get("pinned", False)
                or convergent
                or is_last
                or not is_complete
                or self.regions == "function"
            ),
            copyable=is_complete and not convergent and "sym_name" not in op.attributes,
            captures=is_last or flags.get("captures", not (is_complete and gives_buffer)),
            regions=self.regions,
            cost=(HEAVY if on_tensors else _DEFAULT_COST) if self.cost is None else self.cost,
            leaf=flags.get("leaf", True),
            view=_view(self.view, op) if self.view else None,
            allocation=sizes,
            on_stack=self.allocation == "stack",
            loop=self.loop if op.regions else None,
            ranges=tuple(_range(entry, op) for entry in self.ranges),
        )

    def _sizes(self, op: Op) -> tuple[Index, ...]:
        entry = self.entry["allocation"]
        if len(op.results) != 1 or op.result.type.kind != "memref" or not op.result.type.ranked:
            raise _MisfitError(entry, "whose result is not one ranked memref")
        count = op.result.type.shape.count(None)
        if [size.type.kind for size in op.operands[:count]] != ["index"] * count:
            raise _MisfitError(entry, "whose first operands are not its dynamic sizes")
        return sizes_of(op.result, op.operands)


def _items(table: Entry, key: str) -> list[Entry]:
    return entry.items() if (entry := table.get(key)) else []


def _word(table: Entry, key: str, words: Iterable[str]) -> str | None:
    return entry.one_of(list(words)) if (entry := table.get(key)) else None


def _cost(entry: Entry | None) -> int | None:
    if entry is None or entry.value == "heavy":
        return HEAVY if entry else None
    if type(entry.value) is not int or entry.value < 0:
        entry.fail("'cost' must be a number of additions, or \"heavy\"")
    return min(entry.value, HEAVY)


def _checked_effect(entry: Entry) -> Entry:
    entry.allow_only(("kind", *_TARGETS, "stage", "extent"))
    kind = entry["kind"].one_of([kind.value for kind in Kind])
    entry.field("stage", int, 0)
    targets = [key for key in entry.value if key in _TARGETS]
    if len(targets) > 1:
        entry[targets[1]].fail(f"an effect has one target, and this one has '{targets[0]}'")
    if _word(entry, "extent", ("partial", "full")) == "full" and not targets:
        entry["extent"].fail("a full extent needs a target")
    if kind == "allocate" and targets != ["result"]:
        entry["kind"].fail("'allocate' needs the target 'result'")
    for key in targets:
        if key not in ("operand", "result"):
            entry[key].of_type(str)
        elif entry[key].value != "all" and type(entry[key].value) is not int:
            entry[key].fail(f"'{key}' must be a position or \"all\"")
    return entry


def _checked_range(entry: Entry) -> Entry:
    entry.allow_only(("result", "min", "max"))
    entry["result"].of_type(int)
    if entry["min"].of_type(int) > entry["max"].of_type(int):
        entry["max"].fail("'max' is below 'min'")
    return entry


def _pick(entry: Entry, values: Sequence[Value]) -> Value:
    """The operand or result at a position, which counts from the end if it is negative."""
    if not -len(values) <= entry.value < len(values):
        raise _MisfitError(entry, f"without {entry.path[-1]} {entry.value}")
    return values[entry.of_type(int)]


def _effects(entry: Entry, op: Op) -> list[Effect]:
    held = entry.value
    kind, full, stage = Kind(held["kind"]), held.get("extent") == "full", held.get("stage", 0)
    if chosen := entry.get("operand") or entry.get("result"):
        values = op.operands if "operand" in held else op.results
        if chosen.value == "all":
            values = [value for value in values if value.type.kind in ("memref", "other")]
        else:
            values = [_pick(chosen, values)]
        if kind is Kind.READ:  # A tensor is a value, so reading it is no effect.
            values = [value for value in values if value.type.kind != "tensor"]
        return [Effect(kind, value, full, stage) for value in values]
    target: Resource | SymbolName | None = None
    if "resource" in held:
        target = Resource(held["resource"])
    elif "symbol" in held:
        target = SymbolName((held["symbol"].removeprefix("@"),))
    elif isinstance(named := op.attr(held.get("symbol_attribute", "")), SymbolName):
        target = named
    return [Effect(kind, target, full and target is not None, stage)]


def _view(entry: Entry, op: Op) -> View:
    source, cells = _pick(entry["operand"], op.operands), entry.value.get("cells", "anywhere")
    kinds = [value.type.kind for value in (source, *op.results)]
    if kinds[:2] != ["memref", "memref"] or "memref" in kinds[2:]:
        raise _MisfitError(entry, "that does not make one memref, its first result, from another")
    if cells != "same":
        return Opaque(source, cells == "within")
    old, new = source.type, op.result.type
    if not (old.ranked and new.ranked and len(old.shape) == len(new.shape)):
        raise _MisfitError(entry["cells"], "that changes the rank")
    if old.element is not new.element:
        raise _MisfitError(entry["cells"], "that changes the element type")
    return Permuted(source)


def _range(entry: Entry, op: Op) -> tuple[int, int, int]:
    result, low, high = _pick(entry["result"], op.results), entry["min"].value, entry["max"].value
    scalar = result.type.scalar
    if result.type.kind == "memref" or not scalar.is_integer:
        raise _MisfitError(entry["result"], f"whose result has the type {result.type}")
    limit = 1 << ((scalar.width or 64) - 1)
    if low < -limit or high >= limit:
        raise _MisfitError(entry, f"whose result, a signed {scalar}, cannot hold this range")
    return result.index, low, high
