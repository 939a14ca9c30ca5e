"""Putting the microphones on the camera's clock, and finding the speech."""

import numpy as np

from avsr.audio.activity import dead_frames, frame_powers
from avsr.corpus import Span
from avsr.media import FRAME_RATE, SAMPLE_RATE

MATCH = 12.0  # standard deviations by which a correlation's peak must stand out
NEARBY = 0.3  # seconds: more than two devices' buffers differ by
OVER_FLOOR, UNDER_PEAK = 10 ** (6 / 10), 10 ** (-35 / 10)
SYLLABLE, BRIDGE = 9, 20  # frames: a key's click is shorter than the one, and a stop's closure than the other


def lag(reference: np.ndarray, samples: np.ndarray, near: float | None = None) -> float | None:
    """The seconds into `reference` at which `samples` start, or None if the two did not hear the same sound.

    It is the peak of their cross-correlation, with every frequency given much the same weight.
    """
    size = 1 << (len(reference) + len(samples)).bit_length()
    cross = np.fft.rfft(reference, size) * np.fft.rfft(samples, size).conj()
    correlation = abs(np.fft.irfft(cross / (abs(cross) + 0.01 * abs(cross).mean() + 1e-20)))
    lags = np.arange(1 - len(samples), len(reference))
    rest = np.sqrt(np.mean(correlation[lags] ** 2))
    lags = lags if near is None else lags[abs(lags / SAMPLE_RATE - near) <= NEARBY]
    best = lags[correlation[lags].argmax()]
    return int(best) / SAMPLE_RATE if correlation[best] > MATCH * rest else None


def find_speech(samples: np.ndarray) -> Span | None:
    """From the first sound that lasts as long as a syllable to the last, with the shorter ones beside them."""
    powers, live = frame_powers(np.diff(samples, prepend=0) + 0.1 * samples), ~dead_frames(samples)  # without rumble
    if live.sum() < SYLLABLE:
        return None
    floor = np.percentile(powers[live], 10) if live.mean() > 0.5 else 0
    loud = powers > max(OVER_FLOOR * floor, UNDER_PEAK * np.sort(powers)[-SYLLABLE])
    lasting = np.flatnonzero(np.convolve(loud, np.ones(SYLLABLE), "valid") == SYLLABLE)
    if not len(lasting):
        return None
    frames = np.flatnonzero(loud)
    groups = np.split(frames, np.flatnonzero(np.diff(frames) > BRIDGE) + 1)
    first, last = (next(group for group in groups if frame in group) for frame in lasting[[0, -1]])
    return Span(int(first[0]) / FRAME_RATE, int(last[-1] + 1) / FRAME_RATE)
