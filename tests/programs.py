"""Write a function, optimise it, ask what became of its ops, and run it before and after."""

from dataclasses import dataclass, replace
from functools import cached_property

from hoistery.api import optimize
from hoistery.ir.program import Program
from hoistery.ir.reading import read
from hoistery.options import Options
from hoistery.rewrite.context import Context
from hoistery.run import QUICK, THOROUGH, Outcome, compare
from hoistery.run.comparing import inputs_of
from hoistery.semantics import declarations


def function_text(name, parameters, *body, inputs=(), returns=None):
    """`inputs` are its `// ARGS` lines, and `returns` is a value with its type: "%r : f32"."""
    result = f" -> {returns.partition(' : ')[2]}" if returns else ""
    lines = [f"// ARGS @{name}: {line}" for line in inputs]
    header = f"func.func @{name}({parameters}){result}"
    return "\n".join([*lines, region(header, *body, f"return {returns or ''}"), ""])


def region(header, *body):
    return "\n".join([f"{header} {{", *body, "}"])


def index_constants(*numbers):
    """%c0 and the like."""
    return "\n".join(f"%c{k} = arith.constant {k} : index" for k in numbers)


def context_of(source, declare="version = 1", **options):
    """A `Context` on the parsed source, for tests of facts and of the editor."""
    program = Program(read(source, "<test>", allow_unregistered=True))
    return Context(program, declarations.parse(declare), Options(**options))


def ops_named(context, name):
    """In the order of the text, without the fallbacks of guards."""
    return [op for op in context.walk(context.program.module) if op.name == name]


def loop_depth(context, op):
    return sum(context.facts.describe(around).loop is not None for around in op.ancestors())


@dataclass
class Optimised:
    source: str
    text: str
    edits: list
    remarks: list
    declare: str

    @cached_property
    def context(self):
        """On the output, read again."""
        return context_of(self.text, self.declare)

    def ops(self, name):
        return ops_named(self.context, name)

    def count(self, *kinds):
        """The ops outside fallbacks whose names end in one of `kinds`."""
        return sum(op.name.endswith(kinds) for op in self.context.walk(self.context.program.module))

    def depths(self, name):
        """For each op of this name, the number of structured loops around it."""
        return [loop_depth(self.context, op) for op in self.ops(name)]

    def around(self, name, index=0):
        """The names of the ops around one of this name, from just inside its function inwards."""
        return [op.name for op in self.ops(name)[index].ancestors()][::-1][2:]

    @property
    def rules(self):
        return [edit.rule for edit in self.edits]

    def reasons(self, name=None):
        """The labels of the refusals, such as "may-be-overwritten", for all ops or those named."""
        return [r.label for r in self.remarks if not r.applied and name in (None, r.op_name)]


def optimise(source, passes=None, declare="version = 1", **options):
    """`passes` is as for `-p`, `declare` the text of a declaration file, the rest `Options`."""
    chosen = Options(passes=tuple(passes.split(",")) if passes else None, **options)
    result = optimize(source, chosen, descriptions=declarations.parse(declare), remarks=True)
    return Optimised(source, result.text, result.edits, result.remarks, declare)


def assert_same(before, after, *, optimised=False):
    """Both programs compute the same bits at -O0, and at -O3 too if `optimised`.

    The inputs are the `// ARGS:` lines of `before`, every one of which must run, or else invented.
    """
    has_inputs = bool(inputs_of(before))
    comparison = compare(
        before, after, replace(QUICK if has_inputs else THOROUGH, optimised=optimised)
    )
    assert comparison.outcome is Outcome.SAME, f"{comparison}\n\n{after}"
    if has_inputs:
        assert not any(f.set_aside for f in comparison.functions.values()), str(comparison)


def assert_all_same(sources, passes=None, **options):
    """Optimise many snippets as one module, and run it before and after in one native build.

    Their symbols must differ. Give each function `// ARGS @name:` lines.
    """
    source = "\n".join(sources)
    assert_same(source, optimise(source, passes, **options).text)
