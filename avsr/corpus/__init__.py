"""Utterances and their splits, with one reader for each layout."""

from dataclasses import replace
from pathlib import Path

from avsr.corpus.grid import read_grid
from avsr.corpus.kaldi import read_kaldi
from avsr.corpus.manifest import read_manifest
from avsr.corpus.splits import assign_splits
from avsr.corpus.utterance import Corpus, Span, Utterance
from avsr.errors import AvsrError
from avsr.settings import CorpusSettings, LanguageCode

__all__ = ["Corpus", "Span", "Utterance", "load_corpus"]


def load_corpus(settings: CorpusSettings, cache: Path | None = None, language: LanguageCode = "en") -> Corpus:
    """The corpus, with every utterance in a split."""
    if settings.layout == "synthetic":
        from avsr.corpus.synthetic import synthetic_corpus

        corpus = synthetic_corpus(settings, cache, language)
    elif settings.path is None:
        raise AvsrError(f"corpus={settings.layout} needs corpus.path=. Name where the corpus is.")
    elif settings.layout == "grid":
        corpus = read_grid(settings.path)
    else:
        corpus = {"kaldi": read_kaldi, "manifest": read_manifest}[settings.layout](settings.path, language)
    return replace(corpus, utterances=assign_splits(corpus.utterances, settings), mouth_only=settings.mouth_only)
