"""eSpeak NG's C library, which guesses pronunciations and speaks the synthetic corpus."""

import ctypes
import re
from collections.abc import Iterable
from functools import cache

import espeakng_loader

VOICES = {"en": "en-us", "fr": "fr"}
# From speak_lib.h
SYNCHRONOUS_OUTPUT = 2
IPA_PHONEME_EVENTS = 0b11
UTF8 = 1
IPA = 2

_UNSPOKEN = re.compile(r"\(.*?\)|[ˈˌːʲ\u0329-]")  # changes of language, stress, length
_SEGMENT = re.compile(r"[aeɔ]ɪ|[aoə]ʊ|tʃ|dʒ|\S\u0303?")


@cache
def engine() -> tuple[ctypes.CDLL, int]:
    """The library, and its sample rate."""
    library = ctypes.CDLL(espeakng_loader.get_library_path())
    library.espeak_TextToPhonemes.restype = ctypes.c_char_p
    data = espeakng_loader.get_data_path().encode()
    return library, library.espeak_Initialize(SYNCHRONOUS_OUTPUT, 0, data, IPA_PHONEME_EVENTS)


def sound_out(words: Iterable[str], language: str) -> dict[str, tuple[str, ...]]:
    """Each word in IPA, by eSpeak's dictionary and spelling rules."""
    library, _ = engine()
    library.espeak_SetVoiceByName(VOICES[language].encode())

    def phonemes(word: str) -> tuple[str, ...]:
        rest, spoken = ctypes.c_char_p(word.encode()), b""
        while rest:  # a clause at a time
            spoken += library.espeak_TextToPhonemes(ctypes.byref(rest), UTF8, IPA | ord(" ") << 8)
        return tuple(_SEGMENT.findall(_UNSPOKEN.sub("", spoken.decode())))

    return {word: phonemes(word) for word in words}
