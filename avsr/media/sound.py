"""A file's sound, as 16 kHz mono."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, groupby
from operator import itemgetter
from pathlib import Path

import av
import numpy as np

from avsr.corpus.utterance import Span
from avsr.errors import AvsrError, Problems
from avsr.media.container import MAX_UTTERANCE_SECONDS, RUN_UP, check_duration, decode, open_media

SAMPLE_RATE = 16_000
MAX_JITTER = 0.03  # seconds by which a timestamp may be off before it marks a gap or an overlap
PART_SECONDS = 10  # resampled in one call
LOUDEST = 1e10  # past any 32-bit integer; far more would overflow the spectra of the file's whole batch
INVERTED = -0.5  # the correlation of two channels, below which one is wired the wrong way round


@dataclass(frozen=True)
class Sound:
    samples: np.ndarray  # [samples] mono float32 at SAMPLE_RATE, never clipped
    start: float  # seconds

    @property
    def end(self) -> float:
        return self.start + len(self.samples) / SAMPLE_RATE


def read_sound(
    path: Path, span: Span | None = None, max_seconds: float = MAX_UTTERANCE_SECONDS, channel: int | None = None
) -> Sound | None:
    """The first audio stream, or None if the file has none. With no `channel`, all are mixed."""
    parts = list(stream_sound(path, span, max_seconds, channel))
    return Sound(np.concatenate([part.samples for part in parts]), parts[0].start) if parts else None


def stream_sound(path: Path, span: Span | None, max_seconds: float, channel: int | None = None) -> Iterator[Sound]:
    """As `read_sound`, in short parts with no gap between them."""
    first, last = span or (-math.inf, math.inf)
    with open_media(path, max_seconds, span) as container:
        if not container.streams.audio:
            return
        if not (stream := container.streams.audio[0]).cctx:
            raise AvsrError(f"{path} has audio in a codec that FFmpeg cannot decode. Export it again.")
        kept, damage = 0, Problems()
        frames = damage.until_fault(decode(container, stream, first - RUN_UP))
        for start, channels in _resampled(frames, first - RUN_UP, last + RUN_UP):
            begin, end = (round(np.clip((time - start) * SAMPLE_RATE, 0, len(channels))) for time in (first, last))
            kept += end - begin
            check_duration(path, kept / SAMPLE_RATE, max_seconds)
            if begin < end:
                yield Sound(_mono(channels[begin:end], channel, path), start + begin / SAMPLE_RATE)
    damage.refuse()
    if span and not kept:
        raise AvsrError(f"{path} ends before its segment at {span.start:g} seconds starts. Mend the times.")


def _resampled(
    frames: Iterable[tuple[float | None, av.AudioFrame]], first: float, last: float
) -> Iterator[tuple[float, np.ndarray]]:
    """Parts [samples, channels] with their starts. Silence fills a dropout, which would put the lips behind."""
    clock = None
    for (start, *_), run in groupby(_in_runs(frames, first, last), itemgetter(0)):
        clock = start if clock is None else clock
        gap, longest = round((start - clock) * SAMPLE_RATE), PART_SECONDS * SAMPLE_RATE
        silences = (np.zeros((min(longest, gap - done), 1), np.float32) for done in range(0, gap, longest))
        for part in chain(silences, _resample(frame for _, frame in run)):
            yield clock, part
            clock += len(part) / SAMPLE_RATE


def _in_runs(
    frames: Iterable[tuple[float | None, av.AudioFrame]], first: float, last: float
) -> Iterator[tuple[tuple[float, str, str, int], av.AudioFrame]]:
    """The frames from `first` to `last`, each with the start and the kind of the unbroken run that it is in."""
    run, due = None, None
    for time, frame in frames:
        due = (time or 0.0) if due is None else due
        seconds, late = frame.samples / frame.sample_rate, 0.0 if time is None else time - due
        if late < -max(MAX_JITTER, seconds / 2):  # joined clips overlap by their codec's padding
            continue
        kind = frame.format.name, frame.layout.name, frame.sample_rate
        if late > MAX_JITTER:
            run, due = None, due + late
        if due >= last:
            return
        if due + seconds >= first:
            run = run if run and run[1:] == kind else (due, *kind)
            yield run, frame
        due += seconds


def _resample(frames: Iterable[av.AudioFrame]) -> Iterator[np.ndarray]:
    joined, resampler = av.AudioFifo(), av.AudioResampler("flt", rate=SAMPLE_RATE, threads=1)

    def ready(frame: av.AudioFrame | None) -> Iterator[np.ndarray]:
        return (part.to_ndarray().reshape(part.samples, -1) for part in resampler.resample(frame))

    for frame in frames:
        frame.pts = None
        joined.write(frame)
        if joined.samples >= PART_SECONDS * frame.sample_rate:
            yield from ready(joined.read())
    if joined.samples:
        yield from ready(joined.read())
    yield from ready(None)


def _mono(channels: np.ndarray, channel: int | None, path: Path) -> np.ndarray:
    if not np.abs(channels).max() <= LOUDEST:
        raise AvsrError(f"{path} has samples that are not finite numbers up to {LOUDEST:g}. Export it again.")
    if (count := channels.shape[1]) == 1:
        return channels[:, 0]
    if channel is not None:
        if channel >= count:
            raise AvsrError(f"{path} has {count} channels, so none with the number {channel}. Count them from 0.")
        return channels[:, channel].copy()
    products = channels.T @ channels
    inverted = products[0] < INVERTED * np.sqrt(products[0, 0] * products.diagonal())  # and would cancel the first
    return channels @ (np.where(inverted, -1, 1) / count).astype(np.float32)
