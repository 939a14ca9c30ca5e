"""Speech with phoneme times, from eSpeak NG's C library."""

import ctypes
from dataclasses import dataclass
from typing import Any

import numpy as np

from avsr.language.espeak import UTF8, VOICES, engine

# From speak_lib.h
END_OF_EVENTS, PHONEME_EVENT = 0, 7
RATE, PITCH = 1, 3
BY_CHARACTER = 1


class _Event(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_int) for name in ("type", "identifier", "text_position", "length", "milliseconds", "sample")),
        ("user_data", ctypes.c_void_p),
        ("phoneme", ctypes.c_char * 8),
    )


_Callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.POINTER(ctypes.c_short), ctypes.c_int, ctypes.POINTER(_Event))


@dataclass(frozen=True)
class Speech:
    samples: np.ndarray  # float32
    rate: int
    phonemes: list[tuple[float, str]]  # when each begins, in seconds; IPA, or empty for a pause


class Synthesiser:
    def __init__(self, language: str) -> None:
        self._language = VOICES[language]
        self._library, self._rate = engine()
        self._pieces: list[np.ndarray] = []
        self._phonemes: list[tuple[float, str]] = []
        self._callback = _Callback(self._receive)  # kept here so that it outlives the library's use of it
        self._library.espeak_SetSynthCallback(self._callback)
        self._library.espeak_ng_SetRandSeed(ctypes.c_long(1))  # or the clock seeds the breathy voices

    def say(self, text: str, voice: str, random: np.random.Generator) -> Speech:
        """At a random pace and pitch, between random silences, over a faint hiss."""
        self._pieces, self._phonemes = [], []
        self._library.espeak_SetVoiceByName(f"{self._language}+{voice}".encode())
        self._library.espeak_SetParameter(RATE, int(random.integers(130, 180)), 0)
        self._library.espeak_SetParameter(PITCH, int(random.integers(35, 65)), 0)
        spelled = text.encode()
        self._library.espeak_Synth(spelled, ctypes.c_size_t(len(spelled) + 1), 0, BY_CHARACTER, 0, UTF8, None, None)

        before, after = random.uniform(0.2, 0.5, 2)
        samples = np.pad(np.concatenate(self._pieces) / 2**16, (int(before * self._rate), int(after * self._rate)))
        samples += random.normal(0, 3e-4, len(samples))
        phonemes = [(0.0, ""), *((before + time, phoneme) for time, phoneme in self._phonemes)]
        return Speech(samples.astype(np.float32), self._rate, phonemes)

    def _receive(self, samples: Any, count: int, events: Any) -> int:
        if count:
            self._pieces.append(np.ctypeslib.as_array(samples, (count,)).copy())
        for event in events:
            if event.type == END_OF_EVENTS:
                break
            if event.type == PHONEME_EVENT and not event.phoneme.startswith(b"("):  # a change of language
                self._phonemes.append((event.milliseconds / 1000, event.phoneme.decode(errors="ignore")))
        return 0
