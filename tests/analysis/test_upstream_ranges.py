"""Our ranges are at least as tight as those that MLIR's own tests expect of its analysis."""

import re

from hoistery.analysis.facts import Facts
from hoistery.errors import HoisteryError
from hoistery.ir.program import Program
from hoistery.ir.reading import read
from hoistery.options import Options
from hoistery.semantics.registry import Descriptions

BOUNDS = re.compile(r"smax = (-?\d+).*smin = (-?\d+).*umax = (-?\d+).*umin = (-?\d+)")


def generic(text):
    """The test dialect in generic form, which needs no parser of its own."""
    text = re.sub(
        r"= test\.with_bounds\s*(\{[^}]*\})\s*:\s*(\S+)",
        r'= "test.with_bounds"() \1 : () -> \2',
        text,
    )
    text = re.sub(r"= test\.without_bounds\s*:\s*(\S+)", r'= "test.any"() : () -> \1', text)
    return re.sub(
        r"= test\.reflect_bounds\s*(?:\{[^}]*\})?\s*(%\S+)\s*:\s*(\S+)",
        r'= "test.reflect_bounds"(\1) : (\2) -> \2',
        text,
    )


def functions(corpus):
    """The name, text and facts of each test; None for facts where our release cannot read it."""
    for path in sorted((corpus / "peer-tests" / "mlir").glob("*int-range*.mlir")):
        for text in re.split(r"(?=// CHECK-LABEL)", path.read_text())[1:]:
            name = re.search(r"@(\w+)", text)[1]
            try:
                program = Program(read(generic(text), name, allow_unregistered=True))
            except HoisteryError:
                yield name, text, None
            else:
                yield name, text, Facts(program, Descriptions(), Options())


def is_within(found, smax, smin, umax, umin):
    umin, umax = (n % (1 << found.width) for n in (umin, umax))
    return smin <= found.smin and found.smax <= smax and umin <= found.umin and found.umax <= umax


def test_reflected_bounds(corpus):
    met, looser, unread = 0, [], []
    for name, text, facts in functions(corpus):
        lines = [line for line in text.splitlines() if "CHECK" in line]
        expected = [map(int, found.groups()) for found in map(BOUNDS.search, lines) if found]
        if not expected:
            continue
        if facts is None:
            unread.append(name)
            continue
        ops = [op for op in facts.program.module.walk() if op.name == "test.reflect_bounds"]
        for op, bounds in zip(ops, expected, strict=True):
            if is_within(facts.ranges.of(op.operands[0], op), *bounds):
                met += 1
            else:
                looser.append(name)
    assert (met, looser) == (57, [])
    # A `vector.step` of anything but `index` is newer than our bindings.
    assert all(name.startswith("vector_step_i") for name in unread)


def test_results_that_fold_to_a_truth_value(corpus):
    met, differing = 0, []
    for name, text, facts in functions(corpus):
        folded = re.search(
            r"CHECK: %\[\[(\w+):.*= arith.constant (true|false)\n// CHECK: return %\[\[\1\]\]\s*\n",
            text,
        )
        if folded and facts:
            end = next(op for op in facts.program.module.walk() if op.name == "func.return")
            if facts.ranges.of(end.operands[0], end).value == -(folded[2] == "true"):
                met += 1
            else:
                differing.append(name)
    # Upstream expects the minimum over a positive divisor to be positive.
    assert (met, differing) == (24, ["ceil_divsi_intmin_bug_115293"])
