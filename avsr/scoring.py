"""Error rates, with bootstrap intervals."""

from collections.abc import Sequence
from itertools import pairwise

import jiwer
import numpy as np

from avsr.corpus import Utterance
from avsr.settings import CLEAN, Record

RESAMPLES = 1000
Sentence = Sequence[str]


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


class Evaluation(ErrorRates):
    speakers: dict[str, ErrorRates]


def evaluate(utterances: Sequence[Utterance], hypotheses: Sequence[Sentence]) -> Evaluation:
    counts = count_edits([utterance.words for utterance in utterances], hypotheses)
    speakers = np.array([utterance.speaker for utterance in utterances])
    by_speaker = {speaker: _rates(counts[speakers == speaker]) for speaker in sorted(set(speakers.tolist()))}
    return Evaluation(**dict(_rates(counts)), speakers=by_speaker)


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


def _rates(counts: np.ndarray) -> ErrorRates:
    words, errors = counts[:, 0], counts[:, 1:].sum(1)
    draws = np.random.default_rng(0).integers(len(counts), size=(RESAMPLES, len(counts)), dtype=np.int32)
    low, high = np.percentile(100 * errors[draws].sum(1) / words[draws].sum(1).clip(1), (2.5, 97.5))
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
