import pytest
from programs import context_of, ops_named

from hoistery.analysis.graph import DependenceGraph, EdgeKind
from hoistery.errors import StaleHandleError

TYPES = {"M": "memref<8xf32>", "T": "tensor<8xf32>", "H": "memref<4xf32, strided<[1], offset: ?>>"}


class Graph:
    """Of a body whose ops are named by comments, as in `linalg.fill ... // first`."""

    def __init__(self, body, arguments="%a: $M", declare="version = 1"):
        source = f"""func.func @f({arguments}, %x: f32, %p: i1, %n: index) {{
            %c0 = arith.constant 0 : index
            %c1 = arith.constant 1 : index
            %c4 = arith.constant 4 : index
            {body}
            return
        }}"""
        for name, text in TYPES.items():
            source = source.replace(f"${name}", text)
        self.context = context_of(source, declare)
        (function,) = ops_named(self.context, "func.func")
        self.graph = DependenceGraph(function, self.context.facts)
        lines = source.splitlines()
        self.names, self.ops = {}, {}
        for op in function.walk():
            label = lines[self.context.program.position(op).line - 1].partition("// ")[2]
            self.names[op] = label
            self.ops.setdefault(label, op)

    def show(self, edges=None):
        return {
            f"{e.kind.name} {self.names[e.source]} {self.names[e.target]}"
            + "?" * (not e.must)
            + (f" in {self.names[e.carrier]}" if e.carrier else "")
            for e in (self.graph.edges if edges is None else edges)
        }

    def covering(self, query, source, target, *view):
        found = getattr(self.graph, f"covering_{query}")(self.ops[source], self.ops[target], *view)
        return [self.names[op] for op in found]


def fill(name, buffer="%a", of="$M"):
    return f"linalg.fill ins(%x : f32) outs({buffer} : {of}) // {name}\n"


def load(name, index="%c0", buffer="%a"):
    return f"%{name} = memref.load {buffer}[{index}] : $M // {name}\n"


def store(name, index="%c0", buffer="%a"):
    return f"memref.store %x, {buffer}[{index}] : $M // {name}\n"


def tile(name, offset):
    return f"%{name} = memref.subview %a[{offset}] [4] [1] : $M to $H\n"


def loop(name, body, step="%c1"):
    return f"scf.for %{name} = %c0 to %n step {step} {{ // {name}\n{body}}}\n"


def test_the_four_kinds():
    found = Graph(fill("w1") + load("r1") + load("r2") + fill("w2"))
    assert found.show() == {
        *("RAW w1 r1", "RAW w1 r2", "RAR r1 r2", "WAR r1 w2", "WAR r2 w2", "WAW w1 w2")
    }


def test_an_overwrite_hides_an_edge_from_the_list_but_not_from_queries():
    found = Graph(fill("w1") + fill("w2") + load("r"))
    graph, ops = found.graph, found.ops
    assert found.show() == {"WAW w1 w2", "RAW w2 r"}
    assert found.show(graph.all_edges()) == {"WAW w1 w2", "RAW w2 r", "RAW w1 r"}
    assert graph.depends(ops["r"], on=ops["w1"]) and not graph.depends(ops["w1"], on=ops["r"])
    assert found.show(graph.edges_from(ops["w1"], [EdgeKind.RAW])) == {"RAW w1 r"}
    assert found.show(graph.edges_into(ops["w2"])) == {"WAW w1 w2"}
    assert graph.dependents(ops["w1"]) == [ops["w2"], ops["r"]]
    assert graph.prerequisites(ops["r"]) == [ops["w1"], ops["w2"]]


def test_disjoint_tiles_have_no_edge_and_share_a_root():
    views = tile("low", "%c0") + tile("high", "%c4") + tile("mid", "%c1")
    found = Graph(views + "".join(fill(name, f"%{name}", "$H") for name in ("low", "high", "mid")))
    assert found.show() == {"WAW low mid", "WAW high mid"}
    assert found.graph.root(found.ops["high"].operands[1]) is found.graph.function.body.arguments[0]


