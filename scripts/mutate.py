"""Test the tests: disable each condition that refuses an edit, and see whether a test fails.

    python scripts/mutate.py src/hoistery/legality/motion.py -- tests/passes/test_licm.py

With no files it takes legality/, passes/, the nest code and what they rest on. What
follows `--` goes to pytest. The tests run once, to learn which of them each condition refuses
something in. Each condition is then disabled in a forked process, which runs only those tests, the
quickest first.
"""

from __future__ import annotations

import argparse
import ast
import os
import pickle
import re
import signal
import sys
import time
from collections import Counter
from collections.abc import Callable
from importlib.machinery import PathFinder, SourceFileLoader
from pathlib import Path
from typing import Any, NamedTuple

import pytest
from _pytest.runner import runtestprotocol

SOURCE = Path(__file__).resolve().parent.parent / "src" / "hoistery"
_DECIDES = re.compile(
    r"^nest(s$|_)|(bulk|inserts|parts|poison|sharing|subsets)$"
    r"|^(aliases|contents|globals|lanes|meetings|overwrites|transfers|versioning)$"
)
_IMPORTS_NESTS = re.compile(r"^from hoistery\S*\.nests\b", re.MULTILINE)
_REFUSES = re.compile(
    r"\bNo\(|refusal\(|\.missed\(|^return (False|None)$|^raise \w*(Nest|Carried)Error"
)
_ALSO_FOR_NESTS = re.compile(r"^return (\[\]|loop)$")
_ALSO_IN_LEGALITY = re.compile(r"^return (not .*|verdict|doubt)$|= doubt$")
_GRANTS = re.compile(r"^return (YES|Promotion\((YES|verdict)\))$")
_HAZARD = re.compile(r"_?may_(trap|overlap|conflict|alias|stop|synchronise)|_lets_|_is_external")
_PROVES = ("aliases", "globals", "versioning")
_ALSO_FOR_HAZARDS = re.compile(r"^return True$")
_BOOKKEEPING = re.compile(r"\.(apply|record)\(|\.journal\b|isinstance\(\w+, No\)")
CAUGHT, MISSED, UNREACHED = "caught", "no test fails", "never refuses"


class Condition(NamedTuple):
    path: Path
    line: int
    function: str
    text: str


def default_files() -> list[Path]:
    """All of legality/ and passes/, the nest code, and what decides for a pass elsewhere."""

    def can_refuse(path: Path) -> bool:
        if _is_in(path, "legality", "passes"):
            return True
        if _is_in(path, "analysis", "rewrite") and _DECIDES.search(path.stem):
            return True
        return _is_in(path, "rewrite") and bool(_IMPORTS_NESTS.search(path.read_text()))

    return sorted(filter(can_refuse, SOURCE.rglob("*.py")))


def _is_in(path: Path, *layers: str) -> bool:
    return any(path.is_relative_to(SOURCE / layer) for layer in layers)


class Switchboard(ast.NodeTransformer):
    """Imports the chosen files with `if a or b:` turned into `if switch(a) or switch(b):`."""

    def __init__(self, paths: list[Path]) -> None:
        self.conditions: list[Condition] = []
        self.disabled: int | None = None
        self.refused: set[int] = set()
        self._code, self._function = {}, ""
        for self._path in paths:
            tree = ast.fix_missing_locations(self.visit(ast.parse(self._path.read_text())))
            self._code[str(self._path)] = compile(tree, self._path, "exec")

    def switch(self, number: int, value: object) -> object:
        if not value or number == self.disabled:
            return False
        self.refused.add(number)
        return value

    def visit_If(self, node: ast.If) -> ast.If:
        self.generic_visit(node)
        simple = (ast.unparse(s) for s in node.body if not isinstance(s, ast.If | ast.For))
        in_legality = _is_in(self._path, "legality")
        patterns = [_REFUSES, _ALSO_IN_LEGALITY] if in_legality else [_REFUSES]
        if _is_in(self._path, "rewrite"):
            patterns.append(_ALSO_FOR_NESTS)
        if self._path.stem in _PROVES and self._function.startswith("_lets_"):
            patterns.append(_ALSO_FOR_HAZARDS)
        if in_legality and _GRANTS.search(ast.unparse(node.body[-1])):
            node.test = self._required(node.test)
        elif _only_leaves(node) or any(pattern.search(s) for s in simple for pattern in patterns):
            node.test = self._switched(node.test)
        elif isinstance(node.test, ast.BoolOp) and isinstance(node.test.op, ast.And):
            *needs, last = node.test.values
            if ".apply(" in ast.unparse(last):
                node.test.values = [*map(self._required, needs), last]
        return node

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.FunctionDef:
        """A predicate that proves refuses by giving False, unless it asks what *may* go wrong."""
        around, self._function = self._function, node.name
        self.generic_visit(node)
        is_predicate = node.returns is not None and ast.unparse(node.returns) == "bool"
        proves = _is_in(self._path, "legality") or self._path.stem in _PROVES
        if is_predicate and proves and not _HAZARD.match(node.name):
            last = node.body[-1]
            if isinstance(last, ast.Return) and not isinstance(last.value, ast.Constant | None):
                last.value = self._required(last.value)
        self._function = around
        return node

    def _required(self, test: ast.expr) -> ast.expr:
        return ast.UnaryOp(ast.Not(), self._switched(_denial(test)))

    def _switched(self, test: ast.expr) -> ast.expr:
        match test:
            case ast.BoolOp(ast.Or(), parts):
                return ast.BoolOp(ast.Or(), [self._switched(part) for part in parts])
            case ast.UnaryOp(ast.Not(), ast.BoolOp(ast.And(), parts)):
                denials = [_denial(part) for part in parts]
                return self._switched(ast.BoolOp(ast.Or(), denials))
        if _BOOKKEEPING.search(text := ast.unparse(test)):
            return test
        self.conditions.append(Condition(self._path, test.lineno, self._function, text))
        number = ast.Constant(len(self.conditions) - 1)
        return ast.Call(ast.Name("__switch__", ast.Load()), [number, test], [])

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        spec = PathFinder.find_spec(name, path) if name.startswith("hoistery.") else None
        if spec is None or spec.origin not in self._code:
            return None
        board = self

        class Loader(SourceFileLoader):
            def exec_module(self, module: Any) -> None:
                module.__switch__ = board.switch
                exec(board._code[self.path], module.__dict__)

        spec.loader = Loader(name, spec.origin)
        return spec


