"""What a user can run today for the same job: pipelines of mlir-opt, iree-opt and Polly."""

import re
import sysconfig
from pathlib import Path
from typing import NamedTuple

from hoistery.run.building import DEALLOCATE
from hoistery.run.toolchain import run_program, run_tool

_CLEAN = "canonicalize,cse"
_LICM = f"{_CLEAN},loop-invariant-code-motion,loop-invariant-subset-hoisting"
_BUFFERS = "func.func(buffer-hoisting,buffer-loop-hoisting,promote-buffers-to-stack)"
_BASE = f"{_LICM},{_BUFFERS},sroa,mem2reg"
_FUSED = f"linalg-fuse-elementwise-ops,{_BASE}"
_AFFINE = "func.func(affine-scalrep,affine-loop-invariant-code-motion,affine-scalrep)"
_TRANSFERS = "func.func(iree-codegen-optimize-vector-transfer)"
_RAISE = f"func.func(convert-linalg-to-affine-loops,affine-raise-from-memref),{_CLEAN}"
# Polly's matmul pattern is off: with it gemm ran no faster and took over a minute to compile.
_POLLY = ("-mllvm", "-polly", "-mllvm", "-polly-pattern-matching-based-opts=false")
_GENERIC = "--mlir-print-op-generic"


class Peer(NamedTuple):
    """An MLIR pipeline, and the flags with which clang compiles its output."""

    passes: str
    flags: tuple[str, ...] = ()
    is_iree: bool = False

    def optimise(self, text: str) -> str:
        text, passes = run_tool("mlir-opt", _GENERIC, text=text), self.passes
        if _BUFFERS in passes and '"memref.dealloc"' in text:
            # Buffer hoisting expects to run before deallocations are placed.
            text = re.sub(r'(?m)^ *"memref.dealloc".*\n', "", text)
            passes = passes.replace(_BUFFERS, f"{_BUFFERS},{DEALLOCATE}")
        pipeline = f"--pass-pipeline=builtin.module(inline,{passes},{_CLEAN})"
        if self.is_iree:
            iree_opt = Path(sysconfig.get_path("scripts"), "iree-opt")
            return run_program(iree_opt, pipeline, _GENERIC, text=text)
        return run_tool("mlir-opt", pipeline, _GENERIC, text=text)


PEERS = {
    "mlir-licm": Peer(_BASE),
    "mlir-ranges": Peer(f"lower-affine,int-range-optimizations,{_BASE}"),
    "mlir-affine": Peer(f"{_BASE},{_AFFINE}"),
    "mlir-fusion": Peer(f"{_FUSED},{_RAISE},func.func(affine-loop-fusion),{_AFFINE}"),
    "iree-transfer": Peer(f"{_CLEAN},loop-invariant-code-motion,{_TRANSFERS}", is_iree=True),
    "polly": Peer(_FUSED, _POLLY),
    "polly-strips": Peer(_FUSED, (*_POLLY, "-mllvm", "-polly-vectorizer=stripmine")),
}
