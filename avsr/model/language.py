"""The words that a model knows: how they sound, and in what order they come."""

import logging
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from avsr.errors import AvsrError, some_of
from avsr.files import write_or_remove
from avsr.language.french import LINK
from avsr.language.grammar import Grammar
from avsr.language.lexicon import Lexicon, format_lexicon
from avsr.language.pronouncer import pronounce
from avsr.language.text import split_words
from avsr.settings import LanguageCode

GUESSED, LEFT_OUT = "guessed.dict", "left_out.txt"
NO_LEXICON = "A whole-word model has no phonemes, and knows the words that it was trained on. Leave out lexicon=."
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Language:
    code: LanguageCode
    phonemes: tuple[str, ...]  # silence first
    unheard: tuple[str, ...]  # those of them that no training frame was aligned with
    lexicon: Lexicon  # in the rest
    guessed: tuple[str, ...]  # its words that had no entry
    grammar: Grammar
    whole_words: bool = False  # each word is a phoneme of its own

    def split(self, text: str) -> tuple[str, ...]:
        return split_words(text, self.code)

    def first_way(self, word: str) -> list[int]:
        """The numbers of the phonemes in its first pronunciation."""
        return [self.phonemes.index(phoneme) for phoneme in self.lexicon[word][0] if phoneme != LINK]

    def knowing(self, words: Collection[str], given: Lexicon) -> Self:
        """Also able to say `words`, as far as its phonemes allow. Entries in `given` replace its own."""
        if self.whole_words:
            if given:
                raise AvsrError(NO_LEXICON)
            return self
        known = self.lexicon | given
        lexicon, guessed = pronounce({*words, *self.lexicon}, known, self.code)
        still_guessed = (word for word in self.guessed if word not in given)
        return replace(self, lexicon=lexicon, guessed=(*still_guessed, *guessed)).without(self.unheard)

    def without(self, unheard: Iterable[str]) -> Self:
        """Less the pronunciations that need one of these phonemes, or one that the model lacks."""
        unheard = tuple(unheard)
        heard = {*self.phonemes[1:], LINK}.difference(unheard)
        ways = {word: [way for way in ways if heard.issuperset(way)] for word, ways in sorted(self.lexicon.items())}
        return replace(self, unheard=unheard, lexicon={word: usable for word, usable in ways.items() if usable})

    def report(self, folder: Path) -> None:
        """Name the words that were guessed or left out, and list them all in `folder`."""
        vocabulary = self.grammar.vocabulary
        left_out = sorted(vocabulary - self.lexicon.keys())
        if len(left_out) == len(vocabulary) and self.whole_words:
            raise AvsrError("No word of the language model is spoken in training. Check lm=.")
        if len(left_out) == len(vocabulary):
            raise AvsrError(
                "No word of the language model can be said with the phonemes of the training speech. "
                "Give a lexicon= that matches both."
            )
        cause = (
            "never being spoken in training" if self.whole_words else "with no pronunciation from the training phonemes"
        )
        guessed = {word: self.lexicon[word] for word in sorted(self.guessed) if word in self.lexicon}
        for name, words, content, note in (
            (GUESSED, guessed, format_lexicon(guessed), "Pronounced from their spelling"),
            (LEFT_OUT, left_out, "".join(f"{word}\n" for word in left_out), f"Left out, {cause}"),
        ):
            write_or_remove(folder / name, content)
            if words:
                log.warning("%s: %s. They are listed in %s.", note, some_of(words), folder / name)

    def can_say(self, words: Iterable[str]) -> bool:
        return all(word in self.lexicon for word in words)
