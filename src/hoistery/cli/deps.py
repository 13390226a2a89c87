"""`hoistery deps`: the dependence graph of each function."""

import click

from hoistery.cli import files, flags, inspecting
from hoistery.options import Options

_KINDS = ("RAW", "WAR", "WAW", "RAR")


@click.command("deps")
@flags.file_argument
@flags.output_option
@click.option("--format", "form", type=click.Choice(["text", "json", "dot", "svg"]), default="text")
@flags.function_option
@click.option(
    "--kind",
    "kinds",
    multiple=True,
    type=click.Choice(_KINDS, case_sensitive=False),
    help="Only edges of this kind. May be repeated.",
)
@click.option(
    "--all",
    "every_pair",
    is_flag=True,
    help="Also the edges that pass over a write of the same cells. Takes quadratic time.",
)
@click.option(
    "--assume-noalias-args", is_flag=True, help="Take memref arguments to overlap nothing else."
)
@flags.reader_flags
def command(
    file: str,
    output: str,
    form: str,
    functions: tuple[str, ...],
    kinds: tuple[str, ...],
    every_pair: bool,
    assume_noalias_args: bool,
    reader: flags.Reader,
) -> None:
    """Show the dependences between the ops of FILE, on buffers, tensors and other state."""
    from hoistery.analysis.graph import EdgeKind
    from hoistery.report import arcs, dependences

    files.keep_inputs([file, *reader.files], output)
    with inspecting.opened(file, reader, Options(assume_noalias_args=assume_noalias_args)) as job:
        facts = job.facts()
        graphs = dependences.drawings(
            inspecting.chosen_functions(facts, functions),
            facts,
            kinds=[EdgeKind[kind] for kind in kinds or _KINDS],
            every_pair=every_pair,
        )
        writers = {
            "text": dependences.as_text,
            "json": dependences.as_json,
            "dot": dependences.as_dot,
            "svg": arcs.as_svg,
        }
        text = writers[form](graphs)
    files.write_output(output, [text.encode()])
    for graph in graphs:
        if not graph.complete:
            note = "this function has too many edges to list in linear time; --all lists every one"
            click.echo(f"{graph.position}: warning: {note}", err=True)
