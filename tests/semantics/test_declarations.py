import re
import tomllib

import pytest
from conftest import ROOT
from programs import context_of, ops_named, optimise

from hoistery.errors import InputError
from hoistery.semantics import declarations
from hoistery.semantics.description import HEAVY, UNKNOWN, Kind

ROUNDING = """version = 1

[ops."acme.set_rounding"]
effects = [{ kind = "init", resource = "rounding" }]
speculatable = true

[ops."acme.compute"]
effects = [{ kind = "read", resource = "rounding" }, { kind = "write", operand = 0 }]
"""
SET = '"acme.set_rounding"(%x) : (i32) -> ()\n'
COMPUTE = '"acme.compute"(%a) : (memref<8xi32>) -> ()\n'
LOAD = "%l = memref.load %a[%c0] : memref<8xi32>\n"


def in_loop(body, before="", bound="%c8"):
    return f"""memref.global @g : memref<8xi32> = uninitialized
    func.func @f(%a: memref<8xi32> {{llvm.noalias}}, %x: i32, %n: index) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c8 = arith.constant 8 : index
      {before}
      scf.for %i = %c0 to {bound} step %c1 {{
        {body}
      }}
      return
    }}"""


def declare(*lines, name="acme.op"):
    return "\n".join(["version = 1", f'[ops."{name}"]', *lines])


def test_an_init_leaves_the_loop_ahead_of_its_readers():
    done = optimise(in_loop(SET + COMPUTE), "licm", ROUNDING)
    assert (done.depths("acme.set_rounding"), done.depths("acme.compute")) == ([0], [1])


def test_speculatable_lets_no_effect_happen_where_there_was_none():
    done = optimise(in_loop(SET + COMPUTE, bound="%n"), "licm", ROUNDING)
    assert done.around("acme.set_rounding") == ["scf.if"]


@pytest.mark.parametrize("body", [COMPUTE + SET, SET + '"acme.other"() : () -> ()'])
def test_an_init_stays_after_a_reader_or_beside_an_unknown_op(body):
    assert optimise(in_loop(body), "licm", ROUNDING).depths("acme.set_rounding") == [1]


@pytest.mark.parametrize(
    ("lines", "around"),
    [
        (["effects = []", "speculatable = true"], []),
        (["effects = []", "terminates = true"], ["scf.if"]),
        (["effects = []"], ["scf.for"]),
        (["speculatable = true"], ["scf.for"]),
        (["effects = []", "speculatable = true", "convergent = true"], ["scf.for"]),
        (["effects = []", "speculatable = true", "pinned = true"], ["scf.for"]),
        (["effects = []", "speculatable = true", 'cost = "heavy"'], ["scf.if"]),
    ],
)
def test_what_is_not_stated_is_the_worst_case(lines, around):
    source = in_loop('%r = "acme.op"(%x) : (i32) -> i32', bound="%n")
    assert optimise(source, "licm", declare(*lines)).around("acme.op") == around


@pytest.mark.parametrize(
    ("target", "depth"),
    [
        ("operand = 0", 0),
        ("operand = -1", 1),
        ('operand = "all"', 1),
        ('resource = "r"', 0),
        ('symbol = "g"', 0),
        ('symbol = "absent"', 1),
        ('symbol_attribute = "into"', 0),
        ('symbol_attribute = "absent"', 1),
        ("stage = 0", 1),
    ],
)
def test_a_write_blocks_only_reads_of_its_target(target, depth):
    body = LOAD + '"acme.op"(%b, %a) {into = @g} : (memref<8xi32>, memref<8xi32>) -> ()'
    source = in_loop(body, "%b = memref.alloc() : memref<8xi32>")
    text = declare(f'effects = [{{ kind = "write", {target} }}]')
    assert optimise(source, "licm", text).depths("memref.load") == [depth]


