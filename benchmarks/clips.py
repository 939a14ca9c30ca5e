"""Writing a clip in any of the forms that cameras and editors give it. It shares no code with the product's readers."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from heapq import merge
from pathlib import Path
from typing import Any, Self

import av
import numpy as np
from av.video.reformatter import ColorRange, VideoReformatter
from scipy.signal import resample_poly

RATE = 16_000
NO_SOUND = np.zeros((1, 0))
TICK = Fraction(1, 90_000)
QUALITY: dict[str, dict[str, str]] = {
    "libx264": {"crf": "20", "preset": "superfast"},
    "libvpx-vp9": {"crf": "25", "b": "0", "deadline": "realtime", "cpu-used": "8"},
    "mpeg4": {"b": "1500k"},
    "mpeg2video": {"b": "2500k"},
}


@dataclass(frozen=True)
class Clip:
    pictures: Iterable[np.ndarray]  # each [height, width, 3]
    times: np.ndarray  # of the pictures
    samples: np.ndarray  # [channels, samples] at RATE
    sound_start: float = 0.0
    suffix: str = ".mkv"
    video_codec: str = "libx264"
    audio_codec: str = "pcm_s16le"
    frame_rate: Fraction = Fraction(25)
    sample_rate: int = RATE
    pixels: str = "yuv420p"
    full_range: bool = False
    size: tuple[int, int] | None = None  # as stored, where that is not the pictures' own
    pixel_aspect: Fraction = Fraction(1)
    rotation: int = 0  # anticlockwise, for a player to apply
    options: dict[str, str] = field(default_factory=dict)  # of the video codec
    sound_apart: bool = False

    @classmethod
    def read(cls, path: Path) -> Self:
        """Of a file whose streams start together, at 25 frames a second."""
        pictures = _pictures(path)
        with av.open(str(path)) as container:
            resampler = av.AudioResampler("flt", "mono", RATE)
            parts = [part.to_ndarray() for frame in container.decode(audio=0) for part in resampler.resample(frame)]
        return cls(pictures, np.arange(len(pictures)) / 25, np.hstack(parts))

    @classmethod
    def joined(cls, paths: Sequence[Path]) -> Self:
        """One after another. The pictures are read again as they are written, and only once."""
        sounds = {}
        for path in set(paths):
            clip = cls.read(path)
            sounds[path] = np.pad(clip.samples, ((0, 0), (0, RATE)))[:, : len(clip.times) * RATE // 25]
        samples = np.hstack([sounds[path] for path in paths])
        pictures = (picture for path in paths for picture in _pictures(path))
        return cls(pictures, np.arange(samples.shape[1] * 25 // RATE) / 25, samples)

    def write(self, stem: Path) -> tuple[Path, Path | None]:
        """Returns the file, and that of the sound if it is apart."""
        stem.parent.mkdir(parents=True, exist_ok=True)
        path, apart = stem.with_suffix(self.suffix), stem.with_suffix(".wav") if self.sound_apart else None
        if apart:
            replace(self, times=self.times[:0])._write(apart)
        (replace(self, samples=NO_SOUND) if apart else self)._write(path)
        return path, apart

    def _write(self, path: Path) -> None:
        with av.open(str(path), "w") as container:
            streams = [self._video(container)] if len(self.times) else []
            streams += [self._audio(container)] if self.samples.size else []
            for packet in merge(*streams, key=lambda packet: (packet.dts or 0) * (packet.time_base or 0)):
                container.mux(packet)

    def _video(self, container: Any) -> Iterator[av.Packet]:
        stream, converter = container.add_stream(self.video_codec, self.frame_rate), VideoReformatter()
        codec, colours = stream.cctx, ColorRange.JPEG if self.full_range else ColorRange.MPEG
        codec.options, codec.thread_count = QUALITY.get(self.video_codec, {}) | self.options, 1
        codec.pix_fmt, codec.color_range, codec.sample_aspect_ratio = self.pixels, colours, self.pixel_aspect
        if self.video_codec == "libx264":
            codec.time_base = stream.time_base = TICK
        if self.rotation:
            stream.set_display_rotation(self.rotation)
        for place, (picture, time) in enumerate(zip(self.pictures, self.times, strict=True)):
            if not place:
                codec.width, codec.height = self.size or picture.shape[1::-1]
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24")
            frame = converter.reformat(
                frame, codec.width, codec.height, self.pixels, dst_color_range=colours, threads=1
            )
            frame.pts, frame.time_base = round(time / TICK), TICK
            yield from stream.encode(frame)
        yield from stream.encode(None)

    def _audio(self, container: Any) -> Iterator[av.Packet]:
        layout = "stereo" if len(self.samples) == 2 else "mono"
        stream = container.add_stream(self.audio_codec, self.sample_rate, layout=layout)
        samples = resample_poly(self.samples, self.sample_rate, RATE, axis=1).astype(np.float32)

        def packets() -> Iterator[av.Packet]:
            for start in range(0, samples.shape[1], 2048):
                frame = av.AudioFrame.from_ndarray(samples[:, start : start + 2048].copy(), "fltp", layout)
                frame.sample_rate, frame.time_base = self.sample_rate, Fraction(1, self.sample_rate)
                frame.pts = round(self.sound_start * self.sample_rate) + start
                yield from stream.encode(frame)
            yield from stream.encode(None)

        return packets()  # the stream must be there before the video's first packet is written


def _pictures(path: Path) -> list[np.ndarray]:
    converter = VideoReformatter()
    with av.open(str(path)) as container:
        return [converter.reformat(f, format="rgb24", threads=1).to_ndarray() for f in container.decode(video=0)]
