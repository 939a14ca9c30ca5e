"""A file's mouth images, and the ways to frame them."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

import torch
from torch import Tensor, nn

MAX_GAP = 0.25  # seconds from the nearest video frame, beyond which there is nothing to see
STILL_RATE = 25  # frames a second, at which change is judged
STILL_FRAMES = 5
STILL_CHANGE = 0.3  # grey levels a frame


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

    def moving_at(self, times: Tensor) -> Tensor:
        """[times] bool: false where the picture is frozen, but for compression and the tracker's drift."""
        steps = torch.arange(round(float(self.times[-1] - self.times[0]) * STILL_RATE) + 1)
        moments, width = self.times[0] + steps.double() / STILL_RATE, STILL_FRAMES
        images = self.at(moments, self.images.float())
        change = images.diff(dim=0, prepend=0 * images[:1]).abs().mean((1, 2))
        still = nn.functional.avg_pool1d(change[None], width, 1, width // 2, count_include_pad=False) < STILL_CHANGE
        still = nn.functional.max_pool1d(still.float(), width, 1, width // 2)[0]
        return replace(self, times=moments).at(times, still) < 0.5

    def between(self, start: float, end: float) -> Self | None:
        """None if no face is seen then."""
        part = self.select((self.times >= start) & (self.times <= end))
        return part if part.visible.any() else None

    def select(self, chosen: Tensor) -> Self:
        return type(self)(*(part[chosen] for part in vars(self).values()))

    def at(self, times: Tensor, values: Tensor, reach: float = 0) -> Tensor:
        """`values` [frames, ...], one for each frame, interpolated to `times`.

        At either end they are extrapolated for `reach` frames, and then held.
        """
        before, after, since, until = self._around(times)
        share = (since / (since + until).clamp(min=1e-9)).clamp(-reach, 1 + reach).view(-1, *[1] * (values.ndim - 1))
        return torch.lerp(values[before], values[after], share.to(values))

    def confidence_at(self, times: Tensor) -> Tensor:
        before, after, since, until = self._around(times)
        near = torch.minimum(since.abs(), until.abs()) <= MAX_GAP
        return torch.minimum(self.confidence[before], self.confidence[after]) * near

    def _around(self, times: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The frames before and after each time, and the seconds since the one and until the other."""
        after = torch.searchsorted(self.times, times.contiguous()).clamp(min=1, max=len(self.times) - 1)
        before = (after - 1).clamp(min=0)
        return before, after, times - self.times[before], self.times[after] - times

    @classmethod
    def unseen(cls, times: Tensor, shape: tuple[int, ...]) -> Self:
        return cls(torch.zeros(len(times), *shape, dtype=torch.uint8), times, torch.zeros(len(times)))

    @classmethod
    def join(cls, chunks: list[Self]) -> Self:
        if not chunks:
            return cls.unseen(torch.empty(0).double(), (0, 0))
        return cls(*map(torch.cat, zip(*(vars(chunk).values() for chunk in chunks), strict=True)))
