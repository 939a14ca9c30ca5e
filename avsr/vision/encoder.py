"""The learned visual front end: close-ups of the mouth to features for the kernel heads."""

import torch
from torch import Tensor, nn

from avsr.encoder import FEATURES, FRAMES_PER_STEP, ChannelsLast, Encoder, convolution, dense, steps_of
from avsr.vision.mouths import CLOSE_UP
from avsr.vision.reel import Clock, Reel, changes

CONTRAST = 3.0  # the spread of grey levels that every file is brought to


class LipEncoder(nn.Module):
    """Takes the place of `MouthFeatures`."""

    framing = CLOSE_UP

    def __init__(self, features: int = FEATURES) -> None:
        super().__init__()
        layers = convolution(2, 24, 5, 2, 2), convolution(24, 48, 3, 2, 1), convolution(48, 64, 3, 2, 1)
        pixels = CLOSE_UP.height * CLOSE_UP.width // 4 ** len(layers)
        self.encoder = Encoder(nn.Sequential(ChannelsLast(), *layers, dense(64 * pixels)), features)

    def forward(self, reel: Reel) -> Tensor:
        """[frames, features]."""
        return self.encoder.encode(mouth_steps(reel), reel.wanted.spans)


def mouth_steps(reel: Reel) -> Tensor:
    """[steps, 2, height, width]: each step's image, and its change from the one before."""
    frames, steps = reel.wanted.spans, steps_of(reel.wanted.spans)
    moments = Clock(steps, reel.wanted.times[frames.first[steps.file] + FRAMES_PER_STEP * steps.place])
    images = moments.among(reel.shown).blend(_centred(reel))
    return torch.stack([images, changes(images, steps).mul_(2)], dim=1)


def _centred(reel: Reel) -> Tensor:
    """The images less their file's mean mouth, which holds most of what differs between faces and lights."""
    file, pixels = reel.shown.spans.file, reel.images[0].numel()
    power = reel.mean(reel.images.flatten(1).norm(dim=1).square() / pixels)
    spread = (power - reel.looks.mean((1, 2)).square()).clamp(min=0).sqrt()
    gains = (CONTRAST / (spread + 1))[file] * reel.visible
    return reel.looks.index_select(0, file).sub_(reel.images).mul_(-gains[:, None, None])
