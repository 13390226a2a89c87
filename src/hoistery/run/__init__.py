"""Native execution: building programs and comparing what they compute."""

from hoistery.run.comparing import compare
from hoistery.run.comparison import Comparison, FunctionComparison, Outcome
from hoistery.run.rigour import QUICK, THOROUGH, Rigour
from hoistery.run.toolchain import BuildError, ToolchainError

__all__ = [
    "QUICK",
    "THOROUGH",
    "BuildError",
    "Comparison",
    "FunctionComparison",
    "Outcome",
    "Rigour",
    "ToolchainError",
    "compare",
]
