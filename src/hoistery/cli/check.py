"""`hoistery check`: compare two programs, or one with its optimised form, by running them."""

import bisect
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import click

from hoistery.cli import files, flags
from hoistery.cli.progress import Progress
from hoistery.errors import UsageError
from hoistery.options import Options

if TYPE_CHECKING:
    from hoistery.ir.editor import Edit
    from hoistery.run import Comparison


@click.command("check")
@click.argument("file", type=click.Path(allow_dash=True))
@click.argument("other", required=False, type=click.Path(allow_dash=True))
@flags.function_option
@click.option("--invent", is_flag=True, help="Invent inputs even where FILE has `// ARGS:` lines.")
@click.option(
    "--overlap/--no-overlap", default=True, show_default=True, help="Let invented memrefs overlap."
)
@click.option(
    "--seconds",
    default=10.0,
    type=click.FloatRange(0.05, 86_400),
    show_default=True,
    help="The CPU time that one call of FILE may take.",
)
@click.option(
    "--memory",
    default=4096,
    metavar="MiB",
    type=click.IntRange(64, 2**30),
    show_default=True,
    help="The memory that a program may take.",
)
@flags.optimiser_flags
@flags.reader_flags
def command(
    file: str,
    other: str | None,
    functions: tuple[str, ...],
    invent: bool,
    overlap: bool,
    seconds: float,
    memory: int,
    options: Options,
    reader: flags.Reader,
) -> None:
    """Run FILE and OTHER natively, and compare what they compute, bit for bit.

    Without OTHER, compare FILE with its optimised form, and on a difference find the edit that
    makes it. Inputs come from the `// ARGS:` lines of FILE, or else are invented.

    The exit status is 0 for same, 1 for different and 2 for could not tell.
    """
    from hoistery.run import Outcome, Rigour, compare

    if other is not None and options != Options():
        raise UsageError("two programs are compared as they are; optimiser flags need one FILE")
    if file == other == files.STANDARD_STREAM:
        raise UsageError("only one of the two programs can come from stdin")
    if math.isnan(seconds):
        raise click.BadParameter("nan is not a time.", param_hint="'--seconds'")
    if options.index_bits != 64:
        raise UsageError("native runs have a 64-bit index; leave out --index-bits")
    overlap = overlap and not options.assume_noalias_args
    rigour = Rigour(invent=invent, overlap=overlap, seconds=seconds, memory=memory << 20)
    with Progress() as progress:
        program = _Program(*files.read_input(file), reader, progress)
        original = program.text()

        def compare_with(text: str) -> "Comparison":
            progress.step("building and running")
            return compare(original, text, rigour, functions=functions)

        if other is None:
            text, edits = program.optimised(options)
        else:
            text, edits = _Program(*files.read_input(other), reader, progress).text(), []
        comparison = compare_with(text)
        progress.clear()
        click.echo(comparison)
        if other is None and comparison.outcome is Outcome.DIFFERENT:
            # The functions that are the same need not run again.
            results = comparison.functions.values()
            functions = tuple(each.name for each in results if each.outcome is Outcome.DIFFERENT)
            culprit = _culprit(
                program, options, edits, lambda t: compare_with(t).outcome is Outcome.DIFFERENT
            )
            progress.clear()
            click.echo(culprit)
    raise click.exceptions.Exit(comparison.outcome.value)


@dataclass(frozen=True)
class _Program:
    source: bytes
    name: str
    reader: flags.Reader
    progress: Progress

    def text(self) -> str:
        """What the native tools read. Where it can be, it is the user's own text."""
        from hoistery.ir.writing import render

        self.progress.step(f"reading {self.name}", blamed_file=self.name)
        document = self.reader.read(self.source, self.name)
        if document.text is not None and not self.reader.via:
            return document.text
        lines = (document.text or "").split("\n")  # The comments keep their line numbers.
        comments = [line if line.lstrip().startswith("//") else "" for line in lines]
        return "\n".join([*comments, render(document, generic=True).decode()])

    def optimised(self, options: Options) -> tuple[str, list["Edit"]]:
        from hoistery.ir.writing import render
        from hoistery.report.blame import naming_the_pass

        self.progress.step("optimising")
        extension = self.reader.extension()
        with files.reproducer_on_fault(self.source):
            document = self.reader.read(self.source, self.name)
            document.remember_positions()
            edits = list(extension.run(document, options).edits)
            with naming_the_pass(document, extension, options):
                return render(document, generic=True).decode(), edits


def _culprit(
    program: _Program, options: Options, edits: list["Edit"], is_wrong: Callable[[str], bool]
) -> str:
    """Name an edit that turns a right program into a wrong one. All `edits` together are wrong."""
    count = bisect.bisect_left(
        range(len(edits)),
        True,
        key=lambda limit: is_wrong(program.optimised(replace(options, edit_limit=limit))[0]),
    )
    if not count:
        return "note: the difference is there before the first edit"
    edit = edits[count - 1]
    return (
        f"{edit.position}: note: edit {count} of {len(edits)} makes the "
        f"difference: pass {edit.pass_name} [{edit.rule}]: {edit.message}\n"
        f"note: to see it, compare hoistery opt --edit-limit {count - 1} with --edit-limit {count}"
    )
