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
from avsr.recording import Recording
from avsr.settings import EvidenceSettings
from avsr.vision.encoder import LipEncoder
from avsr.vision.features import MouthFeatures

STACKED_COMPONENTS = 10  # stack fusion puts these in place of the last audio features, the second derivatives
VISUAL_STREAMS = ("votes", "states", "components", "face", "moving")


class LipReader(nn.Module):
    def __init__(
        self,
        features: MouthFeatures | LipEncoder,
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

    def forward(self, recordings: Sequence[Recording]) -> dict[str, Tensor]:
        """The VISUAL_STREAMS, as `Scores` describes them."""
        with torch.no_grad():
            features, face = self.features([(recording.mouths, recording.times) for recording in recordings])
            mapped = self.kernel(features)
            components = self.projection(mapped) * (face > 0)[:, None]
        streams = {"votes": self.voting(self.heads(mapped)), "components": components, "face": face}
        if self.state_head:
            streams["states"] = self.state_head(mapped)
            streams["moving"] = torch.cat([_moving(recording) for recording in recordings]).to(face.device)
        return streams

    def plausibility(self, streams: dict[str, Tensor], mass: nn.Module) -> Tensor:
        """[frames, phonemes], or with a state head [frames, tied states].

        A frame with no face is discounted to the vacuous mass, and leaves the audio alone.
        """
        plausibility = self.ballooning(mass(streams["votes"]).plausibility())
        if self.conjunction:
            plausibility = self.conjunction(plausibility, mass(streams["states"]).plausibility())
        return self.discounting(plausibility, (streams["face"] > 0).float()[:, None])


def _moving(recording: Recording) -> Tensor:
    times = recording.times
    return recording.mouths.moving_at(times) if recording.mouths else torch.zeros(len(times), dtype=torch.bool)


def stacked(audio_features: Tensor, components: Tensor) -> Tensor:
    return torch.cat([audio_features[:, :-STACKED_COMPONENTS], components], dim=1)
