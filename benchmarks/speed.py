#!/usr/bin/env python3
"""Time programs as they are, after each peer's pipeline and after hoistery, in one run.

WHAT is a set (kernels, polybench, polybench-static, programs), a name or pattern ('*gemm',
'polybench/lu', 'init-*'), or the path of a file. The default is those four sets. The set `corpus`
holds the timed cases of corpus_cases.py. They and PolyBench are read from ../shared/corpus.
The set `drawn-N` holds the programs that drawn.py draws with the seed N.

Every build is compiled by clang -O3 -march=native, and timed only if it computes the input's bits.
Doing nothing counts as a peer. Builds are kept in HOISTERY_CACHE, by default .native_cache.
"""

import fnmatch
import functools
import os
import re
import shlex
import statistics
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import click
from drawn import write_programs
from measuring import Build, Case
from peers import PEERS
from results import ROOT, save

from hoistery.errors import HoisteryError
from hoistery.run.toolchain import llvm_bin

POLYBENCH = ROOT.parent / "shared" / "corpus" / "polybench"
SETS = {
    "kernels": ROOT / "benchmarks" / "kernels",
    "polybench": POLYBENCH,
    "polybench-static": POLYBENCH / "static",
    "programs": ROOT / "benchmarks" / "programs",
}
RATIOS = {"over_input": "/input", "over_best_peer": "/peer", "code": "code", "clang": "clang"}
_PROGRAMS_PER_CORE = 5

Row = dict[str, Any]


class Program(NamedTuple):
    set: str
    path: Path
    side: int | None = None

    @property
    def name(self) -> str:
        return f"{self.set}/{self.path.stem}"

    @property
    def groups(self) -> list[str]:
        """The geomeans that it counts in. The controls have nothing to gain, and stand apart."""
        if self.set != "kernels":
            return [self.set]
        family = f"kernels/{self.path.stem.partition('-')[0]}-*"
        return [family] if "control" in family else [family, "kernels, no controls"]


def select(words: Sequence[str]) -> list[Program]:
    known = [Program(name, p) for name, home in SETS.items() for p in sorted(home.glob("*.mlir"))]
    if any(word.partition("/")[0] == "corpus" for word in words):
        known += _corpus_programs()
    for name in dict.fromkeys(word.partition("/")[0] for word in words):
        if seed := re.fullmatch(r"drawn-(\d+)", name):
            folder = Path(os.environ["HOISTERY_CACHE"], name)
            known += [Program(name, path) for path in write_programs(int(seed[1]), folder)]
    chosen = []
    for word in words:
        found = [
            program
            for program in known
            if fnmatch.filter([program.set, program.name, program.path.stem], word)
        ]
        if not found and not Path(word).is_file():
            raise click.UsageError(f"'{word}' names no program and no file")
        chosen += found or [Program("files", Path(word))]
    return list(dict.fromkeys(chosen)) or known


def _corpus_programs() -> list[Program]:
    folder = Path(os.environ["HOISTERY_CACHE"], "corpus").absolute()
    command = [sys.executable, "-m", "benchmarks.corpus_cases", folder]
    listing = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=True)
    paths = map(Path, listing.stdout.splitlines())
    return [Program("corpus", path) for path in paths if "// BENCH:" in path.read_text()]


def prepare(flags: list[str], with_peers: bool, program: Program) -> dict[str, Build] | str:
    """The builds, or why the input itself cannot be run."""
    try:
        return Case(program.path, program.side).builds(flags, with_peers)
    except HoisteryError as error:
        return str(error)


def prepared(
    programs: list[Program], flags: list[str], with_peers: bool, jobs: int
) -> Iterator[tuple[Program, dict[str, Build] | str]]:
    """Builds a batch on all cores, and then rests while the caller times it."""
    size = jobs * _PROGRAMS_PER_CORE
    for start in range(0, len(programs), size):
        batch = programs[start : start + size]
        with ProcessPoolExecutor(jobs) as pool:
            builds = list(pool.map(functools.partial(prepare, flags, with_peers), batch))
        yield from zip(batch, builds, strict=True)


def measure(program: Program, builds: dict[str, Build], runs: int, budget: float) -> Row:
    right = {name: build.library for name, build in builds.items() if not build.fault}
    try:
        times = Case(program.path, program.side).seconds(list(right.values()), runs, budget)
    except HoisteryError as error:
        return {"fault": f"not timed: {error}"}
    seconds = {name: times[library] for name, library in right.items()}
    best = min((name for name in seconds if name != "hoistery"), key=seconds.__getitem__)
    ours, theirs = builds["hoistery"], builds["input"]
    row: Row = {"best_peer": best, "fault": ours.fault, "builds": {}}
    for name, build in builds.items():
        row["builds"][name] = asdict(build) | {"seconds": seconds.get(name)}
        del row["builds"][name]["library"]
    if not ours.fault:
        row["over_input"] = seconds["input"] / seconds["hoistery"]
        row["code"] = ours.code_bytes / theirs.code_bytes
        row["clang"] = ours.clang_seconds / theirs.clang_seconds
        if builds.keys() & PEERS.keys():
            row["over_best_peer"] = seconds[best] / seconds["hoistery"]
    return row


