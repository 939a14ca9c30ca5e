"""Cutting windows out of pictures."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import Tensor

from avsr.media import Frame
from avsr.vision.mouths import Framing
from avsr.vision.sampling import resample, rotations

TURNING_MARGIN = 8  # pixels around a window that is to be turned upright


def channels(frame: Frame) -> np.ndarray:
    return frame.rgb()[0].transpose(2, 0, 1)


def shrink(pictures: Sequence[np.ndarray], shape: tuple[int, int]) -> Tensor:
    wholes = np.array([[0.0, 0.0, picture.shape[2], picture.shape[1]] for picture in pictures])
    return average_windows(pictures, wholes, shape)


def cut_windows(pictures: Iterable[np.ndarray], poses: np.ndarray, framing: Framing) -> Tensor:
    """[frames, channels, height, width]. poses: [frames, 4] as `Face.mouth` gives them."""
    height, width = (side + 2 * TURNING_MARGIN * framing.upright for side in framing[:2])
    reach = poses[:, 2:3] * framing.span / framing.width * (width, height) / 2
    windows = np.hstack([poses[:, :2] - reach, poses[:, :2] + reach])
    images = average_windows(pictures, windows, (height, width))
    if not framing.upright:
        return images
    turns = rotations(torch.from_numpy(poses[:, 3]).float())
    return resample(images, torch.zeros(1, 2), turns, framing[:2])


def average_windows(
    pictures: Iterable[np.ndarray], windows: np.ndarray, shape: tuple[int, int], black_beyond: bool = False
) -> Tensor:
    """[frames, channels, *shape] from pictures [channels, height, width]. windows: [frames, 4] their edges.

    This is RoIAlign, which keeps fractions of a pixel, so that a slow drift shows no steps. It is done one axis at a
    time, which is several times as fast. A picture's edges are repeated beyond it, unless it is to be black there.
    """
    corners = np.floor(windows[:, :2] - 1).astype(int)
    width, height = (windows[:, 2:].astype(int) + 2 - corners).max(0)
    edges = torch.from_numpy(windows - np.tile(corners, 2))
    down, across = _averages(edges[:, 1::2], height, shape[0]), _averages(edges[:, ::2], width, shape[1])
    patches = (_patch(*pair, width, height, black_beyond) for pair in zip(pictures, corners, strict=True))
    return torch.stack(list(map(torch.matmul, down, patches, strict=True))) @ across[:, None].mT


def _averages(edges: Tensor, pixels: int, cells: int) -> Tensor:
    """[frames, cells, pixels] weights: each cell is the mean of evenly spaced samples, at least one to a pixel."""
    start, size = edges[:, :1, None] - 0.5, edges.diff()[:, None] / cells
    counts = size.ceil()
    steps = torch.arange(int(counts.max()))
    places = (start + size * (torch.arange(cells)[:, None] + (steps + 0.5) / counts)).minimum(edges[:, 1:, None] - 0.5)
    shares, before, beyond = (steps < counts) / counts, places.long(), places.frac()
    weights = torch.zeros(len(edges), cells, pixels).scatter_add_(2, before, (shares * (1 - beyond)).float())
    return weights.scatter_add_(2, before + 1, (shares * beyond).float())


def _patch(picture: np.ndarray, corner: np.ndarray, width: int, height: int, black_beyond: bool) -> Tensor:
    left, top = corner
    right, bottom = left + width, top + height
    if top >= 0 and bottom <= picture.shape[1] and left >= 0 and right <= picture.shape[2]:
        part = picture[:, top:bottom, left:right]
    else:
        part = picture.take(range(top, bottom), 1, mode="clip").take(range(left, right), 2, mode="clip")
        if black_beyond:
            part[:, : max(-top, 0)] = part[:, max(picture.shape[1] - top, 0) :] = 0
            part[..., : max(-left, 0)] = part[..., max(picture.shape[2] - left, 0) :] = 0
    return torch.from_numpy(part.astype(np.float32, order="C"))
