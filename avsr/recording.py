"""An utterance's sound and mouths on one clock, read in batches on all cores."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import torch
from torch import Tensor

from avsr.audio.mfcc import HOP, frame_count
from avsr.audio.noise import Noise
from avsr.corpus import Utterance
from avsr.errors import AvsrError
from avsr.media import FRAME_RATE, Sound, read_sound
from avsr.progress import progress
from avsr.vision.mouths import Framing, Mouths, read_mouths

BATCH_FRAMES = {"cpu": 10_000, "cuda": 400_000}  # with padding
FILES_PER_THREAD = 16  # read between batches


@dataclass(frozen=True)
class Recording:
    utterance: Utterance
    sound: Sound | None = None  # None also for digital silence
    mouths: Mouths | None = None  # None also if no face was seen, or if the video was not wanted
    error: str | None = None  # why the file could not be read

    @property
    def times(self) -> Tensor:
        """[frames] when each feature frame falls on the file's clock. The sound sets them, if there is any."""
        start, frames = 0.0, 1
        if self.sound:
            start, frames = self.sound.start, frame_count(len(self.sound.samples))
        elif self.mouths:
            start = float(self.mouths.times[0])
            frames = int((self.mouths.times[-1] - start) * FRAME_RATE) + 1
        return start + torch.arange(frames, dtype=torch.float64) / FRAME_RATE

    @property
    def samples(self) -> Tensor:
        """The sound, or silence as long as the video."""
        if self.sound:
            return torch.from_numpy(self.sound.samples)
        return torch.zeros((len(self.times) - 1) * HOP + 1)

    def with_noise(self, noise: Noise | None, snr: float | None) -> Self:
        if not self.sound or noise is None or snr is None:
            return self
        noisy = noise.add_to(self.sound.samples, self.utterance.id, snr)
        return replace(self, sound=replace(self.sound, samples=noisy))


@dataclass(frozen=True)
class Reader:
    framing: Framing | None  # None if the video is not wanted
    mouth_only: bool
    cache: Path | None
    device: torch.device  # that the batches are sized for

    def batches(self, utterances: Sequence[Utterance], description: str) -> Iterator[list[Recording]]:
        """Recordings in the order given. A file that cannot be read gives one with an `error`."""
        recordings = progress(self._read_all(utterances), description, total=len(utterances), unit="file")
        return _batched(recordings, BATCH_FRAMES[self.device.type])

    def _read_all(self, utterances: Sequence[Utterance]) -> Iterator[Recording]:
        threads = torch.get_num_threads()
        group = FILES_PER_THREAD * threads
        # MTCNN's small networks run faster a file to a core than spread over all cores.
        with ThreadPoolExecutor(threads, initializer=_use_one_core) as pool:
            for start in range(0, len(utterances), group):
                try:
                    recordings = list(pool.map(self._read, utterances[start : start + group]))
                finally:
                    torch.set_num_threads(threads)  # the workers also changed the default for new threads
                yield from recordings

    def _read(self, utterance: Utterance) -> Recording:
        try:
            sound = read_sound(utterance.path, utterance.span)
            mouths = self.framing and read_mouths(
                utterance.path, self.framing, self.mouth_only, self.cache, utterance.span
            )
        except AvsrError as error:
            return Recording(utterance, error=str(error))
        return Recording(
            utterance,
            sound if sound and sound.samples.any() else None,
            mouths if mouths and mouths.visible.any() else None,
        )


def _use_one_core() -> None:
    torch.get_num_threads()  # or torch's first use in this thread would undo the next line
    torch.set_num_threads(1)


def _batched(recordings: Iterable[Recording], limit: int) -> Iterator[list[Recording]]:
    batch: list[Recording] = []
    longest = 0
    for recording in recordings:
        frames = len(recording.times)
        if batch and max(longest, frames) * (len(batch) + 1) > limit:
            yield batch
            batch, longest = [], 0
        batch.append(recording)
        longest = max(longest, frames)
    if batch:
        yield batch
