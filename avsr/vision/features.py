"""Mouth images to centred principal components at the audio's frame rate."""

from collections.abc import Sequence
from typing import Self

import torch
from torch import Tensor, nn

from avsr.vision.mouths import THUMBNAIL, Mouths
from avsr.vision.reel import Reel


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
        for mouths, centre in zip(files, centring._centres(means), strict=True):
            centred = (mouths.images[mouths.visible].flatten(1) - centre).double()
            scatter += centred.T @ centred
        variances, directions = (part.flip(-1) for part in torch.linalg.eigh(scatter))
        kept = int((variances.cumsum(0) < variance * variances.sum()).sum()) + 1
        return cls(directions[:, :kept].float(), centring.speaker_means, centring.speaker_radius)

    def forward(self, reel: Reel) -> Tensor:
        """[frames, dimensions]."""
        centred = reel.images.flatten(1) - self._centres(reel.looks.flatten(1))[reel.shown.spans.file]
        return reel.placing.blend(centred @ self.components) * reel.has_face[reel.wanted.spans.file, None]

    def _centres(self, means: Tensor) -> Tensor:
        """[files, pixels] to the same."""
        if not len(self.speaker_means):
            return means
        distances = torch.cdist(means, self.speaker_means, compute_mode="donot_use_mm_for_euclid_dist")
        distance, nearest = distances.min(1)
        return torch.where(distance[:, None] <= self.speaker_radius, self.speaker_means[nearest], means)
