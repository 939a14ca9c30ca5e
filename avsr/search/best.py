"""Batched Viterbi search, exact or in a beam by the graph's size, on whichever device holds the scores."""

from torch import Tensor

from avsr.search.graph import Graph
from avsr.search.paths import Paths, beam_widths
from avsr.settings import Beam
lazy from avsr.search import beam_cpu, beam_cuda, exact_cpu, exact_cuda  # Numba and Triton are slow to import

MAX_EXACT_ARCS = 30_000  # about where a beam becomes the faster
WIDENINGS = (1, 2, 4)


def is_large(graph: Graph) -> bool:
    return graph.count == 1 and len(graph.target) > MAX_EXACT_ARCS


def best_paths(graph: Graph, scores: Tensor, lengths: Tensor, beam: Beam | None = None) -> Paths:
    """The best path of each utterance. Among equals, the lowest final node and then the lowest arcs win.

    graph: one for all utterances, or one for each. scores: [frames, columns] log scores. lengths: [utterances].
    `beam` serves if there is one graph and it is large. It widens where no path ends, and then gives a partial one.
    """
    if graph.count not in (1, len(lengths)) or lengths.sum() != len(scores) or graph.columns > scores.shape[1]:
        raise ValueError("The graph, the scores and the lengths do not fit each other.")  # the kernels check no bounds
    graph, scores = graph.to(scores.device), scores.detach().float().contiguous()
    paths = Paths.blank(lengths, scores)
    if beam is None or not is_large(graph):
        (exact_cuda if scores.is_cuda else exact_cpu).search(graph, scores, paths)
        return paths

    widths = beam_widths(beam, scores, lengths)
    for factor in WIDENINGS:
        if unended := (~paths.ended).nonzero()[:, 0].tolist():
            kernel = beam_cuda if scores.is_cuda else beam_cpu
            kernel.search(graph, scores, paths, unended, widths * factor, beam.tokens * factor)
    return paths
