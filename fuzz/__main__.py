"""`python -m fuzz`: optimise random programs, run them before and after, and report."""

from __future__ import annotations

import multiprocessing
import os
import pkgutil
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import click

import hoistery.passes
from fuzz.checking import Findings, check
from fuzz.generate import generate, uses_tensors
from fuzz.saving import save, shrunk
from fuzz.ways import Way, tuned, way_for
from hoistery.pipeline import PASSES
from hoistery.run.building import OPTIMISED, PLAIN, Recipe


@dataclass(frozen=True)
class Job:
    seeds: Sequence[int]
    way: Way
    recipe: Recipe


def _batches(seeds: range, size: int) -> Iterator[list[int]]:
    """The seeds in groups that can share a build."""
    pending: dict[bool, list[int]] = {False: [], True: []}
    for seed in seeds:
        batch = pending.setdefault(uses_tensors(seed), [])
        batch.append(seed)
        if len(batch) == size:
            yield pending.pop(uses_tensors(seed))
    yield from filter(None, pending.values())


def _preload() -> None:
    """Import once what each forked optimiser would otherwise import on first use."""
    passes = pkgutil.walk_packages(hoistery.passes.__path__, "hoistery.passes.")
    for name in ("hoistery.api", "islpy", "ml_dtypes", *(module.name for module in passes)):
        import_module(name)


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
    _preload()
    with tempfile.TemporaryDirectory(prefix="hoistery-fuzz-") as cache:
        os.environ["HOISTERY_CACHE"] = cache
        failed = _run(work, jobs, enough)
        for job, findings in failed:
            smallest = shrunk(findings.failures[0], job.way, recipe)
            click.echo(f"{save(smallest, job.way, out)}: {smallest.reason.splitlines()[0]}")
    sys.exit(bool(failed))


def _run(work: Sequence[Job], processes: int, enough: int) -> list[tuple[Job, Findings]]:
    """Print the tally, and return the batches that failed."""
    failed = []
    fired: Counter[str] = Counter()
    misbufferized: list[str] = []
    programs = changed = 0
    with (
        multiprocessing.get_context("fork").Pool(processes) as pool,
        click.progressbar(pool.imap(_work, work), len(work), file=sys.stderr) as results,
    ):
        for job, findings in results:
            programs += len(job.seeds)
            changed += findings.changed
            fired += findings.fired
            misbufferized += findings.misbufferized
            if findings.failures:
                failed.append((job, findings))
                names = " ".join(failure.programs[0].name for failure in findings.failures)
                click.echo(f"{findings.failures[0].fault} with {job.way}: {names}")
            if len(failed) == enough:
                break
    for name, times in sorted(fired.items()):
        click.echo(f"{times:9}  {name}")
    if misbufferized:
        examples = " ".join(misbufferized[:5])
        click.echo(
            f"{len(misbufferized)} differ only where upstream bufferizes in place: {examples}"
        )
    wrong = sum(len(findings.failures) for _, findings in failed)
    click.echo(f"{programs} programs, {changed} changed and compared, {wrong} failed")
    return failed


if __name__ == "__main__":
    main()
