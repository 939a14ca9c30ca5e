"""A file that FFmpeg reads, as timed samples and timed frames."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import chain, dropwhile, groupby, takewhile
from operator import attrgetter
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer
from av.filter import Graph
from av.stream import Disposition
from av.video.reformatter import VideoReformatter

from avsr.corpus.utterance import Span
from avsr.errors import AvsrError

SAMPLE_RATE = 16_000
FRAME_RATE = 100  # of the features of both streams
MAX_JITTER = 0.03  # seconds by which an audio timestamp may be late before it marks a gap
MAX_SECONDS = 300  # of an utterance: search keeps its scores for every frame
LONGEST_PERIOD = 0.05  # seconds between interlaced frames; any more is a gap
RUN_UP = 0.5  # seconds decoded on each side of a span, for the codec and the resampler to settle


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

    def rgb(self, short_side: float = math.inf) -> tuple[np.ndarray, float]:
        """[height, width, 3] uint8, shrunk to at most `short_side`, and the factor by which it was scaled."""
        scale = min(1.0, short_side / min(self.picture.width * self.pixel_aspect, self.picture.height))
        return self._convert("rgb24", scale), scale

    def _convert(self, pixels: str, scale: float) -> np.ndarray:
        width, height = round(self.picture.width * self.pixel_aspect * scale), round(self.picture.height * scale)
        converted = self.converters[pixels].reformat(self.picture, width, height, pixels, threads=1)
        return np.rot90(converted.to_ndarray(), round(self.picture.rotation / 90))


def probe(path: Path, span: Span | None = None) -> Streams:
    """Which streams an utterance's file has, from its header."""
    with _open(path, MAX_SECONDS, span) as container:
        streams = Streams(bool(container.streams.audio), _video_stream(container) is not None)
    if not (streams.audio or streams.video):
        raise AvsrError(f"{path} has neither audio nor video. Replace it or leave it out.")
    return streams


def read_sound(path: Path, span: Span | None = None, max_seconds: float = MAX_SECONDS) -> Sound | None:
    """The first audio stream, or None if the file has none."""
    with _open(path, max_seconds, span) as container:
        if not container.streams.audio:
            return None
        pieces: list[np.ndarray] = []
        unbroken: list[av.AudioFrame] = []
        start, seconds, wanted = None, 0.0, _on_clock(container, span)
        for frame in _decode(container, container.streams.audio[0], wanted, RUN_UP):
            start = (frame.time or 0.0) if start is None else start
            gap = 0.0 if frame.time is None else frame.time - start - seconds
            gap *= gap > MAX_JITTER
            seconds += gap + frame.samples / frame.sample_rate
            _check_duration(path, seconds - 3 * RUN_UP * bool(span), max_seconds)
            if gap:  # a dropout must not pull the later sound ahead of the lips
                pieces += [_resample(unbroken), np.zeros(round(gap * SAMPLE_RATE), np.float32)]
                unbroken = []
            unbroken.append(frame)
        samples, start = np.concatenate([*pieces, _resample(unbroken)]), start or 0.0
    if span and wanted:
        first, last = (round(np.clip((time - start) * SAMPLE_RATE, 0, len(samples))) for time in wanted)
        samples, start = samples[first:last], start + first / SAMPLE_RATE
        if not len(samples):
            raise AvsrError(f"{path} ends before its segment at {span.start:g} seconds starts. Mend the times.")
    if not len(samples):
        return None
    if not np.isfinite(samples).all():
        raise AvsrError(f"{path} has samples that are not finite numbers. Export it again.")
    return Sound(samples, start)


def read_frames(path: Path, span: Span | None = None, fields: bool = False) -> Iterator[Frame]:
    """The first video stream's frames in time order; none if the file has no video.

    With `fields`, a frame that is marked as interlaced gives two, each at its field's time.
    """
    frames = _whole_frames(path, span)
    if not fields:
        return frames
    kind = attrgetter("picture.interlaced_frame", "picture.width", "picture.height", "picture.format.name")
    runs = groupby(frames, kind)
    return chain.from_iterable(_split_fields(run) if interlaced else run for (interlaced, *_), run in runs)


