import json
import tomllib
from html.parser import HTMLParser
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
TWO_LOOPS = """\
func.func @small(%a: memref<f32>, %b: memref<8xf32>) {
  affine.for %i = 0 to 8 {
    %v = affine.load %a[] : memref<f32> loc("model.py":70:2)
    affine.store %v, %b[%i] : memref<8xf32>
  }
  return
}
func.func @large(%a: memref<f32>, %x: f32) {
  affine.for %i = 0 to 800 {
    %square = arith.mulf %x, %x : f32
    %v = affine.load %a[] : memref<f32>
    "acme.dma"(%v, %square) : (f32, f32) -> ()
  }
  return
}
"""


@pytest.fixture
def remarks(hoistery):
    def run(*flags, source=TWO_LOOPS):
        result = hoistery("explain", "--format", "json", *flags, input=source)
        return json.loads(result.stdout)["remarks"]

    return run


def test_text_has_the_remark_the_op_in_the_way_and_a_hint(hoistery):
    lines = hoistery("explain", "-O1", input=TWO_LOOPS).stdout.splitlines()
    places = [line.split(": ")[:2] for line in lines if line.startswith("<stdin>")]
    assert places[1:5] == [
        ["<stdin>:11:10", "remark"],
        ["<stdin>:12:5", "note"],
        ["<stdin>:12:5", "hint"],
        ["<stdin>:10:15", "remark"],
    ]
    assert "model.py:70:2: note: the op comes from here" in lines
    assert "\x1b" not in "".join(lines)


def test_a_loop_that_opts_out_is_named_for_every_pass(remarks):
    source = TWO_LOOPS.replace("  }\n", "  } {hoistery.skip}\n", 1)
    (remark,) = remarks("-f", "small", "--pass", "licm", source=source)
    assert (remark["line"], remark["message"]) == (2, "opted out of every pass")


def test_the_costliest_miss_comes_first(remarks):
    first, second = remarks("-O1", "--missed")
    assert (first["line"], first["blocker"]["op"], first["loop"]["line"]) == (11, "acme.dma", 9)
    assert first["hint"].startswith("declare acme.dma")
    assert second["hint"].startswith("mark %a noalias") and first["cost"] > second["cost"]


def test_following_the_hint_moves_the_load(remarks):
    fixed = TWO_LOOPS.replace("%a: memref<f32>, %b", "%a: memref<f32> {llvm.noalias}, %b")
    (remark,) = remarks("-O1", "--function", "small", source=fixed)
    assert (remark["line"], remark["status"]) == (3, "applied")


def test_the_last_verdict_wins(remarks):
    def statuses(passes):
        return [each["status"] for each in remarks("-p", passes, "--line", "3")]

    assert statuses("licm-unguarded") == ["missed"]
    assert statuses("licm-unguarded,licm") == ["applied"]
    assert len(remarks("-p", "licm,simplify,licm", "--line", "11")) == 1


def test_a_load_that_a_later_pass_removes_is_no_miss(remarks):
    source = (EXAMPLES / "sum.mlir").read_text()
    assert remarks("-p", "licm", "--missed", source=source)
    assert not remarks("-p", "licm,promote", "--missed", source=source)


def test_filters(remarks, hoistery):
    assert {each["function"] for each in remarks("--function", "large")} == {"large"}
    assert {each["pass"] for each in remarks("--pass", "licm")} == {"licm"}
    assert {each["line"] for each in remarks("-O1", "--line", "10-11")} == {10, 11}
    assert [each["label"] for each in remarks("-O1", "--line", "4")] == ["varies"]
    assert "varies" not in {each["label"] for each in remarks()}
    assert "varies" in {each["label"] for each in remarks("--all")}
    for flags in (["--pass", "nope"], ["--function", "nope"], ["--line", "x"]):
        assert hoistery("explain", *flags, input=TWO_LOOPS).exit_code != 0


