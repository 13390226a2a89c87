"""`python -m fuzz`: optimise random programs, run them before and after, and report."""

from __future__ import annotations

import gc
import multiprocessing
import os
import signal
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import click

from fuzz.checking import Failure, Findings, check
from fuzz.generate import generate, uses_tensors
from fuzz.saving import save, shrunk
from fuzz.tally import Tally
from fuzz.ways import Way, tuned, way_for
from hoistery.pipeline import PASSES
from hoistery.run.building import OPTIMISED, PLAIN, Recipe

_PROGRESS = 1000
"""How many programs there are between two lines of progress."""


@dataclass(frozen=True)
class Job:
    seeds: Sequence[int]
    way: Way
    recipe: Recipe


def _batches(seeds: range, size: int) -> Iterator[list[int]]:
    """The seeds in groups that can share a build."""
    pending: dict[bool, list[int]] = {}
    for seed in seeds:
        batch = pending.setdefault(uses_tensors(seed), [])
        batch.append(seed)
        if len(batch) == size:
            yield pending.pop(uses_tensors(seed))
    yield from pending.values()


def _work(job: Job) -> tuple[Job, Findings]:
    return job, check([generate(seed) for seed in job.seeds], job.way, job.recipe)


def _chosen_way(passes: str | None, level: int | None) -> Way | None:
    if passes is None:
        return None if level is None else Way(level=level)
    names = tuple(passes.split(","))
    if unknown := [name for name in names if name not in PASSES]:
        raise click.UsageError(f"no pass {unknown[0]!r}; the passes are {', '.join(PASSES)}")
    return Way(names)


@click.command(context_settings={"show_default": True})
@click.option("--seed", default=0, help="The number of the first program.")
@click.option("--count", default=1000, type=click.IntRange(1), help="How many programs to run.")
@click.option("--passes", "-p", metavar="A,B", help="Run only these passes, in this order.")
@click.option("--level", "-O", type=click.IntRange(1, 2), help="Run only this pipeline.")
@click.option(
    "--out",
    default="fuzz-failures",
    type=click.Path(file_okay=False, path_type=Path),
    help="Where shrunk failures go.",
)
@click.option(
    "--failures",
    "enough",
    default=3,
    type=click.IntRange(1),
    help="Stop after this many batches have failed.",
)
@click.option("--jobs", "-j", default=os.cpu_count(), type=click.IntRange(1), help="Processes.")
@click.option("--clang-o3", is_flag=True, help="Build at -O3, where wrong promises to LLVM show.")
def main(
    seed: int,
    count: int,
    passes: str | None,
    level: int | None,
    out: Path,
    enough: int,
    jobs: int,
    clang_o3: bool,
) -> None:
    """Optimise random programs, and compare what they compute before and after.

    Without --passes or --level, batches take turns at the pipelines, each pass alone and random
    orders of passes. Exits with 1 if any program fails.
    """
    way, recipe = _chosen_way(passes, level), OPTIMISED if clang_o3 else PLAIN
    # Large batches share the tools' start-up, and small ones give every way a turn in a short run.
    batch = min(max(count // 32, 50), 300)
    batches = enumerate(_batches(range(seed, seed + count), batch), seed // batch)
    work = [Job(seeds, tuned(way or way_for(turn), turn), recipe) for turn, seeds in batches]
    with tempfile.TemporaryDirectory(prefix="hoistery-fuzz-") as cache:
        os.environ["HOISTERY_CACHE"] = cache
        tally = _run(work, jobs, enough, out)
    click.echo("\n".join(tally.table()))
    sys.exit(bool(tally.failed))


def _run(work: Sequence[Job], processes: int, enough: int, out: Path) -> Tally:
    """Report progress and failures as they come, and on an interrupt the table so far."""
    tally, started = Tally(), time.monotonic()
    gc.freeze()  # A forked process would copy every page on which the collector looks at objects.
    deaf = (signal.SIGINT, signal.SIG_IGN)
    with multiprocessing.get_context("fork").Pool(processes, signal.signal, deaf) as pool:
        try:
            for job, findings in pool.imap(_work, work):
                before = tally.programs
                tally.add(len(job.seeds), findings)
                if tally.programs // _PROGRESS > before // _PROGRESS:
                    click.echo(f"{time.monotonic() - started:6.0f} s  {tally}", err=True)
                if findings.failures:
                    _report(findings.failures, job, out)
                    if not (enough := enough - 1):
                        break
        except KeyboardInterrupt:
            click.echo("\n".join(tally.table()))
            raise
    return tally


def _report(failures: Sequence[Failure], job: Job, out: Path) -> None:
    names = " ".join(failure.programs[0].name for failure in failures)
    click.echo(f"{failures[0].fault} with {job.way}: {names}")
    smallest = shrunk(failures[0], job.way, job.recipe)
    click.echo(f"{save(smallest, job.way, out)}: {smallest.reason.splitlines()[0]}")


if __name__ == "__main__":
    main()
