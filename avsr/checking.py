"""Finding all that is wrong with a corpus."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, groupby
from typing import NamedTuple, get_args

from avsr.corpus import Corpus, Utterance, read_corpus
from avsr.errors import AvsrError, Problems, some_of
from avsr.hmm.tree import STATES_PER_PHONEME
from avsr.language.lexicon import Lexicon, read_lexicon
from avsr.language.pronouncer import pronounce
from avsr.media import MAX_SECONDS, MAX_UTTERANCE_SECONDS
from avsr.progress import progress
from avsr.reader import Reader, streams_of
from avsr.recording import Recording
from avsr.settings import CheckSettings, Split
from avsr.vision.mouths import CLOSE_UP


class Findings(NamedTuple):
    problems: list[str]  # which stop training, or skew it or its scores
    notes: list[str]
    sizes: dict[Split, int]


def check_corpus(settings: CheckSettings) -> Findings:
    problems, notes, corpus = Problems(), list[str](), Corpus([])
    with problems.noted():
        corpus = read_corpus(settings.corpus, settings.cache, settings.language, problems)
    lexicon = _check_words(corpus, settings, problems, notes)
    with_video = check_headers(corpus, problems)

    reader = Reader(CLOSE_UP if settings.video else None, corpus.mouth_only, settings.cache)
    pieces = chain.from_iterable(reader.pieces([u for u in corpus.utterances if u.id in with_video], "Reading"))
    bandwidths: dict[int, list[str]] = {}
    for utterance, own in groupby(pieces, lambda piece: piece.utterance):
        facts = list(map(_facts, own))
        for problem in _faults(utterance, facts, lexicon):
            problems.add(problem)
        if (
            settings.video
            and with_video[utterance.id]
            and any(f.heard for f in facts)
            and not any(f.seen for f in facts)
        ):
            notes.append(f"{utterance.path} shows no face. If it shows just the mouth, add corpus.mouth_only=true.")
        if not utterance.words and any(fact.heard for fact in facts):
            notes.append(f"'{utterance.id}' has an empty transcript, but may not be silent.")
        if facts[0].bandwidth:
            bandwidths.setdefault(facts[0].bandwidth, []).append(str(utterance.sound_path))
    for hertz, paths in sorted(bandwidths.items(), key=lambda pair: len(pair[1]))[:-1]:
        notes += [f"{path} has a bandwidth of {hertz / 1000:g} kHz, unlike most of the corpus." for path in paths]
    sizes = Counter(utterance.split for utterance in corpus.utterances)
    return Findings(list(problems.found), notes, {split: sizes[split] for split in get_args(Split)})


def check_headers(corpus: Corpus, problems: Problems) -> dict[str, bool]:
    """The quick part, which training does too. Returns whether there is video, by the id of each file that opens."""
    with_video = {}
    for utterance in progress(corpus.utterances, "Checking files", unit="file"):
        with problems.noted():
            tested = utterance.split == "test"
            streams = streams_of(utterance, MAX_SECONDS if tested else MAX_UTTERANCE_SECONDS)
            if not (streams.audio or tested):
                raise AvsrError(f"{utterance.path} has no audio, which training needs. Replace it or leave it out.")
            with_video[utterance.id] = streams.video
    return with_video


class _Facts(NamedTuple):
    """Of a piece, so that a long recording is not held."""

    frames: int
    heard: bool
    seen: bool
    bandwidth: int | None
    error: str | None


def _facts(piece: Recording) -> _Facts:
    return _Facts(piece.frames, bool(piece.sound), bool(piece.mouths), piece.bandwidth, piece.error)


def _faults(utterance: Utterance, facts: Sequence[_Facts], lexicon: Lexicon) -> Iterator[str]:
    named = f"'{utterance.id}' ({utterance.sound_path})"
    phonemes = sum(min(map(len, lexicon.get(word, [()]))) for word in utterance.words)
    if error := facts[-1].error:
        yield error
    elif not any(fact.heard or (fact.seen and utterance.split == "test") for fact in facts):
        if utterance.words:
            yield f"{named} has a transcript, but only silence or steady noise. Replace it or leave it out."
    elif sum(fact.frames for fact in facts) < STATES_PER_PHONEME * phonemes:
        yield f"{named} is too short for its transcript. Check that they belong together."


def _check_words(corpus: Corpus, settings: CheckSettings, problems: Problems, notes: list[str]) -> Lexicon:
    given, first_in = corpus.pronunciations, {word: u.id for u in reversed(corpus.utterances) for word in u.words}
    with problems.noted():
        given = read_lexicon(settings.lexicon, settings.language) if settings.lexicon else given
    if settings.language == "other" and not given:
        notes.append("With language=other and no lexicon=, pronunciations were not checked.")
        return {}
    lexicon, guessed = pronounce(first_in.keys(), given, settings.language)
    trained = {word for utterance in corpus.part("train") for word in utterance.words}
    for word in sorted(first_in.keys() - lexicon.keys()):
        message = f"'{word}' (in {first_in[word]}) has no pronunciation. Mend the text, or add it to a lexicon=."
        (problems.add if word in trained else notes.append)(message)
    if guessed:
        notes.append(f"Pronounced from their spelling: {some_of(sorted(guessed), limit=len(guessed))}.")
    return lexicon
