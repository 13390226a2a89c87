"""The command line. A subcommand is imported only when it runs, so that `--help` is instant."""

import contextlib
import gc
import importlib
import os
import signal
import sys
from typing import Any

import click

from hoistery.cli import supervisor
from hoistery.errors import HoisteryError, InputError, InternalError
from hoistery.report.words import printable
from hoistery.version import VERSION

_COMMANDS = {
    "opt": "Optimise a program.",
    "check": "Run two programs natively and compare their results.",
    "explain": "Say what moved, what stayed, and why.",
    "deps": "Show the dependences between ops.",
    "declare": "Print a starter declaration file for unknown ops.",
}


def _failure_status(command: str | None) -> int:
    """`check` keeps 1 for "different"."""
    return 2 if command == "check" else 1


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"{__name__}.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            ctx.exit(128 + signal.SIGPIPE)
        except KeyboardInterrupt:
            ctx.exit(128 + signal.SIGINT)
        except (HoisteryError, OSError, MemoryError) as error:
            report(error)
            ctx.exit(_failure_status(ctx.invoked_subcommand))


def report(error: Exception) -> None:
    """Print an error as a compiler does. Click drops the colour unless stderr is a terminal."""
    where, kind, message = "hoistery", "error", str(error)
    if isinstance(error, InputError):
        where, message = str(error.position), error.message
    elif isinstance(error, InternalError):
        kind = "internal error"
    elif isinstance(error, MemoryError):
        message = "out of memory"
    elif isinstance(error, OSError) and error.strerror:
        file = f"{click.format_filename(error.filename)}: " if error.filename else ""
        message = file + error.strerror
    label = f"{click.style(f'{where}:', bold=True)} {click.style(f'{kind}:', 'red', bold=True)}"
    message = "\n".join(map(printable, message.split("\n")))
    click.echo(f"{label} {message}", err=True, color=False if os.getenv("NO_COLOR") else None)


@click.group("hoistery", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(VERSION)
def main() -> None:
    """Move work out of loops, out of memory and out of run time, in MLIR programs."""


def run() -> None:
    """The `hoistery` program: `main`, in a process whose crash becomes a message."""
    command = sys.argv[1] if sys.argv[1:] else None
    _stand_in_for_closed_streams()
    if crash := supervisor.watch():
        report(crash)
        sys.exit(_failure_status(command))
    # Nearly every object is part of a mirror that is needed to the end. Walking it, and freeing it
    # at exit, would take as long as a pass. Only `check` keeps making new data.
    if command != "check":
        gc.disable()
    try:
        main(prog_name="hoistery")
    except OSError as error:  # From printing the help or the version.
        report(error)
        sys.exit(1)
    finally:
        gc.freeze()
        # Python would complain at exit, when it tries once more what could not be written.
        with contextlib.suppress(OSError):
            sys.stdout.close()


def _stand_in_for_closed_streams() -> None:
    """Python makes those None. A file that is open the wrong way round fails with a message."""
    sys.stdin = sys.stdin or os.fdopen(os.open(os.devnull, os.O_WRONLY))
    sys.stdout = sys.stdout or os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")
    sys.stderr = sys.stderr or os.fdopen(os.open(os.devnull, os.O_WRONLY), "w")
