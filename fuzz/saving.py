"""Turns a failure into a small file that shows it."""

from __future__ import annotations

from pathlib import Path

from fuzz.checking import Failure, Optimised, Optimiser, check, module_of, optimise_safely
from fuzz.program import Program
from fuzz.shrink import shrink
from hoistery.run.building import PLAIN, Recipe


def shrunk(failure: Failure, optimiser: Optimiser, recipe: Recipe = PLAIN) -> Failure:
    """The smallest program found with the same kind of fault."""
    smallest = failure

    def fails(program: Program) -> bool:
        nonlocal smallest
        found = [
            f for f in check([program], optimiser, recipe).failures if f.fault is failure.fault
        ]
        smallest = found[0] if found else smallest
        return bool(found)

    if len(failure.programs) == 1 and fails(failure.programs[0]):
        shrink(failure.programs[0], fails)
    return smallest


def save(failure: Failure, optimiser: Optimiser, folder: Path) -> Path:
    """Write the program under a comment that says what went wrong, and beside it the output."""
    text = module_of(failure.programs)
    path = folder / f"{failure.fault}-{failure.programs[0].name}.mlir"
    folder.mkdir(parents=True, exist_ok=True)
    notes = [f"{failure.fault} with {optimiser}", *failure.reason.splitlines()]
    if isinstance(optimised := optimise_safely(text, optimiser), Optimised):
        path.with_suffix(".out.mlir").write_text(optimised.text)
        notes.append(f"edits: {', '.join(rewrite.name for rewrite in optimised.rewrites)}")
    path.write_text("".join(f"// {note}\n" for note in notes) + text)
    return path
