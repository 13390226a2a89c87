"""`hoistery check`, as its users call it."""

import codecs
import re
from pathlib import Path

import pytest

from hoistery import pipeline
from hoistery.ir.reading import read


def test_same(hoistery, program):
    result = hoistery("check", program)
    assert (result.exit_code, result.stdout) == (0, "@kernel: same: 2 inputs\nsame\n")


def test_different(hoistery, program):
    Path("other.mlir").write_text(program.read_text().replace("mulf", "addf"))
    result = hoistery("check", program, "other.mlir")
    assert result.exit_code == 1
    assert "argument 0 at element 0 is 3.0, not 2.25" in result.stdout
    assert "// ARGS @kernel: 8 8 1.5" in result.stdout


@pytest.mark.parametrize("line_end", [b"\r\n", b"\r"])
def test_bom_line_ends_and_bytecode(hoistery, program, line_end):
    hoistery("opt", program, "--emit-bytecode", "-o", "fast.mlirbc")
    saved = codecs.BOM_UTF8 + program.read_bytes().replace(b"\n", line_end)
    assert hoistery("check", "-", "fast.mlirbc", input=saved).stdout.startswith("@kernel: same: 2 ")


def test_inputs_are_invented_and_undefined_ones_set_aside(hoistery, program):
    result = hoistery("check", program, "--invent")
    assert result.exit_code == 0
    assert int(re.search(r"same: (\d+) inputs", result.stdout)[1]) > 20
    assert "set aside" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["absent.mlir"], "No such file"),
        (["-"], "<stdin>:1:1: error:"),
        (["-f", "absent"], "no such public function"),
        (["-", "-O1"], "optimiser flags need one FILE"),
    ],
)
def test_could_not_tell(hoistery, program, arguments, words):
    result = hoistery("check", program, *arguments, input="oops")
    assert result.exit_code == 2
    assert words in result.output


def test_a_miscompile_is_bisected_to_its_edit(hoistery, program, monkeypatch):
    chain = "".join(f"%x{n + 1} = arith.mulf %x{n}, %x0 : f32\n" for n in range(5))
    text = program.read_text().replace("%x: f32", "%x0: f32")
    program.write_text(
        text.replace("%square = arith.mulf %x, %x", f"{chain}%square = arith.negf %x5")
    )
    run = pipeline.run

    def run_with_a_wrong_third_edit(document, *arguments, **keywords):
        outcome = run(document, *arguments, **keywords)
        if len(outcome.edits) >= 3:
            wrong = str(document.module).replace("mulf", "addf")
            document.module = read(wrong, "wrong").module
        return outcome

    monkeypatch.setattr(pipeline, "run", run_with_a_wrong_third_edit)
    result = hoistery("check", program, "-p", "licm")
    assert result.exit_code == 1
    assert f"{program}:9:7: note: edit 3 of 6 makes the difference: pass licm" in result.stdout
