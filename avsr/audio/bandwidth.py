"""How high a sound reaches. Its sample rate does not say: telephone speech is often saved at 44.1 kHz."""

import numpy as np
import torch
from torchaudio.functional import resample

from avsr.audio.activity import WINDOW, spectra
from avsr.media import SAMPLE_RATE

FULL = SAMPLE_RATE // 2
NARROWER = (4000, 5500)  # Hz, as from sample rates of 8 and 11 kHz
CLIFF = 10 ** (-40 / 10)  # the fall across a resampler's edge, which no voice or microphone has
WINDOWS = 24


def bandwidth(samples: np.ndarray) -> int:
    """In Hz: one of NARROWER, or FULL."""
    windows = samples[: len(samples) // WINDOW * WINDOW].reshape(-1, WINDOW)[1:-1]
    # A few windows settle most files, but may miss the only fricatives.
    return FULL if _edge(windows[:: len(windows) // WINDOWS + 1]) == FULL else _edge(windows)


def _edge(windows: np.ndarray) -> int:
    power = spectra(windows.ravel()).sum(0)

    def mean(low: float, high: float) -> float:
        return power[int(low * WINDOW / SAMPLE_RATE) : int(high * WINDOW / SAMPLE_RATE)].mean()

    cliffs = (edge for edge in NARROWER if mean(1.25 * edge, 1.4 * edge) < CLIFF * mean(0.5 * edge, 0.8 * edge))
    return next(cliffs, FULL)


def narrowed(samples: np.ndarray, hertz: int) -> np.ndarray:
    """As if recorded at twice that rate."""
    sharp = {"lowpass_filter_width": 32, "resampling_method": "sinc_interp_kaiser"}
    slow = resample(torch.from_numpy(samples), SAMPLE_RATE, 2 * hertz, **sharp)
    return resample(slow, 2 * hertz, SAMPLE_RATE, **sharp)[: len(samples)].numpy()
