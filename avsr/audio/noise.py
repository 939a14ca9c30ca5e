"""Noise: making it, and mixing it in."""

import hashlib
import math
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Self

import numpy as np

from avsr.corpus import Span, Utterance
from avsr.errors import AvsrError
from avsr.media import SAMPLE_RATE, read_sound

TALKERS = 12
BABBLE_SAMPLES = 40 * SAMPLE_RATE
MAX_NOISE_SECONDS = 3600
KEPT_UTTERANCES, MAX_CHAIN = 1000, 50


@dataclass(frozen=True)
class Babble:
    samples: np.ndarray
    origin: str  # for reports

    @classmethod
    def read(cls, path: Path, span: Span | None = None, channel: int | None = None) -> Self:
        sound = read_sound(path, span, MAX_NOISE_SECONDS, channel)
        if sound is None or not sound.samples.any():
            raise AvsrError(f"{path} is silent or has no audio. Name a recording of noise.")
        return cls(sound.samples, path.name)

    @classmethod
    def from_speech(cls, utterances: Sequence[Utterance], seed: int) -> Self:
        """Twelve talkers at once, each a chain of utterances at equal loudness with their silent ends cut off."""
        chooser, mixture = random.Random(seed), np.zeros(BABBLE_SAMPLES, np.float32)
        for _ in range(TALKERS):
            chain: list[np.ndarray] = []
            while sum(map(len, chain)) < BABBLE_SAMPLES:
                chain.append(_spoken_part(chooser.choice(utterances)))
            mixture += np.roll(np.concatenate(chain)[:BABBLE_SAMPLES], chooser.randrange(BABBLE_SAMPLES))
        return cls(mixture, "babble made from the corpus's training speech")

    def add_to(self, speech: np.ndarray, utterance_id: str, snr: float) -> np.ndarray:
        """Mix at a whole-utterance SNR in dB. The id alone picks the excerpt, so every run hears the same noise."""
        if snr == math.inf or not speech.any():
            return speech
        offset = int.from_bytes(hashlib.sha1(utterance_id.encode()).digest()[:4]) % len(self.samples)
        excerpt = self.samples.take(np.arange(offset, offset + len(speech)), mode="wrap")
        if not excerpt.any():
            raise AvsrError(f"{self.origin} is silent where it would cover {utterance_id}. Use noise without gaps.")
        return mix(speech, excerpt, snr)


class SameSpeaker:
    """Potamianos's noise: the speaker talks on in the background, with other utterances of the same split.

    A speaker with no other utterance there gets someone else's.
    """

    origin = "the same speaker talking in the background"

    def __init__(self, utterances: Sequence[Utterance], seed: int) -> None:
        self._seed, self._spoken_part = seed, lru_cache(KEPT_UTTERANCES)(_spoken_part)
        groups: dict[object, list[Utterance]] = defaultdict(list)
        for utterance in sorted(utterances, key=lambda utterance: utterance.id):
            for key in ((utterance.split, utterance.speaker), utterance.split):
                groups[key].append(utterance)
        self._company = {u.id: (groups[u.split, u.speaker], groups[u.split]) for u in utterances}

    def add_to(self, speech: np.ndarray, utterance_id: str, snr: float) -> np.ndarray:
        """As `Babble.add_to`."""
        if snr == math.inf:
            return speech
        chain: list[np.ndarray] = []
        for piece in self._others(utterance_id):
            chain.append(piece)
            if sum(map(len, chain)) >= len(speech):
                break
        if not chain:
            raise AvsrError(f"No other speech in its split can be the noise for {utterance_id}. Use noise.kind=babble.")
        return mix(speech, np.resize(np.concatenate(chain), len(speech)), snr)

    def _others(self, utterance_id: str) -> Iterator[np.ndarray]:
        own, anyone = self._company[utterance_id]
        company = own if len(own) > 1 else anyone
        for other in random.Random(f"{self._seed} {utterance_id}").sample(company, min(len(company), MAX_CHAIN)):
            if other.id != utterance_id:
                with suppress(AvsrError):  # a bad file is named when its own turn comes
                    yield self._spoken_part(other)


Noise = Babble | SameSpeaker


def mix(speech: np.ndarray, noise: np.ndarray, snr: float) -> np.ndarray:
    """Add noise of the same length, at an SNR in dB over the whole."""
    return speech + noise * math.sqrt(_power(speech) / max(_power(noise), 1e-20) * 10 ** (-snr / 10))


def _power(samples: np.ndarray) -> float:
    return float(np.mean(samples**2))


def _spoken_part(utterance: Utterance) -> np.ndarray:
    samples = Babble.read(utterance.sound_path, utterance.span, utterance.channel).samples
    loud = np.flatnonzero(np.abs(samples) >= 0.1 * np.abs(samples).max())
    speech = samples[loud[0] : loud[-1] + 1]
    return speech / math.sqrt(_power(speech))
