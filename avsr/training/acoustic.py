"""The stages that estimate the HMM/GMM from transcripts alone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from avsr.hmm.mixtures import GaussianMixtures, MixtureStatistics, powers
from avsr.hmm.transitions import Transitions
from avsr.hmm.tree import SILENCE, STATES_PER_PHONEME, Tree
from avsr.hmm.tying import grow_tree
from avsr.settings import HmmSettings
from avsr.spans import Spans
from avsr.training.batch import UNALIGNED, Batch, Inventory
from avsr.training.stage import Stage

MONOPHONE_COMPONENTS = 4
GROWING_SHARE = 0.7  # of the passes; the rest let the last Gaussians settle
REALIGN_EVERY = 4
RESTART_EVERY, OVERLAP = 4, 5  # passes, and frames
FRAMES_PER_STATE = 450
USUAL_STATES = 400, 2000
USUAL_COMPONENTS, MOST_COMPONENTS = 10, 16
STATES_PER_COMPONENT = 80


class MixtureStage(Stage):
    """Viterbi training. It starts from the batches' alignments with one Gaussian a state, and splits as it goes.

    components: [states] how many each may have in the end.
    """

    tying: Tensor

    def __init__(
        self, title: str, passes: int, start: GaussianMixtures, tying: Tensor, components: Tensor, realign_every: int
    ) -> None:
        super().__init__(title, passes)
        self.mixtures, self.components, self.realign_every = start, components, realign_every
        self.register_buffer("tying", tying)

    def on_train_epoch_start(self) -> None:
        self.statistics = MixtureStatistics(self.mixtures)

    def learn_from(self, batch: Batch) -> None:
        if self.current_epoch and self.current_epoch % self.realign_every == 0 and not batch.noisy:
            batch.align(self.mixtures, self.tying)
        self.gather(batch)

    def gather(self, batch: Batch) -> None:
        batch.add_to(self.statistics, self.tying)

    def gathered(self) -> list[Tensor]:
        return [self.statistics.sums]

    def estimate(self) -> None:
        grown = min(1.0, (self.current_epoch + 1) / (GROWING_SHARE * self.passes))
        self.mixtures = self.statistics.reestimate(self.components.clamp(max=math.ceil(grown * self.components.max())))


class WordStage(MixtureStage):
    """Finds whole words in the speech from their transcripts alone, with one Gaussian a state.

    A word that starts with a piece of its neighbour keeps it under Viterbi training. So every few passes each word
    starts again from a stretch that overlaps its neighbours', and the disputed frames go to the one that explains them.
    """

    def __init__(self, passes: int, start: GaussianMixtures, tying: Tensor, components: Tensor, size: int) -> None:
        silent = torch.arange(len(components)) == SILENCE
        super().__init__("Whole words", passes, start, tying, components.where(silent, 1), realign_every=1)
        self.size, self.restarts = size, range(RESTART_EVERY, passes - RESTART_EVERY + 1, RESTART_EVERY)

    def gather(self, batch: Batch) -> None:
        if self.current_epoch not in self.restarts:
            super().gather(batch)
            return
        states = self.tying[batch.alignment].where(batch.counted, UNALIGNED)  # silence's, then `size` for each word
        features = batch.features
        self.statistics.accumulate(features[states == SILENCE], states[states == SILENCE])

        files, place = Spans(batch.lengths, self.device), torch.where(states > SILENCE, (states - 1) % self.size, -1)
        first = ((place == 0) & (states != states.roll(1))).nonzero()[:, 0]
        last = ((place == self.size - 1) & (states != states.roll(-1))).nonzero()[:, 0]
        start, end = (first - OVERLAP).maximum(files.start[first]), (last + 1 + OVERLAP).minimum(files.end[first])
        stretches = Spans(end - start, self.device)
        word, frame = stretches.file, stretches.place
        evenly = states[first][word] + frame * self.size // stretches.lengths[word]
        self.statistics.accumulate(features[start[word] + frame], evenly)


class TyingStage(Stage):
    sums: Tensor
    tree: Tree

    def __init__(self, inventory: Inventory, features: int, phonemes: int, tied_states: int) -> None:
        super().__init__("Tying states")
        self.contexts, self.phonemes, self.tied_states = list(inventory.contexts), phonemes, tied_states
        shape = (len(self.contexts), STATES_PER_PHONEME, 2 * features + 1)
        self.register_buffer("sums", torch.zeros(shape, dtype=torch.float64))

    def learn_from(self, batch: Batch) -> None:
        aligned = batch.counted
        self.sums.flatten(0, 1).index_add_(0, batch.alignment[aligned], powers(batch.features[aligned].double()))

    def gathered(self) -> list[Tensor]:
        return [self.sums]

    def estimate(self) -> None:
        self.tree = grow_tree(self.contexts, self.sums.cpu(), self.phonemes, self.tied_states)


def new_inventory(phonemes: int, settings: HmmSettings) -> Inventory:
    if settings.units == "words":
        return Inventory([1] + [settings.word_states] * (phonemes - 1), contextual=False)
    return Inventory([STATES_PER_PHONEME] * phonemes, contextual=True)


def component_counts(tree: Tree, settings: HmmSettings, noisy: bool = False) -> Tensor:
    """[states]. Mixtures that serve both clean and `noisy` speech need more Gaussians, if the corpus can bear them."""
    silent = torch.tensor(tree.phoneme_of_state()) == SILENCE
    usual = min(max(len(silent) // STATES_PER_COMPONENT * noisy, USUAL_COMPONENTS), MOST_COMPONENTS)
    speech = settings.components or usual
    return torch.where(silent, settings.silence_components or speech, speech)


def train_tree(batches: Sequence[Batch], inventory: Inventory, settings: HmmSettings) -> Tree:
    """Align with no regard to context, then tie the triphones' states, if there are any."""
    tree, phonemes = Tree.untied(inventory.sizes), len(inventory.sizes)
    start, tying, components = _flat_start(batches, tree), inventory.tying(tree), component_counts(tree, settings)
    if not inventory.contextual:
        WordStage(settings.monophone_passes, start, tying, components, settings.word_states).run(batches)
        return tree
    components.fill_(MONOPHONE_COMPONENTS)
    MixtureStage("Monophones", settings.monophone_passes, start, tying, components, 1).run(batches)
    frames = sum(len(batch.alignment) for batch in batches)
    tied_states = settings.tied_states or int(np.clip(frames // FRAMES_PER_STATE, *USUAL_STATES))
    stage = TyingStage(inventory, batches[0].features.shape[1], phonemes, tied_states)
    stage.run(batches)
    return stage.tree


@dataclass(frozen=True)
class MixtureTrainer:
    """Trains any number of sets of Gaussians for one tree, each from the alignments that its batches come with."""

    tree: Tree
    tying: Tensor
    components: Tensor
    passes: int

    def __call__(self, title: str, batches: Sequence[Batch], realign: bool = True) -> GaussianMixtures:
        start, every = _flat_start(batches, self.tree), REALIGN_EVERY if realign else self.passes
        stage = MixtureStage(title, self.passes, start, self.tying, self.components, every)
        stage.run(batches)
        return stage.mixtures


def count_transitions(batches: Sequence[Batch], tying: Tensor, tree: Tree, scale: float) -> Transitions:
    untied = torch.cat([batch.alignment[batch.alignment != UNALIGNED] for batch in batches]).cpu()
    states = len(tree.phoneme_of_state())
    frames, visits = (tying[path].bincount(minlength=states) for path in (untied, untied.unique_consecutive()))
    return Transitions.estimate(frames, visits, scale)


def _flat_start(batches: Sequence[Batch], tree: Tree) -> GaussianMixtures:
    frames = (batch.features if batch.usable is None else batch.features[batch.usable] for batch in batches)
    return GaussianMixtures.flat(len(tree.phoneme_of_state()), next(filter(len, frames)))
