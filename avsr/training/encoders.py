"""The stage that trains the learned front ends to tell the tied states apart."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from avsr.encoder import FEATURES, Encoder
from avsr.evidence import ClassStatistics, DiscriminantProjection
from avsr.progress import progress
from avsr.settings import TrainSettings
from avsr.training.batch import UNALIGNED, Batch
from avsr.training.descent import Descent
from avsr.training.ranks import agree

SMOOTHING = 0.05
WEIGHT_DECAY = 0.1
KEPT_FEATURES = {"audio": 24, "video": 32}


class EncoderStage(Descent):
    """The encoders share their batches and nothing else. The classifiers serve only to train them."""

    name, title = "encoders", "Encoders"

    def __init__(self, encoders: dict[str, Encoder], states: int, settings: TrainSettings) -> None:
        super().__init__(settings.learning.batch_size, settings.learning.rate, WEIGHT_DECAY)
        self.networks = nn.ModuleDict(
            {stream: nn.Sequential(encoder, nn.Linear(FEATURES, states)) for stream, encoder in encoders.items()}
        )

    def loss(self, batch: dict[str, tuple[Tensor, Tensor]]) -> dict[str, Tensor]:
        return {stream: frame_loss(self.networks[stream](steps), labels) for stream, (steps, labels) in batch.items()}


def frame_loss(scores: Tensor, labels: Tensor, smoothing: float = SMOOTHING) -> Tensor:
    """The mean cross-entropy of scores [..., states] over the frames that have labels, of which there may be none."""
    total = nn.functional.cross_entropy(
        scores.flatten(0, -2), labels.flatten(), ignore_index=UNALIGNED, reduction="sum", label_smoothing=smoothing
    )
    return total / (labels != UNALIGNED).sum().clamp(min=1)


def keep_discriminants(
    encoder: Encoder, features: Callable[[Batch], Tensor], batches: Sequence[Batch], tying: Tensor, kept: int
) -> None:
    """Turn the encoder's features into their leading discriminants, which are uncorrelated within a state."""
    tying = tying.to(encoder.device)
    seen = torch.cat([tying[batch.alignment[batch.counted]].unique() for batch in batches]).unique()
    statistics = ClassStatistics(len(seen), FEATURES).to(encoder.device)
    for batch in progress(batches, "Discriminants", unit="batch"):
        counted = batch.counted
        statistics.accumulate(features(batch)[counted], torch.searchsorted(seen, tying[batch.alignment[counted]]))
    projection = DiscriminantProjection.fit(statistics, kept)
    agree(projection)
    encoder.absorb(projection.weight, projection.bias)
