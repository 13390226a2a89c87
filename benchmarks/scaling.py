#!/usr/bin/env python3
"""Time hoistery on modules that make a super-linear optimiser slow.

For each SHAPE, by default all, this runs the whole command at --ops and at a tenth of that. It
prints the CPU time, its ratio to mlir-opt's parse and print, the growth for ten times the ops
(with and without the time to start), and the peak memory.
"""

import os
import resource
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import click
from results import save
from shapes import SHAPES, module

from hoistery.run.toolchain import llvm_bin

HOISTERY = [sys.executable, "-m", "hoistery"]


class Cost(NamedTuple):
    seconds: float
    megabytes: float


class RunError(Exception):
    """A command that failed or ran out of time."""


def cost(command: list[str], file: Path, runs: int, limit: int) -> Cost:
    """The least of `runs`, counting the processes that the command starts."""
    return min(_cost_once([*command, str(file)], limit) for _ in range(runs))


def _cost_once(command: list[str], limit: int) -> Cost:
    with subprocess.Popen(
        command,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CPU, (limit, limit)),
    ) as process:
        complaint = process.stderr.read().decode(errors="replace")
        _, status, usage = os.wait4(process.pid, 0)
    seconds = usage.ru_utime + usage.ru_stime
    if status:
        raise RunError(f"over {limit} s" if seconds > limit - 1 else complaint.partition("\n")[0])
    return Cost(seconds, usage.ru_maxrss / 1024)


def measure(
    command: list[str], files: dict[str, Path], floor: Cost, runs: int, limit: int
) -> dict[str, float]:
    start, small, large = (cost(command, file, runs, limit) for file in files.values())
    return {
        "seconds": large.seconds,
        "over_mlir_opt": large.seconds / floor.seconds,
        "growth": large.seconds / small.seconds,
        "net_growth": (large.seconds - start.seconds) / max(small.seconds - start.seconds, 1e-3),
        "megabytes": large.megabytes,
    }


@click.command(help=__doc__)
@click.argument("shapes", nargs=-1, metavar="[SHAPE]...", type=click.Choice(SHAPES))
@click.option("--ops", default=100_000, type=click.IntRange(100), show_default=True)
@click.option(
    "--command",
    "commands",
    multiple=True,
    default=["opt -p licm", "opt"],
    show_default=True,
    help="What follows `hoistery`. May be repeated.",
)
@click.option("--runs", default=1, type=click.IntRange(1), help="Keep the best of so many.")
@click.option("--limit", default=60, show_default=True, help="CPU seconds for one run.")
@click.option("--json", "output", type=click.Path(path_type=Path), help="Write all results here.")
def main(
    shapes: tuple[str, ...],
    ops: int,
    commands: tuple[str, ...],
    runs: int,
    limit: int,
    output: Path | None,
) -> None:
    mlir_opt = [str(llvm_bin() / "mlir-opt"), "--mlir-disable-threading"]
    width, rows = max(map(len, commands)), []
    titles = ("seconds", "/mlir-opt", "growth", "net", "MB")
    click.echo(f"{'':{19 + width}}{''.join(f'{title:>10}' for title in titles)}")
    with tempfile.TemporaryDirectory() as folder:
        files = {size: Path(folder, f"{size}.mlir") for size in ("start", "small", "large")}
        for shape in shapes or SHAPES:
            for file, count in zip(files.values(), (1, ops // 10, ops), strict=True):
                file.write_text(module(shape, count))
            floor = cost(mlir_opt, files["large"], runs, limit)
            for command in commands:
                try:
                    figures = measure(HOISTERY + shlex.split(command), files, floor, runs, limit)
                    line = "".join(f"{figure:10.1f}" for figure in figures.values())
                except RunError as error:
                    figures, line = {"fault": str(error)}, f"  failed: {error}"
                click.echo(f"{shape:19}{command:{width}}{line}")
                rows.append({"shape": shape, "command": command} | figures)
                if output:
                    save(output, ops=ops, runs=runs, rows=rows)
    sys.exit(any("fault" in row for row in rows))


if __name__ == "__main__":
    main()
