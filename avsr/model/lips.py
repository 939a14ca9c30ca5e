"""The visual stream: mouths to votes, and votes to plausibilities."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from avsr.evidence import Ballooning, Discounting, DiscriminantProjection, PairwiseHeads, RBFMap, Voting
from avsr.recording import Recording
from avsr.settings import EvidenceSettings
from avsr.vision.features import MouthFeatures

STACKED_CEPSTRA = 20  # stack fusion puts visual components in place of the second derivatives
STACKED_COMPONENTS = 10


class Sight(NamedTuple):
    votes: Tensor  # [frames, trained phonemes]
    components: Tensor  # [frames, up to STACKED_COMPONENTS], zero where nothing is visible
    visible: Tensor  # [frames] bool

    def stacked_with(self, cepstra: Tensor) -> Tensor:
        return torch.cat([cepstra[:, :STACKED_CEPSTRA], self.components], dim=1)


class LipReader(nn.Module):
    def __init__(
        self,
        features: MouthFeatures,
        kernel: RBFMap,
        heads: PairwiseHeads,
        projection: DiscriminantProjection,
        trained: Tensor,
        settings: EvidenceSettings,
    ) -> None:
        """trained: [phonemes] bool, those that the heads tell apart."""
        super().__init__()
        self.features, self.kernel, self.heads, self.projection = features, kernel, heads, projection
        self.settings = settings
        self.voting = Voting(int(trained.sum()), soft=settings.votes == "soft")
        self.discounting = Discounting(settings.reliability)
        self.ballooning = Ballooning(trained, neutral=settings.untrained == "neutral")
        self.requires_grad_(False)  # all is estimated in closed form

    def forward(self, recordings: Sequence[Recording]) -> Sight:
        return self.look(*self.features([(recording.mouths, recording.times) for recording in recordings]))

    def look(self, features: Tensor, visible: Tensor) -> Sight:
        mapped = self.kernel(features)
        return Sight(self.voting(self.heads(mapped)), self.projection(mapped) * visible[:, None], visible)

    def plausibility(self, votes: Tensor, visible: Tensor, mass: nn.Module) -> Tensor:
        """[frames, phonemes]. A frame with no face is discounted to the vacuous mass, and leaves the audio alone."""
        return self.ballooning(self.discounting(mass(votes).plausibility(), visible[:, None].float()))