@pytest.mark.parametrize(
    ("init", "depth"),
    [('extent = "full", stage = 0', 0), ('extent = "full", stage = 2', 1), ("stage = 0", 1)],
)
def test_an_op_may_read_what_it_has_just_written_in_full(init, depth):
    text = declare(
        f'effects = [{{ kind = "init", operand = 0, {init} }}, {{ kind = "read", operand = 0, stage = 1 }}]',
        "terminates = true",
    )
    source = in_loop('"acme.op"(%a) : (memref<8xi32>) -> ()')
    assert optimise(source, "licm", text).depths("acme.op") == [depth]


@pytest.mark.parametrize(("cells", "depth"), [("same", 0), ("within", 1), ("anywhere", 1)])
def test_views(cells, depth):
    text = declare("effects = []", f'view = {{ operand = 0, cells = "{cells}" }}')
    view = '%v = "acme.op"(%a) : (memref<8xi32>) -> memref<8xi32>'
    source = in_loop(LOAD + "memref.store %l, %v[%c1] : memref<8xi32>", view)
    assert optimise(source, "licm", text).depths("memref.load") == [depth]


@pytest.mark.parametrize(("captures", "depth"), [("captures = false", 0), ("", 1)])
def test_an_allocation_leaves_unless_an_op_may_keep_it(captures, depth):
    text = f"""version = 1
    ops."acme.new" = {{ allocation = "heap", terminates = true }}
    ops."acme.drop" = {{ effects = [{{ kind = "free", operand = 0 }}], terminates = true, captures = false }}
    [ops."acme.use"]
    effects = [{{ kind = "write", operand = 0 }}]
    {captures}"""
    body = """%b = "acme.new"(%n) : (index) -> memref<?xi32>
      "acme.use"(%b) : (memref<?xi32>) -> ()
      "acme.drop"(%b) : (memref<?xi32>) -> ()"""
    done = optimise(in_loop(body), "licm", text)
    assert done.depths("acme.new") == done.depths("acme.drop") == [depth]


@pytest.mark.parametrize(
    ("regions", "pure", "trapping"),
    [
        ("once", [], []),
        ("branch", [], ["scf.for", "acme.op"]),
        ("loop", [], ["scf.for", "acme.op"]),
        ("parallel", [], ["scf.for", "acme.op"]),
        ("sealed", ["scf.for", "acme.op"], ["scf.for", "acme.op"]),
        ("unknown", ["scf.for", "acme.op"], ["scf.for", "acme.op"]),
    ],
)
def test_regions(regions, pure, trapping):
    text = declare("effects = []", "speculatable = true", f'regions = "{regions}"', name="acme.*")
    body = """"acme.op"(%i) ({
        %s = arith.addi %x, %x : i32
        %q = arith.divsi %x, %x : i32
        "acme.yield"() : () -> ()
      }) : (index) -> ()"""
    done = optimise(in_loop(body), "licm", text)
    assert (done.around("arith.addi"), done.around("arith.divsi")) == (pure, trapping)
    assert done.around("acme.yield") == ["scf.for", "acme.op"]


def described(text, name="acme.math.op", op='%r = "{}"(%x) : (i32) -> i32'):
    context = context_of(in_loop(op.format(name)), text)
    return context.facts.describe(ops_named(context, name)[0])


def test_the_longest_pattern_wins():
    text = 'version = 1\n[ops]\n"acme.*".cost = 1\n"acme.math.*".cost = 2\n"acme.math.op".cost = 3'
    costs = [described(text, name).cost for name in ("acme.op", "acme.math.x", "acme.math.op")]
    assert costs == [1, 2, 3]
    assert described(text, "acmes.op") is UNKNOWN


