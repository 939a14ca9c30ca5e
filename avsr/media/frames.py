"""A file's pictures, as a player would show them."""

import math
import struct
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import chain, groupby
from operator import attrgetter
from pathlib import Path

import av
import numpy as np
from av.filter import Graph
from av.video.reformatter import VideoReformatter

from avsr.corpus.utterance import Span
from avsr.media.container import (
    MAX_UTTERANCE_SECONDS,
    RUN_UP,
    check_duration,
    check_size,
    decode,
    open_media,
    video_stream,
)

LONGEST_PERIOD = 0.05  # seconds between interlaced frames; any more is a gap


@dataclass(frozen=True)
class Frame:
    """One picture, converted on demand to how a player would show it: upright, with square pixels."""

    time: float  # seconds
    picture: av.VideoFrame
    pixel_aspect: float
    turn: tuple[int, int, int, int]  # the display matrix, which takes x and y to a·x + c·y and b·x + d·y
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
        (a, b, c, d), stored = self.turn, converted.to_ndarray()
        shown, across, down = (stored, a, d) if abs(a) >= abs(b) else (stored.swapaxes(0, 1), c, b)
        return shown[:: -1 if down < 0 else 1, :: -1 if across < 0 else 1]


def read_frames(
    path: Path, span: Span | None = None, fields: bool = False, max_seconds: float = MAX_UTTERANCE_SECONDS
) -> Iterator[Frame]:
    """The first video stream's frames in time order; none if the file has no video.

    With `fields`, a frame that is marked as interlaced gives two, each at its field's time.
    """
    frames = _whole_frames(path, span, max_seconds)
    if not fields:
        return frames
    kind = attrgetter("picture.interlaced_frame", "picture.width", "picture.height", "picture.format.name")
    runs = groupby(frames, kind)
    return chain.from_iterable(_split_fields(run) if interlaced else run for (interlaced, *_), run in runs)


def _whole_frames(path: Path, span: Span | None, max_seconds: float) -> Iterator[Frame]:
    first, last = span or (0.0, math.inf)
    with open_media(path, max_seconds, span) as container:
        if (stream := video_stream(container)) is None:
            return
        stream.cctx.thread_count = 1  # callers read one file on each core
        pixel_aspect = float(stream.sample_aspect_ratio or 1)
        period = 1 / float(stream.guessed_rate or 25)
        converters = {"gray": VideoReformatter(), "rgb24": VideoReformatter()}
        time, turns = None, {}
        for stamp, picture in decode(container, stream, first - period):
            # Raw streams carry no timestamps, and AVI's can repeat or run backwards.
            if stamp is not None and (time is None or stamp > time):
                time = stamp
            else:
                time = 0.0 if time is None else time + period
            if time >= last + period:
                return
            check_duration(path, time - first - RUN_UP * bool(span), max_seconds)
            check_size(path, picture.width * pixel_aspect, picture.height)
            if time >= first - period:
                if picture.rotation not in turns:
                    turns[picture.rotation] = _display_matrix(picture)
                yield Frame(time, picture, pixel_aspect, turns[picture.rotation], converters)


def _display_matrix(picture: av.VideoFrame) -> tuple[int, int, int, int]:
    """It may mirror too, which the angle alone does not tell."""
    matrix = picture.side_data.get("DISPLAYMATRIX")
    return struct.unpack_from("2i4x2i", bytes(matrix)) if matrix else (1, 0, 0, 1)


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
