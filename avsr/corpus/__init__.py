"""Utterances and their splits, with one reader for each layout."""

from dataclasses import replace
from pathlib import Path

from avsr.corpus.duplicates import find_leaks, with_own_ids
from avsr.corpus.grid import read_grid
from avsr.corpus.kaldi import read_kaldi
from avsr.corpus.lhotse import read_lhotse
from avsr.corpus.lrs import read_lrs
from avsr.corpus.manifest import read_manifest
from avsr.corpus.recorded import read_recorded
from avsr.corpus.splits import assign_splits
from avsr.corpus.utterance import Corpus, Span, Utterance
from avsr.errors import AvsrError, Problems
from avsr.settings import CorpusSettings, LanguageCode
lazy from avsr.corpus.synthetic import synthetic_corpus

__all__ = ["Corpus", "Span", "Utterance", "load_corpus", "read_corpus"]
READERS = {"kaldi": read_kaldi, "lhotse": read_lhotse, "lrs": read_lrs, "manifest": read_manifest}


def load_corpus(settings: CorpusSettings, cache: Path | None = None, language: LanguageCode = "en") -> Corpus:
    """The corpus, with every utterance in a split."""
    problems = Problems()
    with problems.noted():
        corpus = read_corpus(settings, cache, language, problems)
    problems.refuse()
    return corpus


def read_corpus(settings: CorpusSettings, cache: Path | None, language: LanguageCode, problems: Problems) -> Corpus:
    """As much of it as is sound."""
    if settings.layout == "synthetic":
        corpus = synthetic_corpus(settings, cache, language)
    elif settings.path is None:
        raise AvsrError(f"corpus={settings.layout} needs corpus.path=. Name where the corpus is.")
    elif settings.layout == "grid":
        corpus = read_grid(settings.path, problems)
    elif settings.layout == "recorded":
        corpus = read_recorded(settings.path, language, settings.microphone, problems)
    else:
        corpus = READERS[settings.layout](settings.path, language, problems)
    utterances = with_own_ids(corpus.utterances, problems)
    with problems.noted():
        utterances = assign_splits(utterances, settings)
    find_leaks(utterances, problems)
    return replace(corpus, utterances=utterances, mouth_only=settings.mouth_only)
