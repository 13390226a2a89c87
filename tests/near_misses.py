"""Two programs in one text: `«this|that»` is `this` where an edit is made, `that` where it is not.

The first shows that nothing but the difference stands in the way of the second.
"""

import re

import pytest
from programs import optimise

DECLARED = """version = 1
[ops]
"acme.pure" = { effects = [], speculatable = true }
"acme.yield" = { effects = [], speculatable = true }
"acme.free_trap" = { effects = [], terminates = true, cost = 0 }
"acme.ranged" = { effects = [], speculatable = true, ranges = [{ result = 0, min = 0, max = 999 }] }
"acme.free" = { effects = [], speculatable = true, cost = 0 }
"acme.free_region" = { effects = [], speculatable = true, cost = 0, regions = "once" }
"acme.free_together" = { effects = [], speculatable = true, cost = 0, convergent = true }
"acme.may_hang" = { effects = [] }
"acme.together" = { effects = [], speculatable = true, convergent = true }
"acme.keep" = { effects = [], speculatable = true, captures = true }
"acme.look" = { effects = [], speculatable = true, captures = false }
"acme.within" = { effects = [], speculatable = true, view = { operand = 0, cells = "within" } }
"acme.kept_view" = { effects = [], speculatable = true, view = { operand = 0, cells = "same" }, captures = true }
"acme.release" = { effects = [{ kind = "free", operand = 0 }], speculatable = true, captures = false }
"acme.pinned_release" = { effects = [{ kind = "free", operand = 0 }], speculatable = true, captures = false, pinned = true }
"acme.peek" = { effects = [{ kind = "read", operand = 0 }], speculatable = true, captures = false, cost = 1 }
"acme.alloc" = { allocation = "heap", terminates = true }
"acme.alloc_or_hang" = { allocation = "heap" }
"acme.kept_alloc" = { allocation = "heap", terminates = true, captures = true }
"acme.function" = { effects = [], regions = "function" }
"acme.once" = { effects = [], speculatable = true, regions = "once" }
"acme.later" = { effects = [], speculatable = true, regions = "unknown" }
"acme.mode" = { effects = [{ kind = "read", resource = "mode" }], speculatable = true }
"acme.read" = { effects = [{ kind = "read", operand = 0 }], speculatable = true, captures = false }
"acme.write" = { effects = [{ kind = "write", operand = 0 }], speculatable = true, captures = false }
"acme.write_or_hang" = { effects = [{ kind = "write", operand = 0 }], captures = false }
"acme.pinned_write" = { effects = [{ kind = "write", operand = 0 }], speculatable = true, captures = false, pinned = true }
"acme.pinned_alloc" = { allocation = "heap", terminates = true, pinned = true }
"acme.free_pinned" = { effects = [], speculatable = true, cost = 0, pinned = true }
"acme.pinned" = { effects = [], speculatable = true, pinned = true }
"acme.set" = { effects = [{ kind = "read", operand = 0 }, { kind = "init", operand = 1, extent = "full" }], speculatable = true, captures = false }

[ops."acme.write_together"]
effects = [{ kind = "write", operand = 0 }]
speculatable = true
captures = false
convergent = true
"""
SKIP = "{hoistery.skip}"
BORDER = "{hoistery.border}"
LAUNCH = "gpu.launch blocks(%b0, %b1, %b2) in (%g0 = %c1, %g1 = %c1, %g2 = %c1) threads(%t0, %t1, %t2) in (%s0 = %c1, %s1 = %c1, %s2 = %c1)"


def launched(body):
    """On the host, or else on an accelerator."""
    return f"«scf.execute_region|{LAUNCH}» {{\n{body}\n«scf.yield|gpu.terminator»\n}}\n"


def deferred(body):
    """In a region that runs where it stands, or else at any time."""
    return f'"acme.«once|later»"() ({{\n{body}\n"acme.yield"() : () -> ()\n}}) : () -> ()\n'


def on_a_gpu(source):
    """In a function, or else in a kernel."""
    kernel = source.replace("func.func", "«func|gpu».func").replace("return", "«func|gpu».return")
    return f"«|gpu.module @m {{»\n{kernel}\n«|}}»"


def both(text):
    return [re.sub(r"«([^|»]*)\|([^»]*)»", side, text) for side in (r"\1", r"\2")]


def each(cases):
    return pytest.mark.parametrize("case", cases.values(), ids=cases)


def assert_only_the_first(question, text):
    first, second = both(text)
    assert question(first), "the first is refused too"
    assert not question(second), "the second is not refused"


def makes(rule, passes, **options):
    return lambda source: rule in optimise(source, passes, DECLARED, **options).rules
