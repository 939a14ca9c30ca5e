"""The forms in which people bring a recording. Each is made from a GRID clip, and should give that clip's words."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from avsr.audio.noise import Babble
from benchmarks.clips import RATE, Clip

Form = Callable[[Clip], Clip]
WALL = (95, 105, 120)
QUIET_FRAMES = 6  # at a clip's end, where nobody speaks


def forms(strangers: Sequence[Clip]) -> dict[str, Form]:
    """`strangers` lend the second faces."""
    return {
        "mp4, H.264 and AAC": _saved(suffix=".mp4", audio_codec="aac"),
        "mov, 48 kHz, 24-bit": _saved(suffix=".mov", audio_codec="pcm_s24le", sample_rate=48_000),
        "mkv, 22.05 kHz, float": _saved(audio_codec="pcm_f32le", sample_rate=22_050),
        "webm, VP9 and Opus": _saved(suffix=".webm", video_codec="libvpx-vp9", audio_codec="libopus"),
        "avi, MPEG-4, 44.1 kHz": _saved(suffix=".avi", video_codec="mpeg4", sample_rate=44_100),
        "mpg, MPEG-2 and MP2": _saved(suffix=".mpg", video_codec="mpeg2video", audio_codec="mp2", sample_rate=44_100),
        "15 frames a second": partial(_at_rate, rate=Fraction(15)),
        "29.97 frames a second": partial(_at_rate, rate=Fraction(30_000, 1001)),
        "30 frames a second": partial(_at_rate, rate=Fraction(30)),
        "60 frames a second": partial(_at_rate, rate=Fraction(60)),
        "a variable frame rate": _variable_rate,
        "interlaced": _interlaced,
        "10-bit": _saved(pixels="yuv420p10le"),
        "full range": _saved(full_range=True),
        "non-square pixels": _saved(suffix=".mp4", audio_codec="aac", size=(240, 288), pixel_aspect=Fraction(3, 2)),
        "rotated by metadata, 90°": partial(_stored_turned, degrees=90),
        "rotated by metadata, 180°": partial(_stored_turned, degrees=180),
        "portrait, rotated by metadata": lambda clip: _stored_turned(_placed(clip, (360, 640), (0, 150)), -90),
        "720p": lambda clip: replace(_placed(clip, (512, 288), (76, 0)), size=(1280, 720)),
        "1080p": lambda clip: replace(_placed(clip, (512, 288), (76, 0)), size=(1920, 1080)),
        "a small face, off-centre": lambda clip: _placed(_zoomed(clip, 0.6), (854, 480), (620, 20)),
        "a drifting face": _drifting,
        "tilted by 15°": partial(_tilted, degrees=15),
        "tilted by −15°": partial(_tilted, degrees=-15),
        "sound starts later and ends sooner": _short_sound,
        "video starts later and ends sooner": _short_video,
        "sound runs on in silence": lambda clip: replace(clip, samples=np.pad(clip.samples, ((0, 0), (0, 3 * RATE)))),
        "sound in a file of its own": _saved(sound_apart=True),
        "stereo with a dead channel": lambda clip: replace(clip, samples=clip.samples * [[0], [1]]),
        "stereo with a channel inverted": lambda clip: replace(clip, samples=clip.samples * [[1], [-1]]),
        "30 dB quieter": lambda clip: replace(clip, samples=clip.samples * 10 ** (-30 / 20)),
        "a larger, silent second face": partial(_in_company, strangers=strangers),
        "a title card": _after_title,
    }


def in_babble(clip: Clip, babble: Babble, name: str, snr: float) -> Clip:
    """At half of full scale, so that no form clips."""
    noisy = babble.add_to(clip.samples[0], name, snr)
    return replace(clip, samples=noisy[None] / (2 * abs(noisy).max()))


def _saved(**settings: Any) -> Form:
    return partial(replace, **settings)


def _redrawn(clip: Clip, draw: Callable[[Image.Image, float], Image.Image]) -> Clip:
    pairs = zip(clip.pictures, clip.times, strict=True)
    return replace(clip, pictures=[np.asarray(draw(Image.fromarray(picture), time)) for picture, time in pairs])


def _shown_at(clip: Clip, times: np.ndarray) -> Clip:
    """Frames are repeated and dropped, as converters do it."""
    pictures = list(clip.pictures)
    return replace(clip, pictures=[pictures[abs(clip.times - time).argmin()] for time in times], times=times)


def _at_rate(clip: Clip, rate: Fraction) -> Clip:
    return replace(_shown_at(clip, np.arange(0, clip.times[-1] + 0.02, float(1 / rate))), frame_rate=rate)


def _variable_rate(clip: Clip) -> Clip:
    """From 17 to 60 frames a second."""
    times = np.cumsum([0, *np.random.default_rng(0).uniform(1 / 60, 1 / 17, 200)])
    return replace(_shown_at(clip, times[times <= clip.times[-1]]), suffix=".mp4", audio_codec="aac")


def _interlaced(clip: Clip) -> Clip:
    """The odd rows are half a frame later."""
    pictures = np.stack(list(clip.pictures))
    pictures[:-1, 1::2] = pictures[:-1, 1::2] // 2 + pictures[1:, 1::2] // 2
    return replace(clip, pictures=list(pictures), options={"flags": "+ildct+ilme", "x264opts": "tff=1"})


def _stored_turned(clip: Clip, degrees: int) -> Clip:
    turned = [np.rot90(picture, -degrees // 90) for picture in clip.pictures]
    return replace(clip, pictures=turned, rotation=degrees, suffix=".mov")


def _on_wall(picture: Image.Image, size: tuple[int, int], corner: tuple[int, int]) -> Image.Image:
    wall = Image.new("RGB", size, WALL)
    wall.paste(picture, corner)
    return wall


def _placed(clip: Clip, size: tuple[int, int], corner: tuple[int, int]) -> Clip:
    return _redrawn(clip, lambda picture, _: _on_wall(picture, size, corner))


def _zoomed(clip: Clip, zoom: float) -> Clip:
    return _redrawn(clip, lambda picture, _: picture.resize((round(360 * zoom), round(288 * zoom))))


def _drifting(clip: Clip) -> Clip:
    """Sideways by a face's width in three seconds, and swaying up and down."""

    def draw(picture: Image.Image, time: float) -> Image.Image:
        shift = (1, 0, -40 * time, 0, 1, -36 - 20 * np.sin(2 * time))
        return picture.transform((512, 360), Image.Transform.AFFINE, shift, Image.Resampling.BILINEAR, fillcolor=WALL)

    return _redrawn(clip, draw)


