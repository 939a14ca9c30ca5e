"""What `lm=` may name: an ARPA file, a slot grammar, a word list or plain text."""

import logging
import re
from pathlib import Path

from avsr.errors import AvsrError
from avsr.files import MAX_LANGUAGE_MODEL_BYTES, read_text
from avsr.language.arpa import parse_arpa
from avsr.language.grammar import Grammar
from avsr.language.kneser_ney import estimate_ngram
from avsr.language.text import split_sentences, split_words
from avsr.progress import progress
from avsr.settings import LanguageCode, NGramSettings

_ARPA = re.compile(r"^\s*\\(data\\|1-grams:)\s*$", re.MULTILINE)
_KALDI_SYMBOL = re.compile(r"#\d+")
log = logging.getLogger(__name__)


def read_grammar(path: Path, language: LanguageCode, settings: NGramSettings) -> Grammar:
    """The content tells which kind the file is."""

    def spell(phrase: str) -> str:
        return " ".join(split_words(phrase, language))

    text = read_text(path, MAX_LANGUAGE_MODEL_BYTES)
    if ".arpa" in path.suffixes or _ARPA.search(text):
        ngram = parse_arpa(text, str(path))
        kind, grammar = f"an ARPA model of order {len(ngram.orders)}", ngram.grammar(spell)
    elif not (lines := [line for line in map(str.strip, text.splitlines()) if line and not line.startswith("# ")]):
        raise AvsrError(f"{path} is empty. Give lm= an ARPA file, a slot grammar, a word list or sentences.")
    elif _are_slots(lines):
        slots = (list(filter(str.strip, line.split("|"))) for line in lines)  # <eps>, being a marker, is spelled ""
        kind, grammar = "a slot grammar", Grammar.from_slots([list(map(spell, slot)) for slot in slots if slot])
    elif _are_words(lines):
        words = (word for word, *_ in map(str.split, lines) if not _KALDI_SYMBOL.fullmatch(word))
        kind, grammar = "a word list", Grammar.from_loop(list(filter(None, map(spell, words))))
    else:
        pieces = (piece for line in progress(lines, "Reading the text", unit="line") for piece in split_sentences(line))
        ngram = estimate_ngram(filter(None, (split_words(piece, language) for piece in pieces)), settings)
        kind, grammar = (
            f"text, for a model of {sum(len(order.key) for order in ngram.orders):,} n-grams",
            ngram.grammar(),
        )
    if not grammar.words:
        raise AvsrError(f"{path} has no words. Give lm= an ARPA file, a slot grammar, a word list or sentences.")
    log.info("Read %s as %s, with %s words.", path, kind, f"{len(grammar.words):,}")
    return grammar


def _are_slots(lines: list[str]) -> bool:
    """Running text may have a stray bar, but then its other lines are many and long."""
    fixed = [line for line in lines if "|" not in line]
    return 2 * len(fixed) <= len(lines) or (len(fixed) < len(lines) and all(len(line.split()) <= 3 for line in fixed))


def _are_words(lines: list[str]) -> bool:
    """One a line, or each with a number as in Kaldi's words.txt, whose first is <eps>."""
    columns = 2 if lines[0].split() == ["<eps>", "0"] else 1
    return all(len(line.split()) == columns for line in lines)
