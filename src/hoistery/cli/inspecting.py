"""What the commands that look at a program share: `explain`, `deps` and `declare`."""

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from hoistery.cli import files, flags
from hoistery.cli.progress import Progress
from hoistery.errors import UsageError
from hoistery.options import Options

if TYPE_CHECKING:
    from hoistery.analysis.facts import Facts
    from hoistery.extensions import Extension
    from hoistery.ir.document import Document
    from hoistery.ir.mirror import Op
    from hoistery.rewrite.remarks import Remark

_MOST_NAMES_LISTED = 10


@dataclasses.dataclass
class Job:
    document: "Document"
    extension: "Extension"
    options: Options
    progress: Progress

    def facts(self) -> "Facts":
        """About the input. They must not be used after `optimise`."""
        from hoistery.analysis.facts import Facts
        from hoistery.ir.program import Program

        self.progress.step("analysing")
        options = self.extension.all_options(self.options)
        return Facts(Program(self.document), self.extension.all_descriptions(), options)

    def optimise(self) -> list["Remark"]:
        def on_pass(name: str) -> None:
            self.progress.step(f"running {name}")

        return self.extension.run(
            self.document, self.options, remarks=True, on_pass=on_pass
        ).remarks


@contextlib.contextmanager
def opened(file: str, reader: flags.Reader, options: Options) -> Iterator[Job]:
    """No program is written back, so ops of unknown dialects need no flag."""
    from hoistery.ir.writing import render
    from hoistery.pipeline import room_for_large_programs

    extension = reader.extension()
    reader = dataclasses.replace(reader, allow_unregistered=True)
    source, name = files.read_input(file)
    with Progress() as progress, files.reproducer_on_fault(source), room_for_large_programs():
        progress.step(f"reading {name}", blamed_file=name)
        document = reader.read(source, name)
        if document.text is None:  # Bytecode has no lines to point at.
            document = reader.read(render(document), f"{name} (as text)")
        document.remember_positions()
        yield Job(document, extension, options, progress)


def chosen_functions(facts: "Facts", names: Sequence[str]) -> list["Op"]:
    """All of them if there are no names."""
    functions = facts.functions()
    known = [name for op in functions if (name := op.attr("sym_name"))]
    if unknown := [name for name in names if name not in known]:
        listed = ", ".join(known[:_MOST_NAMES_LISTED]) + ", ..." * (len(known) > _MOST_NAMES_LISTED)
        raise UsageError(f"there is no function '{unknown[0]}'; the file has {listed or 'none'}")
    return [op for op in functions if not names or op.attr("sym_name") in names]
