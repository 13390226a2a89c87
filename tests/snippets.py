"""Short loops around one op that carries the attribute `probe`, all with one signature."""

from typing import NamedTuple

from programs import optimise

M = "memref<?xi32>"
S = "memref<8xi32>"
V = "vector<4xi32>"
_CONSTANTS = "\n".join(f"%c{k} = arith.constant {k} : index" for k in (0, 1, 2, 3, 4, 8))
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
        lines = "".join(f"// ARGS @{name}: {line}\n" for line in (*_INPUTS, _NO_TRIPS))
        return f"""{self.symbols}
{lines}func.func @{name}(%a: {M}, %b: {M}, %o: {M} {{llvm.noalias}}, %s: {S} {{llvm.noalias}},
    %n: index, %m: index, %x: i32, %d: i32, %p: i1) {{
  {_CONSTANTS}
  %seven = arith.constant 7 : i32
  %splat = vector.broadcast %x : i32 to {V}
  {self.before}
  {self.body}
  return
}}"""

    def check(self, passes, **options):
        done = optimise(self.source("f"), passes, **options)
        probes = [
            op for op in done.context.walk(done.context.program.module) if "probe" in op.attributes
        ]
        nests = ([o.name.partition(".")[2] for o in op.ancestors()][::-1][2:] for op in probes)
        assert ", ".join(" ".join(nest) for nest in nests) == self.around, done.text
        assert self.reason is None or self.reason in done.reasons(), done.reasons()
        return done


def runnable(cases):
    return [case.source(name) for name, case in cases.items() if case.runs]


def loop(*body, to="%n", iv="%i", start="%c0"):
    return f"scf.for {iv} = {start} to {to} step %c1 {{\n" + "\n".join(body) + "\n}"


def inner(*body, to="%m"):
    return loop(*body, to=to, iv="%j")


def parallel(*body, iv="%i"):
    return f"scf.parallel ({iv}) = (%c0) to (%n) step (%c1) {{\n" + "\n".join(body) + "\n}"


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
    return f"scf.if {test} {{\n" + "\n".join(body) + "\n}"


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
