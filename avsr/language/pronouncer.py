"""A pronunciation for every word: from the user's lexicon, the language's own, or the word's spelling."""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from avsr.language import french
from avsr.language.espeak import sound_out
from avsr.language.lexicon import Lexicon, Way, english_lexicon
from avsr.settings import LanguageCode

ARPABET = frozenset(
    "AA AE AH AO AW AY B CH D DH EH ER EY F G HH IH IY JH K L M N NG OW OY P R S SH T TH UH UW V W Y Z ZH".split()  # noqa: SIM905
)
NATIVE_SHARE = 0.85  # of a lexicon's symbols, for it to count as written in an alphabet
EXAMPLES = 4000  # words from which to learn how a lexicon writes eSpeak's phonemes
MIN_AGREEMENT = 0.6  # of the phonemes of those; below it, the lexicon is of another language
_LATIN = re.compile("[a-z'ß-ɏḀ-ỿ]+")


class Pronounced(NamedTuple):
    lexicon: Lexicon  # of the words that could be pronounced
    guessed: Lexicon  # those of them that had no entry


def pronounce(words: Collection[str], given: Lexicon, language: LanguageCode) -> Pronounced:
    """Guesses are in the alphabet of `given`, whatever that is."""
    known = given
    if language == "en" and not given.keys() >= set(words) and _is_written_in(given, ARPABET):
        known = english_lexicon() | given
    unknown = sorted(set(words) - known.keys())
    guessed = _guess(unknown, known, language) if unknown and language != "other" else {}
    lexicon = {word: known[word] for word in words if word in known} | guessed
    if language == "fr":
        lexicon = {word: french.with_liaison(word, ways) for word, ways in lexicon.items()}
    return Pronounced(lexicon, guessed)


def _is_written_in(lexicon: Lexicon, alphabet: Iterable[str]) -> bool:
    counts = Counter(symbol for ways in lexicon.values() for way in ways for symbol in way)
    return sum(counts[symbol] for symbol in {*alphabet, french.LINK}) >= NATIVE_SHARE * counts.total()


def _guess(words: Iterable[str], known: Lexicon, language: LanguageCode) -> Lexicon:
    spellable = filter(_LATIN.fullmatch, words)  # eSpeak would read out the names of other letters
    irregular = french.IRREGULAR if language == "fr" else {}
    guesses = {word: irregular.get(word, [way]) for word, way in _by_rule(spellable, language).items() if way}
    if language == "fr" and _is_written_in(known, french.PHONEMES):
        return guesses
    symbol = _learn_symbols(known, language)
    return {
        word: [tuple(symbol[phoneme] for phoneme in way) for way in ways]
        for word, ways in guesses.items()
        if all(symbol.keys() >= set(way) for way in ways)
    }


def _by_rule(words: Iterable[str], language: LanguageCode) -> dict[str, Way]:
    if language != "fr":
        return sound_out(words, language)
    # eSpeak reads a lone l' as the letter's name, so an elided word is given a vowel to lean on.
    spellings = {word: word + "a" * word.endswith("'") for word in words}
    sounds = sound_out(spellings.values(), language)
    return {word: _in_french(word, sounds[spelling]) for word, spelling in spellings.items()}


def _in_french(word: str, sounds: Way) -> Way:
    sounds = sounds[:-1] if word.endswith("'") else sounds
    row = " ".join(phoneme for phoneme in french.regular(sounds) if phoneme in french.PHONEMES)
    return tuple(row.replace("y i", "ɥ i").replace("n j", "ɲ", word.count("gn")).split())


def _learn_symbols(known: Lexicon, language: LanguageCode) -> dict[str, str]:
    """For each of eSpeak's phonemes, the symbol that the lexicon most often has in its place."""
    examples = random.Random(0).sample(sorted(known), min(EXAMPLES, len(known)))
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for word, guess in _by_rule(examples, language).items():
        for way in (way for way in known[word] if len(way) == len(guess) and french.LINK not in way):
            for phoneme, symbol in zip(guess, way, strict=True):
                counts[phoneme][symbol] += 1
    best = {phoneme: symbols.most_common(1)[0] for phoneme, symbols in counts.items()}
    agreeing, total = sum(count for _, count in best.values()), sum(symbols.total() for symbols in counts.values())
    return {phoneme: symbol for phoneme, (symbol, _) in best.items()} if agreeing >= MIN_AGREEMENT * total else {}
