"""Finding and running the MLIR and clang tools that native runs need."""

import functools
import os
import shutil
import subprocess
from pathlib import Path

from hoistery.errors import HoisteryError

RELEASE = 22
_DEBIAN_BIN = Path(f"/usr/lib/llvm-{RELEASE}/bin")
_TOOLS = ("mlir-opt", "mlir-translate", "clang")
_TOOL_SECONDS = 300


class ToolchainError(HoisteryError):
    """The native tools are not installed."""


class BuildError(HoisteryError):
    """A tool refused a program."""


@functools.cache
def llvm_bin() -> Path:
    """The folder of the tools: `LLVM_BIN`, else Debian's, else that of `mlir-opt` on the path."""
    if chosen := os.environ.get("LLVM_BIN"):
        candidates = [Path(chosen)]
    else:
        on_path = shutil.which("mlir-opt")
        candidates = [_DEBIAN_BIN, *([Path(on_path).resolve().parent] if on_path else [])]
    for folder in candidates:
        if _holds_toolchain(folder):
            return folder.absolute()
    raise ToolchainError(
        f"native runs need {', '.join(_TOOLS)} of LLVM {RELEASE}, which are not all in "
        f"{' or '.join(map(str, candidates))}. Install Debian's mlir-{RELEASE}-tools and "
        f"clang-{RELEASE}, or conda-forge's mlir={RELEASE} and clang={RELEASE}, "
        "or set LLVM_BIN to their folder"
    )


def _holds_toolchain(folder: Path) -> bool:
    if not all(shutil.which(tool, path=folder) for tool in _TOOLS):
        return False
    return f"version {RELEASE}." in run_program(folder / "mlir-opt", "--version", text="")


def runtime_libraries() -> list[Path]:
    """MLIR's support libraries, which hold strided copies and printing."""
    folder = llvm_bin().resolve().parent / "lib"
    names = ("libmlir_c_runner_utils.so", "libmlir_runner_utils.so")
    found = [path for name in names for path in sorted(folder.glob(f"{name}*"))[:1]]
    if len(found) < len(names):
        raise ToolchainError(f"native runs need {' and '.join(names)} in {folder}")
    return found


def run_tool(name: str, *arguments: str, text: str) -> str:
    """What the LLVM tool `name` prints when it reads `text`."""
    return run_program(llvm_bin() / name, *arguments, text=text)


def run_program(program: Path, *arguments: str, text: str) -> str:
    """What `program` prints when it reads `text`."""
    try:
        done = subprocess.run(
            [program, *arguments],
            input=text,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_TOOL_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise BuildError(f"{program.name} gave no answer in {_TOOL_SECONDS} s") from None
    if done.returncode:
        lines = done.stderr.splitlines() or [f"exit status {done.returncode}"]
        cause = next((line for line in lines if "error" in line), lines[0])
        raise BuildError(f"{program.name}: {cause[:400]}")
    return done.stdout
