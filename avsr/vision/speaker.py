"""Telling from the lips alone when a face speaks, and which of several does."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from avsr.vision.mouths import Mouths

GRID = (10, 16)  # pixels: few enough that a camera's noise averages out
REACH = 0.06  # seconds on each side, over which change is measured
STILL = 0.12  # the articulation of a mouth at rest
SWITCH = 0.1  # what a change of speaker costs: as much articulation as a word or two give


def articulation(mouths: Mouths) -> Tensor:
    """[frames] the change in the mouth's shape, as a share of its contrast: that which no shift or light explains."""
    images = mouths.images.float()
    images = nn.functional.adaptive_avg_pool2d(images.mean(1) if images.ndim == 4 else images, GRID)
    before, after = (mouths.at(mouths.times + lag, images) for lag in (-REACH, REACH))
    mean, change = (before + after) / 2, (after - before).flatten(1)[..., None]
    causes = torch.stack([torch.ones_like(mean), mean - mean.mean((1, 2), True), *torch.gradient(mean, dim=(1, 2))], 3)
    causes = causes.flatten(1, 2)
    rest = change - causes @ torch.linalg.solve(causes.mT @ causes + torch.eye(4), causes.mT @ change)
    seen = torch.minimum(*(mouths.confidence_at(mouths.times + lag) for lag in (-REACH, REACH))) > 0
    return rest.square().mean((1, 2)).sqrt() / (mean.std((1, 2)) + 2) * seen


def choose_speaker(faces: Sequence[Mouths]) -> Tensor:
    """[frames] which of `faces`, all at the same times, to follow.

    It is a Viterbi search for the most articulation, in which a change costs something if both faces are ever in
    the picture together. Faces that never are may be one person in two shots. Where nobody speaks, it takes the
    mouth that moves the most.
    """
    times, visible = faces[0].times, torch.stack([face.visible for face in faces]).double()
    if len(faces) == 1:
        return torch.zeros(len(times), dtype=torch.long)
    moves = torch.stack([articulation(face) for face in faces])
    gains = ((moves - STILL).clamp(min=0) + 1e-3 * moves + 1e-6 * visible) * times.diff(prepend=times[:1])
    costs = torch.where(visible @ visible.T > 0, SWITCH, SWITCH / 10).fill_diagonal_(0).numpy()
    totals, origins = np.zeros(len(faces)), []
    for gain in gains.T.numpy():
        origins.append((totals - costs).argmax(1))
        totals = (totals - costs).max(1) + gain
    chosen = [totals.argmax()]
    for origin in origins[:0:-1]:
        chosen.append(origin[chosen[-1]])
    return torch.tensor(chosen[::-1])