@pytest.mark.parametrize(("promise", "edges"), [("", {"RAW w r?"}), ("{llvm.noalias}", set())])
def test_arguments_may_overlap(promise, edges):
    assert Graph(fill("w") + load("r", buffer="%b"), f"%a: $M, %b: $M {promise}").show() == edges


def test_an_unknown_op_reaches_all_but_private_buffers():
    body = "%t = memref.alloc() : $M\n" + fill("own", "%t") + fill("w") + '"a.b"() : () -> () // u'
    assert Graph(body).show() == {"RAW w u?", "WAW w u?"}


def test_a_declared_resource():
    declare = """version = 1
        ops."a.set".effects = [{ kind = "init", resource = "mode", extent = "full" }]
        ops."a.get".effects = [{ kind = "read", resource = "mode" }]"""
    body = '"a.set"() : () -> () // set\n' + fill("w") + '"a.get"() : () -> () // get'
    assert Graph(body, declare=declare).show() == {"RAW set get?"}


@pytest.mark.parametrize(
    "shape",
    [
        "scf.if %p {{\n{0}}} else {{\n{1}}}\n",
        "cf.cond_br %p, ^t, ^e\n^t:\n{0}cf.br ^j\n^e:\n{1}cf.br ^j\n^j:\n",
    ],
)
def test_the_arms_of_a_branch_exclude_each_other_and_hide_nothing(shape):
    found = Graph(fill("w") + shape.format(fill("t"), load("e")) + load("r"))
    assert found.show() == {"WAW w t", "RAW w e", "RAW w r", "RAW t r", "RAR e r"}
    assert found.covering("writes", "w", "e") == []
    assert found.covering("writes", "w", "r") == ["t"]
    assert found.covering("reads", "w", "r") == ["e"]
    assert found.covering("dependences", "w", "t") == []


def test_covering_writes_within_a_view():
    views = tile("low", "%c0") + tile("high", "%c4")
    found = Graph(views + fill("w") + fill("h", "%high", "$H") + load("r") + fill("late"))
    low, high = (op.result for op in ops_named(found.context, "memref.subview"))
    assert found.covering("writes", "w", "r", high) == ["h"]
    assert found.covering("writes", "w", "r", low) == []


def test_a_later_op_of_a_loop_lies_before_the_next_iteration():
    found = Graph(fill("w") + loop("i", load("r") + store("s")) + fill("late"))
    assert found.covering("writes", "w", "r") == ["s"]


def test_which_loop_carries_an_edge():
    found = Graph(loop("i", loop("j", load("r", "%i") + store("s", "%i"))))
    assert found.show() == {"WAR r s", "RAW s r in j", "WAW s s in j"}


def test_a_recurrence_goes_one_way():
    body = "%k = arith.addi %i, %c1 : index\n" + load("r", "%i") + store("s", "%k")
    assert Graph(loop("i", body)).show() == {"RAW s r? in i"}


@pytest.mark.parametrize(("step", "edges"), [("%c4", set()), ("%c1", {"WAW w w? in i"})])
def test_tiles_of_different_iterations(step, edges):
    assert Graph(loop("i", tile("t", "%i") + fill("w", "%t", "$H"), step)).show() == edges


def test_a_buffer_of_one_iteration_carries_nothing():
    body = "%t = memref.alloca() : $M\n" + load("r", buffer="%t") + store("s", buffer="%t")
    assert Graph(loop("i", body)).show() == {"WAR r s"}


def test_a_loop_of_blocks():
    found = Graph(
        "cf.br ^head(%c0 : index)\n^head(%i: index):\n%k = arith.addi %i, %c1 : index\n"
        + store("s", "%k")
        + "cf.cond_br %p, ^head(%k : index), ^exit // back\n^exit:\n"
        + load("r", "%i")
    )
    assert found.show() == {"RAW s r?", "WAW s s? in back"}


def test_tensors_and_buffers_in_one_op():
    found = Graph(
        """%e = tensor.empty() : $T
        %f = linalg.fill ins(%x : f32) outs(%e : $T) -> $T // fill
        %g = linalg.add ins(%f, %t : $T, $T) outs(%e : $T) -> $T // add
        %h = linalg.exp ins(%t : $T) outs(%f : $T) -> $T // exp
        bufferization.materialize_in_destination %g in writable %a : ($T, $M) -> () // out
        """
        + load("r"),
        "%a: $M, %t: $T",
    )
    shown = {edge.rstrip("?") for edge in found.show()}
    assert shown == {"RAW fill add", "WAW fill exp", "RAR add exp", "RAW add out", "RAW out r"}
    assert found.show(found.graph.all_edges()) == found.show()


