"""Opening a media file within limits, and decoding one of its streams on a clock that starts at zero."""

import logging
import math
import struct
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.stream import Disposition

from avsr.corpus.utterance import Span
from avsr.errors import AvsrError

MAX_SECONDS = 24 * 3600
MAX_UTTERANCE_SECONDS = 300  # of what is trained on or aligned: its search keeps scores for every frame
MAX_PIXELS = 4096 * 4096  # in a frame
RUN_UP = 0.5  # seconds decoded on each side of a span, for the codec and the resampler to settle
RESTART = 0.5  # seconds by which a clock must go back to have started again
SHORTFALL = 1.0  # seconds that a stream may lack of the length that its header gives
UNKNOWN_SIZE = 0x7FFF0000  # or more: what a program declares when it writes RIFF to a pipe
MAX_DAMAGE = 0.1  # of a stream's packets
# These name other files or URLs, which we should neither open nor cache by the list's content.
PLAYLISTS = {"concat", "dash", "hls", "imf", "rtp", "rtsp", "sap", "sdp", "vobsub"}
_GUARDS = {"protocol_whitelist": "file", "format_whitelist": ",".join(av.formats_available - PLAYLISTS)}
# Looking for DTS hidden in the samples takes longer than recognition, and small packets cost more in Python.
_QUICK_WAV = {"max_probe_packets": "1", "max_size": "8192"}
log = logging.getLogger(__name__)


class TooLong(AvsrError):
    """Past the limit that the caller gave."""


@dataclass(frozen=True)
class Streams:
    audio: bool
    video: bool
    seconds: float = field(default=0.0, compare=False)  # as far as the header knows


def probe(path: Path, span: Span | None = None, max_seconds: float = MAX_UTTERANCE_SECONDS) -> Streams:
    """Which streams a file has, from its header."""
    with open_media(path, max_seconds, span) as container:
        streams = Streams(bool(container.streams.audio), video_stream(container) is not None, _seconds(container))
    if not (streams.audio or streams.video):
        raise AvsrError(f"{path} has neither audio nor video. Replace it or leave it out.")
    return streams


@contextmanager
def open_media(path: Path, max_seconds: float, span: Span | None) -> Iterator[InputContainer]:
    if not path.is_file():
        raise AvsrError(f"{path} is not a file. Check the path.")
    options = _GUARDS | (_QUICK_WAV if path.suffix.lower() == ".wav" else {})
    try:
        with av.open(str(path.absolute()), container_options=options) as container:
            seconds = _seconds(container)
            check_duration(path, min(span.end, seconds) - span.start if span else seconds, max_seconds)
            if stream := video_stream(container):
                check_size(path, stream.cctx.width, stream.cctx.height)
            yield container
    except av.FFmpegError as error:
        cause = "it is a playlist or in no known format" if isinstance(error, av.ArgumentError) else error.strerror
        raise AvsrError(f"{path} cannot be read as media: {cause}. Replace it or leave it out.") from error


def video_stream(container: InputContainer) -> av.VideoStream | None:
    return next((s for s in container.streams.video if s.cctx and Disposition.attached_pic not in s.disposition), None)


def check_duration(path: Path, seconds: float, limit: float) -> None:
    if seconds > limit:
        most = f"{limit / 3600:g} hours" if limit > 3600 else f"{limit:g} seconds"
        raise TooLong(f"{path} is longer than the limit of {most}. Cut it into parts, or list its segments.")


def check_size(path: Path, width: float, height: float) -> None:
    if width * height > MAX_PIXELS:
        raise AvsrError(
            f"{path} has frames of {width:.0f}×{height:.0f}, past the limit of {MAX_PIXELS:,} pixels. Scale it down."
        )


