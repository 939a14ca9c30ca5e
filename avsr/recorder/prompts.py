"""What a subject is asked to say."""

import heapq
import random
import string
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from avsr.corpus.grid import SLOTS
from avsr.errors import AvsrError
from avsr.files import read_text
from avsr.language.pronouncer import pronounce
from avsr.language.text import split_sentences, split_words
from avsr.settings import LanguageCode

DIGITS = "zero oh one two three four five six seven eight nine"
# Table 2 of Potamianos et al.
CONFUSABLE_WORDS = (
    "gnat sign side veal haw beg deb thighs leap fie hawk rape sigh bed nap map thigh shy reap knack rep rip rap zeal "
    "dead",
    "pod bawl thin sought sit tin Gaul in soot burr Tim pin cod suit cog bull kin king burp odd Bert Kim cob thing "
    "seat",
    "den Ruth phone hang puck known putt tuck cut sown hay rue woof pup shown dive dan down moan own dies dome don "
    "zone roof",
    "deer ear deal near cooed cued cod dun van code beer could bays cawed beige dung bay cud gear mere babe Ann than "
    "bathe dumb",
    "rogue bees we roe bays lithe leaf burrs then live rose math boys zen leash mash mass lee roam lease rove leach "
    "alive liege buys",
)
TOPICS = (
    "Describe the way from your home to here.",
    "Explain how to cook something that you like.",
    "Describe the room that you are in.",
    "Tell the story of a book or a film.",
    "Say what you would do with a free day.",
    "Explain the rules of a game.",
    "Describe a place that you would like to visit.",
    "Say what the weather has been like this week.",
)
SENTENCES = 150
SENTENCE_WORDS = range(3, 21)  # that can be read in one breath
CANDIDATES = 20_000


class PromptSet(NamedTuple):
    title: str
    prompts: Callable[[random.Random], list[str]]
    spoken: bool = True  # the prompt is the transcript, and no mere topic


def prompt_sets(text: Path | None, topics: Sequence[str], language: LanguageCode) -> dict[str, PromptSet]:
    """By the names of their folders."""
    sets = {"digits": PromptSet("Digits, five at a time", partial(even_tuples, DIGITS.split(), 5, 4))}
    sets["letters"] = PromptSet("Letters, four at a time", partial(even_tuples, string.ascii_uppercase, 4, 1))
    sets["grid"] = PromptSet("GRID sentences", grid_sentences)
    for number, words in enumerate(CONFUSABLE_WORDS, start=1):
        sets[f"words{number}"] = PromptSet(f"Confusable words, set {number}", partial(_shuffled, words.split()))
    if text:
        sentences = covering_sentences(text, language)
        sets["text"] = PromptSet("Sentences from your text", lambda _: sentences)
    sets["free"] = PromptSet("Free speech on a topic", lambda _: list(topics or TOPICS), spoken=False)
    return sets


def even_tuples(words: Sequence[str], size: int, rounds: int, chance: random.Random) -> list[str]:
    """In which every word follows every word `rounds` times. Up to `size` − 2 pairs come once more, to fill the last.

    They are cut from a random Euler circuit, found by Hierholzer's algorithm.
    """
    unused = {word: _shuffled([*words] * rounds, chance) for word in words}
    path, circuit = [words[0]], []
    while path:
        if unused[path[-1]]:
            path.append(unused[path[-1]].pop())
        else:
            circuit.append(path.pop())
    ring = circuit + circuit[1:size]
    return _shuffled([" ".join(ring[at : at + size]) for at in range(0, len(circuit) - 1, size - 1)], chance)


def grid_sentences(chance: random.Random) -> list[str]:
    """However early the subject stops, each slot's words have come equally often, give or take one."""

    def turns(words: list[str]) -> Iterator[str]:
        while True:
            yield from (word.upper() if len(word) == 1 else word for word in _shuffled(words, chance))

    slots = [turns(list(slot.values())) for slot in SLOTS]
    return [" ".join(map(next, slots)) for _ in range(SENTENCES)]


def covering_sentences(file: Path, language: LanguageCode) -> list[str]:
    """Each in turn is the one whose pairs of phonemes have been heard least, for its length."""
    written = dict.fromkeys(sentence for line in read_text(file).splitlines() for sentence in split_sentences(line))
    drawn = _shuffled(list(written), random.Random(0))[:CANDIDATES]
    spoken = {text: words for text in drawn if len(words := split_words(text, language)) in SENTENCE_WORDS}
    vocabulary = {word for words in spoken.values() for word in words}
    lexicon = {} if language == "other" else pronounce(vocabulary, {}, language).lexicon
    sounds = {
        text: [sound for word in words for sound in lexicon.get(word, [word])[0]]  # letters stand in for the unknown
        for words, text in {words: text for text, words in spoken.items()}.items()
    }
    if not sounds:
        raise AvsrError(f"{file} has no sentence of 3 to 20 words. Give --text a file of sentences.")
    heard, chosen = Counter[tuple[str, str]](), list[str]()

    def cost(text: str) -> tuple[float, str]:
        return -sum(0.2 ** heard[pair] for pair in dict.fromkeys(pairwise(sounds[text]))) / (
            len(sounds[text]) + 10
        ), text

    queue = sorted(map(cost, sounds))
    while queue and len(chosen) < SENTENCES:
        fresh = cost(heapq.heappop(queue)[1])
        if queue and fresh > queue[0]:  # costs only rise, so a stale one needs a second look only at the top
            heapq.heappush(queue, fresh)
        else:
            chosen.append(fresh[1])
            heard.update(pairwise(sounds[fresh[1]]))
    return chosen


def _shuffled(items: Sequence[str], chance: random.Random) -> list[str]:
    return chance.sample(items, len(items))
