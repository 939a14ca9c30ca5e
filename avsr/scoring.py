"""Error rates with bootstrap intervals, and the errors behind them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise, zip_longest

import jiwer
import numpy as np

from avsr.corpus import Utterance
from avsr.settings import CLEAN, Record

RESAMPLES = 1000
DRAWS = 2**22  # of utterances at once, or a large corpus's would take gigabytes
LISTED = 10  # confusions, and utterances
SHOWN_PAIRS = 60
Sentence = Sequence[str]
Pair = tuple[str, str]  # what was said and what was decoded, either of which may be empty


class ErrorRates(Record):
    """Rates are in percent."""

    wer: float
    wer_interval: tuple[float, float]  # 95%, from resampling utterances
    words: int
    substitutions: int
    deletions: int
    insertions: int
    sentences: int
    sentence_errors: int
    sentence_error_rate: float


class Mistaken(Record):
    """An utterance with errors."""

    id: str
    errors: int
    words: int
    pairs: tuple[Pair, ...]
    excerpt: bool  # the pairs are only its worst stretch


class Evaluation(ErrorRates):
    speakers: dict[str, ErrorRates]
    confusions: tuple[tuple[str, str, int], ...] = ()  # the commonest pairs that differ, with their counts
    worst: tuple[Mistaken, ...] = ()


def evaluate(utterances: Sequence[Utterance], hypotheses: Sequence[Sentence]) -> Evaluation:
    counts = count_edits([utterance.words for utterance in utterances], hypotheses)
    speakers = np.array([utterance.speaker for utterance in utterances])
    rates, names = _rates(counts), sorted(set(speakers.tolist()))
    by_speaker = {name: _rates(counts[speakers == name]) if len(names) > 1 else rates for name in names}
    errors = counts[:, 1:].sum(1)
    wrong = [place for place in np.argsort(-errors, kind="stable") if errors[place]]
    paired = _paired([utterances[place].words for place in wrong], [hypotheses[place] for place in wrong])
    confusions = Counter(pair for pairs in paired for pair in pairs if pair[0] != pair[1]).most_common(LISTED)
    return Evaluation(
        **dict(rates),
        speakers=by_speaker,
        confusions=tuple((*pair, times) for pair, times in confusions),
        worst=tuple(_mistaken(utterances[place], pairs) for place, pairs in zip(wrong[:LISTED], paired, strict=False)),
    )


def count_edits(references: Sequence[Sentence], hypotheses: Sequence[Sentence]) -> np.ndarray:
    """[utterances, 4]: reference words, substitutions, deletions and insertions."""
    counts = np.zeros((len(references), 4), int)
    counts[:, 0] = [len(reference) for reference in references]
    for row, chunks in zip(counts, _align(references, hypotheses), strict=True):
        for chunk in chunks:
            if chunk.type != "equal":
                size = max(chunk.ref_end_idx - chunk.ref_start_idx, chunk.hyp_end_idx - chunk.hyp_start_idx)
                row[{"substitute": 1, "delete": 2, "insert": 3}[chunk.type]] += size
    return counts


def word_errors(references: Sequence[Sentence], hypotheses: Sequence[Sentence]) -> int:
    return int(count_edits(references, hypotheses)[:, 1:].sum())


def right_words(references: Sequence[Sentence], hypotheses: Sequence[Sentence]) -> list[bool]:
    """For every word of every hypothesis, whether it is aligned with the same word."""
    chunks = (chunk for sentence in _align(references, hypotheses) for chunk in sentence)
    return [chunk.type == "equal" for chunk in chunks for _ in range(chunk.hyp_start_idx, chunk.hyp_end_idx)]


def snr_gain(audio_wer: dict[float, float], snr: float, wer: float) -> float | None:
    """By how many dB the SNR would have to rise for audio alone to score `wer`; None if off its measured curve."""
    if wer == audio_wer[snr]:
        return 0.0
    curve = sorted((level, rate) for level, rate in audio_wer.items() if level != CLEAN)
    crossings = [
        low + (high - low) * (worse - wer) / (worse - better) - snr
        for (low, worse), (high, better) in pairwise(curve)
        if better <= wer <= worse and better < worse
    ]
    return min(crossings, key=abs, default=None)


def _align(references: Sequence[Sentence], hypotheses: Sequence[Sentence]) -> list[list[jiwer.AlignmentChunk]]:
    return jiwer.process_words(list(map(" ".join, references)), list(map(" ".join, hypotheses))).alignments


def _paired(references: Sequence[Sentence], hypotheses: Sequence[Sentence]) -> list[list[Pair]]:
    def pairs(said: Sentence, decoded: Sentence, chunks: list[jiwer.AlignmentChunk]) -> Iterator[Pair]:
        for c in chunks:
            sides = said[c.ref_start_idx : c.ref_end_idx], decoded[c.hyp_start_idx : c.hyp_end_idx]
            yield from zip_longest(*sides, fillvalue="")

    alignments = _align(references, hypotheses) if references else []
    return [list(pairs(*row)) for row in zip(references, hypotheses, alignments, strict=True)]


def _mistaken(utterance: Utterance, pairs: list[Pair]) -> Mistaken:
    wrong, long = [said != decoded for said, decoded in pairs], len(pairs) > SHOWN_PAIRS
    start = int(np.convolve(wrong, np.ones(SHOWN_PAIRS), "valid").argmax()) if long else 0
    shown = tuple(pairs[start : start + SHOWN_PAIRS])
    return Mistaken(id=utterance.id, errors=sum(wrong), words=len(utterance.words), pairs=shown, excerpt=long)


def _rates(counts: np.ndarray) -> ErrorRates:
    words, errors = counts[:, 0], counts[:, 1:].sum(1)
    chance, rounds = np.random.default_rng(0), np.array_split(range(RESAMPLES), RESAMPLES * len(counts) // DRAWS + 1)
    draws = (chance.integers(len(counts), size=(len(own), len(counts)), dtype=np.int32) for own in rounds)
    rates = [100 * errors.take(drawn).sum(1) / words.take(drawn).sum(1).clip(1) for drawn in draws]
    low, high = np.percentile(np.concatenate(rates), (2.5, 97.5))
    total, substitutions, deletions, insertions = counts.sum(0).tolist()
    return ErrorRates(
        wer=100 * errors.sum() / max(total, 1),
        wer_interval=(low, high),
        words=total,
        substitutions=substitutions,
        deletions=deletions,
        insertions=insertions,
        sentences=len(counts),
        sentence_errors=int(np.count_nonzero(errors)),
        sentence_error_rate=100 * np.mean(errors > 0),
    )
