"""Optimise a snippet, and ask where its ops went and why others stayed."""

from dataclasses import dataclass
from functools import cached_property

from hoistery.api import optimize
from hoistery.ir.program import Program
from hoistery.ir.reading import read
from hoistery.options import Options
from hoistery.rewrite.context import Context
from hoistery.semantics import declarations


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


def assert_all_same(sources, passes=None, **options):
    """Optimise many snippets as one module, and run it before and after in one native build.

    Their symbols must differ. Give each function `// ARGS @name:` lines.
    """
    from native import assert_same

    source = "\n".join(sources)
    assert_same(source, optimise(source, passes, **options).text)
