"""The trained system: recordings to scores, and scores with weights to words."""

from collections.abc import Collection, Sequence
from functools import cached_property

import torch
from torch import Tensor, nn

from avsr.audio.mfcc import Cepstra
from avsr.audio.noise import contrast
from avsr.evidence import PlausibilityFusion
from avsr.hmm.mixtures import GaussianMixtures
from avsr.hmm.transitions import Transitions
from avsr.hmm.tree import Tree
from avsr.language.compiler import compile_graph
from avsr.language.grammar import Grammar
from avsr.language.lexicon import Lexicon
from avsr.model.lips import LipReader
from avsr.model.modes import MODES, Point
from avsr.model.scores import Scored, Scores
from avsr.recording import Recording
from avsr.search import Graph, best_paths
from avsr.settings import Mode, Record


class Language(Record):
    phonemes: tuple[str, ...]  # silence first
    lexicon: Lexicon
    grammar: Grammar


class Model(nn.Module):
    """`lips` and `stack` are None in an audio-only model. Both sets of mixtures share one tree, so one graph."""

    def __init__(
        self,
        language: Language,
        tree: Tree,
        transitions: Transitions,
        audio: GaussianMixtures,
        lips: LipReader | None = None,
        stack: GaussianMixtures | None = None,
    ) -> None:
        super().__init__()
        self.language, self.tree, self.words = language, tree, language.grammar.words
        self.transitions, self.audio, self.lips, self.stack = transitions, audio, lips, stack
        self.cepstra = Cepstra()
        self.fusion = PlausibilityFusion(torch.tensor(tree.phoneme_of_state()))

    @property
    def device(self) -> torch.device:
        return self.audio.means.device

    @property
    def modes(self) -> list[Mode]:
        return list(MODES) if self.lips else ["audio"]

    @cached_property
    def graph(self) -> Graph:
        language = self.language
        graph = compile_graph(language.grammar, language.lexicon, language.phonemes, self.tree.tied_states)
        return self.transitions(graph.to(self.device))

    @torch.inference_mode()
    def score(self, recordings: Sequence[Recording], modes: Collection[Mode]) -> Scores:
        """Whatever `modes` need, and the audio's scores in any case: they serve a file that shows no face."""
        cepstra = self.cepstra([recording.samples for recording in recordings])
        streams = {"audio": self.audio(cepstra)}
        if self.lips and self.stack and any(MODES[mode].sees for mode in modes):
            sight = self.lips(recordings)
            streams |= {"votes": sight.votes, "visible": sight.visible}
            if any(MODES[mode].stacked for mode in modes):
                streams["stack"] = self.stack(sight.stacked_with(cepstra))
        return Scores([_describe(recording) for recording in recordings], streams)

    @torch.inference_mode()
    def search(self, scores: Scores, point: Point) -> list[tuple[str, ...] | None]:
        """Each recording's words, or None if it is too short for any sentence."""
        paths = best_paths(self.graph, self._emissions(scores.streams, point), scores.lengths)
        return [
            tuple(self.words[word] for word in sentence) if found else None
            for sentence, found in zip(paths.sentences(), paths.score.isfinite().tolist(), strict=True)
        ]

    def _emissions(self, streams: dict[str, Tensor], point: Point) -> Tensor:
        makeup = MODES[point.mode]
        log_likelihood = streams["stack" if makeup.stacked else "audio"]
        if makeup.mass is None or self.lips is None:
            return point.lambda_a * log_likelihood
        plausibility = self.lips.plausibility(streams["votes"], streams["visible"], makeup.mass)
        return self.fusion(log_likelihood, plausibility, point.lambda_a, point.lambda_v)


def _describe(recording: Recording) -> Scored:
    return Scored(
        id=recording.utterance.id,
        path=recording.utterance.path,
        frames=len(recording.times),
        heard=recording.sound is not None,
        seen=recording.mouths is not None,
        contrast=contrast(recording.sound.samples) if recording.sound else 0.0,
        error=recording.error,
    )