def test_a_tensor_round_a_loop():
    found = Graph(
        """%f = linalg.fill ins(%x : f32) outs(%t : $T) -> $T // fill
        %r = scf.for %i = %c0 to %n step %c1 iter_args(%s = %f) -> $T { // i
          %u = math.exp %s : $T // exp
          scf.yield %u : $T
        }
        %v = tensor.extract %r[%c0] : $T // get""",
        "%t: $T",
    )
    assert found.show() == {"RAW fill exp?", "RAW exp exp? in i", "RAW fill get?", "RAW exp get?"}


def test_a_long_sequence_has_few_edges():
    steps = (load(f"b{k}", buffer="%b") + load(f"a{k}") + fill(f"w{k}") for k in range(400))
    graph = Graph("".join(steps), "%a: $M, %b: $M").graph
    assert graph.complete and len(graph.edges) < 8 * 400


def test_too_many_direct_edges_are_cut_short():
    steps = (f"scf.if %p {{\n{store('s')}}}\n" for _ in range(600))
    graph = Graph("".join(steps)).graph
    assert not graph.complete and len(graph.edges) < 30_000


def test_an_erased_op_is_refused():
    found = Graph(fill("w") + load("r"))
    found.context.editor.erase(found.ops["r"])
    with pytest.raises(StaleHandleError):
        found.graph.edges_from(found.ops["r"])


def vectors(edges):
    return {f"{edge.kind.name} ({', '.join(map(str, edge.vector))})" for edge in edges}


def affine_nest(read, write, inner="1 to 7"):
    return Graph(
        f"""affine.for %i = 1 to 7 {{ affine.for %j = {inner} {{
          %v = affine.load %a[{read}] : memref<32x32xf32>
          affine.store %v, %a[{write}] : memref<32x32xf32>
        }} }}""",
        "%a: memref<32x32xf32>",
    ).graph.edges


@pytest.mark.parametrize(
    ("read", "write", "expected"),
    [
        ("%i - 1, %j + 1", "%i, %j", {"RAW (1, -1)"}),
        ("%i, %j + 2", "%i, %j", {"WAR (0, 2)"}),
        ("%i, %j + 6", "%i, %j", set()),
        ("%i, %j * 2", "%i, %j * 4 + 1", set()),
        ("%j, %i", "%i, %j", {"WAR (0, 0)", "WAR (<, >)", "RAW (<, >)"}),
    ],
)
def test_vectors_of_affine_nests(read, write, expected):
    assert vectors(affine_nest(read, write)) == expected


def test_triangular_bounds_refute_an_edge():
    assert not affine_nest("%j, %i", "%i, %j", "0 to affine_map<(i) -> (i)>(%i)")


def test_a_subscript_from_memory_refutes_nothing():
    body = "%k = memref.load %b[%i] : memref<8xindex>\n%m = arith.addi %k, %c1 : index\n"
    found = Graph(
        loop("i", body + load("r", "%k") + store("s", "%m")),
        "%a: $M, %b: memref<8xindex> {llvm.noalias}",
    )
    assert vectors(found.graph.edges) == {"RAW (<)", "WAR (<)", "WAW (<)", "RAR (<)"}


@pytest.mark.parametrize("kind", ["memref", "tensor"])
def test_vectors_inside_linalg_ops(kind):
    of = f"{kind}<?x?xf32>"
    result = f"-> {of}" * (kind == "tensor")
    found = Graph(
        f"""linalg.matmul ins(%a, %b : {of}, {of}) outs(%c : {of}) {result}
        linalg.add ins(%a, %c : {of}, {of}) outs(%c : {of}) {result}""",
        f"%a: {of}, %b: {of}, %c: {of}",
    )
    assert vectors(found.graph.inner_edges) == {f"{k} (0, 0, <)" for k in ("RAW", "WAR", "WAW")}
