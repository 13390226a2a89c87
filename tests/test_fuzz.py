"""The generator writes defined programs, and the harness catches and shrinks what goes wrong."""

import os
import re
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from itertools import count, islice
from pathlib import Path

import pytest

from fuzz.checking import Fault, Findings, Optimised, Rewrite, check, module_of
from fuzz.generate import generate, uses_tensors
from fuzz.program import Line
from fuzz.saving import save, shrunk
from fuzz.tally import RULES, Tally
from hoistery.run import Outcome, Rigour, compare

ROOT = Path(__file__).parent.parent
PROGRAMS = [generate(seed) for seed in range(50) if not uses_tensors(seed)]
TENSOR_PROGRAMS = [generate(seed) for seed in range(130) if uses_tensors(seed)]


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    """The harness deletes its builds, which other test processes might be using."""
    monkeypatch.setenv("HOISTERY_CACHE", str(tmp_path / "cache"))


def replacing(pattern, replacement):
    def optimiser(text):
        lines = [text.count("\n", 0, found.start()) + 1 for found in re.finditer(pattern, text)]
        rewrites = [Rewrite("planted", line) for line in lines]
        return Optimised(re.sub(pattern, replacement, text), rewrites)

    return optimiser


def test_a_seed_fixes_the_program():
    assert generate(7) == generate(7) != generate(8)


@pytest.mark.parametrize("programs", [PROGRAMS, TENSOR_PROGRAMS], ids=["buffers", "tensors"])
def test_programs_are_defined_on_all_their_inputs(programs):
    text = module_of(programs)
    comparison = compare(text, text, Rigour(optimised=False))
    assert comparison.outcome is Outcome.SAME
    assert not any(f.set_aside for f in comparison.functions.values()), str(comparison)
    assert not any("verification" in note for note in comparison.notes)


def test_a_right_rewrite_passes_and_is_counted():
    findings = check(PROGRAMS, replacing(r"arith.addi (%\w+), (%\w+)", r"arith.addi \2, \1"))
    assert not findings.failures
    assert findings.changed == sum("arith.addi" in program.text() for program in PROGRAMS)
    assert findings.fired == {"planted": module_of(PROGRAMS).count("arith.addi")}


@pytest.mark.parametrize(
    ("pattern", "replacement", "fault", "reason"),
    [
        (r"memref.dealloc .*", "", Fault.MISCOMPILE, "leaks"),
        (r"arith.cmpi slt", "arith.cmpi sle", Fault.MISCOMPILE, "SIGSEGV"),
        (
            r"scf.for (%\w+) = (%\w+) to (%\w+) step (%\w+) \{",
            r"scf.parallel (\1) = (\2) to (\3) step (\4) {",
            Fault.MISCOMPILE,
            "",
        ),
        (r"arith.muli", "arith.mulf", Fault.UNBUILDABLE, "mlir-opt"),
    ],
)
def test_planted_faults_are_caught(pattern, replacement, fault, reason):
    programs = (generate(seed) for seed in count() if not uses_tensors(seed))
    chosen = islice((p for p in programs if re.search(pattern, p.text())), 30)
    failures = check(list(chosen), replacing(pattern, replacement)).failures
    assert any(f.fault is fault and reason in f.reason for f in failures)
    assert all(re.search(pattern, module_of(f.programs)) for f in failures)


def test_a_crash_of_the_optimiser_is_traced_to_its_program():
    def optimiser(text):
        return os.abort() if "@p9(" in text else Optimised(text, [])

    (failure,) = check(PROGRAMS, optimiser).failures
    assert (failure.fault, [p.name for p in failure.programs]) == (Fault.CRASH, ["p9"])


def test_an_original_that_traps_is_blamed_on_the_generator():
    trap = (Line("%no = arith.constant false"), Line('cf.assert %no, "planted"'))
    programs = [replace(p, body=trap + p.body) if p.name == "p3" else p for p in PROGRAMS[:4]]
    (failure,) = check(programs, replacing("return", "func.return")).failures
    assert (failure.fault, [p.name for p in failure.programs]) == (Fault.UNDEFINED, ["p3"])


def test_the_table_names_the_rules_that_never_fired():
    tally = Tally()
    tally.add(9, Findings(4, Counter({"licm/pure": 3, "inline/inline": 1})))
    *_, idle, totals = tally.table()
    assert "licm/read" in idle.split() and "licm/pure" not in idle.split()
    assert totals == "9 programs, 4 changed and compared, 0 failed"


def test_the_table_knows_each_rule_that_the_source_names():
    source = "".join(path.read_text() for path in (ROOT / "src").rglob("*.py"))
    named = set(re.findall(r'(?:context\.apply|_Fold)\(\s*"([\w-]+)"', source))
    assert named and named <= set(" ".join(RULES.values()).split()), "add it to fuzz/tally.py"


def test_a_miscompile_is_shrunk_to_a_file_that_shows_it(tmp_path):
    optimiser = replacing("arith.addf", "arith.subf")
    failure = max(
        check(PROGRAMS[:16], optimiser).failures, key=lambda f: len(module_of(f.programs))
    )
    path = save(shrunk(failure, optimiser), optimiser, tmp_path)
    small, wrong = path.read_text(), path.with_suffix(".out.mlir").read_text()
    assert small.count("\n") < 0.6 * module_of(failure.programs).count("\n")
    assert compare(small, wrong, Rigour(optimised=False)).outcome is Outcome.DIFFERENT


def test_a_wrong_tensor_program_is_not_blamed_on_bufferization():
    findings = check(TENSOR_PROGRAMS, replacing(r"permutation = \[1, 0\]", "permutation = [0, 1]"))
    assert findings.failures
    assert not findings.misbufferized


def test_hoistery_keeps_what_random_programs_compute(tmp_path):
    command = [
        sys.executable,
        "-m",
        "fuzz",
        "--count=400",
        "--jobs=1",
        f"--out={tmp_path}/failures",
    ]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert int(re.search(r"400 programs, (\d+) changed", done.stdout)[1]) > 100
