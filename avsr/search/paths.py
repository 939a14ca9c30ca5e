"""What a search is told, and what it finds."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import torch
from torch import Tensor

from avsr.arcs import NO_WORD
from avsr.search.graph import offsets
from avsr.settings import Beam

USUAL_SPREAD = 5.0  # of scores that are in balance with an n-gram's log probabilities
BINS = 128  # of the histogram that finds which tokens are the best
REGAIN = 0.04  # the share of its width that a beam wins back each frame, after the cap on tokens has narrowed it


def beam_widths(beam: Beam, scores: Tensor, lengths: Tensor) -> Tensor:
    """[utterances]. Where the scores outweigh the graph, the width grows with them, and so prunes the same."""
    return beam.width * (spreads(scores, lengths) / USUAL_SPREAD).clamp(min=1)


def spreads(scores: Tensor, lengths: Tensor) -> Tensor:
    """[utterances] the mean lead of a frame's best column over its average one."""
    leads = (scores.amax(1) - scores.mean(1)).nan_to_num(0, 0, 0)
    return torch.segment_reduce(leads, "mean", lengths=lengths.to(scores.device, non_blocking=True), unsafe=True)


@dataclass(frozen=True)
class Paths:
    """Best paths, with the utterances' frames end to end."""

    first_frame: Tensor  # [utterances + 1]
    score: Tensor  # [utterances], −inf where there is no path
    partial: Tensor  # [utterances] bool: the path stops short of a final node
    node: Tensor  # [frames] the node that emits the frame, or −1 where there is no path
    word: Tensor  # [frames] NO_WORD, but for each path's words, which fill its last frames in order

    @classmethod
    def blank(cls, lengths: Tensor, scores: Tensor) -> Self:
        """For a kernel to fill."""
        return cls(
            first_frame=offsets(lengths.to(scores.device, torch.int64)),
            score=scores.new_full((len(lengths),), -torch.inf),
            partial=scores.new_zeros(len(lengths), dtype=torch.bool),
            node=scores.new_full((len(scores),), -1, dtype=torch.int32),
            word=scores.new_full((len(scores),), NO_WORD, dtype=torch.int32),
        )

    @property
    def ended(self) -> Tensor:
        return self.score.isfinite() & ~self.partial

    def sentences(self) -> list[list[int]]:
        places = (self.word != NO_WORD).nonzero()[:, 0]
        words = self.word[places].tolist()
        return [words[first:last] for first, last in pairwise(torch.searchsorted(places, self.first_frame).tolist())]
