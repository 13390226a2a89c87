"""`hoistery opt`, as its users call it."""

import os
import pty
import re
import signal
import tempfile
from pathlib import Path

import pytest

from hoistery import pipeline
from hoistery.run.toolchain import llvm_bin
from hoistery.version import VERSION


def is_hoisted(text):
    return text.index("arith.mulf") < text.index("scf.for")


def test_stdin_files_and_bytecode_agree(hoistery, program):
    piped = hoistery("opt", input=program.read_text())
    assert (piped.exit_code, piped.stderr) == (0, "")
    assert is_hoisted(piped.stdout)
    hoistery("opt", program, "-p", "", "--emit-bytecode", "-o", "in.mlirbc")
    assert Path("in.mlirbc").read_bytes().startswith(b"ML\xefR")
    assert hoistery("opt", "in.mlirbc", "-o", "out.mlir").output == ""
    assert Path("out.mlir").read_text() == piped.stdout


@pytest.mark.parametrize(
    ("flags", "hoisted"),
    [(["-O1"], True), (["-p", "licm"], True), (["-p", ""], False), (["--edit-limit", "0"], False)],
)
def test_flags_choose_the_work(hoistery, program, flags, hoisted):
    assert is_hoisted(hoistery("opt", program, *flags).stdout) == hoisted


@pytest.mark.parametrize(
    ("flag", "sign"),
    [("--mlir-print-op-generic", '"arith.mulf"('), ("-mlir-print-debuginfo", '.mlir":7:15')],
)
def test_mlir_opts_printing_flags(hoistery, program, flag, sign):
    assert sign in hoistery("opt", program, flag).stdout
    assert sign not in hoistery("opt", program).stdout


def test_via(hoistery, program):
    assert is_hoisted(hoistery("opt", program, "--via", llvm_bin() / "mlir-opt").stdout)


def test_an_unknown_op_stays_until_it_is_declared(hoistery, program):
    text = program.read_text().replace("%square =", '"acme.round"() : () -> ()\n%square =')
    text = text.replace("to %n", "to %c9").replace("%c1 =", "%c9 = arith.constant 9 : index\n%c1 =")
    assert hoistery("opt", input=text).exit_code == 1
    kept = hoistery("opt", "--allow-unregistered-dialect", input=text).stdout
    assert kept.index("acme.round") > kept.index("scf.for")
    Path("acme.toml").write_text(
        'version = 1\n[ops."acme.round"]\nspeculatable = true\n'
        'effects = [{ kind = "init", resource = "rounding" }]\n'
    )
    moved = hoistery("opt", "--declare", "acme.toml", input=text).stdout
    assert moved.index("acme.round") < moved.index("scf.for")


def test_split_input(hoistery, program):
    text = program.read_text()
    pieces = hoistery("opt", "--split-input-file", input=f"{text}// -----\n{text}").stdout
    assert [is_hoisted(piece) for piece in pieces.split("// -----\n")] == [True, True]
    bad = hoistery("opt", "--split-input-file", input=f"oops\n// -----\n{text}// -----\noops")
    assert (bad.exit_code, bad.stdout) == (1, "")
    assert re.findall(r"<stdin>:(\d+):1: error:", bad.stderr) == ["1", "15"]


@pytest.mark.parametrize(
    ("flag", "report"),
    [
        ("--stats", r"licm +\S+ +1\n"),
        ("--timing", r"licm +\d+\.\d+ s\n"),
        ("--print-ir-after=licm", r"// IR after licm\n(?s:.*)arith.mulf(?s:.*)scf.for"),
    ],
)
def test_reports_go_to_stderr(hoistery, program, flag, report):
    result = hoistery("opt", program, "-p", "licm", flag)
    assert re.search(report, result.stderr)
    assert result.stdout == hoistery("opt", program, "-p", "licm").stdout


def test_list_passes_and_version(hoistery):
    listed = hoistery("opt", "--list-passes").stdout.splitlines()
    assert [line.split()[0] for line in listed] == list(pipeline.PASSES)
    assert VERSION in hoistery("--version").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.mlir"], "absent.mlir: No such file"),
        (["."], "Is a directory"),
        (["-o", "absent/out.mlir"], "absent/out.mlir: No such file"),
        (["-o", "/dev/full"], "No space left"),
        (["-p", "licn"], "there is no pass 'licn'"),
        (["--print-ir-after", "licn"], "there is no pass 'licn'"),
        (["--declare", "absent.toml"], "absent.toml"),
        (["--split-input-file", "--emit-bytecode"], "one module"),
    ],
)
def test_mistakes_get_a_message(hoistery, program, arguments, message):
    result = hoistery("opt", *arguments, input=program.read_text())
    assert (result.exit_code, result.stdout) == (1, "")
    assert message in result.stderr