def _tilted(clip: Clip, degrees: float) -> Clip:
    return _redrawn(clip, lambda picture, _: picture.rotate(degrees, Image.Resampling.BILINEAR, fillcolor=WALL))


def _short_sound(clip: Clip) -> Clip:
    return replace(clip, samples=clip.samples[:, RATE // 4 : -RATE // 5], sound_start=0.25)


def _short_video(clip: Clip) -> Clip:
    return replace(clip, pictures=list(clip.pictures)[6:-5], times=clip.times[6:-5])


def _in_company(clip: Clip, strangers: Sequence[Clip]) -> Clip:
    """The other face is alive: it goes back and forth through the quiet end of its own clip."""
    chance = np.random.default_rng(int(abs(clip.samples).sum()))
    quiet = list(_zoomed(strangers[int(chance.integers(len(strangers)))], 1.25).pictures)[-QUIET_FRAMES:]
    others, (own, other) = cycle(quiet + quiet[-2:0:-1]), ((0, 360), (450, 0))[chance.integers(2)]

    def draw(picture: Image.Image, _: float) -> Image.Image:
        wall = _on_wall(picture, (810, 360), (own, 40))
        wall.paste(Image.fromarray(next(others)), (other, 0))
        return wall

    return _redrawn(clip, draw)


def _after_title(clip: Clip) -> Clip:
    """Two silent seconds of text."""
    card = Image.new("RGB", (360, 288), (20, 30, 70))
    ImageDraw.Draw(card).multiline_text((60, 90), "Interview\nPart 1", "white", font_size=44)
    return replace(
        clip,
        pictures=[np.asarray(card)] * 50 + list(clip.pictures),
        times=np.append(np.arange(50) / 25, 2 + clip.times),
        samples=np.pad(clip.samples, ((0, 0), (2 * RATE, 0))),
    )
