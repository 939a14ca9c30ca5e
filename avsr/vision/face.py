"""Finding and following faces with MTCNN."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import torch

from avsr.vision.windows import average_windows
lazy from avsr.vision.mtcnn import detect_face, stages  # a close-up needs none of it

SMALLEST_FACES = (1 / 3, 1 / 12)  # of the picture's short side; large faces are found, and hidden, first
FEWEST_PIXELS = 20  # across a face
THRESHOLDS, PYRAMID_STEP = (0.6, 0.7, 0.7), 0.709  # MTCNN's usual ones
MIN_CONFIDENCE = 0.8
MAX_FACES = 6  # followed at once
SEARCH_INTERVAL = 20  # pictures between searches for newcomers
SEARCHES_FOR_LOST = 5
STRAY = 0.06  # of a face's size
UNCHANGED = 4  # grey levels


@dataclass(frozen=True)
class Face:
    box: np.ndarray  # [4] left, top, right, bottom
    landmarks: np.ndarray  # [5, 2] x and y of both eyes, the nose and both corners of the mouth
    confidence: float = 1.0

    @property
    def mouth(self) -> np.ndarray:
        """[4]: x and y of the mouth's centre, the face's size (about the distance between the eyes) and its roll."""
        eyes, corners = self.landmarks[:2], self.landmarks[3:]
        across = np.linalg.norm(eyes[0] - eyes[1])
        down = np.linalg.norm(eyes.mean(0) - corners.mean(0))
        run, rise = eyes[1] - eyes[0] + corners[1] - corners[0]
        return np.append(corners.mean(0), [(across + down) / 2, np.arctan2(rise, run)])

    def covers(self, other: Face) -> bool:
        """Whether the other's nose is in its box."""
        return bool(((self.box[:2] <= other.landmarks[2]) & (other.landmarks[2] <= self.box[2:])).all())


Faces = dict[int, Face]  # by a number that stays with the face


class FaceFollower:
    """Runs all of MTCNN to find faces, then only its last stage, ten times cheaper, until one is lost."""

    def __init__(self) -> None:
        self._last: Faces = {}  # wherever each was last seen
        self._present: set[int] = set()
        self._since_search, self._since_loss = SEARCH_INTERVAL, SEARCHES_FOR_LOST
        self._empty: np.ndarray = np.empty(0)  # a thumbnail of the last picture that had no face

    @torch.inference_mode()
    def locate(self, pictures: list[np.ndarray]) -> list[Faces]:
        """The faces in each of a few RGB pictures that are close in time."""
        seen: list[Faces] = [{} for _ in pictures]
        for number in sorted(self._present):
            _extend(seen, number, _follow(pictures, self._last[number]))
        for place, faces in enumerate(seen):
            self._since_search += 1
            self._since_loss = 0 if self._present - faces.keys() else self._since_loss + 1
            if not faces or self._since_search >= SEARCH_INTERVAL or self._since_loss < SEARCHES_FOR_LOST:
                for face in self._search(pictures[place], faces.values()):
                    absent = (
                        number for number, last in self._last.items() if number not in faces and last.covers(face)
                    )
                    number = next(absent, len(self._last))
                    self._last[number] = face
                    _extend(seen[place:], number, [face, *_follow(pictures[place + 1 :], face)])
            self._last, self._present = self._last | faces, set(faces)
        return seen

    def _search(self, picture: np.ndarray, known: Collection[Face]) -> list[Face]:
        """A slide that had no face is not searched again."""
        self._since_search, thumbnail = 0, picture[::8, ::8].astype(np.int16)
        if thumbnail.shape == self._empty.shape and abs(thumbnail - self._empty).max() <= UNCHANGED:
            return []
        if not (found := _detect(picture, known)) and not known:
            self._empty = thumbnail
        return found


def _extend(seen: list[Faces], number: int, track: list[Face]) -> None:
    """Until it runs into a face that is followed already."""
    for faces, face in zip(seen, track, strict=False):
        if any(other.covers(face) for other in faces.values()):
            return
        faces[number] = face


def _detect(picture: np.ndarray, known: Collection[Face]) -> list[Face]:
    """The other faces, the largest first, measured as `_follow` will go on to measure them."""
    faces, rest = list(known), picture.transpose(2, 0, 1).copy()  # MTCNN shrinks whole planes twice as fast
    for share in SMALLEST_FACES if min(picture.shape[:2]) > FEWEST_PIXELS else ():
        for left, top, right, bottom in (face.box.clip(min=0).astype(int) for face in faces):
            rest[:, top:bottom, left:right] = 128
        smallest = max(FEWEST_PIXELS, share * min(picture.shape[:2]))
        found = detect_face(
            torch.from_numpy(rest).permute(1, 2, 0), smallest, *stages(), THRESHOLDS, PYRAMID_STEP, "cpu"
        )
        boxes, landmarks = (np.asarray(batch[0], np.float64) for batch in found)
        for box, points in sorted(zip(boxes, landmarks, strict=True), key=lambda pair: pair[0][0] - pair[0][2]):
            for face in _follow([picture], Face(box[:4], points)) if len(faces) < MAX_FACES else ():
                faces += [face] * (not any(other.covers(face) for other in faces))
    return faces[len(known) :]


def _follow(pictures: list[np.ndarray], last: Face) -> list[Face]:
    """The face near `last` in each picture, up to the first in which it is not there."""
    if not pictures:
        return []
    side = (last.box[2:] - last.box[:2]).max()
    corner = (last.box[:2] + last.box[2:] - side) / 2
    square = np.concatenate([corner, corner + side]).astype(np.float32)
    channels = (picture.transpose(2, 0, 1) for picture in pictures)
    crops = average_windows(channels, np.tile(square, (len(pictures), 1)), (48, 48), black_beyond=True)
    shifts, points, odds = (output.numpy() for output in stages()[-1]((crops - 127.5) / 128))
    boxes = square + side * shifts
    landmarks = corner + side * points.reshape(-1, 2, 5).swapaxes(1, 2)
    seen = np.logical_and.accumulate(odds[:, 1] > MIN_CONFIDENCE)
    faces = [Face(*face) for face in zip(boxes[seen], landmarks[seen], odds[seen, 1], strict=True)]
    # Landmarks lag behind a face that has moved in its crop, so look again from where it has got to.
    strayed = abs((boxes[:, :2] + boxes[:, 2:] - side) / 2 - corner).max(1) > STRAY * side
    for place in np.flatnonzero((strayed | ~seen)[1 : len(faces) + 1])[:1] + 1:
        return faces[:place] + _follow(pictures[place:], faces[min(place, len(faces) - 1)])
    return faces
