"""Training utterances with their transcripts' graphs and their current alignment."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import torch
from torch import Tensor

from avsr.corpus import Utterance
from avsr.hmm.mixtures import GaussianMixtures, MixtureStatistics
from avsr.hmm.tree import ALONE, SILENCE, STATES_PER_PHONEME, Context, Tree
from avsr.language.compiler import compile_graph
from avsr.language.french import LINK
from avsr.language.grammar import Grammar
from avsr.model.language import Language
from avsr.recording import Recording
from avsr.search import Graph, best_paths
from avsr.search.graph import offsets
from avsr.vision.mouths import Mouths

UNALIGNED = -1
ACOUSTIC_SCALE = 0.1  # against the weight of a pause


class Inventory:
    """Numbers each state of each phoneme in each context that the transcripts allow.

    Graphs and alignments use these untied states, so they outlive a change of tree.
    """

    def __init__(self) -> None:
        self.contexts: dict[Context, int] = {}

    def untied_states(self, context: Context) -> tuple[int, ...]:
        first = self.contexts.setdefault(context, len(self.contexts)) * STATES_PER_PHONEME
        return tuple(range(first, first + STATES_PER_PHONEME))

    def tying(self, tree: Tree) -> Tensor:
        """[untied states] the tied state of each."""
        return torch.tensor([tree.tied_states(context) for context in self.contexts]).flatten()


@dataclass
class Batch:
    recordings: list[Recording]
    lengths: Tensor  # [utterances]
    features: Tensor  # [frames, features]
    graph: Graph  # one for each utterance, whose emissions are untied states
    alignment: Tensor  # [frames] untied states, or UNALIGNED; copies with other features share it
    noisy: bool = False  # then its clean copy does the aligning

    @classmethod
    def prepare(
        cls, recordings: Sequence[Recording], features: Tensor, language: Language, inventory: Inventory
    ) -> Self:
        utterances = [recording.utterance for recording in recordings]
        transcripts = (Grammar.from_sentence(utterance.words) for utterance in utterances)
        graphs = [compile_graph(t, language.lexicon, language.phonemes, inventory.untied_states) for t in transcripts]
        lengths = torch.tensor([len(recording.times) for recording in recordings])
        guesses = [
            _first_guess(energy, utterance.words, language, inventory)
            for energy, utterance in zip(features[:, 0].cpu().split(lengths.tolist()), utterances, strict=True)
        ]
        device = features.device
        return cls(list(recordings), lengths, features, Graph.join(graphs).to(device), torch.cat(guesses).to(device))

    @property
    def mouths(self) -> list[tuple[Mouths | None, Tensor]]:
        """With the times of the features."""
        return [(recording.mouths, recording.times) for recording in self.recordings]

    @property
    def unaligned(self) -> list[Utterance]:
        failed = self.alignment[offsets(self.lengths)[:-1]] == UNALIGNED
        return [recording.utterance for recording, lost in zip(self.recordings, failed.tolist(), strict=True) if lost]

    def add_to(self, statistics: MixtureStatistics, tying: Tensor) -> None:
        aligned = self.alignment != UNALIGNED
        statistics.accumulate(self.features[aligned], tying[self.alignment[aligned]])

    def align(self, mixtures: GaussianMixtures, tying: Tensor) -> None:
        """Forced alignment: search each transcript's graph, scoring only the states in it."""
        nodes = pairwise(self.graph.first_node.tolist())
        used = [tying[self.graph.emission[first:last]].unique(return_inverse=True) for first, last in nodes]
        scores = self.features.new_zeros(len(self.features), max(len(states) for states, _ in used))
        for (states, _), (first, last) in zip(used, pairwise(offsets(self.lengths).tolist()), strict=True):
            scores[first:last, : len(states)] = mixtures(self.features[first:last], states)
        graph = replace(self.graph, emission=torch.cat([columns for _, columns in used]).int())
        path = best_paths(graph, ACOUSTIC_SCALE * scores, self.lengths).node
        self.alignment.copy_(torch.where(path < 0, UNALIGNED, self.graph.emission[path]))


def prepare_batches(
    groups: Sequence[list[Recording]],
    front_end: Callable[[list[Tensor]], Tensor],
    language: Language,
    inventory: Inventory,
) -> list[Batch]:
    """Less any recording with a word that the lexicon lacks."""
    known = ([r for r in group if language.lexicon.keys() >= set(r.utterance.words)] for group in groups)
    return [Batch.prepare(g, front_end([r.samples for r in g]), language, inventory) for g in known if g]


def _first_guess(energy: Tensor, words: Sequence[str], language: Language, inventory: Inventory) -> Tensor:
    """Quiet frames are silence, and the transcript's states share the loud ones equally.

    Sharing all frames equally would let the phonemes absorb long silences, and they never recover.
    """

    def spread(phonemes: Sequence[int], frames: int) -> Tensor:
        contexts = [Context(SILENCE, phoneme, SILENCE, ALONE) for phoneme in phonemes]
        states = torch.tensor([inventory.untied_states(context) for context in contexts]).flatten()
        return states[torch.arange(frames) * len(states) // max(frames, 1)]

    guess = spread([SILENCE], len(energy))
    if spoken := [language.phonemes.index(p) for word in words for p in language.lexicon[word][0] if p != LINK]:
        loud = energy > torch.lerp(energy.quantile(0.05), energy.quantile(0.95), 0.3)
        guess[loud] = spread(spoken, int(loud.sum()))
    return guess
