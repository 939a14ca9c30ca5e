"""A file's mouth images, and the ways to frame them."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from avsr.settings import FramingSettings
from avsr.spans import weighted_sums

MAX_GAP = 0.25  # seconds from the nearest video frame, beyond which there is nothing to see


class Framing(NamedTuple):
    """How a mouth is cut out of its face."""

    height: int
    width: int
    span: float  # the window's width, in face sizes
    upright: bool  # the head's roll is undone
    # A window that follows the face, one that follows the lips' contour, or the inside of that contour in white.
    # For the last two, the span is in mouth widths.
    content: Literal["window", "lips", "silhouette"] = "window"
    fields: bool = False  # an interlaced frame gives two images


THUMBNAIL = Framing(10, 16, 1.2, upright=False)  # the paper's
CLOSE_UP = Framing(24, 40, 1.5, upright=True)
LIPS = Framing(16, 32, 1.75, upright=True, content="lips")
SILHOUETTE = Framing(40, 48, 1.5, upright=True, content="silhouette")
SURROUNDINGS = Framing(52, 64, 1.25, upright=True)  # in which the contour is sought


def framing_for(settings: FramingSettings) -> Framing:
    framings = {"learned": CLOSE_UP, "pca": THUMBNAIL, "dwt": LIPS, "dct": LIPS, "geometric": SILHOUETTE}
    return framings[settings.features]._replace(fields=settings.fields)


class Placing(NamedTuple):
    """Where some times fall among a video's frames. Each is [times]."""

    before: Tensor  # a frame
    after: Tensor
    since: Tensor  # seconds
    until: Tensor

    @classmethod
    def of(cls, times: Tensor, known: Tensor, after: Tensor, first: Tensor | int, last: Tensor | int) -> Self:
        """after: where each time would go among the `known`. Only the frames from `first` to `last` may serve it."""
        after = after.clamp(min=first + 1).clamp(max=last)
        before = (after - 1).clamp(min=first)
        return cls(before, after, times - known[before], known[after] - times)

    def blend(self, values: Tensor, reach: float = 0) -> Tensor:
        """Interpolate `values` [frames, ...]. At either end they are extrapolated for `reach` frames, and then held."""
        share = (self.since / (self.since + self.until).clamp(min=1e-9)).clamp(-reach, 1 + reach)
        return weighted_sums(values, torch.stack(self[:2], 1), None, torch.stack([1 - share, share], 1))

    def confidence(self, known: Tensor) -> Tensor:
        near = torch.minimum(self.since.abs(), self.until.abs()) <= MAX_GAP
        return torch.minimum(known[self.before], known[self.after]) * near


@dataclass(frozen=True)
class Mouths:
    images: Tensor  # [frames, height, width] uint8
    times: Tensor  # [frames] float64 seconds, increasing
    confidence: Tensor  # [frames] the face tracker's, and zero where it saw no face

    @property
    def visible(self) -> Tensor:
        return self.confidence > 0

    @property
    def mean(self) -> Tensor:
        """[pixels] of the images that show a face."""
        return self.images[self.visible].flatten(1).float().mean(0)

    def between(self, start: float, end: float) -> Self | None:
        """None if no face is seen then."""
        part = self.select((self.times >= start) & (self.times <= end))
        return part if part.visible.any() else None

    def select(self, chosen: Tensor) -> Self:
        return type(self)(*(part[chosen] for part in vars(self).values()))

    def at(self, times: Tensor, values: Tensor) -> Tensor:
        """`values` [frames, ...], one for each frame, interpolated to `times`."""
        return self._placing(times).blend(values)

    def confidence_at(self, times: Tensor) -> Tensor:
        return self._placing(times).confidence(self.confidence)

    def _placing(self, times: Tensor) -> Placing:
        return Placing.of(times, self.times, torch.searchsorted(self.times, times.contiguous()), 0, len(self.times) - 1)

    def __reduce__(self) -> tuple[Any, ...]:
        """As arrays, since torch would give each tensor that goes between processes a shared file of its own."""
        return _from_arrays, tuple(part.numpy() for part in vars(self).values())

    @classmethod
    def unseen(cls, times: Tensor, shape: tuple[int, ...]) -> Self:
        return cls(torch.zeros(len(times), *shape, dtype=torch.uint8), times, torch.zeros(len(times)))

    @classmethod
    def join(cls, chunks: list[Self]) -> Self:
        if not chunks:
            return cls.unseen(torch.empty(0).double(), (0, 0))
        return cls(*map(torch.cat, zip(*(vars(chunk).values() for chunk in chunks), strict=True)))


def _from_arrays(*arrays: np.ndarray) -> Mouths:
    return Mouths(*map(torch.from_numpy, arrays))
