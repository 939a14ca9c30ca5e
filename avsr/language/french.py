"""The 36 phonemes of French, and liaison."""

from collections.abc import Sequence

VOWELS = ("i", "e", "ɛ", "a", "ɔ", "o", "u", "y", "ø", "œ", "ə", "ɛ̃", "ɑ̃", "ɔ̃", "œ̃")
GLIDES = ("j", "w", "ɥ")
PHONEMES = (*VOWELS, *GLIDES, *"pbtdkɡfvszʃʒmnlʁɲŋ")
LINK = "‿"  # ends a pronunciation that is used only before a vowel or a glide, with no pause

# Finer distinctions that lexicons make, and the sounds of English loans.
_NEAREST = {
    **{"ɑ": "a", "ɐ": "a", "æ": "a", "ã": "ɑ̃", "õ": "ɔ̃", "ẽ": "ɛ̃", "ɪ": "i", "ʊ": "u", "ʌ": "œ", "ɜ": "œ"},
    **{"r": "ʁ", "ʀ": "ʁ", "ɹ": "ʁ", "χ": "ʁ", "x": "ʁ", "g": "ɡ", "ɟ": "ɡ", "c": "k", "ʎ": "l", "mʲ": "m"},
    **{"θ": "s", "ð": "z", "tʃ": "t ʃ", "dʒ": "d ʒ", "ts": "t s", "ʔ": "", "h": ""},
    **{"aɪ": "a j", "aʊ": "a u", "eɪ": "ɛ", "oʊ": "o", "əʊ": "o", "ɔɪ": "ɔ j", "ɒ": "ɔ"},
}
# Words that eSpeak, given them alone, says otherwise than a sentence would, or in only one of their ways.
IRREGULAR = {
    word: [tuple(way.split()) for way in ways.split(",")]
    for word, ways in {
        **{"y": "i", "t": "t, t e", "c'": "s", "as": "a, a s", "est": "ɛ, e, ɛ s t", "fils": "f i s, f i l"},
        **{"cinq": "s ɛ̃ k, s ɛ̃", "six": "s i s, s i", "huit": "ɥ i t, ɥ i", "dix": "d i s, d i"},
        **{"tous": "t u, t u s", "plus": "p l y, p l y s", "vingt": "v ɛ̃, v ɛ̃ t", "eu": "y", "eue": "y", "eus": "y"},
    }.items()
}
_LINKING = {
    "z": """les des ces mes tes ses nos vos leurs aux nous vous ils elles quels quelles quelques plusieurs certains
        certaines tous toutes autres mêmes deux trois six dix vingts cents dans chez sans sous dès après très plus moins
        pas mais jamais assez mieux suis sommes êtes avons avez allons allez étais bons bonnes grands grandes petits
        petites gros nombreux nombreuses nouveaux nouvelles derniers dernières premiers premières différents différentes
        états""",
    "t": """est sont ont font vont était étaient serait soit peut peuvent doit doivent faut fait avait avaient tout
        quand dont comment avant pendant grand petit second vingt cent""",
    "n": "un on en mon ton son aucun bien rien",
    "p": "trop beaucoup",
}
_LIAISON = {word: consonant for consonant, words in _LINKING.items() for word in words.split()}


def regular(phonemes: Sequence[str]) -> tuple[str, ...]:
    """An IPA pronunciation in the 36 phonemes. One in any other alphabet stays as it is."""
    plain = (phoneme.replace("ː", "").replace("\u0361", "") for phoneme in phonemes if phoneme != LINK)
    nearest = [part for phoneme in plain for part in _NEAREST.get(phoneme, phoneme).split()]
    return (*nearest, LINK) if nearest and phonemes[-1] == LINK else tuple(nearest)


def with_liaison(word: str, ways: Sequence[tuple[str, ...]]) -> list[tuple[str, ...]]:
    """Add the consonant that some common words sound before a vowel, unless the lexicon has seen to that."""
    plain = [way for way in ways if way[-1] != LINK]
    linked = [way for way in ways if way[-1] == LINK and way[:-1] not in plain]
    if not plain:
        return [way[:-1] for way in linked]  # an elided word has no other form, so it needs no condition
    consonant = _LIAISON.get(word)
    if consonant and not linked and all(way[-1] != consonant and set(way) <= set(PHONEMES) for way in plain):
        linked = [(*(way[:-1] if way[-1] == "s" else way), consonant, LINK) for way in plain]
    return plain + list(dict.fromkeys(linked))
