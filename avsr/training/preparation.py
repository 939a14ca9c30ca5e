"""Everything that can be checked or looked up before the long work starts."""

import logging
from collections.abc import Sequence

from avsr.corpus import Corpus, Utterance
from avsr.errors import AvsrError, some_of
from avsr.language.grammar import Grammar
from avsr.language.lexicon import Lexicon, english_lexicon, read_lexicon
from avsr.language.ngram import NGram
from avsr.media import probe
from avsr.model.system import Language
from avsr.progress import progress
from avsr.settings import TrainSettings

SILENCE_NAME = "<silence>"
log = logging.getLogger(__name__)


def check_files(corpus: Corpus) -> bool:
    """Name every file that is missing or unfit. Returns whether there is video to train on."""
    problems, video = [], False
    for utterance in progress(corpus.utterances, "Checking files", unit="file"):
        try:
            streams = probe(utterance.path)
        except AvsrError as error:
            problems.append(str(error))
            continue
        if utterance.split == "train":
            video |= streams.video
            if not streams.audio:
                problems.append(f"{utterance.path} has no audio, which training needs. Replace it or leave it out.")
    if problems:
        raise AvsrError(some_of(problems, "\n"))
    for split in ("train", "dev"):
        if not any(utterance.words for utterance in corpus.part(split)):
            raise AvsrError(f"The {split} split has no transcribed utterances. Add recordings, or change the split.")
    return video


def prepare_language(corpus: Corpus, settings: TrainSettings) -> Language:
    lexicon = read_lexicon(settings.lexicon) if settings.lexicon else english_lexicon() | corpus.pronunciations
    training = corpus.part("train")
    _refuse_unknown_words(training, lexicon, str(settings.lexicon or "CMUdict"))
    spoken = {word for utterance in training for word in utterance.words}
    phonemes = {phoneme for word in spoken for way in lexicon[word] for phoneme in way}

    def usable(words: Sequence[str]) -> Lexicon:
        ways = {word: [way for way in lexicon.get(word, []) if phonemes.issuperset(way)] for word in words}
        if left_out := [word for word in words if not ways[word]]:
            log.warning("Left out, with no pronunciation from the training phonemes: %s.", some_of(left_out))
        if len(left_out) == len(words):
            raise AvsrError(f"No word of {settings.lm} has a pronunciation. Give a lexicon= that matches it.")
        return {word: ways[word] for word in words if ways[word]}

    if corpus.grammar and not settings.lm:
        vocabulary = usable(corpus.grammar.words)
        steps = tuple(step for step in corpus.grammar.steps if step.word in vocabulary)
        grammar = Grammar(steps=steps, finals=corpus.grammar.finals)
    else:
        ngram = NGram.read_arpa(settings.lm) if settings.lm else NGram.estimate_bigram(u.words for u in training)
        vocabulary = usable(ngram.words)
        grammar = ngram.grammar(vocabulary)
    vocabulary |= {word: lexicon[word] for word in sorted(spoken)}
    return Language(phonemes=(SILENCE_NAME, *sorted(phonemes)), lexicon=vocabulary, grammar=grammar)


def _refuse_unknown_words(utterances: Sequence[Utterance], lexicon: Lexicon, name: str) -> None:
    unknown = {word: u.id for u in reversed(utterances) for word in u.words if word not in lexicon}
    if unknown:
        listed = some_of((f"'{word}' (in {unknown[word]})" for word in sorted(unknown)), limit=40)
        raise AvsrError(f"{name} has no pronunciation for {listed}. Mend the text, or give a lexicon= that has each.")
