"""Spoiling speech at random, to train on. Babble and hiss always last the whole file."""

import numpy as np

from avsr.audio.noise import mix
from avsr.media import SAMPLE_RATE

TALKERS = ("talker", "rival")
REVERBERANT = 0.2  # of the files
SNRS = {"babble": (-7, 22), "hiss": (-7, 25), "talker": (-4, 9), "rival": (-5, 4)}  # a rival is a loud talker


def corrupt_sound(samples: np.ndarray, kind: str, source: np.ndarray, chance: np.random.Generator) -> np.ndarray:
    """kind: "none", or a key of SNRS. source: another utterance for the TALKERS, and otherwise babble."""
    if chance.random() < REVERBERANT:
        samples = _reverberate(samples, chance)
    if kind == "none":
        return samples
    if kind in TALKERS and chance.random() < 0.5:
        noise = np.resize(source, len(samples))  # the worst case: it begins when the speech does, in its own voice
    elif kind == "hiss":
        noise = _hiss(len(samples), chance)
    else:
        noise = _excerpt(source, len(samples), chance)
    return mix(samples, noise.astype(np.float32), chance.uniform(*SNRS[kind]))


def _excerpt(source: np.ndarray, length: int, chance: np.random.Generator) -> np.ndarray:
    """From anywhere and at another speed, so that a short recording of noise cannot be learned by heart."""
    places = chance.integers(len(source)) + np.arange(length) * chance.uniform(0.8, 1.25)
    whole = places.astype(int)
    before, after = source.take(whole, mode="wrap"), source.take(whole + 1, mode="wrap")
    return before + (after - before) * (places - whole)


def _hiss(length: int, chance: np.random.Generator) -> np.ndarray:
    """Steady noise of any colour from brown to a little bluer than white."""
    size = 1 << length.bit_length()
    spectrum = chance.standard_normal(size + 2, np.float32).view(np.complex64)
    tilt = (np.arange(len(spectrum), dtype=np.float32) / size + 0.005) ** chance.uniform(-1, 0.25)
    return np.fft.irfft(spectrum * tilt)[:length]


def _reverberate(samples: np.ndarray, chance: np.random.Generator) -> np.ndarray:
    """Through a room's response: the direct sound, then noise that dies away by 60 dB."""
    length = int(chance.uniform(0.2, 1.0) * SAMPLE_RATE)
    response = chance.standard_normal(length) * np.geomspace(1, 1e-3, length)
    response[0] = np.sqrt(np.sum(response**2) * 10 ** (chance.uniform(-15, 10) / 10))
    size = 1 << (len(samples) + length).bit_length()
    return np.fft.irfft(np.fft.rfft(samples, size) * np.fft.rfft(response.astype(np.float32), size))[: len(samples)]
