"""Batched exact Viterbi search, on whichever device holds the scores."""

from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor

from avsr.search.graph import NO_WORD, Graph, offsets


@dataclass(frozen=True)
class Paths:
    """Best paths, with the utterances' frames end to end."""

    first_frame: Tensor  # [utterances + 1]
    score: Tensor  # [utterances], −inf where no path has that many frames
    node: Tensor  # [frames] the node that emits the frame, or −1 where there is no path
    word: Tensor  # [frames] the word that begins at the frame, or NO_WORD

    @classmethod
    def blank(cls, lengths: Tensor, scores: Tensor) -> "Paths":
        """For a kernel to fill."""
        return cls(
            first_frame=offsets(lengths.to(scores.device, torch.int64)),
            score=scores.new_full((len(lengths),), -torch.inf),
            node=scores.new_full((len(scores),), -1, dtype=torch.int32),
            word=scores.new_full((len(scores),), NO_WORD, dtype=torch.int32),
        )

    def sentences(self) -> list[list[int]]:
        beginnings = (self.word != NO_WORD).nonzero()[:, 0]
        words = self.word[beginnings].tolist()
        return [
            words[first:last] for first, last in pairwise(torch.searchsorted(beginnings, self.first_frame).tolist())
        ]


def best_paths(graph: Graph, scores: Tensor, lengths: Tensor) -> Paths:
    """The best path of each utterance. Among equals, the lowest final node and then the lowest arcs win.

    graph: one for all utterances, or one for each. scores: [frames, columns] log scores. lengths: [utterances].
    """
    graphs = len(graph.first_node) - 1
    if graphs not in (1, len(lengths)) or lengths.sum() != len(scores) or graph.emission.max() >= scores.shape[1]:
        raise ValueError("The graph, the scores and the lengths do not fit each other.")  # the kernels check no bounds
    if scores.is_cuda:
        from avsr.search.cuda import search
    else:
        from avsr.search.cpu import search

    scores = scores.detach().float().contiguous()
    paths = Paths.blank(lengths, scores)
    search(graph.to(scores.device), scores, paths)
    return paths
