"""Makes referee cases of the runnable programs in the corpus.

    python -m benchmarks.corpus_cases [--slow] [FOLDER]

The programs are other people's, so the cases go to a temporary folder and never into the
repository. Each keeps one function and what it calls. Its clocks go, what it printed becomes a
result, and upstream fuses and bufferizes any tensors.

Left out: what MLIR 22 cannot read, f16 and bf16, the two decoders with gigabytes of weights, the
flash-attention prefill, whose results have dynamic shapes, and the Winograd convolution, which
leaks so many blocks that the referee's guarded heap fills the machine's memory.
"""

import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

import click

from benchmarks.bufferizing import bufferized, run_passes

PROGRAMS = Path(__file__).resolve().parents[2] / "shared" / "corpus" / "programs"


@dataclass(frozen=True)
class Case:
    """`small` and `timed` are argument lines; None stands for the static shapes of the types."""

    path: str
    function: str
    small: str | None = None
    timed: str | None = None
    is_timed: bool = True
    """False where a call is so short that the cost of making it would be all that shows."""


CASES = (
    Case("buddy-benchmark/MLIRBiquad", "mlir_biquad", "19 6 19", "1000000 6[-0.4:0.4] 1000000"),
    Case("buddy-benchmark/MLIRConv2D", "mlir_conv_2d", "9x21 3x3 7x19", "1026x1026 3x3 1024x1024"),
    Case("buddy-benchmark/MLIRFIR", "fir_scalar", "37 5 37", "100000 127 100000"),
    Case("buddy-benchmark/MLIRGccLoopsEx14", "mlir_gccloopsex14", "5x3 4x3 2", is_timed=False),
    Case("buddy-benchmark/MLIRIIRScalar", "iir_scalar", "19 2x6 19", "200000 4x6[0.1:0.4] 200000"),
    Case(
        "buddy-benchmark/MLIRLinpackCDaxpyUnrollF64",
        "mlir_linpackcdaxpyunrollf64",
        "19 2.5 19 1 19 1",
        "1000000 2.5 1000000 1 1000000 1",
    ),
    Case("buddy-benchmark/MatMulTransform", "matmul_transform"),
    Case(
        "buddy-benchmark/SoftmaxExpSumDiv",
        "softmaxexpsumdiv",
        "1x3x19 1x3x19",
        "1x40x11008 1x40x11008",
    ),
    Case(
        "buddy-mlir/batchmatmul-vectorization",
        "batch_matmul",
        "2x3x5 2x5x37 2x3x37",
        "4x16x576 4x576x1000 4x16x1000",
    ),
    Case(
        "buddy-mlir/conv2d-nhwc-fhwc-opt",
        "conv_2d_nhwc_fhwc",
        "1x12x12x6 16x5x5x6 1x8x8x16",
        "1x30x30x64 32x3x3x64 1x28x28x32",
    ),
    Case("buddy-mlir/conv2d", "conv_2d", "10x10 3x3 8x8", "516x516 5x5 512x512"),
    Case("buddy-mlir/next-attention-fusion", "kenerl"),
    Case("buddy-mlir/next-attention-loop", "kenerl"),
    Case("buddy-mlir/next-attention", "kernel"),
    Case(
        "buddy-mlir/next-blis-matmul",
        "blis_sgemm_vectorized",
        "37x50 50x43 37x43",
        "256x512 512x384 256x384",
    ),
    Case("buddy-mlir/next-ffn", "kernel"),
    Case(
        "buddy-mlir/next-flash-attention",
        "flash_attention",
        "1x8x128 1x8x128 1x8x128 1x8x128 0.125",
        "1x256x128 1x256x128 1x256x128 1x256x128 0.125",
    ),
    Case("buddy-mlir/next-gqa-attention-fusion", "kernel"),
    Case("buddy-mlir/next-norm", "kernel", is_timed=False),
    Case("buddy-mlir/next-positional-encoding", "kernel"),
    Case("buddy-mlir/next-rope", "kernel", "_ _ _ _ _ _[0:40] _ _ _", "_ _ _ _ _ _[0:40] _ _ _"),
    Case(
        "buddy-mlir/next-sgemm-unroll-vec-aligned",
        "sgemm_vl_32",
        "8x32 32x64 8x64",
        "256x512 512x384 256x384",
    ),
    Case(
        "buddy-mlir/pooling-nhwc-max-vec",
        "pooling_nhwc_max",
        "1x24x24x6 2x2 1x12x12x6",
        "4x112x112x64 2x2 4x56x56x64",
    ),
    Case(
        "buddy-mlir/transpose-batchmatmul-b-vec",
        "test",
        "3x3x32 3x3x32 3x3x3",
        "32x64x64 32x64x64 32x64x64",
    ),
    Case("heir/batchnorm1d", "batchnorm1d", "_ _[0.5:2] _ _ _", is_timed=False),
    Case("heir/box_blur_16x16", "box_blur", is_timed=False),
    Case("heir/dot_product_8f", "dot_product", is_timed=False),
    Case("heir/lenet", "lenet"),
    Case("heir/loop", "loop", is_timed=False),
    Case("heir/matvec", "matvec", is_timed=False),
    Case("heir/mix_columns", "mix_columns", is_timed=False),
    Case("heir/mnist", "mnist"),
    Case("heir/roberts_cross_16x16", "roberts_cross", is_timed=False),
    Case("heir/sub_bytes", "sub_bytes", is_timed=False),
    Case("soda/02_linalg", "forward", is_timed=False),
    Case("soda/02_linalg_on_tensors", "forward", is_timed=False),
    Case("tpp-mlir/fp32-out-softmax-times-value", "entry"),
    Case("tpp-mlir/fp32-query-times-key", "entry"),
    Case("xdsl/integration_test_matmul", "matmul", is_timed=False),
    Case(
        "xdsl/nsnet",
        "main$async_dispatch_0_matmul_transpose_b_1x400x161_f64$xdsl_kernel1",
        is_timed=False,
    ),
)
SLOW_CASES = (
    Case("tpp-mlir/torch-dynamo-gemm-fp32-3x1024", "forward"),
    Case("tpp-mlir/torch-dynamo-mlp-fp32-3x1024", "forward"),
)
"""Their sizes are fixed, and each takes minutes to time beside the peers."""

