"""The visual stream: mouths to evidence, and evidence to plausibilities."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from avsr.evidence import (
    Ballooning,
    Conjunction,
    Discounting,
    DiscriminantProjection,
    PairwiseHeads,
    RBFMap,
    StateHead,
    Voting,
)
from avsr.hmm.mixtures import GaussianMixtures
from avsr.recording import Recording, reel_of
from avsr.settings import EvidenceSettings
from avsr.vision.encoder import LipEncoder
from avsr.vision.features import MouthFeatures
from avsr.vision.lip_features import LipFeatures
from avsr.vision.reel import Reel

STACKED_COMPONENTS = 10  # stack fusion puts these in place of the last audio features, the second derivatives
VISUAL_STREAMS = ("votes", "states", "components", "face", "moving")
TEMPERING = 0.1  # Gaussian likelihoods are far sharper than votes, and would need other values of λv
VisualFeatures = MouthFeatures | LipEncoder | LipFeatures


class LipReader(nn.Module):
    """Foucher's kernel discriminants, which vote on phonemes."""

    def __init__(
        self,
        features: VisualFeatures,
        kernel: RBFMap,
        heads: PairwiseHeads,
        projection: DiscriminantProjection,
        trained: Tensor,
        phoneme_of_state: Tensor,
        settings: EvidenceSettings,
    ) -> None:
        """trained: [phonemes] bool, those that the heads tell apart. phoneme_of_state: [tied states]."""
        super().__init__()
        self.features, self.kernel, self.heads, self.projection = features, kernel, heads, projection
        self.voting = Voting(int(trained.sum()), soft=settings.votes == "soft")
        self.discounting = Discounting(settings.reliability)
        self.ballooning = Ballooning(trained, neutral=settings.untrained == "neutral")
        self.state_head = StateHead(len(kernel.landmarks), len(phoneme_of_state)) if settings.learned else None
        self.conjunction = Conjunction(phoneme_of_state) if settings.learned else None

    def forward(self, reel: Reel) -> dict[str, Tensor]:
        """The VISUAL_STREAMS, as `Scores` describes them."""
        with torch.no_grad():
            mapped, face = self.kernel(self.features(reel)), reel.face
            components = self.projection(mapped) * (face > 0)[:, None]
        streams = {"votes": self.voting(self.heads(mapped)), "components": components, "face": face}
        if self.state_head:
            streams["states"] = self.state_head(mapped)
            streams["moving"] = reel.moving()
        return streams

    def plausibility(self, streams: dict[str, Tensor], mass: nn.Module) -> Tensor:
        """[frames, phonemes], or with a state head [frames, tied states].

        A frame with no face is discounted to the vacuous mass, and leaves the audio alone.
        """
        plausibility = self.ballooning(mass(streams["votes"]).plausibility())
        if self.conjunction:
            plausibility = self.conjunction(plausibility, mass(streams["states"]).plausibility())
        return self.discounting(plausibility, (streams["face"] > 0).float()[:, None])

    def stacked(self, audio_features: Tensor, components: Tensor) -> Tensor:
        return torch.cat([audio_features[:, :-STACKED_COMPONENTS], components], dim=1)


class LipMixtures(nn.Module):
    """Potamianos's visual HMM: Gaussian mixtures for the audio model's states. It is used as a `LipReader` is."""

    def __init__(self, features: VisualFeatures, mixtures: GaussianMixtures) -> None:
        super().__init__()
        self.features, self.mixtures = features, mixtures

    def forward(self, reel: Reel) -> dict[str, Tensor]:
        features = self.features(reel)
        scores = TEMPERING * self.mixtures(features)
        likelihoods = scores.sub_(scores.amax(1, keepdim=True)).clamp_(min=-60).exp_()  # underflow is slow on a CPU
        return {"states": likelihoods, "components": features, "face": reel.face}

    def plausibility(self, streams: dict[str, Tensor], mass: nn.Module) -> Tensor:
        """[frames, tied states]."""
        return mass(streams["states"]).plausibility().where(streams["face"][:, None] > 0, 1)

    def stacked(self, audio_features: Tensor, components: Tensor) -> Tensor:
        """Early integration."""
        return torch.cat([audio_features, components], dim=1)


def reel_for(features: VisualFeatures, recordings: Sequence[Recording]) -> Reel:
    return reel_of(recordings, features.framing, next(features.buffers()).device)
