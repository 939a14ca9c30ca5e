"""Finding and following a face with MTCNN."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from facenet_pytorch import MTCNN
from facenet_pytorch.models.utils.detect_face import detect_face
from torchvision.ops import roi_align

SMALLEST_FACES = (1 / 3, 1 / 12)  # of the picture's short side; the cheap search for a large face comes first
FEWEST_PIXELS = 20  # across a face
MIN_CONFIDENCE = 0.8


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


class FaceFollower:
    """Runs all of MTCNN to find a face, then only its last stage, ten times cheaper, until the face is lost."""

    def __init__(self) -> None:
        self._last: Face | None = None

    @torch.inference_mode()
    def locate(self, pictures: list[np.ndarray]) -> list[Face | None]:
        """The face in each of a few RGB pictures that are close in time."""
        faces: list[Face | None] = []
        while rest := pictures[len(faces) :]:
            followed = _follow(rest, self._last) if self._last else []
            faces += followed
            if len(followed) < len(rest):
                faces.append(_detect(rest[len(followed)]))
            self._last = faces[-1]
        return faces


@cache
def _mtcnn() -> MTCNN:
    return MTCNN().eval().to(memory_format=torch.channels_last)  # pooling is several times faster this way


def _detect(picture: np.ndarray) -> Face | None:
    """The largest face, measured as `_follow` will go on to measure it."""
    if min(picture.shape[:2]) <= FEWEST_PIXELS:
        return None
    net = _mtcnn()
    for share in SMALLEST_FACES:
        smallest = max(FEWEST_PIXELS, share * min(picture.shape[:2]))
        found = detect_face(picture, smallest, net.pnet, net.rnet, net.onet, net.thresholds, net.factor, "cpu")
        boxes, landmarks = (np.asarray(batch[0], np.float64) for batch in found)
        if len(boxes):
            largest = (boxes[:, 2:4] - boxes[:, :2]).prod(1).argmax()
            return next(iter(_follow([picture], Face(boxes[largest, :4], landmarks[largest]))), None)
    return None


def _follow(pictures: list[np.ndarray], last: Face) -> list[Face]:
    """The face near `last` in each picture, up to the first in which it is not there."""
    side = (last.box[2:] - last.box[:2]).max()
    corner = (last.box[:2] + last.box[2:] - side) / 2
    square = torch.tensor([[*corner, *corner + side]], dtype=torch.float32)
    images = [torch.from_numpy(np.ascontiguousarray(picture)).permute(2, 0, 1)[None] for picture in pictures]
    crops = torch.cat([roi_align(image.float(), [square], 48, aligned=True) for image in images])
    shifts, points, odds = (output.numpy() for output in _mtcnn().onet((crops - 127.5) / 128))
    boxes = square.numpy() + side * shifts
    landmarks = corner + side * points.reshape(-1, 2, 5).swapaxes(1, 2)
    seen = np.logical_and.accumulate(odds[:, 1] > MIN_CONFIDENCE)
    return [Face(*face) for face in zip(boxes[seen], landmarks[seen], odds[seen, 1], strict=True)]