def test_the_hint_names_an_unknown_op_inside_a_callee(remarks):
    call = "func.call @f(%v) : (f32) -> ()"
    source = TWO_LOOPS.replace('"acme.dma"(%v, %square) : (f32, f32) -> ()', call)
    body = 'func.func @f(%v: f32) {\n"acme.log"(%v) : (f32) -> ()\nreturn\n}'
    (inside,) = remarks("-p", "licm", "--line", "11", source=source + body)
    (absent,) = remarks("-p", "licm", "--line", "11", source=source + "func.func private @f(f32)")
    assert inside["hint"].startswith("declare acme.log") and "body of @f" in absent["hint"]


def test_bytecode_is_explained_by_the_lines_of_its_text(hoistery, remarks):
    flags = ["--emit-bytecode", "--allow-unregistered-dialect", "-p", ""]
    bytecode = hoistery("opt", *flags, input=TWO_LOOPS).stdout_bytes
    assert [each["line"] for each in remarks("-O1", "--missed", source=bytecode)] == [12, 4]


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.rows = [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        if self.tags and self.tags[-1][0] == "li" and data.strip():
            self.rows.append((self.tags[-1][1].get("data-line"), data.strip()))


def test_the_page_links_both_sides_and_keeps_names_as_text(hoistery, tmp_path):
    source = TWO_LOOPS.replace("acme.dma", "acme.</script><img src=x>")
    source = source.replace("@large", '@"<script>$name"')
    hoistery("explain", "-O1", "--html", tmp_path / "page.html", input=source)
    page = Page((tmp_path / "page.html").read_text())
    tags = [tag for tag, _ in page.tags]
    assert tags.count("script") == 1 and "img" not in tags and {"svg", "table"} <= set(tags)
    assert not any({"src", "href"} & attributes.keys() for _, attributes in page.tags)
    assert [line for line, text in page.rows if "arith.mulf" in text] == ["10", "10"]


def test_a_starter_file_is_ranked_and_changes_nothing(hoistery, tmp_path):
    source = TWO_LOOPS.replace("  affine.for", '  "acme.once"() : () -> ()\n  affine.for')
    starter = tmp_path / "acme.toml"
    hoistery("declare", "-o", starter, input=source)
    assert list(tomllib.loads(starter.read_text())["ops"]) == ["acme.dma", "acme.once"]
    plain = hoistery("opt", "--allow-unregistered-dialect", input=source).stdout
    assert plain and hoistery("opt", "--declare", starter, input=source).stdout == plain


def test_the_suggestions_of_a_starter_file_work_when_uncommented(hoistery, remarks, tmp_path):
    source = (EXAMPLES / "accelerator.mlir").read_text()
    lines = hoistery("declare", input=source).stdout.splitlines()
    suggested = ("# effects", "#   {", "# ]", "# captures", "# terminates")
    edited = (line[2:] if line.startswith(suggested) else line for line in lines)
    (tmp_path / "acme.toml").write_text("\n".join(edited))
    (before,) = remarks("--line", "4", source=source)
    (after,) = remarks("--line", "4", "--declare", tmp_path / "acme.toml", source=source)
    assert (before["label"], after["label"]) == ("unknown-op", "init")


def test_nothing_to_declare(hoistery, program):
    assert tomllib.loads(hoistery("declare", program).stdout) == {"version": 1}


def test_a_guard_is_reported(remarks):
    found = remarks("-p", "licm", "--function", "small")
    assert [(each["line"], each["label"]) for each in found] == [(2, "guard"), (3, "read")]


def test_an_obstacle_in_a_nest_is_reported_once(remarks):
    source = TWO_LOOPS.replace("to 800 {", "to 800 { affine.for %j = 0 to 9 {")
    source = source.replace("-> ()\n  }", "-> ()\n  }}")
    assert len(remarks("-p", "reorder", "--function", "large", source=source)) == 1
