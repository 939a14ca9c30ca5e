"""Cutting a tracked mouth window out of each frame."""

from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torchvision.ops import roi_align

from avsr.media import Frame, read_frames
from avsr.vision.face import FaceFollower
from avsr.vision.kalman import smooth_track
from avsr.vision.mouths import MOUTH_SHAPE, Mouths

CHUNK_FRAMES = 100  # held in memory at once
LOOK_INTERVAL = 0.2  # seconds between looks for the face
LOOKS_AT_ONCE = 5
LOOK_SHORT_SIDE = 480
REMEMBERED_LOOKS = 50
AGILITY = 5.0  # see smooth_track
WINDOW_WIDTH = 1.2  # in face sizes


def cut_mouths(path: Path, mouth_only: bool) -> Mouths:
    """The mouth in every frame of a file. With `mouth_only`, the whole picture is the mouth."""
    frames, tracker, chunks = read_frames(path), MouthTracker(), []
    while chunk := list(islice(frames, CHUNK_FRAMES)):
        greys = [frame.grey() for frame in chunk]
        if mouth_only:
            windows, visible = np.array([[0, 0, *grey.shape[::-1]] for grey in greys]), np.ones(len(chunk), bool)
        else:
            windows, visible = tracker.track(chunk)
        images = torch.stack([_cut(grey, window) for grey, window in zip(greys, windows, strict=True)])
        times = torch.tensor([frame.time for frame in chunk], dtype=torch.float64)
        chunks.append(Mouths(images.round().byte(), times, torch.from_numpy(visible)))
    return Mouths.join(chunks)


class MouthTracker:
    """Looks for the face a few times a second; a Kalman smoother carries the window between sightings."""

    def __init__(self) -> None:
        self._follower = FaceFollower()
        self._sightings: list[np.ndarray] = []  # time, x, y, face size

    def track(self, frames: list[Frame]) -> tuple[np.ndarray, np.ndarray]:
        """For the next frames: windows [frames, 4] (left, top, right, bottom), and where a face was seen [frames]."""
        times = np.array([frame.time for frame in frames])
        _, due = np.unique((times - times[0] + 1e-6) // LOOK_INTERVAL, return_index=True)
        looks = np.union1d(due, [len(frames) - 1])
        self._sightings = self._sightings[-REMEMBERED_LOOKS:]
        seen = []
        for start in range(0, len(looks), LOOKS_AT_ONCE):
            seen += self._look([frames[index] for index in looks[start : start + LOOKS_AT_ONCE]])
        visible = np.interp(times, times[looks], seen) == 1
        if not self._sightings:
            return np.zeros((len(frames), 4)), visible

        sightings = np.array(self._sightings)
        track = smooth_track(sightings[:, 0], sightings[:, 1:], AGILITY)
        x, y, size = (np.interp(times, sightings[:, 0], coordinate) for coordinate in track.T)
        half_width = WINDOW_WIDTH * size / 2
        half_height = half_width * MOUTH_SHAPE[0] / MOUTH_SHAPE[1]
        return np.stack([x - half_width, y - half_height, x + half_width, y + half_height], axis=1), visible

    def _look(self, frames: list[Frame]) -> list[bool]:
        pictures, scales = zip(*(frame.rgb(LOOK_SHORT_SIDE) for frame in frames), strict=True)
        faces = self._follower.locate(list(pictures))
        for frame, face, scale in zip(frames, faces, scales, strict=True):
            if face:
                self._sightings.append(np.array([frame.time, *face.mouth / scale]))
        return [face is not None for face in faces]


def _cut(grey: np.ndarray, window: np.ndarray) -> torch.Tensor:
    """Average a window down to MOUTH_SHAPE, to a fraction of a pixel, so that a slow drift shows no steps."""
    left, top = np.clip(window[:2] - 1, 0, np.array(grey.shape[::-1]) - 1).astype(int)
    right, bottom = np.maximum(window[2:], (left, top)).astype(int) + 2
    patch = torch.from_numpy(grey[top:bottom, left:right].astype(np.float32))
    box = torch.tensor([[0, *window - (left, top, left, top)]], dtype=torch.float32)
    return roi_align(patch[None, None], box, MOUTH_SHAPE, aligned=True)[0, 0]