def _only_leaves(node: ast.If) -> bool:
    match node.body:
        case [ast.Continue() | ast.Break() | ast.Return(None)]:
            return True
    return False


def _denial(test: ast.expr) -> ast.expr:
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        return test.operand
    return ast.copy_location(ast.UnaryOp(ast.Not(), test), test)


class Trial:
    """A pytest plugin that takes over the running of the tests."""

    def __init__(self, board: Switchboard, seconds: float) -> None:
        self.board, self.seconds = board, seconds
        self.outcomes: list[str] = []

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        runs = sorted(_forked(lambda: self._survey(session.items)) or [], key=lambda run: run[0])
        for number in range(len(self.board.conditions)):
            chosen, spent = [], 0.0
            for seconds, index, refused in runs:
                if number in refused and spent < self.seconds:
                    chosen.append(session.items[index])
                    spent += seconds
            self.outcomes.append(self._try_without(number, chosen, spent) if chosen else UNREACHED)
        return True

    def _survey(self, items: list[pytest.Item]) -> list[tuple[float, int, set[int]]]:
        runs = []
        for index, (item, following) in enumerate(zip(items, [*items[1:], None], strict=True)):
            self.board.refused, started = set(), time.perf_counter()
            if _passes(item, following):
                runs.append((time.perf_counter() - started, index, self.board.refused))
            else:
                print(f"\n{item.nodeid} fails as it is, and is left out", flush=True)
        return runs

    def _try_without(self, number: int, items: list[pytest.Item], seconds: float) -> str:
        def all_pass() -> bool:
            self.board.disabled = number
            # A test that hangs has failed. Counting CPU time keeps a busy machine from faking that.
            signal.setitimer(signal.ITIMER_PROF, 5 + 5 * seconds)
            signal.alarm(int(60 + 20 * seconds))
            return all(map(_passes, items, [*items[1:], None]))

        return MISSED if _forked(all_pass) else CAUGHT


def _passes(item: pytest.Item, following: pytest.Item | None) -> bool:
    reports = runtestprotocol(item, log=False, nextitem=following)
    return not any(report.failed for report in reports)


def _forked(work: Callable[[], Any]) -> Any:
    """What `work` gives in a copy of this process. None if that dies."""
    reader, writer = os.pipe()
    if not (child := os.fork()):
        try:
            with os.fdopen(writer, "wb") as stream:
                pickle.dump(work(), stream)
        finally:
            os._exit(0)
    os.close(writer)
    with os.fdopen(reader, "rb") as stream:
        answer = stream.read()
    os.waitpid(child, 0)
    return pickle.loads(answer) if answer else None


def main(words: list[str]) -> int:
    split = words.index("--") if "--" in words else len(words)
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--seconds", type=float, default=2, help="of tests for each condition")
    arguments = parser.parse_args(words[:split])
    board = Switchboard([path.resolve() for path in arguments.files] or default_files())
    sys.meta_path.insert(0, board)
    trial = Trial(board, arguments.seconds)
    tests = words[split + 1 :] or [str(SOURCE.parent.parent / "tests" / "passes")]
    pytest.main(["-q", "--tb=no", "--assert=plain", "-p", "no:cacheprovider", *tests], [trial])
    for (path, line, function, text), outcome in zip(board.conditions, trial.outcomes, strict=True):
        if outcome != CAUGHT:
            print(f"{os.path.relpath(path)}:{line}: {function}: {outcome}: {text}")
    counts = Counter(trial.outcomes)
    print(
        f"{len(trial.outcomes)} conditions: {counts[CAUGHT]} caught, {counts[MISSED]} not caught, "
        f"{counts[UNREACHED]} never refuse anything in these tests"
    )
    return int(counts[CAUGHT] < len(trial.outcomes))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
