"""What a take is checked for, as soon as it is made."""

from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

import numpy as np

from avsr.corpus import Span
from avsr.corpus.recorded import Take
from avsr.media import read_frames
from avsr.vision.face import Face, FaceFollower
from avsr.vision.trackers import LOOK_SHORT_SIDE

LOOKS = 8
MAX_YAW, MAX_PITCH, MAX_ROLL = 0.25, 0.25, np.radians(20)  # the first two are the nose's offsets, in face sizes
MIN_SHARE = 0.8  # of the looks
MIN_LEVEL, MIN_SNR, MAX_CLIPPED = -45, 15, 1e-3
FULL_SCALE = 0.99
MAX_SNR = 99
MIN_FRAME_RATE, CHANGE = 10, 0.02  # and the grey levels by which a new picture differs
MIN_MARGIN, MIN_WORD = 0.5, 0.12  # seconds


def is_frontal(face: Face) -> bool:
    """From the front, the nose is seen midway between the eyes and the mouth's corners."""
    *_, size, roll = face.mouth
    x, y = (face.landmarks[2] - face.landmarks[[0, 1, 3, 4]].mean(0)) / size
    across, down = x * np.cos(roll) + y * np.sin(roll), y * np.cos(roll) - x * np.sin(roll)
    return bool(abs(across) < MAX_YAW and abs(down - 0.05) < MAX_PITCH and abs(roll) < MAX_ROLL)


def watch(video: Path, speech: Span) -> dict[str, float]:
    """A `Take`'s face, frontal and frame_rate, all during the speech."""
    due, pictures, changes, last = list(np.linspace(*speech, LOOKS)), [], 0, np.zeros((1, 1), np.float32)
    for frame in read_frames(video):
        grey = frame.grey()[::4, ::4].astype(np.float32)
        changes, last = changes + (speech.start <= frame.time < speech.end and abs(grey - last).mean() > CHANGE), grey
        while due and frame.time >= due[0]:
            pictures.append(frame.rgb(LOOK_SHORT_SIDE)[0])
            del due[0]
    seen = FaceFollower().locate(pictures) + [{}] * len(due)
    return {
        "face": fmean(map(bool, seen)),
        "frontal": fmean(any(map(is_frontal, faces.values())) for faces in seen),
        "frame_rate": round(changes / (speech.end - speech.start), 1),
    }


def measure(samples: np.ndarray, rate: int, speech: Span) -> dict[str, float]:
    """A `Microphone`'s level, clipping and SNR. The noise is the usual power around the speech, clicks aside."""
    first, last = (round(time * rate) for time in speech)
    rest, step = np.concatenate([samples[:first], samples[last:]]), rate // 20
    powers = rest[: len(rest) // step * step].reshape(-1, step).var(1)
    power, noise = float(samples[first:last].var()), float(np.median(powers[powers > 0])) if powers.any() else 0.0
    snr = np.clip(10 * np.log10(max(power - noise, 1e-30) / max(noise, 1e-15)), -MAX_SNR, MAX_SNR)
    clipped = float(np.mean(abs(samples[first:last]) >= FULL_SCALE))
    return {"level": round(10 * np.log10(power + 1e-10), 1), "clipped": round(clipped, 5), "snr": round(snr, 1)}


def faults(take: Take, previous: Take | None) -> Iterator[str]:
    """previous: the subject's last take."""
    microphones, (start, end) = take.microphones, take.speech
    if take.face < MIN_SHARE:
        yield "The face was not found throughout. Sit in the middle of the picture, in good light."
    elif take.frontal < MIN_SHARE:
        yield "The face was turned away. Look towards the camera."
    elif take.frame_rate < MIN_FRAME_RATE:
        yield f"The camera gave {take.frame_rate:.0f} new pictures a second, too few for the lips. Add light."
    if min(start, take.kept.end - take.kept.start - end) < MIN_MARGIN:
        yield "The speech may be cut off. Pause before and after."
    if end - start < MIN_WORD * len((take.text or "").split()):
        yield "What was heard seems too short for the prompt. Replay it."
    if previous and [m.label for m in previous.microphones] != [m.label for m in microphones]:
        yield "These are not the microphones of the last take, or not in the same order."
    for number, microphone in enumerate(microphones, start=1):
        if not microphone.matched:
            yield f"Microphone {number} did not hear what the first did, and may be out of step."
        if microphone.clipped > MAX_CLIPPED:
            yield f"Microphone {number} clipped. Turn it down, or move back."
        elif microphone.level < MIN_LEVEL:
            yield f"Microphone {number} is too quiet. Turn it up, or move closer."
    # The others may be poor on purpose, as the paper's were.
    if max(microphone.snr for microphone in microphones) < MIN_SNR:
        yield "There is a lot of noise. Move closer, or find a quieter place."
