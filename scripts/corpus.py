#!/usr/bin/env python3
"""Take other projects' MLIR through `hoistery opt` and back into mlir-opt 22.

PATH is a file or a folder, by default ../shared/corpus. Files are split at `// -----`. A chunk that
mlir-opt accepts must go through, and mlir-opt must accept the result. On any other chunk hoistery
may refuse the input, but must not fail in any other way.
"""

import importlib
import os
import re
import signal
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import click
from click.testing import CliRunner

from hoistery import cli
from hoistery.ir.reading import split
from hoistery.run.child import in_child
from hoistery.run.observing import Trap
from hoistery.run.toolchain import llvm_bin

CORPUS = Path(__file__).resolve().parents[2] / "shared" / "corpus"
_ALLOW = "--allow-unregistered-dialect"
_SECONDS = 120


class Result(NamedTuple):
    status: int
    output: bytes
    complaint: bytes


class RoundTripError(Exception):
    """A chunk on which hoistery failed."""


def chunks(path: Path) -> dict[str, bytes]:
    """The chunks that hold more than comments, by file and first line."""
    found = {}
    for chunk in split(path.read_bytes()):
        if code := re.search(rb"(?m)^[ \t]*(?!//)\S", chunk):
            line = chunk.count(b"\n", 0, code.start()) + 1
            found[f"{path}:{line}"] = chunk
    return found


def round_trip(chunk: bytes) -> str:
    """How the chunk went through. Raises `RoundTripError` if it should have and did not."""
    generic = _mlir_opt(chunk, "--mlir-print-op-generic")
    result, way = _hoistery(chunk), "through and back"
    is_refused = result.complaint.startswith(b"<stdin>:")
    if is_refused and generic.status:
        return "refused by both"
    if is_refused and b"test.affine_scope" in chunk:
        return "refused: valid only by a trait of an op that the bindings lack"
    if is_refused and re.search(rb"\btest\.", chunk):
        # Only mlir-opt knows the custom syntax of upstream's test dialect.
        result, way = _hoistery(generic.output), "through and back in generic form"
    _require(result, "hoistery")
    if generic.status:
        return "through, though mlir-opt refuses the input"
    _require(_mlir_opt(result.output), "mlir-opt on the result")
    return way


def _mlir_opt(text: bytes, *flags: str) -> Result:
    command = [llvm_bin() / "mlir-opt", _ALLOW, *flags]
    done = subprocess.run(command, input=text, capture_output=True)
    return Result(done.returncode, done.stdout, done.stderr)


def _hoistery(text: bytes) -> Result:
    """In a fork, which survives a crash as a new process would, and starts far sooner."""

    def work() -> Iterator[Result]:
        signal.alarm(_SECONDS)
        done = CliRunner().invoke(cli.main, ["opt", _ALLOW], text, catch_exceptions=False)
        yield Result(done.exit_code, done.stdout_bytes, done.stderr_bytes)

    importlib.import_module("hoistery.pipeline")
    result = in_child(work)[-1]
    if isinstance(result, Trap):
        raise RoundTripError(f"hoistery {result.reason}")
    return result


def _require(result: Result, what: str) -> None:
    if result.status:
        raise RoundTripError(f"{what}: {result.complaint.decode(errors='replace')[:600].strip()}")


def _outcome(name: str, chunk: bytes) -> str:
    try:
        return round_trip(chunk)
    except RoundTripError as error:
        click.echo(f"{name}: {error}")
        return "FAILED"


@click.command(help=__doc__)
@click.argument("paths", nargs=-1, metavar="[PATH]...", type=click.Path(True, path_type=Path))
@click.option("--jobs", default=os.cpu_count(), type=click.IntRange(1), help="Cores to use.")
def main(paths: tuple[Path, ...], jobs: int) -> None:
    work = {}
    for path in paths or [CORPUS]:
        for file in [path] if path.is_file() else sorted(path.rglob("*.mlir")):
            work |= chunks(file)
    if not work:
        raise click.UsageError("found no MLIR to read")
    with ProcessPoolExecutor(jobs) as pool:
        counts = Counter(pool.map(_outcome, work, work.values()))
    for outcome, count in counts.most_common():
        click.echo(f"{count:5} {outcome}")
    sys.exit("FAILED" in counts)


if __name__ == "__main__":
    main()
