"""Best paths' scores, with gradients."""

from torch import Tensor

from avsr.search import Graph, Paths, best_paths
from avsr.settings import Beam
from avsr.spans import Spans


def path_scores(
    graph: Graph, scores: Tensor, lengths: Tensor, beam: Beam | None = None, handicap: Tensor | float = 0.0
) -> tuple[Tensor, Paths]:
    """[files] each best path's score, whose gradient is that of the `scores` along it; and the paths.

    A `handicap` [frames, states] counts against a state in the search, but not in the score.
    """
    searched = scores.detach() - handicap
    paths = best_paths(graph, searched, lengths, beam)
    states, spans = graph.emission[paths.node, None].long(), Spans(lengths, scores.device)
    return paths.score + spans.total((scores.gather(1, states) - searched.gather(1, states))[:, 0]), paths
