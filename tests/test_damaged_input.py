"""Valid input with random damage is accepted or refused in words: never a crash or a fault.

`DAMAGED_INPUTS=5000 pytest tests/test_damaged_input.py` tries more.
"""

import contextlib
import os
import random
import re
from collections import Counter
from pathlib import Path

import pytest

import hoistery
from hoistery.run.calling import Call
from hoistery.run.child import in_child
from hoistery.run.inputs import given_inputs
from hoistery.run.signature import CannotCallError, outline

ROOT = Path(__file__).parents[1]
COUNT = int(os.environ.get("DAMAGED_INPUTS", 150))
PROGRAMS = [path.read_text() for path in sorted((ROOT / "tests" / "traps").glob("*.mlir"))]
TOKEN = re.compile(r"[%@^#][\w.]+|[A-Za-z_][\w.]*|-?\d+|\s+|.")
NUMBERS = ["0", "1", "-1", "2", "7", "64", str(2**40), "9223372036854775807", "-" + str(2**63)]
NOISE = [*'"\\{}[]()<>#!@%=,:.-\r\n\0é', "//", "1e999", "nan", "9" * 30, "[]", "{}", "true", '""']


def kind(token):
    """Tokens of one kind can often stand for each other."""
    dialect, dot, _ = token.partition(".")
    return token[0] if token[0] in "%@^#" else dialect if dot else token[0].isalpha()


def damaged(text, rng, noise):
    """One to three changes. Without `noise` they keep the syntax, and often the types."""
    for _ in range(rng.choice((1, 1, 2, 3))):
        if rng.random() < 0.3:
            lines = text.splitlines(keepends=True) or [""]
            line = rng.choice(lines) if rng.random() < 0.5 else lines.pop(rng.randrange(len(lines)))
            lines.insert(rng.randrange(len(lines) + 1), line * (rng.random() < 0.7))
            text = "".join(lines)
            continue
        tokens = TOKEN.findall(text)
        places = [k for k, t in enumerate(tokens) if noise or t[0] in "%^-0123456789" or "." in t]
        if not places:
            break
        old = tokens[at := rng.choice(places)]
        if noise and rng.random() < 0.5:
            tokens[at] = rng.choice(["", old]) + rng.choice(["", *NOISE])
        elif old[-1].isdigit() and old[0] in "-0123456789":
            tokens[at] = rng.choice(NUMBERS)
        else:
            tokens[at] = rng.choice([token for token in tokens if kind(token) == kind(old)])
        text = "".join(tokens)
    return text


def survey(samples, use, refusal, noise):
    """Give `use` damaged samples, in a process whose crash would name the input."""
    rng = random.Random(0)
    texts = [damaged(rng.choice(samples), rng, noise) for _ in range(COUNT)]

    def outcomes():
        for text in texts:
            try:
                use(text)
                yield "accepted"
            except refusal:
                yield "refused"
            except Exception as error:
                yield repr(error)

    seen = in_child(outcomes)
    pairs = zip(seen, texts, strict=False)
    faults = [f"{fault}\n{text}" for fault, text in pairs if fault not in ("accepted", "refused")]
    assert not faults, "\n".join(faults[:3])
    counts = Counter(seen)
    print(dict(counts))
    assert min(counts["accepted"], counts["refused"]) > COUNT // 20


@pytest.mark.parametrize("noise", [False, True])
def test_programs(noise):
    def use(text):
        hoistery.optimize(text).explain()
        analysis = hoistery.analyze(text)
        for function in analysis.functions():
            graph = analysis.dependences(function)
            assert all(edge.target in graph.ops for edge in graph.edges + graph.inner_edges)

    code = [re.sub(r"//.*\n", "", text) for text in PROGRAMS]
    survey(code, use, hoistery.InputError, noise)


def test_declarations(tmp_path):
    page = (ROOT / "docs" / "declarations.md").read_text()
    samples = [
        "".join(re.findall(r"```toml\n(.*?)```", page, re.DOTALL)),
        (ROOT / "examples" / "accelerator.toml").read_text(),
    ]

    def use(text):
        (tmp_path / "ops.toml").write_text(text)
        hoistery.optimize(ROOT / "examples" / "accelerator.mlir", declare=tmp_path / "ops.toml")

    survey(samples, use, hoistery.InputError, noise=True)


def test_argument_lines():
    types = "memref<?x?xf32, strided<[?, ?], offset: ?>>, memref<?xi32>, tensor<4xi1>, i8, bf16"
    parameters = ", ".join(
        f"%a{k}: {each}" for k, each in enumerate(re.split(r", (?=[mtib])", types))
    )
    function = outline(f"func.func @f({parameters}) {{ return }}").functions["f"]
    samples = ["// ARGS: 3x4/8x1+2[1:9]! 5@0+1 _ 7 2.5", "// BENCH @f: 2x0 4[0:3]!2 4! -1 nan"]

    def use(text):
        for line in given_inputs(text, "f").get("f", ()):
            # A run reports these as "ran out of memory".
            with contextlib.suppress(OSError, OverflowError):
                Call(function, line, seed=0)

    survey(samples, use, CannotCallError, noise=True)