def decode(container: InputContainer, stream: Any, start: float = 0.0) -> Iterator[tuple[float | None, Any]]:
    """The stream's frames with their times, if they have any, from `start` or somewhere before."""
    if start <= 2 * RUN_UP or stream.start_time is None:
        return _timed_frames(container, stream)
    # Without an index, a seek lands anywhere, and the next key frame may come too late.
    for aim in chain((start - RUN_UP * 4**tries for tries in range(1, 5)), [0]):
        container.seek(int((_origin(container) + max(aim, 0)) / stream.time_base) - (aim <= 0), stream=stream)
        frames = _timed_frames(container, stream, sought=True)
        first = next(frames, None)
        if aim <= 0 or (first and (first[0] or 0) <= start):
            break
    return chain([first] if first else [], frames)


def _seconds(container: InputContainer) -> float:
    return (container.duration or 0) / av.time_base


def _origin(container: InputContainer) -> float:
    return max(container.start_time or 0, 0) / av.time_base


def _timed_frames(container: InputContainer, stream: Any, sought: bool = False) -> Iterator[tuple[float | None, Any]]:
    """A damaged packet leaves a gap, as in a player."""
    origin, tick, packets, damaged, reached = _origin(container), float(stream.time_base), 0, 0, 0.0
    for packet in _continuous_packets(container, stream):
        packets, damaged = packets + 1, damaged + 1
        reached = max(reached, ((packet.pts or 0) + (packet.duration or 0)) * tick)
        frames = []
        with suppress(av.InvalidDataError):
            frames, damaged = stream.decode(packet), damaged - 1
        for frame in frames:
            yield None if frame.time is None else frame.time - origin, frame
    if sought:  # what comes before the first key frame cannot be decoded
        return
    if damaged > max(1, MAX_DAMAGE * packets):
        raise AvsrError(f"{container.name} is damaged in {damaged} of {packets} {stream.type} packets. Copy it again.")
    if reached < (promised := _promised_end(container, stream, reached)) - SHORTFALL:
        raise AvsrError(
            f"{container.name} is cut short: its {stream.type} ends after {reached:.1f} of {promised:.1f} seconds. "
            "Copy it again."
        )
    if damaged:
        log.warning("%s: %d damaged %s packets were passed over.", container.name, damaged, stream.type)


def _promised_end(container: InputContainer, stream: Any, reached: float) -> float:
    """Zero where the header only guesses."""
    if container.format.name in ("wav", "avi"):  # FFmpeg goes by the size that it finds, so read the one declared
        with Path(container.name).open("rb") as file:
            kind, declared = struct.unpack("<4sI", file.read(8))
        return reached * declared / container.size if kind == b"RIFF" and declared < UNKNOWN_SIZE else 0.0
    if container.format.name.startswith(("mov", "flac")):
        return float((stream.duration or 0) * stream.time_base)
    with suppress(ValueError):
        hours, minutes, seconds = map(float, stream.metadata.get("DURATION", "").split(":"))  # Matroska's
        return min(3600 * hours + 60 * minutes + seconds, _seconds(container))
    return 0.0


def _continuous_packets(container: InputContainer, wanted: Any) -> Iterator[av.Packet]:
    """Where files were joined byte for byte, the clock starts again. All streams are then moved on by one amount."""
    streams = [stream for stream in (*container.streams.audio[:1], video_stream(container)) if stream]
    restarts, shifts, end = Counter[int](), [0.0], 0.0
    last: dict[int, float] = {}
    joinable = av.format.Flags.ts_discont.value & container.format.flags
    for packet in container.demux(*(streams if joinable else [wanted])):
        index, tick = packet.stream_index, float(packet.time_base or 0)
        if packet.dts is not None and packet.pts is not None:
            restarts[index] += packet.dts * tick < last.get(index, -math.inf) - RESTART
            last[index] = packet.dts * tick
            if restarts[index] == len(shifts):
                shifts.append(end - packet.pts * tick)
            if shift := round(shifts[restarts[index]] / tick):
                packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
            end = max(end, (packet.pts + (packet.duration or 0)) * tick)
        if index == wanted.index:
            yield packet
