"""When a sound holds more than steady noise, and when it holds nothing at all."""

import numpy as np
import torch

from avsr.audio.sounds import HOP, frame_count
from avsr.media import SAMPLE_RATE

WINDOW = 2 * HOP
BAND_EDGES = (200, 700, 1500, 3000, 7000)  # Hz
SMOOTHING = 10  # windows
RISE = 10 ** (5 / 10)  # over a band's floor; steady noise of any colour stays below it
DEAD = 10 ** (-70 / 10)  # of the mean power: digital silence, and what codecs make of it
BRIEF = SAMPLE_RATE  # a shorter sound may be speech from end to end, with no floor to be seen
_TAPER = np.hanning(WINDOW + 1)[:-1].astype(np.float32)


def frame_powers(samples: np.ndarray) -> np.ndarray:
    """[frames], the last of which is padded."""
    padded = np.pad(samples, (0, frame_count(len(samples)) * HOP - len(samples)))
    return padded.reshape(-1, HOP).var(axis=1)


def dead_frames(samples: np.ndarray) -> np.ndarray:
    """[frames] bool."""
    powers = frame_powers(samples)
    return powers <= DEAD * powers.mean()


def spectra(samples: np.ndarray) -> np.ndarray:
    """[windows, 161] power in steps of 50 Hz, of windows that do not overlap."""
    windows = samples[: len(samples) // WINDOW * WINDOW].reshape(-1, WINDOW)
    spectrum = torch.fft.rfft(torch.from_numpy(windows * _TAPER)).numpy()  # about twice as fast as NumPy's
    return spectrum.real**2 + spectrum.imag**2


def rising_frames(samples: np.ndarray, dead: np.ndarray) -> np.ndarray:
    """[frames] bool: where some band stands out from its own floor. dead: as `dead_frames` gives it."""
    if (~dead).sum() * HOP < BRIEF:
        return ~dead
    bands = np.add.reduceat(spectra(samples), np.array(BAND_EDGES) * WINDOW // SAMPLE_RATE, axis=1)[:, :-1]
    live = ~dead[: 2 * len(bands) : 2]
    bands = bands[live] + 1e-5 * bands[live].mean()  # or what a loud hum leaks into an empty band would count
    smooth = np.lib.stride_tricks.sliding_window_view(bands, SMOOTHING, axis=0).mean(2)
    floor = np.sort(smooth, axis=0)[len(smooth) // 5]
    rising = np.zeros(len(dead), bool)
    middles = 2 * np.flatnonzero(live)[SMOOTHING // 2 :][: len(smooth)]
    rising[middles] = rising[middles + 1] = (smooth > RISE * floor).any(1)
    return rising
