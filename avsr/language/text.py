"""One spelling for transcripts, lexicons, language models and scoring."""

import re
import unicodedata
from functools import lru_cache

from avsr.settings import LanguageCode

_MARKER = re.compile(r"<[^\s<>]+>|\[[^\s\[\]]+\]")  # such as <unk> and [noise]
_PUNCTUATION = re.compile(r"(?<!\w)'+|'+(?!\w)|[^\w\s']|_")
_APOSTROPHES = re.compile("[’‘ʼ`´]")
_INVISIBLE = re.compile("[\u00ad\u200b\u2060\ufeff]")
_LIGATURE = re.compile("oe(?=u|il)")
_ELISION = re.compile(r"\b([cdjlmnst]|(?:jus|lors|puis|quoi|quel)?qu)'")
_NUMBER = {
    "en": re.compile(
        r"(?P<before>[$£€])?(?P<whole>[1-9]\d{0,2}(?:,\d{3})+(?!\d)|\d+)(?:\.(?P<fraction>\d+))?"
        r"(?:(?P<ordinal>st|nd|rd|th)\b|(?P<plural>'?s)\b|\s?(?P<after>[%$£€]))?",
        re.ASCII,
    ),
    "fr": re.compile(
        r"(?P<whole>[1-9]\d{0,2}(?:[ .]\d{3})+(?!\d)|\d+)(?:,(?P<fraction>\d+))?"
        r"(?:(?P<ordinal>er|ère|re|i?[eè]me|e)(?![a-zà-ÿ])|\s?(?P<after>[%$£€]))?",
        re.ASCII,
    ),
}
_SPOKEN = {
    "en": {".": "point", "&": "and", "%": "percent", "$": "dollar(s)", "£": "pound(s)", "€": "euro(s)"},
    "fr": {".": "virgule", "&": "et", "%": "pour cent", "$": "dollar(s)", "£": "livre(s)", "€": "euro(s)"},
}
MAX_DIGITS = 12  # a longer number is read digit by digit


def fold(text: str) -> str:
    """In lower case, with one form for each letter and for the apostrophe."""
    return unicodedata.normalize("NFKC", _APOSTROPHES.sub("'", _INVISIBLE.sub("", text))).lower()


def split_words(text: str, language: LanguageCode = "en") -> tuple[str, ...]:
    """Lower-case words without punctuation, with numbers spelled out. A hyphen parts words, and an apostrophe does
    not, except after a French elision, which keeps it."""
    text = _MARKER.sub(" ", fold(text))
    if language != "other":
        text = _NUMBER[language].sub(lambda number: f" {_spell(number.groupdict(), language)} ", text)
        text = text.replace("&", f" {_SPOKEN[language]['&']} ")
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


def _spell(parts: dict[str, str | None], language: str) -> str:
    written, fraction, ordinal = parts["whole"] or "", parts["fraction"], parts["ordinal"]
    digits, unit = re.sub(r"\D", "", written), parts.get("before") or parts["after"]
    if len(digits) > MAX_DIGITS or (digits.startswith("0") and not ordinal):
        spoken = " ".join(_number(digit, language) for digit in digits)
    elif ordinal:
        spoken = "première" if ordinal in ("ère", "re") else _number(digits, language, "ordinal")
    else:
        year = language == "en" and not (unit or fraction) and re.fullmatch(r"(1[1-9]|20)\d\d", written)
        spoken = _number(digits, language, "year" if year else "cardinal")
    if fraction:
        whole = language == "fr" and len(fraction) <= 3 and not fraction.startswith("0")
        spoken = " ".join(
            [spoken, _SPOKEN[language]["."], *(_number(n, language) for n in ([fraction] if whole else fraction))]
        )
    if parts.get("plural"):
        spoken = re.sub("x$", "xe", re.sub("y$", "ie", spoken)) + "s"
    if unit:
        spoken += " " + _SPOKEN[language][unit].replace("(s)", "" if digits == "1" and not fraction else "s")
    return spoken


@lru_cache(maxsize=10_000)
def _number(digits: str, language: str, kind: str = "cardinal") -> str:
    from num2words import num2words  # it loads every language

    return num2words(int(digits), lang=language, to=kind)