def test_the_output_may_be_the_input(hoistery, program):
    program.chmod(0o640)
    assert hoistery("opt", program, "-o", program).exit_code == 0
    assert is_hoisted(program.read_text())
    assert program.stat().st_mode & 0o777 == 0o640


def test_bad_input_leaves_the_output_alone(hoistery, program):
    before = program.read_text()
    result = hoistery("opt", "-o", program, input="\noops")
    assert (result.exit_code, program.read_text()) == (1, before)
    assert result.stderr.startswith("<stdin>:2:1: error: ")


@pytest.mark.parametrize(
    ("before", "status"),
    [
        ("import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))", 1),
        (
            # Tests that run in the background of a shell inherit an ignored SIGINT.
            "import os, signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
            "os.fsync = lambda _: signal.raise_signal(signal.SIGINT)",
            130,
        ),
    ],
    ids=["no room", "interrupt"],
)
def test_a_write_that_is_cut_short_loses_nothing(spawn, program, before, status):
    text = program.read_text()
    process = spawn(
        "opt",
        program,
        "-o",
        program,
        before=f"import sys; sys.dont_write_bytecode = True; {before}",
    )
    assert "Traceback" not in process.communicate()[1]
    assert (process.returncode, program.read_text()) == (status, text)
    assert list(Path().iterdir()) == [program]


def test_a_closed_pipe_is_quiet(spawn, program):
    reader, writer = os.pipe()
    os.close(reader)
    process = spawn("opt", program, stdout=writer)
    os.close(writer)
    assert (process.communicate()[1], process.returncode) == ("", 128 + signal.SIGPIPE)


@pytest.mark.parametrize(("descriptor", "stream"), [(0, "stdin"), (1, "stdout")])
def test_a_closed_stream_is_a_message(spawn, descriptor, stream):
    process = spawn("opt", before=f"import os, sys; os.close({descriptor}); sys.{stream} = None")
    assert process.communicate()[1].endswith("Bad file descriptor\n")
    assert process.returncode == 1


@pytest.mark.parametrize("command", ["explain -o", "explain --html", "deps -o", "declare -o"])
def test_a_report_does_not_replace_its_input(hoistery, program, command):
    text = program.read_text()
    result = hoistery(*command.split(), program.absolute(), program)
    assert (result.exit_code, program.read_text()) == (1, text)
    assert "would replace the input" in result.stderr


def test_a_message_spells_out_control_characters(hoistery):
    text = 'func.func @f() {\n call @"\\1B[2J"() : () -> ()\n return\n}'
    assert "\\x1b[2J" in hoistery("opt", input=text).stderr


def test_an_internal_error_leaves_a_reproducer_and_no_output(hoistery, program, monkeypatch):
    monkeypatch.setattr(pipeline, "run", lambda *_, **__: 1 / 0)
    monkeypatch.setattr(tempfile, "tempdir", str(Path.cwd()))
    result = hoistery("opt", program)
    assert (result.exit_code, result.stdout) == (1, "")
    (reproducer,) = Path().glob("hoistery-bug-*.mlir")
    assert "internal error" in result.stderr
    assert reproducer.name in result.stderr
    assert reproducer.read_text().startswith(program.read_text())
    assert "ZeroDivisionError" in reproducer.read_text()


def test_a_native_crash_is_a_message(spawn, program):
    crash = "import os, hoistery.pipeline as p; p.run = lambda *_, **__: os.abort()"
    process = spawn("opt", program, before=crash)
    output, complaint = process.communicate()
    assert (process.returncode, output) == (1, "")
    assert "internal error: SIGABRT while running" in complaint


@pytest.mark.parametrize("no_color", ["", "1"])
def test_colour_on_a_terminal(spawn, program, no_color):
    screen, terminal = pty.openpty()
    spawn("opt", "absent", stderr=terminal, env=os.environ | {"NO_COLOR": no_color}).communicate()
    shown = os.read(screen, 1000)
    os.close(screen)
    os.close(terminal)
    assert (b"\033[" in shown) == (not no_color)


def test_the_output_does_not_depend_on_hashing(spawn):
    kernel = Path(__file__).resolve().parents[2] / "benchmarks/kernels/depend-dense-layer.mlir"
    runs = [spawn("opt", kernel, env=os.environ | {"PYTHONHASHSEED": seed}) for seed in "12"]
    first, second = (run.communicate()[0] for run in runs)
    assert first == second != ""


def test_help_loads_nothing_heavy(spawn):
    process = spawn("opt", "--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    usage, imports = process.communicate()
    assert "--no-guards" in usage
    assert "click" in imports
    assert not re.search(r"\b(iree|numpy|islpy)\b", imports)


def test_shell_completion_knows_the_passes(spawn):
    request = {
        "_HOISTERY_COMPLETE": "bash_complete",
        "COMP_WORDS": "hoistery opt -p licm,li",
        "COMP_CWORD": "3",
    }
    assert "plain,licm,licm\n" in spawn(env=os.environ | request).communicate()[0]
