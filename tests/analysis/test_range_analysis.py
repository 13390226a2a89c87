import pytest
from programs import context_of, ops_named, optimise

from hoistery.analysis import matchers
from hoistery.legality.speculation import known_safe_at

MIN, MAX = -(1 << 31), (1 << 31) - 1
CONSTANTS = "".join(f"%c{n} = arith.constant {n} : i32\n" for n in (0, 1, 4, 10))
DECLARE = """version = 1
[ops."acme.team_size"]
effects = []
speculatable = true
ranges = [{ result = 0, min = 1, max = 64 }]
"""


def function(body, others=""):
    return f"{others}\nfunc.func @f(%x: i32, %n: index, %p: i1) {{\n{CONSTANTS}{body}\nreturn }}"


def see(value, of="i32"):
    """A mark that, unlike an unknown op, cannot name a function."""
    return f"util.optimization_barrier {value} : {of}\n"


def seen(source):
    context = context_of(source, DECLARE)
    marks = ops_named(context, "util.optimization_barrier")
    return [(r.smin, r.smax) for r in (context.facts.ranges.of(m.operands[0], m) for m in marks)]


def callee(visibility):
    return f"func.func {visibility} @g(%a: i32) -> i32 {{ {see('%a')} return %a : i32 }}"


CALLS = f"""%a = func.call @g(%c1) : (i32) -> i32
%b = func.call @g(%c10) : (i32) -> i32
{see("%b")}"""
BELOW_TEN = "%t = arith.cmpi ult, %x, %c10 : i32\n"
CASES = {
    "branch": (
        function(
            f"{BELOW_TEN} %y = arith.addi %x, %c1 : i32 scf.if %t {{ {see('%y')} }} {see('%y')}"
        ),
        [(1, 10), (MIN, MAX)],
    ),
    "assert": (
        function(f'{BELOW_TEN} {see("%x")} cf.assert %t, "" {see("%x")}'),
        [(MIN, MAX), (0, 9)],
    ),
    "blocks": (
        function(f"""{BELOW_TEN} cf.cond_br %t, ^yes, ^join
        ^yes: {see("%x")} cf.br ^join
        ^join: {see("%x")}"""),
        [(0, 9), (MIN, MAX)],
    ),
    "block loop": (
        function(f"""cf.br ^head(%c0 : i32)
        ^head(%i: i32): %t = arith.cmpi slt, %i, %c10 : i32
        cf.cond_br %t, ^body, ^end
        ^body: %j = arith.addi %i, %c1 : i32
        cf.br ^head(%j : i32)
        ^end: {see("%i")}"""),
        [(10, 10)],
    ),
    "last induction value": (
        function(f"scf.for %i = %c1 to %c10 step %c4 : i32 {{ {see('%i')} }}"),
        [(1, 9)],
    ),
    "carried value that wraps": (
        function(f"""%r = scf.for %i = %c0 to %x step %c1 iter_args(%s = %c0) -> i32 : i32 {{
          %t = arith.addi %s, %c1 : i32
          scf.yield %t : i32 }} {see("%r")}"""),
        [(MIN, MAX)],
    ),
    "select": (
        function(f"{BELOW_TEN} %y = arith.select %t, %x, %c10 : i32 {see('%y')}"),
        [(0, 10)],
    ),
    "private": (function(CALLS, callee("private")), [(1, 10), (1, 10)]),
    "public": (function(CALLS, callee("")), [(MIN, MAX)] * 2),
    "address taken": (
        function(f"%g = func.constant @g : (i32) -> i32\n{CALLS}", callee("private")),
        [(MIN, MAX)] * 2,
    ),
    "named by an unknown op": (
        function(f'"acme.spawn"() <{{entry = @g}}> : () -> ()\n{CALLS}', callee("private")),
        [(MIN, MAX)] * 2,
    ),
    "declared": (function(f'%y = "acme.team_size"() : () -> i32 {see("%y")}'), [(1, 64)]),
    "assumed": (
        function(f"""%y = util.assume.int %x[<umin=3, umax=9, udiv=4>, <umin=20, umax=30>] : i32
        {see("%y")}"""),
        [(4, 30)],
    ),
    "affine.if": (
        function(
            f"affine.if affine_set<()[n] : (2 * n - 3 >= 0)>()[%n] {{ {see('%n', 'index')} }}"
        ),
        [(-(1 << 63), (1 << 63) - 1)],  # The product may wrap.
    ),
    "index comparison": (
        function(f"""%k = index.constant 5
        %t = index.cmp ult(%n, %k)
        scf.if %t {{ {see("%n", "index")} }}"""),
        [(0, 4)],
    ),
    "gpu": (
        f"""gpu.module @m {{ gpu.func @k() kernel attributes {{known_block_size = array<i32: 8, 4, 1>}} {{
          %a = gpu.thread_id y
          %b = gpu.block_dim x
          %c = gpu.block_id x upper_bound 100
          {see("%a", "index")} {see("%b", "index")} {see("%c", "index")} gpu.return }} }}""",
        [(0, 3), (8, 8), (0, 99)],
    ),
    "gpu.launch": (
        function(f"""%one = arith.constant 1 : index
        %k = arith.constant 32 : index
        gpu.launch blocks(%bx, %by, %bz) in (%gx = %n, %gy = %one, %gz = %one)
            threads(%tx, %ty, %tz) in (%sx = %k, %sy = %one, %sz = %one) {{
          {see("%tx", "index")} {see("%sx", "index")} {see("%by", "index")} gpu.terminator }}"""),
        [(0, 31), (32, 32), (0, 0)],
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_ranges(name):
    source, expected = CASES[name]
    assert seen(source) == expected


def test_a_fact_does_not_leave_its_branch_with_an_op():
    body = f"{BELOW_TEN} scf.if %t {{ %y = arith.addi %x, %c1 : i32 }}"
    context = context_of(function(body))
    (sum_,) = ops_named(context, "arith.addi")
    assert matchers.nonzero_unsigned(sum_.result, context.facts, sum_)
    context.editor.move_before(sum_, sum_.parent)
    assert not matchers.nonzero_unsigned(sum_.result, context.facts, sum_)


def test_ranges_follow_edits():
    context = context_of(function("%y = arith.andi %x, %c4 : i32 %z = arith.addi %y, %c1 : i32"))
    mask, sum_ = ops_named(context, "arith.andi") + ops_named(context, "arith.addi")
    is_small = matchers.Matcher(lambda known: known.umax <= 5)
    assert is_small(sum_.result, context.facts)
    context.editor.set_operand(mask, 1, mask.operands[0])
    assert not is_small(sum_.result, context.facts)


def test_matchers_see_splats_and_lists():
    context = context_of(
        function("""%a = arith.constant dense<-1> : vector<2xi8>
        %b = arith.constant dense<[3, 0]> : tensor<2xi8>""")
    )
    splat, listed = (op.result for op in ops_named(context, "arith.constant")[-2:])
    for matcher, expected in ((matchers.nonzero_signed, True), (matchers.not_minus_one, False)):
        assert matcher(splat, context.facts) is expected
        assert matcher(listed, context.facts) is not expected


def bounded(smin, smax, umin=0, umax=MAX * 2 + 1):
    bounds = f"smin = {smin} : i32, smax = {smax} : i32, umin = {umin} : i32, umax = {umax} : i32"
    return f'%d = "test.with_bounds"() <{{{bounds}}}> : () -> i32'


@pytest.mark.parametrize(
    ("division", "divisor", "is_safe"),
    [
        ("divui", bounded(MIN, MAX), False),
        ("divui", bounded(MIN, MAX, umin=1), True),
        ("ceildivui", bounded(MIN, MAX, umin=42), True),
        ("ceildivsi", bounded(1, MAX), True),
        ("divsi", bounded(MIN, -2), True),
        ("divsi", bounded(MIN, -1), False),
        ("remsi", "%d = arith.constant -1 : i32", False),
        ("floordivsi", '%d = "acme.team_size"() : () -> i32', True),
        ("remui", "%d = arith.ori %x, %c1 : i32", True),
        ("remui", "%s = arith.shli %c1, %x : i32 %d = arith.ori %s, %c1 : i32", False),
    ],
)
def test_a_division_is_safe_exactly_when_it_cannot_trap(division, divisor, is_safe):
    context = context_of(function(f"{divisor}\n%q = arith.{division} %x, %d : i32"), DECLARE)
    (op,) = ops_named(context, f"arith.{division}")
    assert known_safe_at(op, op, context.facts) == is_safe


def test_licm_uses_a_test_around_the_loop_but_not_one_inside_it():
    def depth(opening, closing):
        body = f"""%t = arith.cmpi ne, %x, %c0 : i32
        {opening} %q = arith.divui %c10, %x : i32 {see("%q")} {closing}"""
        return optimise(function(body), "licm").depths("arith.divui")

    loop = "scf.for %i = %c0 to %c10 step %c1 : i32 {"
    assert depth(f"scf.if %t {{ {loop}", "}}") == [0]
    assert depth(f"{loop} scf.if %t {{", "}}") == [1]


@pytest.mark.parametrize(("predicate", "is_safe"), [("ult", True), ("slt", False), ("ule", False)])
def test_a_load_is_safe_under_a_test_of_its_subscript(predicate, is_safe):
    context = context_of(f"""func.func @f(%m: memref<?xf32>, %k: index) {{
      %c0 = arith.constant 0 : index
      %size = memref.dim %m, %c0 : memref<?xf32>
      %t = arith.cmpi {predicate}, %k, %size : index
      scf.if %t {{ %v = memref.load %m[%k] : memref<?xf32> }}
      return
    }}""")
    (load,) = ops_named(context, "memref.load")
    assert known_safe_at(load, load, context.facts) == is_safe
    assert not known_safe_at(load, load.parent, context.facts)