def _whole_frames(path: Path, span: Span | None) -> Iterator[Frame]:
    with _open(path, MAX_SECONDS, span) as container:
        if (stream := _video_stream(container)) is None:
            return
        stream.cctx.thread_count = 1  # callers read one file on each core
        pixel_aspect = float(stream.sample_aspect_ratio or 1)
        period = 1 / float(stream.guessed_rate or 25)
        converters = {"gray": VideoReformatter(), "rgb24": VideoReformatter()}
        first = time = None
        for picture in _decode(container, stream, _on_clock(container, span), period):
            # Raw streams carry no timestamps, and AVI's can repeat or run backwards.
            if picture.time is not None and (time is None or picture.time > time):
                time = picture.time
            else:
                time = 0.0 if time is None else time + period
            first = time if first is None else first
            _check_duration(path, time - first - RUN_UP * bool(span), MAX_SECONDS)
            yield Frame(time, picture, pixel_aspect, converters)


def _split_fields(frames: Iterator[Frame]) -> Iterator[Frame]:
    """Of frames that have one size and format. The filter gives a frame's two fields once it has the next frame."""
    graph, frame, period = Graph(), next(frames), 0.0
    shown = frame.picture
    source = graph.add_buffer(width=shown.width, height=shown.height, format=shown.format, time_base=Fraction(1))
    graph.link_nodes(source, graph.add("yadif", "mode=send_field"), graph.add("buffersink")).configure()
    graph.vpush(frame.picture)
    for following in chain(frames, [None]):
        graph.vpush(following.picture if following else None)
        period = min(following.time - frame.time, LONGEST_PERIOD) if following else period
        first, second = graph.vpull(), graph.vpull()
        yield replace(frame, picture=first)
        if period:
            yield replace(frame, time=frame.time + period / 2, picture=second)
        frame = following or frame


@contextmanager
def _open(path: Path, max_seconds: float, span: Span | None) -> Iterator[InputContainer]:
    if not path.is_file():
        raise AvsrError(f"{path} is not a file. Check the path.")
    options = {"protocol_whitelist": "file"}  # a playlist must not make us open a URL
    if path.suffix.lower() == ".wav":
        options["max_probe_packets"] = "1"  # looking for DTS hidden in the PCM takes longer than recognition
    try:
        with av.open(str(path.absolute()), container_options=options) as container:
            seconds = (container.duration or 0) / av.time_base
            _check_duration(path, min(span.end, seconds) - span.start if span else seconds, max_seconds)
            yield container
    except av.FFmpegError as error:
        raise AvsrError(f"{path} cannot be read as media: {error.strerror}. Replace it or leave it out.") from error


def _on_clock(container: InputContainer, span: Span | None) -> Span | None:
    sound = next(iter(container.streams.audio), None)
    start = float((sound.start_time or 0) * (sound.time_base or 0)) if sound else 0.0
    return span and Span(start + span.start, start + span.end)


def _decode(container: InputContainer, stream: Any, span: Span | None, margin: float) -> Iterator[Any]:
    """The stream's frames: all, or those within `margin` of a span of the file's clock."""
    if not span:
        return container.decode(stream)
    if span.start > 2 * RUN_UP:
        container.seek(int((span.start - 2 * RUN_UP) / stream.time_base), stream=stream)

    def is_early(frame: Any) -> bool:
        seconds = frame.samples / frame.sample_rate if stream.type == "audio" else 0
        return (frame.time or 0) + seconds < span.start - margin

    return takewhile(lambda frame: (frame.time or 0) < span.end + margin, dropwhile(is_early, container.decode(stream)))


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
