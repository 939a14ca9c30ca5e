"""Best paths through a graph, given scores."""

from avsr.search.best import best_paths
from avsr.search.graph import NULL, START, Graph
from avsr.search.paths import Paths

__all__ = ["NULL", "START", "Graph", "Paths", "best_paths"]
