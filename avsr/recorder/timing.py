"""Putting the microphones on the camera's clock, and finding the speech."""

import math

import numpy as np
import torch
from torchaudio.functional import highpass_biquad

from avsr.audio.activity import frame_powers
from avsr.audio.sounds import HOP
from avsr.corpus import Span
from avsr.media import FRAME_RATE, SAMPLE_RATE, Sound

MATCH = 12.0  # standard deviations by which a correlation's peak must stand out
NEARBY = 1.0  # seconds: more than two devices' buffers differ by
RUMBLE = 150  # Hz
OVER_FLOOR = 10 ** (6 / 10)
VOWEL, CONSONANT = 10 ** (-18 / 10), 10 ** (-25 / 10)  # of the loudest sound, and of the usual one
MURMUR = 10 ** (-35 / 10)  # of the loudest sound
PERIODS, PERIODIC = slice(40, 230), 0.45  # of a voice, in samples, and the autocorrelation that it has at one
SYLLABLE, BRIDGE = 9, 20  # frames: a key's click is shorter than the one, and a stop's closure than the other


def offsets(film: Sound, heard: np.ndarray) -> list[tuple[float, bool]]:
    """When in the film each microphone's samples [microphones, samples] start, and whether their sound told that.

    The film has the first's own sound. One that heard nothing in common with the first keeps the browser's clock.
    """
    first = film.start + _lag(film.samples, heard[0], math.inf, whitening=0.3)[0]
    others = (_lag(heard[0], samples, NEARBY, whitening=0.8) for samples in heard[1:])
    return [
        (first, True),
        *((first + lag, True) if prominence > MATCH else (first, False) for lag, prominence in others),
    ]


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
    """From the first sound that lasts as long as a syllable to the last, with the shorter ones beside them.

    A faint one counts only if it is voiced, which tells a soft word from a breath.
    """
    awake = (samples != 0).argmax() // HOP  # a microphone may start with zeros
    samples = highpass_biquad(torch.from_numpy(samples).float() / 2, SAMPLE_RATE, RUMBLE).numpy()
    powers = frame_powers(samples)
    floor, peak = OVER_FLOOR * np.percentile(powers[awake:], 10), np.sort(powers)[-SYLLABLE]
    sure = (powers > floor) & ((powers > VOWEL * peak) | ((powers > MURMUR * peak) & _voiced(samples)))
    loud = sure | (powers > max(floor, CONSONANT * np.median(powers[sure] if sure.any() else peak)))
    lasting = np.flatnonzero(np.convolve(sure, np.ones(SYLLABLE), "valid") == SYLLABLE)
    if not len(lasting):
        return None
    frames = np.flatnonzero(loud)
    groups = np.split(frames, np.flatnonzero(np.diff(frames) > BRIDGE) + 1)
    first, last = (next(group for group in groups if frame in group) for frame in lasting[[0, -1]])
    return Span(int(first[0]) / FRAME_RATE, int(last[-1] + 1) / FRAME_RATE)


def _voiced(samples: np.ndarray) -> np.ndarray:
    """[frames] bool."""
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(samples, 2 * HOP), 4 * HOP)[::HOP]
    correlation = np.fft.irfft(abs(np.fft.rfft(windows - windows.mean(1, keepdims=True), 1024)) ** 2)
    return correlation[:, PERIODS].max(1) > PERIODIC * correlation[:, 0]
