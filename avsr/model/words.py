"""The words on best paths, with their times and confidences."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn

from avsr.hmm.tree import SILENCE
from avsr.media import FRAME_RATE
from avsr.search import Graph, Paths
from avsr.search.paths import spreads
from avsr.spans import Spans

SPREAD = 12.0  # scores are scaled to this mean lead of the best state over the average one, whatever the weights were


@dataclass(frozen=True)
class Word:
    text: str
    start: float  # seconds from the start of the file
    end: float
    confidence: float | None  # the probability that it is right; None if the model has no calibration


@dataclass(frozen=True)
class Phoneme:
    text: str
    start: float
    end: float


@dataclass(frozen=True)
class Alternative:
    text: str
    score: float  # its best path's log score


class FoundWords(NamedTuple):
    """The words of all files are in one order throughout, as are their phonemes."""

    paths: Paths
    sentences: list[Sequence[str]]
    frames: Tensor  # [words, 2] the first, counted from the start of the file, and the one after the last
    sounds: Tensor  # [phonemes, 4] the file, the phoneme, and its frames
    support: Callable[[], Tensor]  # [words, 2] the log posterior of a word's phonemes: its mean, and the worst's mean

    @classmethod
    def on(
        cls, paths: Paths, graph: Graph, scores: Tensor, phoneme_of_state: Tensor, sentences: Sequence[Sequence[str]]
    ) -> Self:
        """scores: [frames, states], those that `paths` were found in. `sentences` are the paths' words."""
        spans, phoneme_of_state = Spans(paths.first_frame.diff(), scores.device), phoneme_of_state.to(scores.device)
        phoneme, found = phoneme_of_state[graph.emission[paths.node]], paths.node >= 0
        begins = graph.begins[paths.node] & found & ((paths.node != paths.node.roll(1)) | (spans.place == 0))

        # A partial path may stop in a word that it has yet to name, or name one that it has yet to begin.
        begun = begins.cumsum(0)
        named = begun - (begun - begins.long())[spans.start] <= begun.new_tensor(list(map(len, sentences)))[spans.file]
        begins &= named
        first, spoken = begins.nonzero()[:, 0], (found & named & (phoneme != SILENCE)).nonzero()[:, 0]
        counts = spans.file[first].bincount(minlength=len(sentences)).tolist()
        word, changes = begins.cumsum(0)[spoken] - 1, (begins | (phoneme != phoneme.roll(1)))[spoken]
        sound, onsets = changes.cumsum(0) - 1, spoken[changes]  # a sound is a phoneme in a word

        def extent(firsts: Tensor, owner: Tensor) -> list[Tensor]:
            start = spans.place[firsts]
            return [start, start + owner.bincount(minlength=len(firsts))]

        def support() -> Tensor:
            spread = spreads(scores, spans.lengths).clamp(min=1e-6)[spans.file[spoken]]
            own = _log_posteriors(scores.index_select(0, spoken), spread, phoneme_of_state, phoneme[spoken])
            worst = _reduce(_reduce(own, sound, len(sound), "mean")[sound], word, len(first), "amin")
            return torch.stack([_reduce(own, word, len(first), "mean"), worst], 1)

        return cls(
            paths,
            [sentence[:count] for sentence, count in zip(sentences, counts, strict=True)],
            torch.stack(extent(first, word), 1),
            torch.stack([spans.file[onsets], phoneme[onsets], *extent(onsets, sound)], 1),
            support,
        )

    def words(self, starts: Sequence[float], calibration: tuple[float, ...] | None) -> list[tuple[Word, ...]]:
        """Each file's. starts: when the files' frames do. calibration: a logistic function's bias, then its weights."""
        confidences, counts = [None] * len(self.frames), list(map(len, self.sentences))
        if calibration:
            logits = calibration[0] + (support := self.support()) @ support.new_tensor(calibration[1:])
            confidences = logits.sigmoid().double().round(decimals=3).tolist()
        times = _times(starts, torch.repeat_interleave(torch.tensor(counts)), self.frames)
        words = map(Word, chain.from_iterable(self.sentences), *times, confidences, strict=True)
        return [tuple(islice(words, count)) for count in counts]

    def phonemes(self, starts: Sequence[float], names: Sequence[str]) -> list[tuple[Phoneme, ...]]:
        files: list[list[Phoneme]] = [[] for _ in starts]
        file, phoneme = self.sounds[:, :2].cpu().T
        times = _times(starts, file, self.sounds[:, 2:])
        for place, number, start, end in zip(file.tolist(), phoneme.tolist(), *times, strict=True):
            files[place].append(Phoneme(names[number], start, end))
        return list(map(tuple, files))


def _log_posteriors(scores: Tensor, spread: Tensor, phoneme_of_state: Tensor, phonemes: Tensor) -> Tensor:
    """[frames] of each frame's phoneme. It spoils `scores`."""
    odds = scores.sub_(scores.amax(1, keepdim=True)).mul_(SPREAD / spread[:, None]).clamp_(min=-30).exp_()
    by_phoneme = odds @ nn.functional.one_hot(phoneme_of_state).to(odds)
    return (by_phoneme.gather(1, phonemes[:, None])[:, 0] / by_phoneme.sum(1)).log()


def _reduce(values: Tensor, groups: Tensor, size: int, how: str) -> Tensor:
    return values.new_zeros(size).scatter_reduce(0, groups, values, how, include_self=False)


def _times(starts: Sequence[float], file: Tensor, frames: Tensor) -> list[list[float]]:
    """Two lists of seconds, for `frames` [stretches, 2] in the files `file` [stretches]."""
    seconds = torch.tensor(starts, dtype=torch.float64)[file] + frames.cpu().T.double() / FRAME_RATE
    return seconds.round(decimals=3).tolist()
