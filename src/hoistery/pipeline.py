"""The passes, their order, and the driver that runs them."""

from __future__ import annotations

import gc
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import import_module

from hoistery.errors import HoisteryError, InternalError, UsageError
from hoistery.ir.commit import commit
from hoistery.ir.document import Document
from hoistery.ir.editor import Edit
from hoistery.ir.mirror import Op
from hoistery.ir.program import Program
from hoistery.options import Options
from hoistery.rewrite import affine
from hoistery.rewrite.context import Context
from hoistery.rewrite.remarks import Remark
from hoistery.semantics.registry import Descriptions

_RECURSION_LIMIT = 30_000  # Passes recurse on the nesting of regions, which the reader limits.


@dataclass(frozen=True)
class Pass:
    summary: str
    run: Callable[[Op, Context], None]
    whole_module: bool = False
    """It is given the module once, instead of each function in turn."""
    after: str | None = None
    """For a user's pass: the default pipeline runs it after the last run of this one."""


def _built_in(module: str, function: str = "run") -> Callable[[Op, Context], None]:
    """Imported on first use, so that a run pays only for its own passes."""
    return lambda op, context: getattr(import_module(f"hoistery.passes.{module}"), function)(
        op, context
    )


PASSES: dict[str, Pass] = {
    "hoist-constants": Pass(
        "Compute constant expressions once.", _built_in("hoist_constants"), whole_module=True
    ),
    "simplify": Pass("Merge equal pure ops, and erase unused ones.", _built_in("simplify")),
    "licm": Pass("Move invariant work out of loops.", _built_in("licm")),
    "licm-unguarded": Pass(
        "As licm, but add no test inside a nest.", _built_in("licm", "run_without_guards")
    ),
    "ranges": Pass("Fold what the ranges of integers decide.", _built_in("ranges")),
    "split": Pass("Cut a loop so that its interior has no tests.", _built_in("split")),
    "delinearize": Pass("Turn quotient and remainder into two loops.", _built_in("delinearize")),
    "unswitch": Pass("Move an invariant branch around its loop.", _built_in("unswitch")),
    "divide": Pass("Divide by an invariant with a multiplication.", _built_in("divide")),
    "inline": Pass("Inline a small loop nest that a loop calls.", _built_in("inline")),
    "to-buffers": Pass("Move contractions on tensors to buffers.", _built_in("to_buffers")),
    "fuse": Pass("Run neighbouring nests as one, and shrink temporaries.", _built_in("fuse")),
    "reorder": Pass("Arrange loop nests for registers, lanes and caches.", _built_in("reorder")),
    "promote": Pass("Keep in a value what a loop stores to one place.", _built_in("promote")),
    "forward": Pass("Replace loads by the values that memory holds.", _built_in("forward")),
    "forward-unguarded": Pass(
        "As forward, but add no test, iter_arg or result.",
        _built_in("forward", "run_without_guards"),
    ),
    "copies": Pass("Do without temporaries that are only copied.", _built_in("copies")),
    "scalarize": Pass("Turn small private buffers into values.", _built_in("scalarize")),
    "copy-to-loops": Pass("Turn strided copies into loops.", _built_in("copy_to_loops")),
    "dse": Pass("Erase stores that change nothing or are never read.", _built_in("dse")),
    "dse-unguarded": Pass("As dse, but add no test.", _built_in("dse", "run_without_guards")),
}

# Each step, with the lowest level that runs it.
_ORDER: tuple[tuple[str, int], ...] = (
    ("hoist-constants", 1),
    ("inline", 2),
    ("simplify", 1),  # Equal subscripts must be equal values.
    ("licm-unguarded", 2),  # Views and sizes leave the nests, and no test comes between loops.
    ("split", 2),
    ("delinearize", 2),  # After split, which settles a remainder that wraps only at the edges.
    ("unswitch", 2),
    ("ranges", 1),  # Clears away the branches that split has settled.
    ("forward-unguarded", 1),
    ("copies", 1),
    ("dse-unguarded", 1),  # After forward, which takes away the loads that keep stores alive.
    ("to-buffers", 2),
    ("fuse", 2),
    ("reorder", 2),
    ("simplify", 2),  # Jammed copies repeat their subscripts.
    ("scalarize", 1),  # Before licm, which would take the buffers out of their loops.
    ("licm", 1),
    ("promote", 1),  # After licm, which takes its loads and addresses out of the way.
    ("forward", 1),  # Late, because guards and iter_args get in the way of reordering.
    ("dse", 1),
    ("divide", 2),  # Late, because no other pass sees through it.
    ("copy-to-loops", 2),
    ("simplify", 1),  # Guards and builders leave duplicates.
)


