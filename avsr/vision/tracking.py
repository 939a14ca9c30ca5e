"""Cutting a tracked mouth window out of each frame."""

from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torchvision.ops import roi_align

from avsr.corpus import Span
from avsr.media import Frame, read_frames
from avsr.vision.face import FaceFollower
from avsr.vision.kalman import smooth_track
from avsr.vision.mouths import Framing, Mouths

CHUNK_FRAMES = 100  # held in memory at once
LOOK_INTERVAL = 0.2  # seconds between looks for the face
LOOKS_AT_ONCE = 5
LOOK_SHORT_SIDE = 480
REMEMBERED_LOOKS = 50
AGILITY = 5.0  # see smooth_track
ROLL_AGILITY = 0.5  # a head rolls slowly, and five landmarks measure it poorly
TURNING_MARGIN = 8  # pixels around a window that is to be turned upright


def cut_mouths(path: Path, framing: Framing, mouth_only: bool, span: Span | None = None) -> Mouths:
    """The mouth in every frame of a file. With `mouth_only`, the whole picture is the mouth."""
    frames, tracker, chunks = read_frames(path, span), MouthTracker(), []
    while chunk := list(islice(frames, CHUNK_FRAMES)):
        greys = [frame.grey() for frame in chunk]
        if mouth_only:
            images = torch.stack([_cut(grey, np.array([0, 0, *grey.shape[::-1]]), framing[:2]) for grey in greys])
            confidence = np.ones(len(chunk))
        else:
            poses, confidence = tracker.track(chunk)
            images = _cut_tracked(greys, poses, framing)
        times = torch.tensor([frame.time for frame in chunk], dtype=torch.float64)
        chunks.append(Mouths(images.round().byte(), times, torch.from_numpy(confidence).float()))
    return Mouths.join(chunks)


class MouthTracker:
    """Looks for the face a few times a second; a Kalman smoother carries the window between sightings."""

    def __init__(self) -> None:
        self._follower = FaceFollower()
        self._sightings: list[np.ndarray] = []  # time, x, y, face size, roll

    def track(self, frames: list[Frame]) -> tuple[np.ndarray, np.ndarray]:
        """For the next frames: poses [frames, 4] as `Face.mouth` gives them, and confidences [frames]."""
        times = np.array([frame.time for frame in frames])
        _, due = np.unique((times - times[0] + 1e-6) // LOOK_INTERVAL, return_index=True)
        looks = np.union1d(due, [len(frames) - 1])
        self._sightings = self._sightings[-REMEMBERED_LOOKS:]
        seen = []
        for start in range(0, len(looks), LOOKS_AT_ONCE):
            seen += self._look([frames[index] for index in looks[start : start + LOOKS_AT_ONCE]])
        confidence = np.interp(times, times[looks], seen) * (np.interp(times, times[looks], np.sign(seen)) == 1)
        if not self._sightings:
            return np.zeros((len(frames), 4)), confidence

        sightings = np.array(self._sightings)
        moments, places, rolls = np.hsplit(sightings, [1, 4])
        track = np.hstack([smooth_track(moments[:, 0], *part) for part in ((places, AGILITY), (rolls, ROLL_AGILITY))])
        return np.stack([np.interp(times, moments[:, 0], coordinate) for coordinate in track.T], axis=1), confidence

    def _look(self, frames: list[Frame]) -> list[float]:
        pictures, scales = zip(*(frame.rgb(LOOK_SHORT_SIDE) for frame in frames), strict=True)
        faces = self._follower.locate(list(pictures))
        for frame, face, scale in zip(frames, faces, scales, strict=True):
            if face:
                self._sightings.append(np.array([frame.time, *face.mouth / (scale, scale, scale, 1)]))
        return [face.confidence if face else 0.0 for face in faces]


def _cut_tracked(greys: list[np.ndarray], poses: np.ndarray, framing: Framing) -> Tensor:
    height, width = (side + 2 * TURNING_MARGIN * framing.upright for side in framing[:2])
    reach = poses[:, 2:3] * framing.span / framing.width * (width, height) / 2
    windows = np.hstack([poses[:, :2] - reach, poses[:, :2] + reach])
    images = torch.stack([_cut(grey, window, (height, width)) for grey, window in zip(greys, windows, strict=True)])
    return _turn_upright(images, torch.from_numpy(poses[:, 3]).float(), framing) if framing.upright else images


def _turn_upright(images: Tensor, roll: Tensor, framing: Framing) -> Tensor:
    turn = torch.stack([roll.cos(), -roll.sin(), roll.sin(), roll.cos()], 1).view(-1, 2, 2)
    shrink = torch.tensor([framing.width, framing.height]) / torch.tensor([[images.shape[2]], [images.shape[1]]])
    grid = nn.functional.affine_grid(nn.functional.pad(turn * shrink, (0, 1)), [len(images), 1, *framing[:2]], False)
    return nn.functional.grid_sample(images[:, None], grid, padding_mode="border", align_corners=False)[:, 0]


def _cut(grey: np.ndarray, window: np.ndarray, shape: tuple[int, int]) -> Tensor:
    """Average a window down to `shape`, to a fraction of a pixel, so that a slow drift shows no steps."""
    left, top = np.clip(window[:2] - 1, 0, np.array(grey.shape[::-1]) - 1).astype(int)
    right, bottom = np.maximum(window[2:], (left, top)).astype(int) + 2
    patch = torch.from_numpy(grey[top:bottom, left:right].astype(np.float32))
    box = torch.tensor([[0, *window - (left, top, left, top)]], dtype=torch.float32)
    return roi_align(patch[None, None], box, shape, aligned=True)[0, 0]
