"""`hoistery explain`: optimise a program, and say what moved, what stayed and why."""

import os
import re
import sys

import click

from hoistery.cli import files, flags, inspecting
from hoistery.options import Options

_COLOURS = {"applied": "green", "missed": "red", "note": "cyan", "hint": "magenta"}


def _line_ranges(_: click.Context, _flag: click.Parameter, typed: tuple[str, ...]) -> list[range]:
    matches = [re.fullmatch(r"(\d{1,12})(?:-(\d{1,12}))?", each) for each in typed]
    ranges = [range(int(m[1]), int(m[2] or m[1]) + 1) if m else range(0) for m in matches]
    if not all(ranges):
        raise click.BadParameter("expected a line, such as 12, or a range, such as 12-20")
    return ranges


@click.command("explain")
@flags.file_argument
@flags.output_option
@click.option("--format", "form", type=click.Choice(["text", "json"]), default="text")
@click.option(
    "--html",
    metavar="OUT",
    type=click.Path(allow_dash=True, readable=False),
    help="Write one page with the input, the output, remarks, ranges, aliases and dependences.",
)
@flags.passes_option(
    "--pass",
    "shown_passes",
    "Only the remarks of this pass. May be repeated. To choose which passes run, use -p.",
)
@flags.function_option
@click.option(
    "--line",
    "lines",
    multiple=True,
    metavar="N[-M]",
    callback=_line_ranges,
    help="Only the ops and loops on these lines. May be repeated.",
)
@click.option("--missed", is_flag=True, help="Only what was not done.")
@click.option(
    "--all", "routine", is_flag=True, help="Also tidying, and ops that vary with their loop."
)
@flags.optimiser_flags
@flags.reader_flags
def command(
    file: str,
    output: str,
    form: str,
    html: str | None,
    shown_passes: tuple[str, ...],
    functions: tuple[str, ...],
    lines: list[range],
    missed: bool,
    routine: bool,
    options: Options,
    reader: flags.Reader,
) -> None:
    """Say what `hoistery opt` does to FILE, what it leaves and why, and what would help."""
    from hoistery.ir.names import Excerpts
    from hoistery.report import page, remarks

    for written in (output, html):
        files.keep_inputs([file, *reader.files], written)
    with inspecting.opened(file, reader, options) as job:
        job.extension.check_pass_names(shown_passes)
        before = None
        if html or functions:
            facts = job.facts()
            chosen = inspecting.chosen_functions(facts, functions)  # Also checks the names.
            before = page.Before.of(chosen, facts) if html else None
        wanted = remarks.Filter(shown_passes, functions, lines, missed, routine)
        found = [remark for remark in job.optimise() if wanted.keeps(remark)]
        if html and before:
            job.progress.step("writing the page")
            files.write_output(html, [page.as_html(before, job.document, found).encode()])
    if html == output:
        return
    if form == "json":
        text = remarks.as_json(found)
    else:
        coloured = (
            output == files.STANDARD_STREAM and sys.stdout.isatty() and not os.getenv("NO_COLOR")
        )
        excerpt = Excerpts(job.document).line
        text = remarks.as_text(found, excerpt, _paint if coloured else lambda text, _role: text)
        if not found:
            click.echo(f"{job.document.name}: no remarks", err=True)
    files.write_output(output, [text.encode()])


def _paint(text: str, role: str) -> str:
    return click.style(text, _COLOURS.get(role), bold=role != "excerpt")
