"""The words on best paths, with their times and confidences."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn

from avsr.hmm.tree import SILENCE
from avsr.search import NO_WORD, Graph, Paths
from avsr.spans import Spans

SPREAD = 12.0  # scores are scaled to this mean lead of the best state over the average one, whatever the weights were


@dataclass(frozen=True)
class Word:
    text: str
    start: float  # seconds on the file's clock
    end: float
    confidence: float | None  # the probability that it is right; None if the model has no calibration


class FoundWords(NamedTuple):
    """Each tensor has a row for each word, one file's after another's."""

    file: Tensor
    word: Tensor
    start: Tensor  # frames from the start of the file
    end: Tensor
    support: Tensor  # [words, 2] the log posterior of the word's phonemes: its mean, and the worst phoneme's mean

    @classmethod
    def on(cls, paths: Paths, graph: Graph, scores: Tensor, phoneme_of_state: Tensor) -> Self:
        """scores: [frames, states], those that `paths` were found in."""
        spans = Spans(paths.first_frame.diff(), scores.device)
        phoneme = phoneme_of_state[graph.emission[paths.node]]
        begins = paths.word != NO_WORD
        spoken = ((paths.node >= 0) & (phoneme != SILENCE)).nonzero()[:, 0]
        first = begins.nonzero()[:, 0]
        word = begins.cumsum(0)[spoken] - 1
        sound = (begins | (phoneme != phoneme.roll(1)))[spoken].cumsum(0) - 1  # a phoneme in a word

        top = scores.amax(1)
        spread = (spans.total(top - scores.mean(1)) / spans.lengths).clamp(min=1e-6)[spans.file[spoken]]
        odds = scores[spoken].sub_(top[spoken, None]).mul_(SPREAD / spread[:, None]).clamp_(min=-30).exp_()
        by_phoneme = odds @ nn.functional.one_hot(phoneme_of_state).to(odds)
        support = (by_phoneme.gather(1, phoneme[spoken, None])[:, 0] / by_phoneme.sum(1)).log()

        def reduce(values: Tensor, groups: Tensor, size: int, how: str) -> Tensor:
            return values.new_zeros(size).scatter_reduce(0, groups, values, how, include_self=False)

        worst = reduce(reduce(support, sound, len(sound), "mean")[sound], word, len(first), "amin")
        start = first - spans.start[first]
        return cls(
            spans.file[first],
            paths.word[first],
            start,
            start + word.bincount(minlength=len(first)),
            torch.stack([reduce(support, word, len(first), "mean"), worst], 1),
        )

    def confidence(self, calibration: tuple[float, ...]) -> Tensor:
        """A logistic function of the support. calibration: its bias, then its weights."""
        return (calibration[0] + self.support @ self.support.new_tensor(calibration[1:])).sigmoid()
