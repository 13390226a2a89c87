"""A module, with what is known of the file that it came from."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from hoistery.errors import InternalError, Position
from hoistery.ir import positions
from hoistery.ir.bindings import ir
from hoistery.ir.lexical import is_bytecode
from hoistery.ir.via import Tool


@dataclass(eq=False)
class Document:
    """Made by `reading.read`, edited in place, and turned into bytes by `writing.render`."""

    name: str
    module: ir.Module
    source: bytes = field(repr=False)
    reparse: Callable[[bytes], ir.Module] = field(repr=False)
    """Parses other text in the way that `source` was parsed."""
    disguises: Mapping[str, str] = field(default_factory=dict)
    """The true name for each name that an op was given to get it past the parser."""
    via: Tool | None = None
    """The user's tool, if it read the input and is to write the output."""
    _remembered: bool = field(default=False, init=False, repr=False)

    @property
    def context(self) -> ir.Context:
        return self.module.context

    @cached_property
    def text(self) -> str | None:
        """The input, or None if it was bytecode."""
        return None if is_bytecode(self.source) else self.source.decode()

    def remember_positions(self) -> None:
        """Call before the first edit if positions will be asked for. May cost a second parse."""
        if self._remembered or is_bytecode(self.source):
            return
        self._remembered = True
        if (bare := positions.without_locations(self.source)) is not None:
            positions.mark(self.module, self.reparse(bare))

    def origin(self, op: ir.Operation) -> Position | None:
        """The place in another file that the op's own `loc(...)` names."""
        return positions.elsewhere(op.location)

    def op_name(self, native_name: str) -> str:
        """An op's name as the user wrote it."""
        return self.disguises.get(native_name, native_name)

    def verify(self) -> None:
        try:
            self.module.operation.verify()
        except ir.MLIRError as error:
            fault = error.error_diagnostics[0]
            where = positions.in_input(fault.location, self.name) or self.name
            what = next(self._invalid_symbols(), "the result")
            raise InternalError(f"{what} is invalid at {where}: {fault.message}") from None

    def _invalid_symbols(self) -> Iterator[str]:
        for op in self.module.body.operations:
            try:
                op.operation.verify()
            except ir.MLIRError:
                if "sym_name" in op.attributes:
                    yield "@" + str(op.attributes["sym_name"]).strip('"')
