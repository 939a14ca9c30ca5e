"""The speaker's mouth in every frame."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from os import PathLike
from pathlib import Path

import torch
from torch import Tensor

from avsr.media import Frame, read_frames
from avsr.vision.contour import POINTS, find_contours
from avsr.vision.mouths import SURROUNDINGS, Framing, Mouths
from avsr.vision.normalisation import normalise
from avsr.vision.sampling import rotations
from avsr.vision.speaker import choose_speaker
from avsr.vision.trackers import CloseUpTracker, MouthTracker
from avsr.vision.windows import channels, cut_windows, shrink

CHUNK_FRAMES, CHUNK_PIXELS = 100, 100_000_000  # held in memory at once, at most


def cut_mouths(frames: Iterable[Frame], framing: Framing, mouth_only: bool) -> Mouths:
    """With `mouth_only`, the picture is a close-up of the mouth."""
    if framing.content == "window" and mouth_only:
        return Mouths.join([_whole_pictures(chunk, framing) for chunk in _chunks(frames)])
    if framing.content == "window":
        return _follow_speaker(frames, framing, MouthTracker(), colour=False)[0]
    windows, contours, _ = _find_lips(frames, mouth_only)
    return normalise(windows, contours, framing) if windows.visible.any() else Mouths.unseen(windows.times, framing[:2])


def trace_lips(path: str | PathLike[str], mouth_only: bool = False) -> Tensor:
    """[frames, points, 2] the outer lip contour as x and y in the picture's pixels, or NaN where no face is seen."""
    return locate_lips(read_frames(Path(path)), mouth_only)[0]


def locate_lips(frames: Iterable[Frame], mouth_only: bool) -> tuple[Tensor, Tensor]:
    """The contours as `trace_lips` gives them, and the mouth's poses [frames, 4] as `Face.mouth` does."""
    _, contours, poses = _find_lips(frames, mouth_only)
    steps = (poses[:, 2] * SURROUNDINGS.span / SURROUNDINGS.width)[:, None, None] * rotations(poses[:, 3])
    return poses[:, None, :2] + contours @ steps.mT, poses


def _find_lips(frames: Iterable[Frame], mouth_only: bool) -> tuple[Mouths, Tensor, Tensor]:
    """Colour windows, the contours in them, and the windows' poses."""
    tracker = CloseUpTracker() if mouth_only else MouthTracker()
    windows, poses = _follow_speaker(frames, SURROUNDINGS, tracker, colour=True)
    contours = torch.full((len(poses), POINTS, 2), torch.nan)
    if windows.visible.any():
        contours[windows.visible] = find_contours(windows.images[windows.visible])
    return windows, contours, poses


def _follow_speaker(
    frames: Iterable[Frame], framing: Framing, tracker: MouthTracker | CloseUpTracker, colour: bool
) -> tuple[Mouths, Tensor]:
    """Windows, and their poses [frames, 4]. Colour adds an axis of channels."""
    moments: list[float] = []
    cuts: dict[int, list[tuple[slice, Tensor, Tensor, Tensor]]] = {}
    for chunk in _chunks(frames):
        places = slice(len(moments), len(moments) + len(chunk))
        moments += [frame.time for frame in chunk]
        for number, track in tracker.track(chunk).items():
            pictures = (channels(frame) if colour else frame.grey()[None] for frame in chunk)
            images = cut_windows(pictures, track.poses, framing).round().byte().squeeze(1)
            pose, confidence = (torch.from_numpy(part).float() for part in track)
            cuts.setdefault(number, []).append((places, images, pose, confidence))

    times, shape = torch.tensor(moments, dtype=torch.float64), (3,) * colour + framing[:2]
    faces = [Mouths.unseen(times, shape) for _ in range(max(len(cuts), 1))]
    poses = torch.zeros(len(faces), len(times), 4)
    for face, pose, parts in zip(faces, poses, cuts.values(), strict=False):
        for places, *part in parts:
            face.images[places], pose[places], face.confidence[places] = part
    chosen = choose_speaker(faces)
    runs = [faces[face].select(run) for face, run in _runs(chosen)]
    return Mouths.join(runs), poses[chosen, torch.arange(len(times))]


def _runs(values: Tensor) -> Iterator[tuple[int, Tensor]]:
    """Each run of equal values, with its places."""
    distinct, counts = values.unique_consecutive(return_counts=True)
    return zip(distinct.tolist(), torch.arange(len(values)).split(counts.tolist()), strict=True)


def _whole_pictures(frames: list[Frame], framing: Framing) -> Mouths:
    images = shrink([frame.grey()[None] for frame in frames], framing[:2])[:, 0].round().byte()
    return Mouths(images, torch.tensor([frame.time for frame in frames], dtype=torch.float64), torch.ones(len(frames)))


def _chunks(frames: Iterable[Frame]) -> Iterator[list[Frame]]:
    for first in (frames := iter(frames)):
        size = min(CHUNK_FRAMES, CHUNK_PIXELS // (first.picture.width * first.picture.height))
        yield list(chain([first], islice(frames, size - 1)))
