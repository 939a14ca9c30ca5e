"""From what the browser captured to a take: aligned, trimmed and checked."""

import wave
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torchaudio.functional import resample

from avsr.corpus import Span
from avsr.corpus.recorded import VIDEO_FILE, Microphone, Take, sound_file
from avsr.errors import AvsrError
from avsr.media import SAMPLE_RATE, read_frames, read_sound
from avsr.media.writing import write_mp4
from avsr.recorder import timing
from avsr.recorder.quality import faults, measure, watch

MARGIN = 0.75  # seconds kept on each side of the speech
MAX_SECONDS = 120
MAX_MICROPHONES = 4


class Capture(NamedTuple):
    """The browser keeps the film's two streams in step, but says nothing of when the samples began."""

    film: Path  # the camera, with the first microphone
    samples: np.ndarray  # [microphones, samples] float32
    rate: int
    labels: Sequence[str]


def make_take(capture: Capture, text: str | None, folder: Path, previous: Take | None = None) -> Take:
    """Write the video and each microphone's sound to `folder`."""
    heard = resample(torch.from_numpy(capture.samples), capture.rate, SAMPLE_RATE).numpy()
    film = read_sound(capture.film, max_seconds=MAX_SECONDS + 10)
    if film is None or not heard[0].any():
        raise AvsrError("Microphone 1 gave no sound at all. Check that it is not muted.")
    offsets, matched = zip(*timing.offsets(film, heard), strict=True)
    start, end = _speech(heard, offsets)
    kept = Span(max(start - MARGIN, offsets[0], 0), min(end + MARGIN, offsets[0] + len(heard[0]) / SAMPLE_RATE))
    speech = Span(max(start - kept.start, 0), end - kept.start)

    write_mp4(folder / VIDEO_FILE, _pictures(capture.film, kept), _part(heard[0], SAMPLE_RATE, offsets[0], kept))
    microphones = []
    for place, (samples, offset) in enumerate(zip(capture.samples, offsets, strict=True)):
        part = _part(samples, capture.rate, offset, kept)
        _write_wav(sound_file(folder, place + 1), part, capture.rate)
        label, levels = capture.labels[place], measure(part, capture.rate, speech)
        microphones.append(Microphone(label=label, offset=round(offset, 6), matched=matched[place], **levels))
    take = Take(
        text=text,
        recorded=now(),
        kept=Span(*np.round(kept, 6)),
        speech=Span(*np.round(speech, 3)),
        microphones=tuple(microphones),
        warnings=(),
        **watch(capture.film, Span(start, end)),
    )
    return take.model_copy(update={"warnings": tuple(faults(take, previous))})


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def _speech(heard: np.ndarray, offsets: Sequence[float]) -> Span:
    """In the film, as the clearest microphone heard it."""
    found = [
        (measure(samples, SAMPLE_RATE, speech)["snr"], Span(offset + speech.start, offset + speech.end))
        for samples, offset in zip(heard, offsets, strict=True)
        if (speech := timing.find_speech(samples))
    ]
    if not found:
        raise AvsrError("No speech was heard. Check the microphone's meter, and speak when the prompt turns black.")
    return max(found)[1]


def _part(samples: np.ndarray, rate: int, offset: float, kept: Span) -> np.ndarray:
    """Silence stands for what a microphone began too late to hear."""
    places = round((kept.start - offset) * rate) + np.arange(round((kept.end - kept.start) * rate))
    return samples.take(places, mode="clip") * ((places >= 0) & (places < len(samples)))


def _pictures(film: Path, kept: Span) -> Iterator[tuple[float, np.ndarray]]:
    """The first is the one that was showing at the start."""
    frames, showing = read_frames(film, max_seconds=MAX_SECONDS + 10), None
    for frame in frames:
        if showing and frame.time > kept.start:
            frames = chain([frame], frames)
            break
        showing = frame
    if showing is None:
        raise AvsrError("The camera gave no picture. Check that no other program is using it.")
    yield 0.0, showing.rgb()[0]
    yield from ((frame.time - kept.start, frame.rgb()[0]) for frame in frames if frame.time < kept.end)


def _write_wav(path: Path, samples: np.ndarray, rate: int) -> None:
    with path.open("wb") as file, wave.open(file, "wb") as sound:
        sound.setparams((1, 2, rate, len(samples), "NONE", ""))
        sound.writeframes((samples * 2**15).astype("<i2").tobytes())
