"""One spelling for transcripts, lexicons, language models and scoring."""

import re
import unicodedata

from avsr.language.numbers import spell_numbers
from avsr.settings import LanguageCode

_MARKER = re.compile(r"<[^\s<>]+>|\[[^\s\[\]]+\]|\{[^\s{}]+\}|\+\+\w+\+\+|!sil\b")  # such as <unk> and [noise]
_PUNCTUATION = re.compile(r"(?<!\w)'+|'+(?!\w)|[^\w\s']|_")
_APOSTROPHES = re.compile("[’‘ʼ`´]")
_INVISIBLE = re.compile("[\u00ad\u200b\u2060\ufeff]")
_SENTENCE_END = re.compile(r"(?<=\w{3}[.!?…])\s+(?=[A-ZÀ-Ý])")
_LIGATURE = re.compile("oe(?=u|il)")
_ELISION = re.compile(r"\b([cdjlmnst]|(?:jus|lors|puis|quoi|quel)?qu)'")


def fold(text: str) -> str:
    """In lower case, with one form for each letter and for the apostrophe."""
    return unicodedata.normalize("NFKC", _APOSTROPHES.sub("'", _INVISIBLE.sub("", text))).lower()


def split_sentences(text: str) -> list[str]:
    return _SENTENCE_END.split(text.strip())


def split_words(text: str, language: LanguageCode = "en") -> tuple[str, ...]:
    """Lower-case words without punctuation, with numbers spelled out. A hyphen parts words, and an apostrophe does
    not, except after a French elision, which keeps it."""
    text = _MARKER.sub(" ", fold(text))
    if language != "other":
        text = spell_numbers(text, language)
    if language != "fr":
        return tuple(_without_punctuation(text))
    pieces = _ELISION.split(_LIGATURE.sub("œ", text))  # the elided words are at the odd places
    return tuple(
        word
        for place, piece in enumerate(pieces)
        for word in ([f"{piece}'"] if place % 2 else _without_punctuation(piece))
    )


def _without_punctuation(text: str) -> list[str]:
    return _PUNCTUATION.sub(_space_unless_accent, text).split()


def _space_unless_accent(match: re.Match[str]) -> str:
    return match[0] if unicodedata.category(match[0][0]).startswith("M") else " "
