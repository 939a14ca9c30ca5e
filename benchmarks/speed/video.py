"""Video files to mouths, beside MTCNN on every frame, and then to words."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from facenet_pytorch.models.utils.detect_face import detect_face

from avsr import Recognizer
from avsr.corpus import Utterance
from avsr.corpus.folder import find_recordings
from avsr.media import read_frames
from avsr.vision import mtcnn
from avsr.vision.face import PYRAMID_STEP, THRESHOLDS
from benchmarks.commands import run
from benchmarks.data import DATA
from benchmarks.speed.setting import GRID, Row, Setting
from benchmarks.timing import Timing, timed

PEER_CLIPS = 9  # its time on these is scaled up to all
SMALLEST_FACE = 100  # pixels
VIDEO_RATE = 25


def video(setting: Setting) -> Iterator[Row]:
    model, test = setting.model(GRID), GRID.part("test")
    recognizer, files = Recognizer.load(model, "cpu", setting.work), [utterance.path for utterance in test]
    yield _track("GRID's test split", recognizer, test)
    yield _track("other faces, as MPEG-1", recognizer, find_recordings(DATA / "grid/other_speakers"))

    command = partial(run, "decode", f"model={model}", *GRID.options, "device=cpu")
    recognizer.transcribe(files)
    timings = {
        "cold cache": _cold(lambda cache: replace(recognizer, cache=cache).transcribe(files)),
        "cold cache, whole command": _cold(lambda cache: command(f"cache={cache}")),
        "mouths cached": timed(partial(recognizer.transcribe, files))[0],
    }
    seconds = _frames(test) / VIDEO_RATE
    for work, timing in timings.items():
        yield Row(f"video files to words, {work}", None, timing, f"{seconds / timing.seconds:.0f}× real time")


def _track(name: str, recognizer: Recognizer, clips: Sequence[Utterance]) -> Row:
    stages, reader, frames = mtcnn.stages(torch.contiguous_format), recognizer.reader(["video"]), _frames(clips)

    @torch.no_grad()
    def detect_everywhere() -> None:
        for clip in clips[:PEER_CLIPS]:
            pictures = np.stack([frame.rgb()[0] for frame in read_frames(clip.path)])
            detect_face(pictures, SMALLEST_FACE, *stages, THRESHOLDS, PYRAMID_STEP, "cpu")

    peer, share = timed(detect_everywhere)[0], _frames(clips[:PEER_CLIPS]) / frames
    own = _cold(lambda cache: list(replace(reader, cache=cache).batches(clips, "Cutting mouths")))
    scaled = Timing(peer.seconds / share, peer.spread / share)
    return Row(f"files to mouths, {name}", scaled, own, f"{frames / own.seconds:,.0f} frames a second")


def _cold(work: Callable[[Path], object]) -> Timing:
    with tempfile.TemporaryDirectory() as folder:
        return timed(lambda: work(Path(tempfile.mkdtemp(dir=folder))))[0]


def _frames(clips: Sequence[Utterance]) -> int:
    return sum(1 for clip in clips for _ in read_frames(clip.path))
