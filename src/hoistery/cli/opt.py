"""`hoistery opt`: read, optimise, write."""

import contextlib
import gc
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import click

from hoistery.cli import files, flags, report
from hoistery.cli.progress import Progress
from hoistery.errors import InputError, UsageError
from hoistery.options import Options

if TYPE_CHECKING:
    from hoistery.extensions import Extension
    from hoistery.ir.document import Document

_SPLIT_MARKER = b"// -----\n"


def _list_passes(context: click.Context, _flag: click.Parameter, wanted: bool) -> None:
    if wanted and not context.resilient_parsing:
        from hoistery.pipeline import PASSES

        click.echo(_table((name, each.summary) for name, each in PASSES.items()))
        context.exit()


@click.command("opt")
@flags.file_argument
@flags.output_option
@flags.optimiser_flags
@flags.reader_flags
@flags.mlir_opt_flag("split-input-file", "split", "Treat each piece between '// -----' alone.")
@flags.mlir_opt_flag("mlir-print-op-generic", "generic", "Write ops in generic form.")
@flags.mlir_opt_flag("mlir-print-debuginfo", "debuginfo", "Write locations.")
@flags.mlir_opt_flag("emit-bytecode", "bytecode", "Write bytecode instead of text.")
@click.option("--stats", is_flag=True, help="Count the edits of each pass and rule, on stderr.")
@click.option("--timing", is_flag=True, help="Time reading, each pass and writing, on stderr.")
@flags.passes_option(
    "--print-ir-after",
    "print_ir_after",
    "Print the program on stderr after this pass, or after 'all'. May be repeated.",
)
@click.option(
    "--list-passes",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_list_passes,
    help="List the passes and exit.",
)
def command(
    file: str,
    output: str,
    options: Options,
    reader: flags.Reader,
    split: bool,
    generic: bool,
    debuginfo: bool,
    bytecode: bool,
    stats: bool,
    timing: bool,
    print_ir_after: tuple[str, ...],
) -> None:
    """Optimise FILE, which is MLIR text or bytecode. Without FILE, read stdin."""
    if split and bytecode:
        raise UsageError("bytecode holds one module; leave out --split-input-file")
    files.keep_inputs(reader.files, output)
    source, name = files.read_input(file)
    job = _Job(name, reader, options, generic, debuginfo, bytecode, print_ir_after)
    pieces = _each_chunk(job, source) if split else [job.optimise(source)]
    files.write_output(output, pieces)
    if stats:
        counts = [(*key, f"{count:,}") for key, count in sorted(job.edits.items())]
        click.echo(_table([*counts, ("total", "", f"{job.edits.total():,}")]), err=True)
    if timing:
        times = [*job.seconds.items(), ("total", sum(job.seconds.values()))]
        click.echo(_table((step, f"{seconds:8.3f} s") for step, seconds in times), err=True)


@dataclass
class _Job:
    """What to do to each module in a file, and the totals of what was done."""

    name: str
    reader: flags.Reader
    options: Options
    generic: bool
    debuginfo: bool
    bytecode: bool
    print_ir_after: tuple[str, ...]
    progress: Progress = field(default_factory=Progress)
    edits: Counter[tuple[str, str]] = field(default_factory=Counter)
    seconds: dict[str, float] = field(default_factory=lambda: defaultdict(float))

    def __post_init__(self) -> None:
        self.extension: Extension = self.reader.extension()
        shown = (name for name in self.print_ir_after if name != "all")
        self.extension.check_pass_names([*(self.options.passes or ()), *shown])

    def optimise(self, source: bytes) -> bytes:
        from hoistery.ir.writing import render
        from hoistery.report.blame import naming_the_pass

        with self.progress, files.reproducer_on_fault(source):
            self.progress.step(f"reading {self.name}", blamed_file=self.name)
            with self._timed("(read)"):
                document = self.reader.read(source, self.name)
            self._run_passes(document)
            self.progress.step("writing")
            with self._timed("(write)"), naming_the_pass(document, self.extension, self.options):
                return render(
                    document, generic=self.generic, debuginfo=self.debuginfo, bytecode=self.bytecode
                )

    def _run_passes(self, document: "Document") -> None:
        from hoistery.ir.writing import render

        def print_after(name: str) -> None:
            if name in self.print_ir_after or "all" in self.print_ir_after:
                self.progress.clear()
                click.echo(f"// IR after {name}", err=True)
                click.echo(render(document, generic=self.generic), err=True, nl=False)

        self.progress.step("running the passes")
        outcome = self.extension.run(
            document,
            self.options,
            on_pass=lambda name: self.progress.step(f"running the pass {name}"),
            after_pass=print_after if self.print_ir_after else None,
        )
        self.edits.update((edit.pass_name, edit.rule) for edit in outcome.edits)
        for name, seconds in outcome.seconds.items():
            self.seconds[name] += seconds

    @contextlib.contextmanager
    def _timed(self, step: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.seconds[step] += time.perf_counter() - started


def _each_chunk(job: _Job, source: bytes) -> list[bytes]:
    """Every bad chunk is reported, and then nothing is written."""
    from hoistery.ir.reading import split

    pieces, failed = [], False
    for chunk in split(source):
        try:
            pieces += [_SPLIT_MARKER, job.optimise(chunk)]
        except InputError as error:
            report(error)
            failed = True
        gc.collect(0)  # The chunk's mirror. The program runs with the collector off.
    if failed:
        raise click.exceptions.Exit(1)
    return pieces[1:]


def _table(rows: Iterable[tuple[str, ...]]) -> str:
    table = list(rows)
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in table)