_UNRANKED = re.compile(r"\.cast (%(?!arg)\w+) : (\S+) to \w+<\*x")


def write_cases(folder: Path, cases: tuple[Case, ...] = CASES) -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{case.path.replace('/', '-')}.mlir" for case in cases]
    for case, path in zip(cases, paths, strict=True):
        path.write_text(case_text(case))
    return paths


def case_text(case: Case) -> str:
    text = run_passes((PROGRAMS / f"{case.path}.mlir").read_text())
    text = re.sub(rf"(?:public )?@{re.escape(case.function)}\(", "@kernel(", text)
    text = run_passes(text, "symbol-privatize{exclude=kernel}", "symbol-dce")
    text = run_passes(_without_printing(text), "symbol-dce")
    if "tensor<" in text:
        text = bufferized(text, fuse=True)
    static = " ".join("_" * _header(text).partition(" -> ")[0].count("%arg"))
    lines = [
        f"// ARGS: {case.small or static}",
        *[f"// BENCH: {case.timed or static}"] * case.is_timed,
    ]
    return "\n".join([*lines, text])


def _header(text: str) -> str:
    return next(line for line in text.splitlines() if "func.func @kernel(" in line)


def _without_printing(text: str) -> str:
    """A kernel that printed its own values returns them, so that they are still computed."""
    text = re.sub(r"(?:func\.)?call @rtclock\(\) : \(\) ->", "arith.constant 0.0 :", text)
    text = re.sub(r"(?m)^ *(?:vector\.print|(?:func\.)?call @printMemref).*\n", "", text)
    if printed := _UNRANKED.findall(text):
        names, types = (", ".join(column) for column in zip(*printed, strict=True))
        text = text.replace(header := _header(text), f"{header.removesuffix('{')}-> ({types}) {{")
        text = re.sub(r"(?m)return$", f"return {names} : {types}", text)
    return text


@click.command()
@click.argument("folder", required=False, type=click.Path(file_okay=False, path_type=Path))
@click.option("--slow", is_flag=True, help="Include the cases that take minutes to time.")
def main(folder: Path | None, slow: bool) -> None:
    """Write the cases to FOLDER, or to a new temporary one, and list them."""
    if not PROGRAMS.is_dir():
        raise click.ClickException(f"the corpus is not at {PROGRAMS}")
    folder = folder or Path(tempfile.mkdtemp(prefix="hoistery-corpus-"))
    for path in write_cases(folder, CASES + SLOW_CASES * slow):
        click.echo(path)


if __name__ == "__main__":
    main()
