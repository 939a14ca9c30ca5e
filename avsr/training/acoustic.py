"""The stages that estimate the HMM/GMM from transcripts alone."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from avsr.hmm.mixtures import GaussianMixtures, MixtureStatistics, powers
from avsr.hmm.transitions import Transitions
from avsr.hmm.tree import STATES_PER_PHONEME, Tree
from avsr.hmm.tying import grow_tree
from avsr.settings import HmmSettings
from avsr.training.batch import UNALIGNED, Batch, Inventory
from avsr.training.stage import Stage

MONOPHONE_COMPONENTS = 4
GROWING_SHARE = 0.7  # of the passes; the rest let the last Gaussians settle
TRIPHONE_REALIGN_EVERY = 4
FRAMES_PER_STATE = 450
USUAL_STATES = 400, 2000
USUAL_COMPONENTS = 10


class MixtureStage(Stage):
    """Viterbi training. It starts from the batches' alignments with one Gaussian a state, and splits as it goes."""

    tying: Tensor

    def __init__(
        self, title: str, passes: int, start: GaussianMixtures, tying: Tensor, components: int, realign_every: int
    ) -> None:
        super().__init__(title, passes)
        self.mixtures, self.components, self.realign_every = start, components, realign_every
        self.register_buffer("tying", tying)

    def on_train_epoch_start(self) -> None:
        self.statistics = MixtureStatistics(self.mixtures)

    def training_step(self, batch: Batch) -> None:
        if self.current_epoch and self.current_epoch % self.realign_every == 0 and not batch.noisy:
            batch.align(self.mixtures, self.tying)
        batch.add_to(self.statistics, self.tying)

    def on_train_epoch_end(self) -> None:
        grown = min(1.0, (self.current_epoch + 1) / (GROWING_SHARE * self.passes))
        self.mixtures = self.statistics.reestimate(math.ceil(grown * self.components))


class TyingStage(Stage):
    sums: Tensor
    tree: Tree

    def __init__(self, inventory: Inventory, features: int, phonemes: int, tied_states: int) -> None:
        super().__init__("Tying states")
        self.contexts, self.phonemes, self.tied_states = list(inventory.contexts), phonemes, tied_states
        shape = (len(self.contexts), STATES_PER_PHONEME, 2 * features + 1)
        self.register_buffer("sums", torch.zeros(shape, dtype=torch.float64))

    def training_step(self, batch: Batch) -> None:
        aligned = batch.alignment != UNALIGNED
        self.sums.flatten(0, 1).index_add_(0, batch.alignment[aligned], powers(batch.features[aligned].double()))

    def on_train_epoch_end(self) -> None:
        self.tree = grow_tree(self.contexts, self.sums.cpu(), self.phonemes, self.tied_states)


def train_tree(batches: Sequence[Batch], inventory: Inventory, phonemes: int, settings: HmmSettings) -> Tree:
    """Align with monophones, then tie the triphones' states."""
    tree = Tree.monophones(phonemes)
    start, tying = _flat_start(batches, tree), inventory.tying(tree)
    MixtureStage("Monophones", settings.monophone_passes, start, tying, MONOPHONE_COMPONENTS, 1).run(batches)
    frames = sum(len(batch.features) for batch in batches)
    tied_states = settings.tied_states or int(np.clip(frames // FRAMES_PER_STATE, *USUAL_STATES))
    stage = TyingStage(inventory, batches[0].features.shape[1], phonemes, tied_states)
    stage.run(batches)
    return stage.tree


def train_mixtures(
    title: str, batches: Sequence[Batch], tying: Tensor, tree: Tree, settings: HmmSettings, realign: bool = True
) -> GaussianMixtures:
    passes, start = settings.triphone_passes, _flat_start(batches, tree)
    stage = MixtureStage(
        title,
        passes,
        start,
        tying,
        settings.components or USUAL_COMPONENTS,
        TRIPHONE_REALIGN_EVERY if realign else passes,
    )
    stage.run(batches)
    return stage.mixtures


def count_transitions(batches: Sequence[Batch], tying: Tensor, tree: Tree, scale: float) -> Transitions:
    untied = torch.cat([batch.alignment[batch.alignment != UNALIGNED] for batch in batches]).cpu()
    states = len(tree.phoneme_of_state())
    frames, visits = (tying[path].bincount(minlength=states) for path in (untied, untied.unique_consecutive()))
    return Transitions.estimate(frames, visits, scale)


def _flat_start(batches: Sequence[Batch], tree: Tree) -> GaussianMixtures:
    return GaussianMixtures.flat(len(tree.phoneme_of_state()), batches[0].features)