def test_ranges_and_tensors():
    text = declare(
        'effects = [{ kind = "read", operand = 0 }]',
        "ranges = [{ result = 0, min = 1, max = 64 }]",
    )
    op = '%t = tensor.empty() : tensor<4xi8>\n%r = "{}"(%t) : (tensor<4xi8>) -> tensor<4xi8>'
    found = described(text, "acme.op", op)
    assert (found.ranges, found.effects, found.cost) == (((0, 1, 64),), (), HEAVY)


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ('effects = [{ kind = "read", operand = 1 }]', "3:29: error: .* without operand 1"),
        ("ranges = [{ result = 0, min = 0, max = 4294967295 }]", "3:13: error: .* cannot hold"),
        ("view = { operand = 0 }", "3:1: error: .* does not make one memref"),
        ('allocation = "heap"', "3:1: error: .* not one ranked memref"),
    ],
)
def test_an_op_that_does_not_fit_is_an_error_unless_it_matched_a_pattern(line, complaint):
    with pytest.raises(InputError, match=complaint):
        described(declare(line), "acme.op")
    assert described(declare(line, name="acme.*")) is UNKNOWN


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "1:1: error: the file must begin with 'version = 1'"),
        ("# version = 1\nversion = 2", "2:1: error: this release reads only version 1"),
        ("version = true", "1:1: error: 'version' must be an integer"),
        ("version = 1\nops = 3", "2:1: error: 'ops' must be a table"),
        ("version = 1\n[ops.acme.op]", "2:6: error: expected a quoted name"),
        ("version = 1\n[ops", "2:5: error: expected ']'"),
        (declare("effects = [}"), "3:12: error: invalid value"),
        (declare("speculatible = true"), "3:1: error: .*did you mean 'speculatable'"),
        (declare("effects = [3]"), "3:1: error: each item of 'effects' must be a table"),
        (declare("effects = [{ operand = 0 }]"), "3:14: error: 'kind' is missing"),
        (declare('effects = [{ kind = "read" },', ' { kind = "x" }]'), "4:4: error: .*choices are"),
        (declare('effects = [{ kind = "read", operand = 0, result = 0 }]'), "3:42: .*one target"),
        (declare('effects = [{ kind = "read", operand = "x" }]'), "3:29: .*a position"),
        (declare('effects = [{ kind = "init", extent = "full" }]'), "3:29: .*needs a target"),
        (declare('effects = [{ kind = "allocate" }]'), "3:14: .*needs the target"),
        (declare("ranges = [{ result = 0, min = 2, max = 1 }]"), "3:34: .*below 'min'"),
        (declare("cost = -1"), "3:1: .*number of additions"),
        (declare("speculatable = true", "terminates = false"), "4:1: .*always terminates"),
        (ROUNDING + "speculatable = 1", "9:1: error: 'speculatable' must be true or false"),
        ("a = " + "[" * 50_000, "1:1: error: the file is nested too deeply"),
    ],
    ids=lambda text: text[-24:],
)
def test_a_mistake_is_located(text, complaint):
    with pytest.raises(InputError, match=f"^f.toml:{complaint}"):
        declarations.parse(text, "f.toml")


def test_files_with_a_bom_and_crlf_and_the_later_one_wins(tmp_path):
    first, second = tmp_path / "a b.toml", tmp_path / "é.toml"
    first.write_bytes(("\ufeff# é\n" + ROUNDING).replace("\n", "\r\n").encode())
    second.write_text(declare("effects = []", name="acme.compute"))
    loaded, context = declarations.load([first, second]), context_of(in_loop(SET + COMPUTE))
    (init,), (compute,) = (ops_named(context, f"acme.{n}") for n in ("set_rounding", "compute"))
    assert [effect.kind for effect in loaded.describe(init).effects] == [Kind.INIT]
    assert loaded.describe(compute).effects == ()
    second.write_bytes(b"version = 1\n# \xff")
    with pytest.raises(InputError, match=r"é\.toml:2:3: error: the file is not UTF-8"):
        declarations.load([second])


def test_the_examples_in_the_manual_load():
    page = (ROOT / "docs" / "declarations.md").read_text()
    text = "\n".join(re.findall(r"```toml\n(.*?)```", page, re.DOTALL))
    assert list(declarations.parse(text).declared) == list(tomllib.loads(text)["ops"]) != []
