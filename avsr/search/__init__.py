"""Best paths through a graph, given scores."""

from avsr.search.graph import NO_WORD, START, Arc, Graph
from avsr.search.viterbi import Paths, best_paths

__all__ = ["NO_WORD", "START", "Arc", "Graph", "Paths", "best_paths"]
