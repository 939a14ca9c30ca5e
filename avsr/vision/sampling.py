"""Reading images between their pixels. A place is x and y in pixels from the image's centre."""

import torch
from torch import Tensor, nn


def sample(images: Tensor, places: Tensor) -> Tensor:
    """`images` [frames, channels, height, width] at `places` [frames, a, b, 2]."""
    grid = places * places.new_tensor([2 / images.shape[3], 2 / images.shape[2]])
    return nn.functional.grid_sample(images, grid, padding_mode="border", align_corners=False)


def pixel_grid(height: int, width: int, device: torch.device) -> Tensor:
    """[height, width, 2] each pixel's place."""
    x, y = (torch.arange(side, device=device) - (side - 1) / 2 for side in (width, height))
    return torch.stack(torch.meshgrid(x, y, indexing="xy"), 2)


def resample(images: Tensor, centres: Tensor, steps: Tensor, shape: tuple[int, int]) -> Tensor:
    """Windows of `shape` about `centres` [frames, 2]. `steps` [frames, 2, 2] takes a window's pixels to its image's."""
    offsets = pixel_grid(*shape, images.device).flatten(0, 1) @ steps.mT
    return sample(images, (centres[:, None] + offsets).unflatten(1, shape))


def rotations(angles: Tensor) -> Tensor:
    """[frames, 2, 2]."""
    return torch.stack([angles.cos(), -angles.sin(), angles.sin(), angles.cos()], 1).view(-1, 2, 2)
