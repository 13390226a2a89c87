"""From MLIR text to a shared library, by way of mlir-opt, mlir-translate and clang."""

import functools
import hashlib
import os
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from hoistery.run.signature import outline
from hoistery.run.toolchain import llvm_bin, run_tool, runtime_libraries

DEALLOCATE = "buffer-deallocation-pipeline,convert-bufferization-to-memref"
_BUFFERIZE = (
    "convert-elementwise-to-linalg,one-shot-bufferize{bufferize-function-boundaries "
    "function-boundary-type-conversion=identity-layout-map}"
)
# Upstream checks memref accesses but not affine ones, so those are lowered first.
_VERIFY = "lower-affine,generate-runtime-verification{verbose-level=0}"
_LOWER = (
    "func.func(convert-linalg-to-loops,lower-vector-mask,lower-vector-multi-reduction,"
    "convert-vector-to-scf{full-unroll},scf-forall-to-for),"
    "expand-realloc,expand-strided-metadata,func.func(affine-expand-index-ops),lower-affine,"
    "func.func(arith-expand),convert-scf-to-cf,func.func(llvm-request-c-wrappers),"
    "convert-vector-to-llvm{vector-contract-lowering=outerproduct},convert-math-to-llvm,"
    "convert-math-to-libm,convert-to-llvm,reconcile-unrealized-casts"
)


@dataclass(frozen=True)
class Recipe:
    """One way to build a program."""

    name: str
    flags: tuple[str, ...]
    checked_heap: bool = False
    verified: bool = False


PLAIN = Recipe("-O0", ("-O0",), checked_heap=True)
VERIFIED = Recipe("-O0 with run-time verification", ("-O0",), checked_heap=True, verified=True)
OPTIMISED = Recipe("-O3", ("-O3",))


def build(text: str, recipe: Recipe) -> Path:
    """The shared library for the MLIR program `text`. Each is built once."""
    library = cache_path(".so", _BUFFERIZE, DEALLOCATE, _VERIFY, _LOWER, repr(recipe), text)
    if not library.exists():
        compile_llvm(lower(text, recipe), recipe.flags, library)
    return library


def lower(text: str, recipe: Recipe) -> str:
    """The LLVM IR for the MLIR program `text`."""
    passes = []
    if outline(text).has_tensors:
        passes += [_BUFFERIZE, DEALLOCATE] if frees_its_buffers(text) else [_BUFFERIZE]
    passes += [_VERIFY, _LOWER] if recipe.verified else [_LOWER]
    lowered = run_tool("mlir-opt", f"--pass-pipeline=builtin.module({','.join(passes)})", text=text)
    llvm = run_tool("mlir-translate", "--mlir-to-llvmir", text=lowered)
    return re.sub(r"@(malloc|free)\(", r"@hoistery_\1(", llvm) if recipe.checked_heap else llvm


def frees_its_buffers(text: str) -> bool:
    """False where the build itself leaks: upstream will not add deallocations beside others."""
    return not (outline(text).has_tensors and outline(text).has_deallocs)


def compile_llvm(llvm: str, flags: tuple[str, ...], library: Path) -> None:
    """Compile LLVM IR into `library`, which appears only once it is whole."""
    runtime = runtime_libraries()
    partial = library.with_suffix(f".{os.getpid()}")
    # -Bsymbolic keeps a function that is named like one of libc's from being replaced by it.
    linking = ["-shared", "-fPIC", f"-Wl,-Bsymbolic,-rpath,{runtime[0].parent}", "-o", str(partial)]
    sources = ["-x", "ir", "-", "-x", "none", *map(str, runtime), "-lm"]
    run_tool("clang", *flags, "-march=native", "-w", *linking, *sources, text=llvm)
    partial.replace(library)


def cache_path(suffix: str, *ingredients: str) -> Path:
    """Where to keep what this toolchain makes of `ingredients`.

    The folder is `HOISTERY_CACHE`, or else one that goes when the process ends.
    """
    folder = Path(os.environ.get("HOISTERY_CACHE") or _scratch().name).absolute()
    folder.mkdir(parents=True, exist_ok=True)
    toolchain = f"{llvm_bin()} {(llvm_bin() / 'clang').stat().st_mtime}"
    key = hashlib.sha256("\0".join((toolchain, *ingredients)).encode()).hexdigest()
    return folder / f"{key[:32]}{suffix}"


@functools.cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="hoistery-")
