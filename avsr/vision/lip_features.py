"""Potamianos's visual features (section 4.2), with both derivatives, at the audio's frame rate."""

from collections.abc import Iterable
from typing import Self

import torch
from torch import Tensor, nn

from avsr.derivatives import with_derivatives
from avsr.vision.mouths import LIPS, SILHOUETTE, Framing
from avsr.vision.reel import Reel
from avsr.vision.sampling import pixel_grid
from avsr.vision.transforms import equalise

DERIVATIVE_FRAMES = 9  # two frames of video or more


class LipFeatures(nn.Module):
    """Measures each image, and takes away the file's mean. It takes the place of `MouthFeatures`."""

    framing: Framing
    spread: Tensor  # of each feature in training, since a kernel weighs them all alike

    def __init__(self, measures: int) -> None:
        super().__init__()
        self.register_buffer("spread", torch.ones(3 * measures))

    def measure(self, images: Tensor) -> Tensor:
        """[frames, height, width] to [frames, measures]."""
        raise NotImplementedError

    def standardise(self, reels: Iterable[Reel]) -> Self:
        powers = [reel.wanted.spans.mean(self(reel).square())[reel.has_face] for reel in reels]
        self.spread *= torch.cat(powers).mean(0).sqrt() + 1e-6
        return self

    def forward(self, reel: Reel) -> Tensor:
        """[frames, 3 × measures]."""
        seen = reel.seen()
        static = seen.placing.blend(seen.shown.spans.centred(self.measure(seen.images)), reach=1)
        return with_derivatives(static, reel.wanted.spans, DERIVATIVE_FRAMES) / self.spread


class ShapeFeatures(LipFeatures):
    """The geometric features of the contour's inside."""

    framing = SILHOUETTE

    def __init__(self) -> None:
        super().__init__(4)

    def measure(self, images: Tensor) -> Tensor:
        """Height, width, and the absolute central moments m10 and m01 (equation 1), in pixels."""
        inside, places = images[..., None] / 255, pixel_grid(images.shape[1], images.shape[2], images.device)
        centres = (inside * places).sum((1, 2), keepdim=True) / inside.sum((1, 2), keepdim=True).clamp(min=1)
        moments = (inside * (places - centres).abs()).sum((1, 2))
        return torch.cat([inside.sum(1).amax(1), inside.sum(2).amax(1), moments], 1)


class TransformFeatures(LipFeatures):
    """Coefficients of the equalised window, halved in width. basis: [coefficients, height, height]."""

    framing = LIPS
    basis: Tensor

    def __init__(self, basis: Tensor) -> None:
        super().__init__(len(basis))
        self.register_buffer("basis", basis)

    def measure(self, images: Tensor) -> Tensor:
        return equalise(images).unflatten(2, (-1, 2)).mean(3).flatten(1) @ self.basis.flatten(1).T
