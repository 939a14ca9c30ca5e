"""Best paths through a graph, given scores."""

from avsr.search.best import best_paths
from avsr.search.graph import Graph
from avsr.search.paths import Paths

__all__ = ["Graph", "Paths", "best_paths"]
