"""The `console` and `pycon` blocks of the guides are run, and must print what they show."""

import doctest
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from programs import assert_same, context_of

import hoistery
from hoistery.run.toolchain import llvm_bin

ROOT = Path(__file__).parents[1]
GUIDES = ("api", "deps", "explain", "extending", "pipelines")
PAGES = [ROOT / "README.md", *(ROOT / "docs" / f"{name}.md" for name in GUIDES)]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.fixture
def clone(tmp_path, monkeypatch):
    """A working folder with the examples, and the commands on the path."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    scripts = Path(sys.executable).parent
    (tools := tmp_path / "bin").mkdir()
    command = f'PYTHONPATH="{ROOT}/src" exec "{sys.executable}" -m hoistery "$@"'
    (tools / "hoistery").write_text(f"#!/bin/sh\n{command}\n")
    (tools / "hoistery").chmod(0o755)
    (tools / "FileCheck").symlink_to(scripts / "filecheck")
    path = map(str, (tools, scripts, llvm_bin(), os.environ["PATH"]))
    monkeypatch.setenv("PATH", os.pathsep.join(path))


@pytest.mark.parametrize(
    "block",
    [
        pytest.param(block, id=f"{page.stem}-{index}")
        for page in PAGES
        for index, block in enumerate(blocks(page, "console"))
    ],
)
def test_commands(block, clone):
    for example in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
        command, _, shown = example.partition("\n")
        run = subprocess.run(
            ["bash", "-o", "pipefail", "-c", command], capture_output=True, text=True
        )
        assert run.returncode == 0, run.stderr
        matches = doctest.OutputChecker().check_output(shown, run.stdout, doctest.ELLIPSIS)
        assert matches, f"{command}\n{run.stdout}"


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "pycon")], ids=lambda p: p.stem)
def test_python(page, clone):
    text = "\n".join(blocks(page, "pycon"))
    examples = doctest.DocTestParser().get_doctest(text, {}, page.name, str(page), 0)
    assert not doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples).failed


def test_the_pass_in_the_guide_is_the_example():
    (code,) = blocks(ROOT / "docs" / "extending.md", "python")
    assert (ROOT / "examples" / "unsigned_division.py").read_text().endswith(code)


def test_the_readme_shows_the_ops_of_the_example_before_and_after():
    rows = blocks(ROOT / "README.md", "mlir")[0].splitlines()
    split = rows[0].index("// after")
    source = (ROOT / "examples" / "sum.mlir").read_text()
    sides = {source: slice(split), hoistery.optimize(source).text: slice(split, None)}
    for text, columns in sides.items():
        shown = re.findall(r"\b[a-z]+\.[a-z]+", "\n".join(row[columns] for row in rows[1:]))
        function = context_of(text).facts.functions()[0]
        assert shown == [op.name for op in function.inside() if op.next or op.operands]


def test_the_example_pass_keeps_the_results():
    source = (ROOT / "examples" / "tiles.mlir").read_text()
    options = hoistery.Options(passes=("unsigned-division",))
    result = hoistery.optimize(source, options, load=ROOT / "examples" / "unsigned_division.py")
    assert result.edits
    assert_same(source, result.text)
