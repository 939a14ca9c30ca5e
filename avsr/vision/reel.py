"""A batch of files' mouths on a device, and the times at which their features are wanted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import torch
from torch import Tensor

from avsr.device import joined_on
from avsr.spans import Spans
from avsr.vision.mouths import Framing, Mouths, Placing

STILL_RATE = 25  # frames a second, at which change is judged
STILL_REACH = 2  # of those frames
STILL_CHANGE = 0.3  # grey levels a frame


@dataclass(frozen=True)
class Clock:
    """Moments in several files, one file after another."""

    spans: Spans
    times: Tensor  # [frames] float64 seconds, increasing within a file

    @classmethod
    def regular(cls, spans: Spans, starts: Tensor, rate: float) -> Self:
        """starts: [files]."""
        return cls(spans, starts.to(spans.device, non_blocking=True)[spans.file] + spans.place.double() / rate)

    def among(self, known: Clock) -> Placing:
        after = torch.searchsorted(known._ticks, self._ticks)
        first = known.spans.first[self.spans.file]
        return Placing.of(self.times, known.times, after, first, first + known.spans.lengths[self.spans.file] - 1)

    @cached_property
    def _ticks(self) -> Tensor:
        """Increasing throughout. They are whole microseconds, so that a file's place in the batch rounds nothing."""
        return (self.spans.file << 40) + (self.times * 1e6).round().long()


@dataclass(frozen=True)
class Reel:
    """The files lie end to end. One with no face has a single blank image."""

    images: Tensor  # [images, height, width] float
    confidence: Tensor  # [images]
    shown: Clock  # of the images
    wanted: Clock  # of the features' frames

    @classmethod
    def of(cls, files: Sequence[Mouths | None], framing: Framing, wanted: Clock) -> Self:
        blank, device = Mouths.unseen(torch.zeros(1).double(), framing[:2]), wanted.spans.device
        images, times, confidence = zip(*(vars(mouths or blank).values() for mouths in files), strict=True)
        shown = Clock(Spans(torch.tensor([own.shape[0] for own in times]), device), joined_on(device, times))
        return cls(joined_on(device, images).float(), joined_on(device, confidence), shown, wanted)

    @cached_property
    def visible(self) -> Tensor:
        return self.confidence > 0

    @cached_property
    def placing(self) -> Placing:
        """Of the wanted frames among the images."""
        return self.wanted.among(self.shown)

    @property
    def face(self) -> Tensor:
        """[frames] the tracker's confidence."""
        return self.placing.confidence(self.confidence)

    @cached_property
    def has_face(self) -> Tensor:
        """[files]."""
        return self.shown.spans.total(self.confidence) > 0

    @cached_property
    def looks(self) -> Tensor:
        """[files, height, width] each one's mean mouth."""
        return self.mean(self.images)

    def mean(self, values: Tensor) -> Tensor:
        """[images, ...] to [files, ...], over the images that show a face."""
        spans, visible = self.shown.spans, self.visible.float()
        return spans.total(values, visible) / spans.total(visible).clamp(min=1).view(-1, *[1] * (values.ndim - 1))

    def seen(self) -> Self:
        """Without the gaps in which a file's face was lost."""
        spans = self.shown.spans
        kept = self.visible | ~self.has_face[spans.file]
        shown = Clock(Spans(spans.total(kept.float()).long(), spans.device), self.shown.times[kept])
        return replace(self, images=self.images[kept], confidence=self.confidence[kept], shown=shown)

    def moving(self) -> Tensor:
        """[frames] bool: false where the picture is frozen, but for compression and the tracker's drift."""
        spans, times = self.shown.spans, self.shown.times
        starts, ends = times[spans.first], times[spans.first + spans.lengths - 1]
        steps = Spans(((ends - starts) * STILL_RATE).round().long().cpu() + 1, spans.device)
        moments = Clock.regular(steps, starts, STILL_RATE)
        change = changes(moments.among(self.shown).blend(self.images), steps, at_start=1).abs_().mean((1, 2))[:, None]
        still = steps.nearby_means(change, torch.ones_like(change), STILL_REACH)[:, 0] < STILL_CHANGE
        return self.wanted.among(moments).blend(steps.nearby_max(still.float(), STILL_REACH)) < 0.5


def changes(images: Tensor, steps: Spans, at_start: float = 0) -> Tensor:
    """Each of `images` less the one before it. A file's first is multiplied by `at_start` instead."""
    change = torch.empty_like(images)
    torch.sub(images[1:], images[:-1], out=change[1:])
    return change.index_copy_(0, steps.first, at_start * images[steps.first])
