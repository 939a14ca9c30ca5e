"""Writing a video that browsers and players show."""

from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from avsr.media.sound import SAMPLE_RATE

TICK = Fraction(1, 90_000)
QUALITY = {"crf": "18", "preset": "veryfast", "bf": "0"}
AAC = {"aac_coder": "fast"}  # the default one can take minutes over a pure tone


def write_mp4(path: Path, pictures: Iterable[tuple[float, np.ndarray]], samples: np.ndarray | None) -> None:
    """H.264 and AAC. pictures: one or more, RGB, each with its time. samples: at SAMPLE_RATE, from time zero."""
    with av.open(str(path.absolute()), "w", format="mp4", options={"movflags": "+faststart"}) as container:
        video, converter = container.add_stream("libx264", 30, QUALITY, time_base=TICK), VideoReformatter()
        audio = None if samples is None else container.add_stream("aac", SAMPLE_RATE, AAC, layout="mono")
        assert isinstance(video, av.VideoStream)
        reached = -1
        for time, picture in pictures:
            if reached < 0:
                height, width = (side + side % 2 for side in picture.shape[:2])  # as H.264 needs
                video.cctx.height, video.cctx.width = height, width
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24")
            frame = converter.reformat(frame, width, height, "yuv420p")
            frame.pts = reached = max(reached + 1, round(time / TICK))
            frame.time_base = TICK
            container.mux(video.encode(frame))
        container.mux(video.encode(None))
        if isinstance(audio, av.AudioStream) and samples is not None:
            sound = av.AudioFrame.from_ndarray(samples[None].clip(-1, 1), "flt", "mono")
            sound.sample_rate, sound.pts = SAMPLE_RATE, 0
            container.mux([*audio.encode(sound), *audio.encode(None)])
