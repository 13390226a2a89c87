"""The flags that several subcommands share, as decorators."""

import dataclasses
import functools
import typing
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Literal

import click

from hoistery.options import Options

if TYPE_CHECKING:
    from hoistery.extensions import Extension
    from hoistery.ir.document import Document

Callback = Callable[..., Any]
Decorator = Callable[[Callback], Callback]

file_argument = click.argument("file", default="-", type=click.Path(allow_dash=True))
output_option = click.option(
    "-o",
    "--output",
    default="-",
    metavar="OUT",
    type=click.Path(allow_dash=True, readable=False),
    help="Write here instead of to stdout. OUT is replaced only once the result is whole.",
)
function_option = click.option(
    "-f",
    "--function",
    "functions",
    multiple=True,
    metavar="NAME",
    callback=lambda _context, _flag, names: tuple(name.removeprefix("@") for name in names),
    help="Only this function. May be repeated.",
)


@dataclasses.dataclass(frozen=True)
class Reader:
    """How the user wants programs read and their ops understood."""

    declare: tuple[str, ...]
    allow_unregistered: bool
    via: str | None
    load: tuple[str, ...] = ()

    @property
    def files(self) -> tuple[str, ...]:
        return self.declare + self.load

    def read(self, source: bytes, name: str) -> "Document":
        from hoistery.ir.reading import read

        allowed = self.allow_unregistered or bool(self.files)
        return read(source, name, allow_unregistered=allowed, via=self.via)

    def extension(self) -> "Extension":
        from hoistery.extensions import gather

        return gather(self.load, self.declare)


def reader_flags(callback: Callback) -> Callback:
    """Give a command the argument `reader: Reader`."""
    flags = [
        click.option(
            "--declare",
            multiple=True,
            metavar="FILE.toml",
            type=click.Path(),
            help="What your own ops do. May be repeated. Implies --allow-unregistered-dialect.",
        ),
        click.option(
            "--load",
            multiple=True,
            metavar="FILE.py|NAME",
            help="Add the ops, passes and policies of a Python file or an installed extension. "
            "May be repeated. Implies --allow-unregistered-dialect.",
        ),
        mlir_opt_flag(
            "allow-unregistered-dialect",
            "allow_unregistered",
            "Keep ops of unknown dialects, and assume the worst of them.",
        ),
        click.option(
            "--via",
            metavar="TOOL",
            help="Read and write through your own mlir-opt, for its release and dialects.",
        ),
    ]
    return _gathered(callback, flags, Reader, "reader")


def optimiser_flags(callback: Callback) -> Callback:
    """Give a command the argument `options: Options`, with a flag for each documented field."""
    flags: list[Decorator] = [
        click.option(
            "-O",
            "level",
            type=click.IntRange(1, 2),
            default=Options().level,
            metavar="1|2",
            help="-O2, the default, is everything, tuned for a CPU. -O1 is for accelerators: "
            "it keeps linalg ops whole and never duplicates a loop.",
        ),
        click.option(
            "-p",
            "--passes",
            metavar="PASS,PASS",
            callback=lambda _context, _flag, names: None if names is None else _pass_names([names]),
            shell_complete=_complete_pass,
            help="Run just these passes, in this order.",
        ),
    ]
    types = typing.get_type_hints(Options)
    for field in dataclasses.fields(Options):
        if "help" in field.metadata:
            flags.append(_flag_for(field, types[field.name]))
    return _gathered(callback, flags, Options, "options")


def mlir_opt_flag(flag: str, name: str, help: str) -> Decorator:
    """Like mlir-opt, take one dash as well as two: lit tests are written both ways."""
    return click.option(f"--{flag}", f"-{flag}", name, is_flag=True, help=help)


def passes_option(flag: str, name: str, help: str) -> Decorator:
    return click.option(
        flag,
        name,
        multiple=True,
        metavar="PASS",
        callback=lambda _context, _flag, names: _pass_names(names),
        shell_complete=_complete_pass,
        help=help,
    )


def _pass_names(lists: Sequence[str]) -> tuple[str, ...]:
    return tuple(name for names in lists for name in names.replace(",", " ").split())


def _complete_pass(_context: click.Context, _flag: click.Parameter, typed: str) -> list[str]:
    from hoistery.pipeline import PASSES

    earlier, comma, last = typed.rpartition(",")
    return [earlier + comma + name for name in PASSES if name.startswith(last)]


def _flag_for(field: dataclasses.Field[Any], annotation: Any) -> Decorator:
    flag = field.name.replace("_", "-")
    option = functools.partial(
        click.option, default=field.default, show_default=True, help=field.metadata["help"]
    )
    if annotation is bool:
        return option(f"--{flag}/--no-{flag}")
    if typing.get_origin(annotation) is Literal:
        return option(f"--{flag}", type=click.Choice(typing.get_args(annotation)))
    return option(f"--{flag}", type=click.IntRange(min=0), metavar="N")


def _gathered(callback: Callback, flags: list[Decorator], record: Any, name: str) -> Callback:
    """Add `flags` to a command, and hand their values over as one dataclass."""

    @functools.wraps(callback)
    def gather(**arguments: Any) -> Any:
        own = [field.name for field in dataclasses.fields(record) if field.name in arguments]
        arguments[name] = record(**{key: arguments.pop(key) for key in own})
        return callback(**arguments)

    command: Callback = gather
    for flag in reversed(flags):
        command = flag(command)
    return command
