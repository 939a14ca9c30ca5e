"""From utterances to recordings: whole ones on all cores, and long ones block by block."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path

import numpy as np

from avsr.audio.bandwidth import bandwidth, narrowed
from avsr.audio.noise import Noise
from avsr.corpus import Utterance
from avsr.errors import AvsrError, Problems, printable
from avsr.media import (
    MAX_SECONDS,
    MAX_UTTERANCE_SECONDS,
    SAMPLE_RATE,
    Frame,
    Sound,
    Streams,
    TooLong,
    probe,
    read_frames,
    read_sound,
    stream_sound,
)
from avsr.parallel import on_all_cores
from avsr.pauses import spoken_pieces, without_dead_ends
from avsr.progress import progress
from avsr.recording import Recording
from avsr.vision.cache import MouthCache
from avsr.vision.mouths import Framing, Mouths

BATCH_FRAMES = 10_000  # on a CPU
BLOCK_SECONDS = 30  # a longer recording is decoded as it is read


@dataclass(frozen=True)
class Reader:
    """A file that cannot be read gives a recording with an `error`."""

    framing: Framing | None  # None if the video is not wanted
    mouth_only: bool
    cache: Path | None
    bandwidth: int | None = None  # Hz, to which a wider sound is narrowed
    batch_frames: int = BATCH_FRAMES

    def batches(self, utterances: Sequence[Utterance], description: str) -> Iterator[list[Recording]]:
        """One recording for each utterance, in the order given."""

        def read(utterance: Utterance) -> Recording:
            return without_dead_ends(self._read(utterance, MAX_UTTERANCE_SECONDS)[0])

        return batched(_read_all(read, utterances, description), self.batch_frames)

    def pieces(
        self, utterances: Sequence[Utterance], description: str, noise: Noise | None = None, snr: float | None = None
    ) -> Iterator[list[Recording]]:
        """One or more for each utterance, however long it is: the pieces in which it has speech."""

        def cut(blocks: Iterable[Recording]) -> Iterator[Recording]:
            return spoken_pieces(block.with_noise(noise, snr) for block in blocks)

        def read_if_short(utterance: Utterance) -> list[Recording]:
            recording, too_long = self._read(utterance, BLOCK_SECONDS)
            return [] if too_long else list(cut([recording]))

        files = zip(_read_all(read_if_short, utterances, description), utterances, strict=True)
        return batched(chain.from_iterable(short or cut(self._blocks(u)) for short, u in files), self.batch_frames)

    def _read(self, utterance: Utterance, max_seconds: float) -> tuple[Recording, bool]:
        """Also whether it failed for being too long."""
        try:
            if utterance.audio:
                streams_of(utterance, max_seconds)
            sound = read_sound(utterance.sound_path, utterance.span, max_seconds, utterance.channel)
            mouths = self._mouths(utterance, utterance.span or (), self._frames(utterance, max_seconds))
        except (AvsrError, OSError) as error:
            return _failed(utterance, error), isinstance(error, TooLong)
        return self._recording(utterance, sound, mouths), False

    def _blocks(self, utterance: Utterance) -> Iterator[Recording]:
        """Each has sound, if only silence. The file is read straight through, since not every kind can be sought in."""
        first, last = utterance.span or (0.0, math.inf)
        damage, parts = Problems(), stream_sound(utterance.sound_path, utterance.span, MAX_SECONDS, utterance.channel)
        sounds = _even_blocks(damage.until_fault(parts), first)
        frames = _FrameQueue(self._frames(utterance, MAX_SECONDS))
        try:
            streams = streams_of(utterance, MAX_SECONDS)
            if not (streams.audio or self.framing):
                yield Recording(utterance)
                return
            end = min(last, streams.seconds)
            with progress(None, utterance.id, total=round(max(end - first, 0)), unit="s", leave=False) as bar:
                for start in count(first, BLOCK_SECONDS):
                    samples, stop = next(sounds, np.empty(0, np.float32)), min(start + BLOCK_SECONDS, last)
                    mouths = None
                    with damage.noted():
                        mouths = self._mouths(utterance, ("block", start, stop), frames.between(start, stop))
                    shown = math.ceil((mouths.times[-1] - start) * SAMPLE_RATE) if mouths and len(mouths.times) else 0
                    if not (len(samples) or shown or start < end):  # a header may give too short a length, or none
                        break
                    samples = np.pad(samples, (0, max(0, shown - len(samples))))
                    yield self._recording(utterance, Sound(samples, start), mouths)
                    bar.update(round(len(samples) / SAMPLE_RATE))
            if damage.found:
                raise AvsrError(next(iter(damage.found)))
        except (AvsrError, OSError) as error:
            yield _failed(utterance, error)

    def _frames(self, utterance: Utterance, max_seconds: float) -> Iterator[Frame]:
        return read_frames(utterance.path, utterance.span, bool(self.framing and self.framing.fields), max_seconds)

    def _mouths(self, utterance: Utterance, part: tuple[object, ...], frames: Iterator[Frame]) -> Mouths | None:
        return self.framing and MouthCache(self.framing, self.mouth_only, self.cache).read(utterance.path, part, frames)

    def _recording(self, utterance: Utterance, sound: Sound | None, mouths: Mouths | None) -> Recording:
        own = bandwidth(sound.samples) if sound and sound.samples.any() else None
        if sound and own and self.bandwidth and own > self.bandwidth:
            sound = Sound(narrowed(sound.samples, self.bandwidth), sound.start)
        return Recording(utterance, sound, mouths if mouths and mouths.visible.any() else None, bandwidth=own)


def batched(recordings: Iterable[Recording], most_frames: int) -> Iterator[list[Recording]]:
    batch: list[Recording] = []
    frames = 0
    for recording in recordings:
        if batch and frames + recording.frames > most_frames:
            yield batch
            batch, frames = [], 0
        batch.append(recording)
        frames += recording.frames
    if batch:
        yield batch


def _read_all[Outcome](
    read: Callable[[Utterance], Outcome], files: Sequence[Utterance], title: str
) -> Iterator[Outcome]:
    return on_all_cores(lambda share: list(map(read, share)), files, title, pauses=True)


def streams_of(utterance: Utterance, max_seconds: float) -> Streams:
    """From the headers of its file or files."""
    own = probe(utterance.path, utterance.span, max_seconds)
    if not utterance.audio:
        return own
    if not (apart := probe(utterance.audio, utterance.span, max_seconds)).audio:
        raise AvsrError(f"{utterance.audio} is named as the sound of {utterance.path}, but has none. Name another.")
    return Streams(True, own.video, max(own.seconds, apart.seconds))


class _FrameQueue:
    """Decodes nothing until it is asked, so that a file whose blocks are all cached is not decoded at all."""

    def __init__(self, frames: Iterator[Frame]) -> None:
        self._frames, self._held = frames, list[Frame]()

    def between(self, start: float, stop: float) -> Iterator[Frame]:
        held, self._held = self._held, []
        for frame in chain(held, self._frames):
            if frame.time >= stop:
                self._held = [frame]
                return
            if frame.time >= start:
                yield frame


def _even_blocks(parts: Iterator[Sound], start: float) -> Iterator[np.ndarray]:
    """Of BLOCK_SECONDS each from `start`, but for the last."""
    size, held = BLOCK_SECONDS * SAMPLE_RATE, None
    for part in parts:
        held = np.zeros(max(0, round((part.start - start) * SAMPLE_RATE)), np.float32) if held is None else held
        held = np.concatenate([held, part.samples])
        while len(held) >= size:
            yield held[:size]
            held = held[size:]
    if held is not None:
        yield held


def _failed(utterance: Utterance, error: Exception) -> Recording:
    cause = f"{error.filename} cannot be read: {error.strerror}." if isinstance(error, OSError) else str(error)
    return Recording(utterance, error=printable(cause))
