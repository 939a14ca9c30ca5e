"""An utterance's sound and mouths on one clock."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from avsr.audio.noise import Noise
from avsr.audio.sounds import HOP, Sounds, frame_count
from avsr.corpus import Utterance
from avsr.media import FRAME_RATE, SAMPLE_RATE, Sound
from avsr.spans import Spans
from avsr.vision.mouths import Framing, Mouths
from avsr.vision.reel import Clock, Reel


class Gap(NamedTuple):
    """Frames whose sound was digital silence."""

    first: int
    last: int  # the one after it
    mouthed: bool  # the lips move in it, so it is a dropout and no pause


@dataclass(frozen=True)
class Recording:
    """A whole utterance, or one of its parts in turn."""

    utterance: Utterance
    sound: Sound | None = None
    mouths: Mouths | None = None  # None also if no face was seen, or if the video was not wanted
    error: str | None = None  # why the file could not be read
    continues: bool = False  # it is not the utterance's first part
    speechless: bool = False  # nothing is said in the whole utterance, so nothing of it is kept
    bandwidth: int | None = None  # Hz, of the file's own sound
    gaps: tuple[Gap, ...] = ()  # in a piece that is ready to decode

    @property
    def start(self) -> float:
        """When the first feature frame falls. The sound sets the frames, if there is any."""
        return self.sound.start if self.sound else float(self.mouths.times[0]) if self.mouths else 0.0

    @property
    def frames(self) -> int:
        if self.sound:
            return frame_count(len(self.sound.samples))
        return int((self.mouths.times[-1] - self.start) * FRAME_RATE) + 1 if self.mouths else 1

    @property
    def times(self) -> Tensor:
        """[frames] when each falls."""
        return self.start + torch.arange(self.frames, dtype=torch.float64) / FRAME_RATE

    @property
    def samples(self) -> Tensor:
        """The sound, or silence as long as the video."""
        if self.sound:
            return torch.from_numpy(self.sound.samples)
        return torch.zeros((self.frames - 1) * HOP + 1)

    def with_samples(self, samples: np.ndarray) -> Self:
        assert self.sound
        return replace(self, sound=replace(self.sound, samples=samples))

    def with_noise(self, noise: Noise | None, snr: float | None) -> Self:
        if not self.sound or noise is None or snr is None:
            return self
        return self.with_samples(noise.add_to(self.sound.samples, self.utterance.id, snr))

    def part(self, first: int, last: int) -> Self:
        """From one frame to just before another."""
        if (first, last) == (0, self.frames):
            return self
        start = self.start + first / FRAME_RATE
        sound = self.sound and Sound(self.sound.samples[first * HOP : last * HOP - 1], start)
        mouths = self.mouths and self.mouths.between(start, start + (last - first) / FRAME_RATE)
        return replace(self, sound=sound, mouths=mouths)

    def without_silence(self) -> Self:
        """With no sound, if it has only zeros."""
        return self if self.sound and self.sound.samples.any() else replace(self, sound=None)

    def followed_by(self, later: Self) -> Self:
        """Both have sound. Silence fills any gap between them."""
        assert self.sound and later.sound
        gap = np.zeros(max(0, round((later.sound.start - self.sound.end) * SAMPLE_RATE)), np.float32)
        seen = [mouths for mouths in (self.mouths, later.mouths) if mouths]
        joined = self.with_samples(np.concatenate([self.sound.samples, gap, later.sound.samples]))
        return replace(joined, mouths=Mouths.join(seen) if seen else None, bandwidth=later.bandwidth or self.bandwidth)


def sounds_of(recordings: Sequence[Recording], device: torch.device) -> Sounds:
    return Sounds([recording.samples for recording in recordings], device)


def reel_of(recordings: Sequence[Recording], framing: Framing, device: torch.device) -> Reel:
    frames = Spans(torch.tensor([recording.frames for recording in recordings]), device)
    starts = torch.tensor([recording.start for recording in recordings], dtype=torch.float64)
    return Reel.of([recording.mouths for recording in recordings], framing, Clock.regular(frames, starts, FRAME_RATE))
