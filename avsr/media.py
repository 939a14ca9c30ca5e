"""A file that FFmpeg reads, as timed samples and timed frames."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition
from av.video.reformatter import VideoReformatter

from avsr.errors import AvsrError

SAMPLE_RATE = 16_000
FRAME_RATE = 100  # of the features of both streams
MAX_JITTER = 0.03  # seconds by which an audio timestamp may be late before it marks a gap
MAX_SECONDS = 300  # of an utterance: exact search keeps a score for every frame and node


@dataclass(frozen=True)
class Streams:
    audio: bool
    video: bool


@dataclass(frozen=True)
class Sound:
    samples: np.ndarray  # [samples] mono float32 at SAMPLE_RATE, never clipped
    start: float  # seconds on the file's clock


@dataclass(frozen=True)
class Frame:
    """One picture, converted on demand to how a player would show it: upright, with square pixels."""

    time: float  # seconds on the file's clock
    picture: av.VideoFrame
    pixel_aspect: float
    converters: dict[str, VideoReformatter]  # shared by a file's frames, since making one costs more than using it

    def grey(self) -> np.ndarray:
        """[height, width] uint8."""
        return self._convert("gray", 1.0)

    def rgb(self, short_side: int) -> tuple[np.ndarray, float]:
        """[height, width, 3] uint8, shrunk to at most `short_side`, and the factor by which it was scaled."""
        scale = min(1.0, short_side / min(self.picture.width * self.pixel_aspect, self.picture.height))
        return self._convert("rgb24", scale), scale

    def _convert(self, pixels: str, scale: float) -> np.ndarray:
        width, height = round(self.picture.width * self.pixel_aspect * scale), round(self.picture.height * scale)
        converted = self.converters[pixels].reformat(self.picture, width, height, pixels, threads=1)
        return np.rot90(converted.to_ndarray(), round(self.picture.rotation / 90))


def probe(path: Path) -> Streams:
    """Which streams an utterance's file has, from its header."""
    with _open(path, MAX_SECONDS) as container:
        streams = Streams(bool(container.streams.audio), _video_stream(container) is not None)
    if not (streams.audio or streams.video):
        raise AvsrError(f"{path} has neither audio nor video. Replace it or leave it out.")
    return streams


def read_sound(path: Path, max_seconds: float = MAX_SECONDS) -> Sound | None:
    """The first audio stream, or None if the file has none."""
    with _open(path, max_seconds) as container:
        if not container.streams.audio:
            return None
        pieces: list[np.ndarray] = []
        unbroken: list[av.AudioFrame] = []
        start, seconds = None, 0.0
        for frame in container.decode(audio=0):
            start = (frame.time or 0.0) if start is None else start
            gap = 0.0 if frame.time is None else frame.time - start - seconds
            gap *= gap > MAX_JITTER
            seconds += gap + frame.samples / frame.sample_rate
            _check_duration(path, seconds, max_seconds)
            if gap:  # a dropout must not pull the later sound ahead of the lips
                pieces += [_resample(unbroken), np.zeros(round(gap * SAMPLE_RATE), np.float32)]
                unbroken = []
            unbroken.append(frame)
        if start is None:
            return None
        samples = np.concatenate([*pieces, _resample(unbroken)])
    if not np.isfinite(samples).all():
        raise AvsrError(f"{path} has samples that are not finite numbers. Export it again.")
    return Sound(samples, start)


def read_frames(path: Path) -> Iterator[Frame]:
    """The first video stream's frames in time order; none if the file has no video."""
    with _open(path, MAX_SECONDS) as container:
        if (stream := _video_stream(container)) is None:
            return
        stream.cctx.thread_count = 1  # callers read one file on each core
        pixel_aspect = float(stream.sample_aspect_ratio or 1)
        period = 1 / float(stream.guessed_rate or 25)
        converters = {"gray": VideoReformatter(), "rgb24": VideoReformatter()}
        first = time = None
        for picture in container.decode(stream):
            # Raw streams carry no timestamps, and AVI's can repeat or run backwards.
            if picture.time is not None and (time is None or picture.time > time):
                time = picture.time
            else:
                time = 0.0 if time is None else time + period
            first = time if first is None else first
            _check_duration(path, time - first, MAX_SECONDS)
            yield Frame(time, picture, pixel_aspect, converters)


@contextmanager
def _open(path: Path, max_seconds: float) -> Iterator[InputContainer]:
    if not path.is_file():
        raise AvsrError(f"{path} is not a file. Check the path.")
    options = {"protocol_whitelist": "file"}  # a playlist must not make us open a URL
    if path.suffix.lower() == ".wav":
        options["max_probe_packets"] = "1"  # looking for DTS hidden in the PCM takes longer than recognition
    try:
        with av.open(str(path.absolute()), container_options=options) as container:
            _check_duration(path, (container.duration or 0) / av.time_base, max_seconds)
            yield container
    except av.FFmpegError as error:
        raise AvsrError(f"{path} cannot be read as media: {error.strerror}. Replace it or leave it out.") from error


def _video_stream(container: InputContainer) -> av.VideoStream | None:
    return next((s for s in container.streams.video if Disposition.attached_pic not in s.disposition), None)


def _check_duration(path: Path, seconds: float, limit: float) -> None:
    if seconds > limit:
        raise AvsrError(f"{path} is longer than the limit of {limit:g} seconds. Cut it into utterances.")


def _resample(frames: list[av.AudioFrame]) -> np.ndarray:
    pieces = [np.empty(0, np.float32)]
    for _, run in groupby(frames, lambda frame: (frame.format.name, frame.layout.name, frame.sample_rate)):
        joined = av.AudioFifo()  # one call to the resampler, not one a packet
        for frame in run:
            frame.pts = None
            joined.write(frame)
        resampler = av.AudioResampler("flt", "mono", SAMPLE_RATE, threads=1)
        pieces += [piece.to_ndarray()[0] for piece in resampler.resample(joined.read()) + resampler.resample(None)]
    return np.concatenate(pieces)
