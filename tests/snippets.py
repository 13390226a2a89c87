"""Short loops around one op that carries the attribute `probe`, all with one signature."""

from typing import NamedTuple

from near_misses import DECLARED
from programs import context_of, function_text, index_constants, ops_named, optimise, region

M = "memref<?xi32>"
S = "memref<8xi32>"
V = "vector<4xi32>"
_PARAMETERS = f"""%a: {M}, %b: {M}, %o: {M} {{llvm.noalias}}, %s: {S} {{llvm.noalias}},
    %n: index, %m: index, %x: i32, %d: i32, %p: i1"""
_PROLOGUE = f"""{index_constants(0, 1, 2, 3, 4, 8)}
%seven = arith.constant 7 : i32
%splat = vector.broadcast %x : i32 to {V}"""
_INPUTS = ("8 8 8 _ 4 3 5 3 1", "8 8@0 8 _ 3 2 5 3 0", "8 4@0+1 8 _ 2 1 5 3 1", "8 8 8 _ 4 0 5 3 1")
_NO_TRIPS = "0 0 8 _ 0 3 5 0 1"


class Case(NamedTuple):
    body: str
    around: str
    """The ops around each probe afterwards, such as "if for". Several are parted by commas."""
    reason: str | None = None
    before: str = ""
    symbols: str = ""
    runs: bool = True

    def source(self, name):
        """%a and %b may overlap. The last input has no trips, no cells and a divisor of zero."""
        body, inputs = (_PROLOGUE, self.before, self.body), (*_INPUTS, _NO_TRIPS)
        return f"{self.symbols}\n{function_text(name, _PARAMETERS, *body, inputs=inputs)}"

    def check(self, passes, **options):
        done = optimise(self.source("f"), passes, **options)
        probes = [
            op for op in done.context.walk(done.context.program.module) if "probe" in op.attributes
        ]
        nests = ([o.name.partition(".")[2] for o in op.ancestors()][::-1][2:] for op in probes)
        assert ", ".join(" ".join(nest) for nest in nests) == self.around, done.text
        assert self.reason is None or self.reason in done.reasons(), done.reasons()
        return done


def probed(body, symbols="", **options):
    """The facts, the probe, and the first loop."""
    context = context_of(Case(body, "", symbols=symbols).source("f"), DECLARED, **options)
    (probe,) = (op for op in context.program.module.inside() if "probe" in op.attributes)
    return context.facts, probe, next(iter(ops_named(context, "scf.for")), None)


def runnable(cases):
    return [case.source(name) for name, case in cases.items() if case.runs]


def loop(*body, to="%n", iv="%i", start="%c0"):
    return region(f"scf.for {iv} = {start} to {to} step %c1", *body)


def inner(*body, to="%m"):
    return loop(*body, to=to, iv="%j")


def parallel(*body, iv="%i"):
    return region(f"scf.parallel ({iv}) = (%c0) to (%n) step (%c1)", *body)


def repeat(before="", after=""):
    """A while loop that counts %i to %n."""
    return f"""scf.while (%w = %c0) : (index) -> index {{
      {before}
      %more = arith.cmpi slt, %w, %n : index
      scf.condition(%more) %w : index
    }} do {{
    ^bb0(%i: index):
      {after}
      %next = arith.addi %i, %c1 : index
      scf.yield %next : index
    }}"""


def when(*body, test="%p"):
    return region(f"scf.if {test}", *body)


def sometimes(*body):
    """Under a condition that differs between iterations."""
    return "%odd = arith.cmpi eq, %i, %c1 : index\n" + when(*body, test="%odd")


def load(buffer, index="%c0", name="%v", of=M, mark=""):
    return f"{name} = memref.load {buffer}[{index}] {mark} : {of}"


def store(value, buffer, index="%c0", of=M, mark=""):
    return f"memref.store {value}, {buffer}[{index}] {mark} : {of}"


def use(value="%v", iv="%i"):
    """Add it to a cell of the output that differs between iterations."""
    old, new = f"{value}_old", f"{value}_new"
    added = f"{new} = arith.addi {old}, {value} : i32"
    return "\n".join([load("%o", iv, old), added, store(new, "%o", iv)])


PROBE = "{probe}"
UNKNOWN = '"acme.op"() : () -> ()'
ASSERT = '%fine = arith.cmpi ult, %i, %c8 : index\ncf.assert %fine, "no"'
