import pickle
from pathlib import Path

import pytest

import hoistery
from hoistery import Analysis, Effect, Extension, Kind, Options, Pass, Reason, Resource

EXAMPLES = Path(__file__).parents[1] / "examples"
LICM = Options(passes=("licm",))
SOURCE = """\
func.func @f(%a: memref<8xf32>, %b: memref<8xf32>, %x: f32, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %own = memref.alloca() : memref<8xf32>
  scf.for %i = %c0 to %n step %c1 {
    %square = arith.mulf %x, %x : f32
    %first = memref.load %a[%c0] : memref<8xf32>
    memref.store %x, %own[%c0] : memref<8xf32>
    %sum = arith.addf %square, %first : f32
    memref.store %sum, %b[%i] : memref<8xf32>
  }
  return
}
"""


def is_hoisted(text):
    return text.index("arith.mulf") < text.index("scf.for")


def test_every_public_name_exists():
    assert all(getattr(hoistery, name).__name__ == name for name in hoistery.__all__)


def test_text_bytes_and_paths_give_one_result(tmp_path):
    path = tmp_path / "f.mlir"
    path.write_text(SOURCE)
    results = [hoistery.optimize(each, LICM) for each in (SOURCE, SOURCE.encode(), path, str(path))]
    assert len({result.text for result in results}) == 1 and is_hoisted(results[0].text)
    assert f"{path}:6:15: remark: arith.mulf moved" in results[-1].explain()


def test_errors_are_ours(tmp_path):
    with pytest.raises(hoistery.InputError) as caught:
        hoistery.optimize("func.func @f() {\n  oops\n}")
    assert pickle.loads(pickle.dumps(caught.value)).position.line == 2
    for call in (
        lambda: hoistery.optimize(tmp_path / "absent.mlir"),
        lambda: hoistery.optimize(SOURCE, declare=tmp_path / "absent.toml"),
        lambda: hoistery.optimize(SOURCE, load="absent"),
        lambda: hoistery.optimize(SOURCE, load=tmp_path / "absent.py"),
        lambda: hoistery.optimize(SOURCE, Options(passes=("absent",))),
        lambda: hoistery.optimize(7),
        lambda: hoistery.optimize(SOURCE, Options(level=3)),
        lambda: hoistery.optimize(SOURCE, Options(vector_bits="wide")),
        lambda: hoistery.optimize(SOURCE, Options(max_growth=None)),
        lambda: hoistery.optimize(SOURCE).module,
    ):
        with pytest.raises((hoistery.InputError, hoistery.UsageError)):
            call()


def test_an_invalid_result_names_the_pass_and_the_function():
    def sink(function, context):
        first = function.body.ops[0]
        if context.apply("sink", first, "moved past its uses"):
            context.editor.move_before(first, function.body.terminator)

    extension = Extension(passes={"sink": Pass("Break dominance.", sink)})
    with pytest.raises(hoistery.InternalError, match="after pass 'sink', @f is invalid at"):
        hoistery.optimize(SOURCE, Options(passes=("licm", "sink")), load=extension)


def test_a_module_of_jaxlib():
    from jaxlib.mlir import ir
    from jaxlib.mlir._mlir_libs import _jax_mlir_ext

    registry, context = ir.DialectRegistry(), ir.Context()
    _jax_mlir_ext.register_dialects(registry)
    context.append_dialect_registry(registry)
    module = ir.Module.parse(SOURCE, context)
    result = hoistery.optimize(module, LICM).module
    assert isinstance(result, ir.Module) and result.context is context
    assert is_hoisted(str(result)) and not is_hoisted(str(module))


def test_a_module_of_iree():
    from iree.compiler import ir

    module = ir.Module.parse(SOURCE, ir.Context())
    assert is_hoisted(str(hoistery.optimize(module, LICM).module)) and not is_hoisted(str(module))


def test_a_module_of_xdsl():
    from xdsl.context import Context
    from xdsl.dialects import arith, builtin, func, memref, scf
    from xdsl.parser import Parser

    context = Context()
    for dialect in (arith.Arith, builtin.Builtin, func.Func, memref.MemRef, scf.Scf):
        context.load_dialect(dialect)
    result = hoistery.optimize(Parser(context, SOURCE).parse_module()).module
    result.verify()
    assert isinstance(result, builtin.ModuleOp) and is_hoisted(str(result))


def test_questions_about_effects():
    analysis = hoistery.analyze(SOURCE)
    (loop,) = analysis.loops()
    square, load, init, total, store, _ = loop.body.ops
    assert analysis.is_effect_free(square) and not analysis.is_effect_free(load)
    assert analysis.is_init(init) and not analysis.is_init(load)
    assert analysis.conflicts(load, loop) == [store] and analysis.conflicts(init, loop) == []
    assert analysis.can_hoist(square, loop)
    refusals = [analysis.can_hoist(op, loop) for op in (load, init, total)]
    assert [(no.reason, no.blocker) for no in refusals] == [
        (Reason.MAY_OVERLAP, store),
        (Reason.MAY_NOT_RUN, loop),
        (Reason.VARIES, square),
    ]
    assert all(analysis.can_hoist(op, loop, with_tests=True) for op in (load, init))


