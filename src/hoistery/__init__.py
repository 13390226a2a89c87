"""An optimiser for MLIR. The API is imported on first use, so that the command starts at once."""

from importlib import import_module
from typing import TYPE_CHECKING

from hoistery.errors import (
    HoisteryError,
    InputError,
    InternalError,
    Position,
    StaleHandleError,
    UsageError,
)
from hoistery.options import Options
from hoistery.version import VERSION

__version__ = VERSION
__all__ = [
    "Access",
    "Analysis",
    "Choice",
    "ConstantExpressions",
    "ConstantOracle",
    "ConstantPolicy",
    "Context",
    "CostPolicy",
    "Decision",
    "DependenceGraph",
    "Description",
    "Edge",
    "EdgeKind",
    "Effect",
    "Extension",
    "HoisteryError",
    "HoistingPolicy",
    "InputError",
    "IntRange",
    "InternalError",
    "Kind",
    "No",
    "Op",
    "Options",
    "Pass",
    "Position",
    "Reason",
    "Remark",
    "Resource",
    "Result",
    "Safety",
    "StaleHandleError",
    "UsageError",
    "Value",
    "Yes",
    "analyze",
    "optimize",
    "plain",
    "pure",
]
_HOMES = (
    "api",
    "library",
    "analysis.graph",
    "rewrite.context",
    "semantics.description",
    "legality.verdict",
    "pipeline",
    "legality.constants",
    "policy.constants",
)
"""Modules in which each of the other names can be found."""

if TYPE_CHECKING:
    from hoistery.analysis.accesses import Access
    from hoistery.analysis.constants import ConstantExpressions
    from hoistery.analysis.graph import DependenceGraph, Edge, EdgeKind
    from hoistery.api import Result, analyze, optimize
    from hoistery.domains.ranges import IntRange
    from hoistery.extensions import Extension
    from hoistery.ir.mirror import Op, Value
    from hoistery.legality.constants import ConstantOracle
    from hoistery.legality.verdict import No, Reason, Yes
    from hoistery.library import Analysis
    from hoistery.pipeline import Pass
    from hoistery.policy.constants import Choice, ConstantPolicy, CostPolicy, Decision
    from hoistery.policy.hoisting import HoistingPolicy
    from hoistery.rewrite.context import Context
    from hoistery.rewrite.remarks import Remark
    from hoistery.semantics.description import (
        Description,
        Effect,
        Kind,
        Resource,
        Safety,
        plain,
        pure,
    )
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'hoistery' has no attribute '{name}'")
        homes = (import_module(f"hoistery.{home}") for home in _HOMES)
        return next(getattr(home, name) for home in homes if hasattr(home, name))
