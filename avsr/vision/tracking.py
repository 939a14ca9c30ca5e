"""Cutting a tracked mouth window out of each frame."""

from collections.abc import Iterable, Iterator
from itertools import islice
from os import PathLike
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torchvision.ops import roi_align

from avsr.corpus import Span
from avsr.media import Frame, read_frames
from avsr.vision.contour import POINTS, USUAL_WIDTH, find_contours
from avsr.vision.face import FaceFollower
from avsr.vision.kalman import smooth_track
from avsr.vision.lipness import find_mouth
from avsr.vision.mouths import Framing, Mouths
from avsr.vision.normalisation import normalise
from avsr.vision.sampling import resample, rotations

CHUNK_FRAMES = 100  # held in memory at once
LOOK_INTERVAL = 0.2  # seconds between looks for the face
LOOKS_AT_ONCE = 5
LOOK_SHORT_SIDE = 480
REMEMBERED_LOOKS = 50
AGILITY = 5.0  # see smooth_track
ROLL_AGILITY = 0.5  # a head rolls slowly, and five landmarks measure it poorly
TURNING_MARGIN = 8  # pixels around a window that is to be turned upright
SURROUNDINGS = Framing(52, 64, 1.25, upright=True)  # in which the contour is sought
CLOSE_UP_PIXELS = 1400  # at which a close-up is searched


def cut_mouths(path: Path, framing: Framing, mouth_only: bool, span: Span | None = None) -> Mouths:
    """The mouth in every frame of a file. With `mouth_only`, the picture is a close-up of the mouth."""
    frames = read_frames(path, span, framing.fields)
    if framing.content == "window":
        return _cut_windows(frames, framing, None if mouth_only else MouthTracker(), colour=False)[0]
    windows, contours, _ = _find_lips(frames, mouth_only)
    return normalise(windows, contours, framing) if windows.visible.any() else Mouths.join([])


def trace_lips(path: str | PathLike[str], mouth_only: bool = False) -> Tensor:
    """[frames, points, 2] the outer lip contour as x and y in the picture's pixels, or NaN where no face is seen."""
    _, contours, poses = _find_lips(read_frames(Path(path)), mouth_only)
    steps = (poses[:, 2] * SURROUNDINGS.span / SURROUNDINGS.width)[:, None, None] * rotations(poses[:, 3])
    return poses[:, None, :2] + contours @ steps.mT


def _find_lips(frames: Iterator[Frame], mouth_only: bool) -> tuple[Mouths, Tensor, Tensor]:
    """Colour windows, the contours in them, and the windows' poses."""
    windows, poses = _cut_windows(frames, SURROUNDINGS, CloseUpTracker() if mouth_only else MouthTracker(), colour=True)
    contours = torch.full((len(poses), POINTS, 2), torch.nan)
    if windows.visible.any():
        contours[windows.visible] = find_contours(windows.images[windows.visible])
    return windows, contours, poses


def _cut_windows(
    frames: Iterator[Frame], framing: Framing, tracker: "MouthTracker | CloseUpTracker | None", colour: bool
) -> tuple[Mouths, Tensor]:
    """With their poses [frames, 4]. With no tracker, a window is the whole picture. Colour adds an axis of channels."""
    chunks, tracks = [], [np.empty((0, 4))]
    while chunk := list(islice(frames, CHUNK_FRAMES)):
        pictures = (_channels(frame) if colour else frame.grey()[None] for frame in chunk)
        if tracker:
            poses, confidence = tracker.track(chunk)
            images = _cut_tracked(pictures, poses, framing)
            tracks.append(poses)
        else:
            images, confidence = torch.stack([_shrink(p, framing[:2]) for p in pictures]), np.ones(len(chunk))
        times = torch.tensor([frame.time for frame in chunk], dtype=torch.float64)
        chunks.append(Mouths(images.round().byte().squeeze(1), times, torch.from_numpy(confidence).float()))
    return Mouths.join(chunks), torch.from_numpy(np.concatenate(tracks)).float()


class CloseUpTracker:
    """Follows the lips themselves, where there is no face around them."""

    def __init__(self) -> None:
        self._size = 0.0  # kept from the first frames, so that the windows have one scale

    def track(self, frames: list[Frame]) -> tuple[np.ndarray, np.ndarray]:
        """As `MouthTracker.track`."""
        times, looks = _looks(frames)
        whole = np.array(frames[0].grey().shape)
        scale = np.sqrt(whole.prod() / CLOSE_UP_PIXELS)
        height, width = (whole / scale).round().clip(min=4).astype(int)
        centres, mouth = find_mouth(torch.stack([_shrink(_channels(frames[look]), (height, width)) for look in looks]))
        track = smooth_track(times[looks], (centres.double().numpy() / (width, height) + 0.5) * whole[::-1], AGILITY)
        self._size = self._size or mouth * scale / USUAL_WIDTH * SURROUNDINGS.width / SURROUNDINGS.span
        x, y = (np.interp(times, times[looks], coordinate) for coordinate in track.T)
        return np.stack([x, y, 0 * x + self._size, 0 * x], axis=1), np.ones(len(frames))


class MouthTracker:
    """Looks for the face a few times a second; a Kalman smoother carries the window between sightings."""

    def __init__(self) -> None:
        self._follower = FaceFollower()
        self._sightings: list[np.ndarray] = []  # time, x, y, face size, roll

    def track(self, frames: list[Frame]) -> tuple[np.ndarray, np.ndarray]:
        """For the next frames: poses [frames, 4] as `Face.mouth` gives them, and confidences [frames]."""
        times, looks = _looks(frames)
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


def _looks(frames: list[Frame]) -> tuple[np.ndarray, np.ndarray]:
    """The frames' times, and the places of those to look at."""
    times = np.array([frame.time for frame in frames])
    _, due = np.unique((times - times[0] + 1e-6) // LOOK_INTERVAL, return_index=True)
    return times, np.union1d(due, [len(frames) - 1])


def _channels(frame: Frame) -> np.ndarray:
    return frame.rgb()[0].transpose(2, 0, 1)


def _shrink(picture: np.ndarray, shape: tuple[int, int]) -> Tensor:
    return _cut(picture, np.array([0, 0, picture.shape[2], picture.shape[1]]), shape)


def _cut_tracked(pictures: Iterable[np.ndarray], poses: np.ndarray, framing: Framing) -> Tensor:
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