def test_an_op_that_reads_its_output_is_no_init():
    of = "memref<4x4xf32>"
    analysis = hoistery.analyze(f"""func.func @f(%a: {of}, %x: f32) {{
      %c = memref.alloc() : {of}
      linalg.fill ins(%x : f32) outs(%c : {of})
      linalg.matmul ins(%a, %a : {of}, {of}) outs(%c : {of})
      return
    }}""")
    _, fill, matmul, _ = analysis.function("f").body.ops
    assert analysis.is_init(fill) and not analysis.is_init(matmul)


def test_questions_about_values():
    analysis = hoistery.analyze(SOURCE)
    a, b, x, n = analysis.function("f").body.arguments
    own = analysis.ops("memref.alloca")[0].result
    (i,) = analysis.loops()[0].body.arguments
    assert [analysis.name(value) for value in (b, own, i)] == ["%b", "%own", "%i"]
    assert analysis.may_alias(a, b) and not analysis.may_alias(a, own)
    assert analysis.known_nonnegative(i) and not analysis.known_nonnegative(n)
    with pytest.raises(hoistery.UsageError):
        analysis.range(x)


def test_stale_handles_raise():
    kept = []

    def run(function, context):
        analysis = Analysis(context.facts)
        (store, _) = analysis.ops("memref.store")
        context.apply("erase", store, "is erased")
        context.editor.erase(store)
        with pytest.raises(hoistery.StaleHandleError):
            analysis.is_init(store)
        kept.extend([analysis, store, function])

    hoistery.optimize(SOURCE, Options(passes=("p",)), load=Extension(passes={"p": Pass("", run)}))
    analysis, store, function = kept
    for use in (
        lambda: store.attributes,
        lambda: analysis.position(function),
        lambda: hoistery.analyze(SOURCE).describe(function),
    ):
        with pytest.raises(hoistery.StaleHandleError):
            use()


def test_ops_described_in_python():
    def compute(op):
        effects = Effect(Kind.READ, Resource("mode")), Effect(Kind.WRITE, op.operands[0])
        return hoistery.plain(*effects)

    setter = hoistery.plain(Effect(Kind.INIT, Resource("mode")))
    acme = Extension({"acme.set_rounding": setter, "acme.compute": compute})
    text = hoistery.optimize(EXAMPLES / "accelerator.mlir", LICM, load=acme).text
    assert text.index("acme.set_rounding") < text.index("affine.for")


def test_a_policy_can_keep_an_op_in_its_loop():
    class KeepProducts(hoistery.HoistingPolicy):
        def objection(self, op, loop):
            return "products are free" if op.name == "arith.mulf" else super().objection(op, loop)

    result = hoistery.optimize(
        SOURCE, LICM, load=Extension(options={"hoisting_policy": KeepProducts})
    )
    assert not is_hoisted(result.text) and "products are free" in result.explain()


def test_a_pass_joins_the_default_pipeline():
    seen = []

    def look(function, _context):
        seen.extend(op.parent.name for op in function.walk() if op.name == "arith.mulf")

    hoistery.optimize(SOURCE, Options(level=1), load=Extension(passes={"p": Pass("", look)}))
    assert not seen
    joined = Extension(passes={"p": Pass("", look, after="licm")})
    hoistery.optimize(SOURCE, Options(level=1), load=joined)
    assert seen == ["func.func"]


def test_a_pass_from_an_entry_point(tmp_path, monkeypatch):
    record = tmp_path / "acme-1.0.dist-info"
    record.mkdir()
    (record / "METADATA").write_text("Metadata-Version: 2.1\nName: acme\nVersion: 1.0\n")
    (record / "entry_points.txt").write_text(
        "[hoistery.extensions]\nacme = unsigned_division:extension\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.syspath_prepend(EXAMPLES)
    options = Options(passes=("unsigned-division",))
    result = hoistery.optimize(EXAMPLES / "tiles.mlir", options, load="acme")
    assert (result.text.count("divui"), result.text.count("divsi")) == (1, 1)
    assert "%shift may be negative" in result.explain()


@pytest.mark.parametrize(
    ("code", "line"),
    [
        ("x = 1\ny = (", 2),
        ("import hoistery\n\nhoistery.nope", 3),
        (
            "from hoistery import *\ndef run(op, context):\n    op.nope\n"
            "extension = Extension(passes={'p': Pass('', run, after='licm')})",
            3,
        ),
    ],
)
def test_a_fault_in_an_extension_is_located_there(tmp_path, code, line):
    (path := tmp_path / "mine.py").write_text(code)
    with pytest.raises(hoistery.InputError) as caught:
        hoistery.optimize(SOURCE, load=path)
    assert caught.value.position[:2] == (str(path), line)


def test_questions_about_a_deep_nest():
    loops = "".join(f"affine.for %i{depth} = 0 to 2 {{\n" for depth in range(600))
    body = "%v = affine.load %a[] : memref<f32>\n" + "}" * 600
    analysis = hoistery.analyze(f"func.func @f(%a: memref<f32>) {{\n{loops}{body}\nreturn\n}}")
    (load,), outermost = analysis.ops("affine.load"), analysis.loops()[0]
    assert analysis.can_hoist(load, outermost) and not analysis.is_effect_free(outermost)
    assert analysis.dependences(analysis.function("f")).ops == [load]


def test_a_whole_module_can_opt_out():
    assert hoistery.optimize(f"module {{\n{SOURCE}}}").edits
    assert not hoistery.optimize(f"module attributes {{hoistery.skip}} {{\n{SOURCE}}}").edits
