"""The learned visual front end: close-ups of the mouth to features for the kernel heads."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from avsr.encoder import FEATURES, FRAMES_PER_STEP, ChannelsLast, Encoder, convolution, dense, step_count
from avsr.vision.mouths import CLOSE_UP, Mouths

CONTRAST = 3.0  # the spread of grey levels that every file is brought to


class LipEncoder(nn.Module):
    """Takes the place of `MouthFeatures`."""

    framing = CLOSE_UP

    def __init__(self, features: int = FEATURES) -> None:
        super().__init__()
        layers = convolution(2, 24, 5, 2, 2), convolution(24, 48, 3, 2, 1), convolution(48, 64, 3, 2, 1)
        pixels = CLOSE_UP.height * CLOSE_UP.width // 4 ** len(layers)
        self.encoder = Encoder(nn.Sequential(ChannelsLast(), *layers, dense(64 * pixels)), features)

    def forward(self, files: Sequence[tuple[Mouths | None, Tensor]]) -> tuple[Tensor, Tensor]:
        """Each file's mouths at the times [frames] beside them: features [all frames, features], and the tracker's
        confidence [all frames]."""
        device = self.encoder.device
        steps, confidences = [], []
        for mouths, times in files:
            if mouths is None:
                steps.append(torch.zeros(step_count(len(times)), 2, *CLOSE_UP[:2], device=device))
                confidences.append(torch.zeros(len(times)))
            else:
                steps.append(with_motion(mouths.at(times[::FRAMES_PER_STEP], centred(mouths, device))))
                confidences.append(mouths.confidence_at(times))
        return self.encoder.encode(steps, [len(times) for _, times in files]), torch.cat(confidences).to(device)


def centred(mouths: Mouths, device: torch.device | str = "cpu") -> Tensor:
    """[frames, height, width] less the file's mean mouth, which holds most of what differs between faces and lights."""
    images, visible = mouths.images.to(device).float(), mouths.visible.to(device)
    seen = images[visible]
    return (images - seen.mean(0)) * (CONTRAST / (seen.std() + 1) * visible[:, None, None])


def with_motion(images: Tensor) -> Tensor:
    """[steps, height, width] to [steps, 2, height, width]: each image, and its change from the one before."""
    return torch.stack([images, 2 * images.diff(dim=0, prepend=images[:1])], dim=1)