def geomeans(rows: dict[Program, Row]) -> dict[str, Row]:
    """A program on which hoistery fails counts as left alone. The faults are counted beside."""
    groups = defaultdict(list)
    for program, row in rows.items():
        for group in program.groups:
            groups[group].append(row)
    means = {}
    for group, members in sorted(groups.items()):
        ratios = [_unchanged(row) if row["fault"] else row for row in members if "builds" in row]
        means[group] = {
            key: statistics.geometric_mean(values)
            for key in RATIOS
            if (values := [row[key] for row in ratios if key in row])
        }
        means[group] |= {
            "programs": len(members),
            "faults": sum(bool(row["fault"]) for row in members),
            "worst_over_input": min((row["over_input"] for row in ratios), default=None),
        }
    return means


def _unchanged(row: Row) -> Row:
    builds, ratios = row["builds"], {"over_input": 1, "code": 1, "clang": 1}
    if builds.keys() & PEERS.keys():
        ratios["over_best_peer"] = builds[row["best_peer"]]["seconds"] / builds["input"]["seconds"]
    return ratios


def _ratios(row: Row) -> str:
    return "".join(f"{row[key]:8.2f}" if key in row else f"{'-':>8}" for key in RATIOS)


def _describe(row: Row) -> str:
    if "builds" not in row:
        return row["fault"]
    builds = row["builds"]
    plain, best = builds["input"]["seconds"], builds[row["best_peer"]]["seconds"]
    notes = [row["fault"]] if row["fault"] else []
    if untimed := [name for name in PEERS if builds.get(name, {}).get("fault")]:
        notes.append(f"wrong or failed: {', '.join(untimed)}")
    return (
        f"{plain * 1e3:9.3f}{_ratios(row)}{builds['hoistery']['optimiser_seconds']:8.2f}"
        f"  {plain / best:5.2f} {row['best_peer']:14}{'; '.join(notes)}"
    ).rstrip()


@click.command(help=__doc__)
@click.argument("what", nargs=-1)
@click.option(
    "--peers/--no-peers", default=True, help="Without peers, compare with the input only."
)
@click.option("--flags", default="", help="Flags for hoistery opt, as one string.")
@click.option(
    "--runs", default=3, type=click.IntRange(1), help="Keep the best of so many processes."
)
@click.option("--budget", default=0.06, help="Seconds for each build in each run.")
@click.option("--jobs", default=os.cpu_count(), type=click.IntRange(1), help="Cores that build.")
@click.option("--side", type=int, help="Cap every size that is given at run time.")
@click.option("--build-only", is_flag=True, help="Build and check, which needs no quiet machine.")
@click.option("--json", "output", type=click.Path(path_type=Path), help="Write all results here.")
def main(
    what: tuple[str, ...],
    peers: bool,
    flags: str,
    runs: int,
    budget: float,
    jobs: int,
    side: int | None,
    build_only: bool,
    output: Path | None,
) -> None:
    os.environ.setdefault("HOISTERY_CACHE", str(ROOT / ".native_cache"))
    llvm_bin()
    programs, rows = [program._replace(side=side) for program in select(what)], {}
    width = max(len(name) for p in programs for name in (p.name, *p.groups)) + 1
    titles = "".join(f"{title:>8}" for title in RATIOS.values())
    if not build_only:
        click.echo(f"{'':{width}}{'input ms':>9}{titles}{'opt s':>8}  best peer over the input")
    for program, builds in prepared(programs, shlex.split(flags), peers, jobs):
        if isinstance(builds, str):
            rows[program] = {"fault": f"not run: {builds}"}
        elif build_only:
            rows[program] = {"fault": builds["hoistery"].fault}
        else:
            rows[program] = measure(program, builds, runs, budget)
        click.echo(f"{program.name:{width}}{_describe(rows[program]) or 'same'}")
        if output:  # After each row, so that an interrupted run keeps what it has.
            named = {each.name: row for each, row in rows.items()}
            save(output, flags=flags, runs=runs, geomeans=geomeans(rows), programs=named)
    if not build_only:
        click.echo(f"\n{'geomean':{width}}{'programs':>9}{titles}{'worst':>8}{'faults':>8}")
        for group, mean in geomeans(rows).items():
            tail = f"{mean['worst_over_input'] or 0:8.2f}{mean['faults']:8}"
            click.echo(f"{group:{width}}{mean['programs']:9}{_ratios(mean)}{tail}")
    sys.exit(any(row["fault"] for row in rows.values()))


if __name__ == "__main__":
    main()
