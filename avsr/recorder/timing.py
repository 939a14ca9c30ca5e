"""Putting the microphones on the camera's clock, and finding the speech."""

import math

import numpy as np

from avsr.audio.activity import frame_powers
from avsr.corpus import Span
from avsr.media import FRAME_RATE, SAMPLE_RATE, Sound

MATCH = 12.0  # standard deviations by which a correlation's peak must stand out
NEARBY = 0.3  # seconds: more than two devices' buffers differ by
OVER_FLOOR = 10 ** (6 / 10)
VOWEL, CONSONANT = 10 ** (-18 / 10), 10 ** (-30 / 10)  # of the peak; a breath is fainter than the one
SYLLABLE, BRIDGE = 9, 20  # frames: a key's click is shorter than the one, and a stop's closure than the other


def offsets(film: Sound, heard: np.ndarray) -> list[float]:
    """When in the film each microphone's samples [microphones, samples] start. The film has the first's own sound.

    A microphone that heard nothing in common with the first keeps the clock that the browser gave them both.
    """
    first = film.start + _lag(film.samples, heard[0], math.inf, whitening=0.3)[0]
    others = (_lag(heard[0], samples, NEARBY, whitening=0.8) for samples in heard[1:])
    return [first, *(first + lag * (prominence > MATCH) for lag, prominence in others)]


def _lag(reference: np.ndarray, samples: np.ndarray, most: float, whitening: float) -> tuple[float, float]:
    """The seconds into `reference` at which `samples` start, by their cross-correlation, and how far its peak stands
    out. Whitening, from 0 to 1, sharpens a peak that a room's echoes have blurred."""
    size = 1 << (len(reference) + len(samples)).bit_length()
    cross = np.fft.rfft(reference, size) * np.fft.rfft(samples, size).conj()
    correlation = abs(np.fft.irfft(cross / (abs(cross) + 1e-20) ** whitening))
    lags = np.arange(1 - len(samples), len(reference))
    near = lags[abs(lags) <= most * SAMPLE_RATE]
    best = int(near[correlation[near].argmax()])
    return best / SAMPLE_RATE, float(correlation[best] / (np.sqrt(np.mean(correlation[lags] ** 2)) + 1e-20))


def find_speech(samples: np.ndarray) -> Span | None:
    """From the first sound that lasts as long as a syllable to the last, with the shorter ones beside them."""
    powers = frame_powers(samples)
    floor, peak = np.percentile(powers, 10), np.sort(powers)[-SYLLABLE]
    strong, loud = (powers > max(OVER_FLOOR * floor, share * peak) for share in (VOWEL, CONSONANT))
    lasting = np.flatnonzero(np.convolve(strong, np.ones(SYLLABLE), "valid") == SYLLABLE)
    if not len(lasting):
        return None
    frames = np.flatnonzero(loud)
    groups = np.split(frames, np.flatnonzero(np.diff(frames) > BRIDGE) + 1)
    first, last = (next(group for group in groups if frame in group) for frame in lasting[[0, -1]])
    return Span(int(first[0]) / FRAME_RATE, int(last[-1] + 1) / FRAME_RATE)
