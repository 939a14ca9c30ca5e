"""Histogram equalisation, and the wavelet and cosine transforms of a small square image."""

import math

import torch
from torch import Tensor
from torchaudio.functional import create_dct

TRIANGLE = 5  # the coefficients with row + column below this are kept: 15
_ROOT = math.sqrt(3)
DAUBECHIES = torch.tensor([1 + _ROOT, 3 + _ROOT, 3 - _ROOT, 1 - _ROOT]) / math.sqrt(32)


def equalise(images: Tensor) -> Tensor:
    """[frames, height, width] grey levels to their ranks in their images, from 0 to 1. Equal levels share one."""
    levels = images.flatten(1).float().round().clamp(0, 255).long()
    counts = torch.zeros(len(images), 256, device=images.device).scatter_add_(
        1, levels, torch.ones_like(levels).float()
    )
    return ((counts.cumsum(1) - counts / 2) / levels.shape[1]).gather(1, levels).view_as(images)


def wavelet_matrix(size: int) -> Tensor:
    """[coefficients, samples], coarse to fine: four-tap Daubechies, with periodic edges, down to two smooth values."""
    if size == 2:
        return torch.eye(2)
    taps = (torch.arange(-1, size - 1, 2)[:, None] + torch.arange(4)) % size
    filters = DAUBECHIES, DAUBECHIES.flip(0) * torch.tensor([1, -1, 1, -1])
    smooth, detail = (torch.zeros(size // 2, size).scatter(1, taps, f.expand_as(taps)) for f in filters)
    return torch.cat([wavelet_matrix(size // 2) @ smooth, detail])


def cosine_matrix(size: int) -> Tensor:
    return create_dct(size, size, "ortho").T


def triangle_basis(transform: Tensor) -> Tensor:
    """[coefficients, height, width] of the upper left triangle of `transform` along both axes, row by row."""
    return torch.stack([transform[i].outer(transform[j]) for i in range(TRIANGLE) for j in range(TRIANGLE - i)])
