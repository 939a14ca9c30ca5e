"""Cutting windows out of pictures."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

from avsr.media import Frame
from avsr.vision.mouths import Framing
from avsr.vision.roi import roi_align
from avsr.vision.sampling import resample, rotations

TURNING_MARGIN = 8  # pixels around a window that is to be turned upright


def channels(frame: Frame) -> np.ndarray:
    return frame.rgb()[0].transpose(2, 0, 1)


def shrink(picture: np.ndarray, shape: tuple[int, int]) -> Tensor:
    return _cut(picture, np.array([0, 0, picture.shape[2], picture.shape[1]]), shape)


def cut_windows(pictures: Iterable[np.ndarray], poses: np.ndarray, framing: Framing) -> Tensor:
    """[frames, channels, height, width]. poses: [frames, 4] as `Face.mouth` gives them."""
    height, width = (side + 2 * TURNING_MARGIN * framing.upright for side in framing[:2])
    reach = poses[:, 2:3] * framing.span / framing.width * (width, height) / 2
    windows = np.hstack([poses[:, :2] - reach, poses[:, :2] + reach])
    images = torch.stack([_cut(*pair, (height, width)) for pair in zip(pictures, windows, strict=True)])
    if not framing.upright:
        return images
    turns = rotations(torch.from_numpy(poses[:, 3]).float())
    return resample(images, torch.zeros(1, 2), turns, framing[:2])


def _cut(picture: np.ndarray, window: np.ndarray, shape: tuple[int, int]) -> Tensor:
    """Average a window of [channels, height, width] down to `shape`, to a fraction of a pixel, so that a slow drift
    shows no steps. The picture's edges are repeated beyond it."""
    (left, top), (right, bottom) = np.floor(window[:2] - 1).astype(int), window[2:].astype(int) + 2
    if 0 <= top < bottom <= picture.shape[1] and 0 <= left < right <= picture.shape[2]:
        part = picture[:, top:bottom, left:right]
    else:
        part = picture.take(range(top, bottom), 1, mode="clip").take(range(left, right), 2, mode="clip")
    patch = torch.from_numpy(part.astype(np.float32, order="C"))
    box = torch.tensor([[0, *window - (left, top, left, top)]], dtype=torch.float32)
    return roi_align(patch[None], box, shape, aligned=True)[0]
