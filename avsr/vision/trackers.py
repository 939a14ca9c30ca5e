"""Where each mouth is in every frame."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from avsr.media import Frame
from avsr.vision.contour import USUAL_WIDTH
from avsr.vision.face import FaceFollower
from avsr.vision.kalman import smooth_track
from avsr.vision.lipness import find_mouth
from avsr.vision.mouths import SURROUNDINGS
from avsr.vision.windows import channels, shrink

LOOK_INTERVAL = 0.2  # seconds between looks for the face
LOOKS_AT_ONCE = 5
LOOK_SHORT_SIDE = 480
REMEMBERED_LOOKS = 50
AGILITY = 5.0  # see smooth_track
ROLL_AGILITY = 0.5  # a head rolls slowly, and five landmarks measure it poorly
CLOSE_UP_PIXELS = 1400  # at which a close-up is searched


class Track(NamedTuple):
    poses: np.ndarray  # [frames, 4] as `Face.mouth` gives them
    confidence: np.ndarray  # [frames], zero where the face is not seen


class MouthTracker:
    """Looks for faces a few times a second; a Kalman smoother carries each window between sightings."""

    def __init__(self) -> None:
        self._follower = FaceFollower()
        self._sightings: dict[int, list[np.ndarray]] = defaultdict(list)  # time, x, y, face size, roll

    def track(self, frames: list[Frame]) -> dict[int, Track]:
        """For the next frames, each face that is in them, by a number that stays with it."""
        times, looks = _looks(frames)
        for sightings in self._sightings.values():
            del sightings[:-REMEMBERED_LOOKS]
        seen = []
        for start in range(0, len(looks), LOOKS_AT_ONCE):
            seen += self._look([frames[index] for index in looks[start : start + LOOKS_AT_ONCE]])
        tracks = {}
        for number in sorted(set().union(*seen)):
            sure = [faces.get(number, 0.0) for faces in seen]
            confidence = np.interp(times, times[looks], sure) * (np.interp(times, times[looks], np.sign(sure)) == 1)
            tracks[number] = Track(_poses(np.array(self._sightings[number]), times), confidence)
        return tracks

    def _look(self, frames: list[Frame]) -> list[dict[int, float]]:
        """The confidence in each face of each frame."""
        pictures, scales = zip(*(frame.rgb(LOOK_SHORT_SIDE) for frame in frames), strict=True)
        seen = self._follower.locate(list(pictures))
        for frame, faces, scale in zip(frames, seen, scales, strict=True):
            for number, face in faces.items():
                self._sightings[number].append(np.array([frame.time, *face.mouth / (scale, scale, scale, 1)]))
        return [{number: face.confidence for number, face in faces.items()} for faces in seen]


class CloseUpTracker:
    """Follows the lips themselves, where there is no face around them."""

    def __init__(self) -> None:
        self._size = 0.0  # kept from the first frames, so that the windows have one scale

    def track(self, frames: list[Frame]) -> dict[int, Track]:
        """As `MouthTracker.track`."""
        times, looks = _looks(frames)
        whole = np.array(frames[0].grey().shape)
        scale = np.sqrt(whole.prod() / CLOSE_UP_PIXELS)
        height, width = (whole / scale).round().clip(min=4).astype(int)
        centres, mouth = find_mouth(shrink([channels(frames[look]) for look in looks], (height, width)))
        track = smooth_track(times[looks], (centres.double().numpy() / (width, height) + 0.5) * whole[::-1], AGILITY)
        self._size = self._size or mouth * scale / USUAL_WIDTH * SURROUNDINGS.width / SURROUNDINGS.span
        x, y = (np.interp(times, times[looks], coordinate) for coordinate in track.T)
        return {0: Track(np.stack([x, y, 0 * x + self._size, 0 * x], axis=1), np.ones(len(frames)))}


def _poses(sightings: np.ndarray, times: np.ndarray) -> np.ndarray:
    moments, places, rolls = np.hsplit(sightings, [1, 4])
    track = np.hstack([smooth_track(moments[:, 0], *part) for part in ((places, AGILITY), (rolls, ROLL_AGILITY))])
    return np.stack([np.interp(times, moments[:, 0], coordinate) for coordinate in track.T], axis=1)


def _looks(frames: list[Frame]) -> tuple[np.ndarray, np.ndarray]:
    """The frames' times, and the places of those to look at."""
    times = np.array([frame.time for frame in frames])
    _, due = np.unique((times - times[0] + 1e-6) // LOOK_INTERVAL, return_index=True)
    return times, np.union1d(due, [len(frames) - 1])
