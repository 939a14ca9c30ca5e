"""Training utterances with their transcripts' graphs and their current alignment."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import torch
from torch import Tensor

from avsr.audio.sounds import Sounds
from avsr.hmm.mixtures import GaussianMixtures, MixtureStatistics
from avsr.hmm.tree import ALONE, SILENCE, Context, Tree
from avsr.language.compiler import compile_graph
from avsr.language.grammar import Grammar
from avsr.model.language import Language
from avsr.recording import Recording, sounds_of
from avsr.search import Graph, best_paths
from avsr.search.graph import offsets
from avsr.training.shelf import Shelved, Stored, loaded

UNALIGNED = -1
ACOUSTIC_SCALE = 0.1  # against the weight of a pause
Hearing = Callable[[Sequence[Recording]], Tensor]  # to audio features


class Inventory:
    """Numbers each state of each phoneme in each context that the transcripts allow.

    Graphs and alignments use these untied states, so they outlive a change of tree.
    sizes: each phoneme's number of states. contextual: whether a tree may tell its contexts apart.
    """

    def __init__(self, sizes: Sequence[int], contextual: bool) -> None:
        self.sizes, self.contextual, self.states = sizes, contextual, 0
        self.contexts: dict[Context, tuple[int, ...]] = {}

    def untied_states(self, context: Context) -> tuple[int, ...]:
        if context not in self.contexts:
            first, self.states = self.states, self.states + self.sizes[context.phoneme]
            self.contexts[context] = tuple(range(first, self.states))
        return self.contexts[context]

    def chain(self, phonemes: Iterable[int]) -> Tensor:
        """The states of the phonemes in turn, each as if between silences."""
        return torch.tensor([s for p in phonemes for s in self.untied_states(Context(SILENCE, p, SILENCE, ALONE))])

    def tying(self, tree: Tree) -> Tensor:
        """[untied states] the tied state of each."""
        return torch.tensor([state for context in self.contexts for state in tree.tied_states(context)])


@dataclass
class Batch:
    """Its recordings, features and graph are loaded anew each time that they are asked for."""

    stored: list[Stored]
    lengths: Tensor  # [utterances]
    shelved_features: Shelved[Tensor]
    shelved_graph: Shelved[Graph]
    alignment: Tensor  # [frames] untied states, or UNALIGNED; copies with other features share it
    noisy: bool = False  # then its clean copy does the aligning
    usable: Tensor | None = None  # [frames] bool, where some frames have no features, for want of a face

    @classmethod
    def prepare(cls, stored: list[Stored], hear: Hearing, language: Language, inventory: Inventory) -> Self:
        sentences, features = [recording.utterance.words for recording in stored], hear(loaded(stored))
        units = language.lexicon, language.phonemes, inventory.untied_states, inventory.contextual
        graph = Graph.join([compile_graph(Grammar.from_sentence(words), *units) for words in sentences])
        lengths = torch.tensor([recording.frames for recording in stored])
        guesses = [
            _first_guess(energy, words, language, inventory)
            for energy, words in zip(features[:, 0].cpu().split(lengths.tolist()), sentences, strict=True)
        ]
        shelf, device = stored[0].shelf, features.device
        return cls(stored, lengths, shelf.put(features), shelf.put(graph.to(device)), torch.cat(guesses).to(device))

    @property
    def recordings(self) -> list[Recording]:
        return loaded(self.stored)

    @property
    def features(self) -> Tensor:
        """[frames, features]."""
        return self.shelved_features.load()

    @property
    def graph(self) -> Graph:
        """One for each utterance, whose emissions are untied states."""
        return self.shelved_graph.load()

    def with_features(self, features: Tensor, **changes: Any) -> Self:
        return replace(self, shelved_features=self.shelved_features.shelf.put(features), **changes)

    @property
    def counted(self) -> Tensor:
        """[frames] bool: those to learn from."""
        aligned = self.alignment != UNALIGNED
        return aligned if self.usable is None else aligned & self.usable

    def add_to(self, statistics: MixtureStatistics, tying: Tensor) -> None:
        counted = self.counted
        statistics.accumulate(self.features[counted], tying[self.alignment[counted]])

    def align(self, mixtures: GaussianMixtures, tying: Tensor) -> Tensor:
        """Forced alignment: search each transcript's graph, scoring only the states in it.

        Returns the paths' nodes [frames].
        """
        features, graph = self.features, self.graph
        # A GPU is faster on all utterances at once, though they have more states between them than each alone.
        bounds = slice(None, None, len(self.lengths) if features.is_cuda else 1)
        nodes = pairwise(graph.first_node[bounds].tolist())
        used = [tying[graph.emission[first:last]].unique(return_inverse=True) for first, last in nodes]
        scores = features.new_zeros(len(features), max(len(states) for states, _ in used))
        for (states, _), (first, last) in zip(used, pairwise(offsets(self.lengths)[bounds].tolist()), strict=True):
            scores[first:last, : len(states)] = mixtures(features[first:last], states)
        if self.usable is not None:
            scores *= self.usable[:, None]
        tied = replace(graph, emission=torch.cat([columns for _, columns in used]).int())
        path = best_paths(tied, ACOUSTIC_SCALE * scores, self.lengths).node
        self.alignment.copy_(torch.where(path < 0, UNALIGNED, graph.emission[path]))
        return path


def hearing(front_end: Callable[[Sounds], Tensor], device: torch.device) -> Hearing:
    return lambda recordings: front_end(sounds_of(recordings, device))


def prepare_batches(
    groups: Iterable[list[Stored]],
    hear: Hearing,
    language: Language,
    inventory: Inventory,
) -> list[Batch]:
    """Less any recording with a word that the lexicon lacks."""
    known = ([r for r in group if language.can_say(r.utterance.words)] for group in groups)
    return [Batch.prepare(group, hear, language, inventory) for group in known if group]


def with_copies(batches: Iterable[Batch]) -> list[list[Batch]]:
    """Grouped by their recordings: a clean batch, and its copies in noise."""
    groups: dict[int, list[Batch]] = defaultdict(list)
    for batch in batches:
        groups[id(batch.stored)].append(batch)
    return list(groups.values())


def _first_guess(energy: Tensor, words: Sequence[str], language: Language, inventory: Inventory) -> Tensor:
    """Quiet frames are silence, and the transcript's states share the loud ones equally.

    Sharing all frames equally would let the phonemes absorb long silences, and they never recover.
    """

    def spread(phonemes: Sequence[int], frames: int) -> Tensor:
        states = inventory.chain(phonemes)
        return states[torch.arange(frames) * len(states) // max(frames, 1)]

    guess = spread([SILENCE], len(energy))
    if spoken := [phoneme for word in words for phoneme in language.first_way(word)]:
        loud = energy > torch.lerp(energy.quantile(0.05), energy.quantile(0.95), 0.3)
        guess[loud] = spread(spoken, int(loud.sum()))
    return guess