@dataclass
class Outcome:
    edits: list[Edit] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=dict)
    remarks: list[Remark] = field(default_factory=list)


def pass_names(options: Options, passes: Mapping[str, Pass] = PASSES) -> tuple[str, ...]:
    if options.passes is not None:
        return options.passes
    names = [name for name, level in _ORDER if level <= options.level]
    for name, each in passes.items():
        check_pass_names([each.after] if each.after else [], passes)
        if each.after in names:
            names.insert(len(names) - names[::-1].index(each.after), name)
    return tuple(names)


def check_pass_names(names: Iterable[str], passes: Mapping[str, Pass]) -> None:
    if unknown := [name for name in names if name not in passes]:
        raise UsageError(f"there is no pass '{unknown[0]}'; the passes are {', '.join(passes)}")


def run(
    document: Document,
    options: Options,
    descriptions: Descriptions,
    *,
    after_pass: Callable[[str], None] | None = None,
    on_pass: Callable[[str], None] | None = None,
    remarks: bool = False,
    passes: Mapping[str, Pass] = PASSES,
) -> Outcome:
    """Optimise `document` in place.

    `on_pass` hears of each pass as it starts. `after_pass` sees the document up to date after each,
    which is slow, and after which a nest may be versioned a second time.
    """
    names = pass_names(options, passes)
    check_pass_names(names, passes)
    if options.index_bits not in (32, 64):
        raise UsageError("the index type has 32 or 64 bits")
    if remarks:
        document.remember_positions()
    outcome = Outcome()
    with room_for_large_programs():
        for batch in [(name,) for name in names] if after_pass else [names]:
            context = Context(Program(document), descriptions, options, remarks)
            context.editor.edits = outcome.edits
            edited: dict[Op, None] = {}
            for name in batch:
                if on_pass:
                    on_pass(name)
                started = time.perf_counter()
                edited.update(dict.fromkeys(_run_pass(name, passes[name], context)))
                outcome.seconds[name] = outcome.seconds.get(name, 0) + time.perf_counter() - started
            for function in edited:
                if not function.erased:
                    affine.repair(function, context)
            commit(context.editor)
            context.program.tables.spent = True
            outcome.remarks += context.journal.remarks if context.journal else []
            if after_pass:
                after_pass(batch[0])
    return outcome


def _run_pass(name: str, chosen: Pass, context: Context) -> Iterator[Op]:
    """Gives the ops that it changed."""
    editor, module = context.editor, context.program.module
    editor.pass_name = name
    for op in [module] if chosen.whole_module else context.facts.functions():
        if op.skipped or module.skipped or op.erased or editor.exhausted:
            continue
        before = len(editor.edits)
        try:
            chosen.run(op, context)
        except Exception as error:
            if isinstance(error, MemoryError) or (
                isinstance(error, HoisteryError) and not isinstance(error, InternalError)
            ):
                raise
            where = f"@{op.attr('sym_name')}" if op.attr("sym_name") else f"'{op.name}'"
            raise InternalError(f"pass '{name}' failed on {where}: {error!r}") from error
        if len(editor.edits) > before:
            yield op


@contextmanager
def room_for_large_programs() -> Iterator[None]:
    """The collector would walk the whole mirror again and again, and find nothing to free."""
    limit, collecting = sys.getrecursionlimit(), gc.isenabled()
    sys.setrecursionlimit(max(limit, _RECURSION_LIMIT))
    gc.disable()
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)
        if collecting:
            gc.enable()
