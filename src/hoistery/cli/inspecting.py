"""What the commands that look at a program share: `explain`, `deps` and `declare`."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import click

from hoistery.cli import files, flags
from hoistery.cli.progress import Progress
from hoistery.errors import UsageError

if TYPE_CHECKING:
    from hoistery.analysis.facts import Facts
    from hoistery.ir.document import Document
    from hoistery.ir.mirror import Op
    from hoistery.semantics.registry import Descriptions

_MOST_NAMES_LISTED = 10

function_option = click.option(
    "--function",
    "functions",
    multiple=True,
    metavar="NAME",
    callback=lambda _context, _flag, names: tuple(name.removeprefix("@") for name in names),
    help="Only this function. May be repeated.",
)


@contextlib.contextmanager
def opened(
    file: str, reader: flags.Reader
) -> Iterator[tuple["Document", "Descriptions", Progress]]:
    """Nothing is written back, so ops of unknown dialects need no flag."""
    from hoistery.pipeline import room_for_large_programs

    descriptions = reader.descriptions()
    source, name = files.read_input(file)
    with Progress() as progress, files.reproducer_on_fault(source), room_for_large_programs():
        progress.step(f"reading {name}", blamed_file=name)
        document = flags.Reader(reader.declare, True, reader.via).read(source, name)
        document.remember_positions()
        yield document, descriptions, progress


def chosen_functions(facts: "Facts", names: Sequence[str]) -> list["Op"]:
    """All of them if there are no names."""
    functions = facts.functions()
    known = [name for op in functions if (name := op.attr("sym_name"))]
    if unknown := [name for name in names if name not in known]:
        listed = ", ".join(known[:_MOST_NAMES_LISTED]) + ", ..." * (len(known) > _MOST_NAMES_LISTED)
        raise UsageError(f"there is no function '{unknown[0]}'; the file has {listed or 'none'}")
    return [op for op in functions if not names or op.attr("sym_name") in names]
