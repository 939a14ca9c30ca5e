"""Varying and spoiling mouths at random, to train on. No frame is ever frozen or delayed."""

from dataclasses import replace

import numpy as np
import torch
from torchvision.transforms import v2

from avsr.vision.mouths import Mouths

# A file's frames pass as the channels of one image, so that they are all changed alike.
_MIRROR = v2.RandomHorizontalFlip()
_BLUR = v2.GaussianBlur(9, sigma=(0.5, 3.5))


def jiggle(mouths: Mouths, strength: float = 1.0) -> Mouths:
    """As if framed a little differently, or with a `strength` of 4, badly."""
    images = mouths.images.float()
    grey, shift, zoom = images.mean(), (0.05 * strength, 0.075 * strength), (1 - 0.1 * strength, 1 + 0.1 * strength)
    reframe = v2.RandomAffine(6 * strength, shift, zoom, interpolation=v2.InterpolationMode.BILINEAR)
    return replace(mouths, images=reframe(_MIRROR(images - grey)) + grey)


def blur(mouths: Mouths) -> Mouths:
    return replace(mouths, images=_BLUR(mouths.images.float()))


def splice(mouths: Mouths, other: Mouths, chance: np.random.Generator) -> Mouths:
    """For a stretch, the mouth moves as it does somewhere in another file."""
    start, end = sorted(chance.integers(len(mouths.images) + 1, size=2))
    frames = (int(chance.integers(len(other.images))) + torch.arange(end - start)) % len(other.images)
    images, theirs = mouths.images.float().clone(), other.images.float()
    images[start:end] = theirs[frames] - theirs.mean(0) + images.mean(0)
    return replace(mouths, images=images)


def cover(mouths: Mouths, area: tuple[float, float], chance: np.random.Generator) -> Mouths:
    """Hide a share of the picture within `area`, for the whole file or a stretch of it. The tracker grows less sure."""
    images, confidence = mouths.images.float().clone(), mouths.confidence.clone()
    height, width = (min(side, round(side * chance.uniform(*area) ** 0.5)) for side in images.shape[1:])
    top, left = chance.integers(np.array(images.shape[1:]) - (height, width) + 1)
    stretch = slice(*sorted(chance.integers(len(images) + 1, size=2))) if chance.random() < 0.5 else slice(None)
    patch = images[stretch, top : top + height, left : left + width]
    patch.copy_(chance.uniform(0, 255) + chance.uniform(0, 3) * torch.randn_like(patch))
    confidence[stretch] *= 1 - chance.uniform(0, 0.4) ** 2 * area[0]
    return replace(mouths, images=images, confidence=confidence)
