"""One spelling for transcripts, lexicons and language models."""

import re
import unicodedata

_PUNCTUATION = re.compile(r"(?<!\w)'+|'+(?!\w)|[^\w\s']")


def normalise_word(word: str) -> str:
    return unicodedata.normalize("NFC", word).lower().replace("’", "'")


def split_words(text: str) -> tuple[str, ...]:
    """Lower-case words without punctuation. An apostrophe inside a word stays."""
    return tuple(_PUNCTUATION.sub(_space_unless_accent, normalise_word(text)).split())


def _space_unless_accent(match: re.Match[str]) -> str:
    return match[0] if unicodedata.category(match[0][0]).startswith("M") else " "
