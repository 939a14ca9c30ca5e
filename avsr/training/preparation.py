"""Everything that can be checked or looked up before the long work starts."""

from collections.abc import Sequence

from avsr.checking import check_headers
from avsr.corpus import Corpus, Utterance
from avsr.errors import AvsrError, Problems, some_of
from avsr.language.french import LINK
from avsr.language.kneser_ney import estimate_ngram
from avsr.language.lexicon import Lexicon, read_lexicon
from avsr.language.pronouncer import pronounce
from avsr.language.sources import read_grammar
from avsr.model.language import NO_LEXICON, Language
from avsr.settings import LanguageCode, TrainSettings

SILENCE_NAME = "<silence>"
MAX_WHOLE_WORDS = 500


def check_files(corpus: Corpus) -> bool:
    """Name every file that is missing or unfit. Returns whether there is video to train on."""
    problems = Problems()
    with_video = check_headers(corpus, problems)
    problems.refuse()
    for split in ("train", "dev"):
        if not any(utterance.words for utterance in corpus.part(split)):
            raise AvsrError(f"The {split} split has no transcribed utterances. Add recordings, or change the split.")
    return any(with_video[utterance.id] for utterance in corpus.part("train"))


def prepare_language(corpus: Corpus, code: LanguageCode, settings: TrainSettings) -> Language:
    """With the phonemes of the training transcripts."""
    training, whole_words = corpus.part("train"), settings.hmm.units == "words"
    if whole_words and settings.lexicon:
        raise AvsrError(NO_LEXICON)
    if code == "other" and not (settings.lexicon or whole_words):
        raise AvsrError("language=other has no pronunciations of its own. Give a lexicon=.")
    given = read_lexicon(settings.lexicon, code) if settings.lexicon else corpus.pronunciations
    if settings.lm:
        grammar = read_grammar(settings.lm, code, settings.ngram)
    else:
        grammar = corpus.grammar or estimate_ngram((u.words for u in training), settings.ngram).grammar()
    if whole_words:
        words = _whole_words(training)
        return Language(code, (SILENCE_NAME, *words), (), {word: [(word,)] for word in words}, (), grammar, whole_words)
    lexicon, guessed = pronounce(spoken_words(corpus) | grammar.vocabulary | given.keys(), given, code)
    refuse_unknown_words(training, lexicon, f"{settings.lexicon or 'The lexicon'} has no pronunciation for")
    phonemes = {phoneme for u in training for word in u.words for way in lexicon[word] for phoneme in way} - {LINK}
    return Language(code, (SILENCE_NAME, *sorted(phonemes)), (), lexicon, tuple(guessed), grammar).without(())


def _whole_words(training: Sequence[Utterance]) -> list[str]:
    words = sorted({word for utterance in training for word in utterance.words})
    if len(words) > MAX_WHOLE_WORDS:
        raise AvsrError(
            f"The training transcripts have {len(words):,} different words, and whole-word models serve for at most "
            f"{MAX_WHOLE_WORDS:,}. Use hmm.units=phonemes."
        )
    return words


def spoken_words(corpus: Corpus) -> set[str]:
    """Those that training aligns."""
    return {word for split in ("train", "dev") for utterance in corpus.part(split) for word in utterance.words}


def refuse_unknown_words(utterances: Sequence[Utterance], lexicon: Lexicon, problem: str) -> None:
    unknown = {word: u.id for u in reversed(utterances) for word in u.words if word not in lexicon}
    if unknown:
        listed = some_of((f"'{word}' (in {unknown[word]})" for word in sorted(unknown)), limit=40)
        raise AvsrError(
            f"{problem} {listed}, and none could be guessed. "
            "Mend the text, check language=, or give a lexicon= that has each."
        )
