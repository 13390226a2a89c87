"""Reading and writing: what must survive, and what is refused with a position."""

import codecs

import pytest

from hoistery.errors import InputError, UsageError
from hoistery.ir import limits
from hoistery.ir.program import Program
from hoistery.ir.reading import read, split
from hoistery.ir.writing import render

PROGRAM = """\
// Größe: 大きさ
func.func @"größe"(%x: i32) -> i32 {
  %r = arith.addi %x, %x {acme.note = "é"} : i32 loc("model.py":7:3)
  return %r : i32
}
""".encode()


def round_trip(source, **how):
    return render(read(source, "in.mlir", allow_unregistered=True), **how)


def refusal(source):
    with pytest.raises(InputError) as caught:
        read(source, "in.mlir")
    return caught.value


def nest(depth):
    return "func.func @f(%c: i1) {\n" + "scf.if %c {\n" * depth + "}\n" * depth + "return\n}"


@pytest.mark.parametrize(
    "variant",
    [codecs.BOM_UTF8 + PROGRAM, PROGRAM.replace(b"\n", b"\r\n"), PROGRAM.rstrip()],
    ids=["bom", "crlf", "no final newline"],
)
def test_how_a_file_was_saved_does_not_matter(variant):
    assert round_trip(variant, debuginfo=True) == round_trip(PROGRAM, debuginfo=True)


@pytest.mark.parametrize("source", [b"", b"// nothing\n", codecs.BOM_UTF8])
def test_an_empty_file_is_an_empty_module(source):
    assert round_trip(source).split() == [b"module", b"{", b"}"]


@pytest.mark.parametrize("form", ["generic", "bytecode"])
def test_each_form_reads_back(form):
    assert round_trip(round_trip(PROGRAM, **{form: True})) == round_trip(PROGRAM)


def test_locations_and_unknown_attributes_survive():
    output = round_trip(PROGRAM, debuginfo=True)
    for kept in (b'"model.py":7:3', b'"in.mlir":4:3', b"acme.note"):
        assert kept in output


def test_an_op_with_a_location_has_both_places():
    document = read(PROGRAM, "in.mlir")
    document.remember_positions()
    program = Program(document)
    add = program.module.walk()[2]
    assert program.position(add) == ("in.mlir", 3, 8)
    assert document.origin(add.source) == ("model.py", 7, 3)
    assert render(document, debuginfo=True) == round_trip(PROGRAM, debuginfo=True)


@pytest.mark.parametrize(
    ("source", "line", "words"),
    [
        (PROGRAM.replace(b"%r : i32", b"%r : i64"), 4, "different type"),
        (PROGRAM.replace(b"-> i32", b"-> i64"), 4, "doesn't match function result type"),
        (PROGRAM.replace(b"addi", b"addf"), 3, "must be floating-point"),
        (PROGRAM.replace(b"addi", b"add_new"), 3, "--via"),
        (PROGRAM.removesuffix(b"}\n"), 4, "cut short"),
        (PROGRAM.decode().encode("latin-1", "replace"), 1, "not UTF-8"),
        (PROGRAM.decode().encode("utf-16"), 1, "UTF-16"),
        (b"\n\x7fELF\0\0", 2, "binary"),
        (b'\n"acme.op"() : () -> ()', 2, "--allow-unregistered-dialect"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_refused_at_its_line(source, line, words):
    error = refusal(source)
    assert words in error.message
    assert error.position[:2] in (("in.mlir", line), ("in.mlir", line + (words == "cut short")))


def test_every_truncation_is_read_or_located():
    refused = 0
    for end in range(0, len(PROGRAM), 3):
        try:
            read(PROGRAM[:end], "in.mlir")
        except InputError as error:
            refused += 1
            assert error.position.line >= 1
    assert refused > 30


def test_damaged_bytecode_is_refused():
    assert "damaged" in refusal(round_trip(PROGRAM, bytecode=True)[:-20]).message


def alias_chain(count, uses):
    steps = (f"#a{n + 1} = [{', '.join([f'#a{n}'] * uses)}]" for n in range(count))
    return "\n".join(["#a0 = 1", *steps, f"module attributes {{acme.a = #a{count}}} {{}}"])


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (nest(5000), "nesting is deeper"),
        (f"module attributes {{acme.a = {'[' * 5000}{']' * 5000}}} {{}}", "nesting is deeper"),
        (alias_chain(60_000, uses=1), "aliases nest"),
        (alias_chain(2000, uses=1).replace("#a", "#"), "aliases nest"),
        (alias_chain(2000, uses=1).replace("[", "[\nunit, "), "aliases nest"),
        (alias_chain(40, uses=2), "alias expands"),
        (f"#m = affine_map<(i, j) -> (i{' + j mod 7' * 5000})>", "operators"),
    ],
    ids=[
        "regions",
        "attributes",
        "alias chain",
        "numbered",
        "on several lines",
        "alias bomb",
        "affine",
    ],
)
def test_what_would_crash_the_parser_is_refused(source, words):
    error = refusal(source)
    assert words in error.message
    assert error.position.line >= 1


def test_nesting_just_under_the_limit_is_read():
    depth = limits.MAX_NESTING - 2
    assert round_trip(nest(depth)).count(b"scf.if") == depth


def test_brackets_in_strings_and_comments_do_not_nest():
    brackets = "{" * 5000
    source = f'// {brackets}\nmodule attributes {{acme.a = "{brackets}"}} {{}}'
    assert brackets.encode() in round_trip(source)


def test_an_oversized_input_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 10)
    assert "over the limit" in refusal(PROGRAM).message


@pytest.mark.parametrize(
    "op",
    [
        '"arith.from_the_future"(%arg0, %arg0) : (i32, i32) -> i32',
        '"arith.andi"(%arg0, %arg0) <{future = 1 : i64}> : (i32, i32) -> i32',
        '"arith.addi"(%arg0, %arg0) <{future = 1 : i64}> : (i32, i32) -> i32',
    ],
)
def test_an_op_or_property_of_another_release_is_kept(op):
    document = read(f"func.func @f(%arg0: i32) {{\n %0 = {op}\n return\n}}", "in.mlir")
    assert op.encode() in render(document)
    with pytest.raises(UsageError, match="--via"):
        render(document, bytecode=True)


@pytest.mark.parametrize(
    "op",
    [
        '"arith.addi"(%a, %a) <#properties>',
        '"arith.addi"(%a, // (one)\n %a) <{future}>',
        '"arith.addi"(%a, %a) < // new\n {future}>',
        '"arith\\2Eaddi"(%a, %a) <{future}>',
    ],
)
def test_an_unknown_property_is_kept_however_it_is_written(op):
    function = f"func.func @f(%a: i32) {{\n %0 = {op} : (i32, i32) -> i32\n return\n}}"
    assert b"<{future}>" in round_trip("#properties = {future}\n" + function)


def test_a_string_in_custom_syntax_is_no_generic_op():
    source = 'func.func @"a-b"(%a: i32) {\n emitc.call_opaque "puts"(%a) : (i32) -> ()\n return\n}'
    assert b'call_opaque "puts"' in render(read(source, "in.mlir"))


def test_chunks_keep_their_line_numbers():
    first, second = split(PROGRAM + b"// -----\n\nnonsense\n")
    assert first == PROGRAM
    assert refusal(second).position.line == 8
