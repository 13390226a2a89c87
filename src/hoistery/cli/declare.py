"""`hoistery declare`: a starter declaration file for the unknown ops of a program."""

import click

from hoistery.cli import files, flags, inspecting
from hoistery.options import Options


@click.command("declare")
@flags.file_argument
@flags.output_option
@flags.reader_flags
def command(file: str, output: str, reader: flags.Reader) -> None:
    """Print a declaration file for the unknown ops in FILE, those that block most first.

    Every entry is safe until it is edited.
    """
    from hoistery.report import starter

    files.keep_inputs([file, *reader.files], output)
    with inspecting.opened(file, reader, Options()) as job:
        unknown = starter.unknown_ops(job.facts())
        text = starter.as_toml(unknown, job.optimise() if unknown else [])
    files.write_output(output, [text.encode()])
