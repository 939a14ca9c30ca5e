"""Mouth images to centred principal components at the audio's frame rate."""

from collections.abc import Sequence
from typing import Self

import torch
from torch import Tensor, nn

from avsr.vision.mouths import THUMBNAIL, Mouths


class MouthFeatures(nn.Module):
    """Centres mouths on their speaker's mean and projects them onto principal components.

    A file comes with no speaker's name. It is taken to show the training speaker whose mean mouth is nearest to its
    own, if that is within `speaker_radius`. Any other file is centred on its own mean.

    components: [pixels, dimensions]. speaker_means: [speakers, pixels], perhaps none. speaker_radius: [].
    """

    framing = THUMBNAIL
    components: Tensor
    speaker_means: Tensor
    speaker_radius: Tensor

    def __init__(self, components: Tensor, speaker_means: Tensor, speaker_radius: Tensor) -> None:
        super().__init__()
        self.register_buffer("components", components)
        self.register_buffer("speaker_means", speaker_means)
        self.register_buffer("speaker_radius", speaker_radius)

    @classmethod
    def fit(cls, files: Sequence[Mouths], speakers: Sequence[str] | None, variance: float) -> Self:
        """Keep the share `variance` of the variance. With no `speakers`, every file is centred on its own mean."""
        means = torch.stack([mouths.mean for mouths in files])
        pixels = means.shape[1]
        centring = cls(torch.eye(pixels), means[:0], torch.tensor(0.0))
        if speakers is not None:
            numbers = {name: number for number, name in enumerate(dict.fromkeys(speakers))}
            owner = torch.tensor([numbers[name] for name in speakers])
            centring.speaker_means = torch.stack([means[owner == number].mean(0) for number in numbers.values()])
            centring.speaker_radius = (means - centring.speaker_means[owner]).norm(dim=1).quantile(0.98)

        scatter = torch.zeros(pixels, pixels, dtype=torch.float64)
        for mouths in files:
            centred = centring._centre(mouths)[mouths.visible].double()
            scatter += centred.T @ centred
        variances, directions = (part.flip(-1) for part in torch.linalg.eigh(scatter))
        kept = int((variances.cumsum(0) < variance * variances.sum()).sum()) + 1
        return cls(directions[:, :kept].float(), centring.speaker_means, centring.speaker_radius)

    def forward(self, files: Sequence[tuple[Mouths | None, Tensor]]) -> tuple[Tensor, Tensor]:
        """Each file's mouths at the times [frames] beside them: features [all frames, dimensions], and the
        tracker's confidence [all frames]."""
        features, confidence = zip(*(self._interpolate(mouths, times) for mouths, times in files), strict=True)
        return torch.cat(features), torch.cat(confidence).to(self.components.device)

    def _interpolate(self, mouths: Mouths | None, times: Tensor) -> tuple[Tensor, Tensor]:
        if mouths is None:
            return self.components.new_zeros(len(times), self.components.shape[1]), torch.zeros(len(times))
        return mouths.at(times, self._centre(mouths) @ self.components), mouths.confidence_at(times)

    def _centre(self, mouths: Mouths) -> Tensor:
        centre = mouths.mean.to(self.components)
        if len(self.speaker_means):
            distance, nearest = (self.speaker_means - centre).norm(dim=1).min(0)
            centre = torch.where(distance <= self.speaker_radius, self.speaker_means[nearest], centre)
        return mouths.images.flatten(1).to(centre) - centre
