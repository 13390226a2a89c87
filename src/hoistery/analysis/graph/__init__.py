"""The dependence graph of a function: on buffers, on tensors and on other state."""

from hoistery.analysis.graph.edges import CONFLICTS, EVERY_KIND, Edge, EdgeKind
from hoistery.analysis.graph.queries import DependenceGraph

__all__ = ["CONFLICTS", "EVERY_KIND", "DependenceGraph", "Edge", "EdgeKind"]
