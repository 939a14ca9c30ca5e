"""A recording's video again, with the mouth's box, the lips' contour and captions."""

import textwrap
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from matplotlib.font_manager import findfont
from PIL import Image, ImageDraw, ImageFont

from avsr.files import drafted
from avsr.inspection.trace import Trace
from avsr.media import SAMPLE_RATE, read_frames
from avsr.media.writing import write_mp4
from avsr.transcript import Transcript
from avsr.vision.mouths import CLOSE_UP
from avsr.vision.sampling import rotations
from avsr.vision.tracking import locate_lips

WIDTH = 720  # pixels
LINE, CHARACTERS = 32, 46  # a caption's height, and its length
BOX, CONTOUR = "#ffd54a", "#4dffb8"
CORNERS = torch.tensor([[-1.0, -1], [1, -1], [1, 1], [-1, 1]]) * torch.tensor([1, CLOSE_UP.height / CLOSE_UP.width]) / 2


def write_film(path: Path, trace: Trace, mouth_only: bool) -> None:
    sound, start = trace.recording.sound, (trace.recording.utterance.span or [0.0])[0]
    samples = np.pad(sound.samples, (max(0, round((sound.start - start) * SAMPLE_RATE)), 0)) if sound else None
    with drafted(path) as twin:
        write_mp4(twin, ((time - start, picture) for time, picture in _annotated(trace, mouth_only)), samples)


def _annotated(trace: Trace, mouth_only: bool) -> Iterator[tuple[float, np.ndarray]]:
    utterance, font = trace.recording.utterance, ImageFont.truetype(findfont("DejaVu Sans"), 20)
    contours, poses = locate_lips(read_frames(utterance.path, utterance.span), mouth_only)
    boxes = poses[:, None, :2] + (poses[:, 2] * CLOSE_UP.span)[:, None, None] * CORNERS @ rotations(poses[:, 3]).mT
    for frame, contour, box in zip(read_frames(utterance.path, utterance.span), contours, boxes, strict=True):
        shown = Image.fromarray(frame.rgb()[0])
        scale = WIDTH / shown.width
        height = round(scale * shown.height)
        canvas = Image.new("RGB", (WIDTH, height + LINE * len(trace.words) + 16), "#14171c")
        canvas.paste(shown.resize((WIDTH, height)))
        pen = ImageDraw.Draw(canvas)
        if not contour.isnan().any():
            for points, colour in ((box, BOX), (contour, CONTOUR)):
                pen.polygon((scale * points).flatten().tolist(), outline=colour, width=2)
        for row, (stream, transcript) in enumerate(trace.words.items()):
            top = height + 12 + LINE * row
            pen.text((16, top), stream, "#9aa3af", font)
            pen.text((96, top), _caption(transcript, frame.time), "white", font)
        yield frame.time, np.asarray(canvas)


def _caption(transcript: Transcript, time: float) -> str:
    """The last line of the words so far."""
    spoken = " ".join(word.text for word in transcript.timed_words if word.start <= time)
    return "".join(textwrap.wrap(spoken, CHARACTERS)[-1:])
