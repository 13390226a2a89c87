import json
from xml.etree import ElementTree

SOURCE = """\
func.func @"a<b>&\\22"(%in: memref<8xf32>, %x: f32) {
  %tmp = memref.alloc() : memref<8xf32> loc("model.py":90:1)
  linalg.fill ins(%x : f32) outs(%tmp : memref<8xf32>) loc("model.py":91:1)
  linalg.copy ins(%tmp : memref<8xf32>) outs(%in : memref<8xf32>)
  "acme.<script>"() : () -> ()
  return
}
func.func @other() { return }
"""


def test_json_has_lines_of_the_input_and_operands(hoistery):
    report = json.loads(hoistery("deps", "--format", "json", input=SOURCE).stdout)
    keys = ("kind", "from_line", "to_line", "from_operand", "to_operand", "must")
    assert report["complete"]
    assert [tuple(edge[key] for key in keys) for edge in report["edges"]] == [
        ("RAW", 3, 4, "%tmp", "%tmp", True),
        ("RAW", 4, 5, "%in", "anything", False),
        ("WAW", 4, 5, "%in", "anything", False),
    ]


def test_text_and_filters(hoistery):
    lines = hoistery("deps", "--kind", "waw", input=SOURCE).stdout.splitlines()
    assert lines[1:-1] == ["  WAW 4 linalg.copy -> 5 acme.<script>: may, on %in and anything"]
    only = hoistery("deps", "--function", "@other", input=SOURCE)
    assert only.stdout == "<stdin>:8:1: @other: 0 edges\n"
    missing = hoistery("deps", "--function", "nope", input=SOURCE)
    assert missing.exit_code == 1 and "no function 'nope'" in missing.stderr


def test_names_stay_text_in_svg_and_dot(hoistery):
    picture = ElementTree.fromstring(hoistery("deps", "--format", "svg", input=SOURCE).stdout)
    texts = [element.text for element in picture.iter("{http://www.w3.org/2000/svg}text")]
    assert '@a<b>&"' in texts and "5: acme.<script>" in texts
    dot = hoistery("deps", "--format", "dot", input=SOURCE).stdout
    assert 'label="@a<b>&amp;\\"";' in dot and dot.count(" -> ") == 3


def test_bad_input_is_located(hoistery):
    result = hoistery("deps", input="func.func @f() {\n  oops\n}")
    assert result.exit_code == 1 and result.stderr.startswith("<stdin>:2:3: error:")
