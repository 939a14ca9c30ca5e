"""What was measured, and the curves that are read from it."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

from avsr.scoring import Evaluation, snr_gain
from avsr.settings import CLEAN, Record, Snr, Training

SYNTHETIC_NOTE = "The data is synthetic: these figures say nothing about real speech."
Pair = tuple[float, float]  # λa and λv


class Result(Evaluation):
    """One way of decoding, in one condition."""

    fusion: str
    training: Training = "viterbi"
    matched: bool = False  # the Gaussians were trained at this SNR
    grammar: bool = True
    lambda_a: float | None  # None where it differs from file to file
    lambda_v: float | None
    lm_weight: float | None
    word_penalty: float | None
    snr: Snr
    noise: str | None
    split: str
    synthetic: bool
    failed: tuple[str, ...]  # ids that could not be decoded, scored as deletions
    partial: tuple[str, ...]  # ids whose search reached no end of a sentence


class Results(Record):
    results: tuple[Result, ...]


ByMode = dict[str, dict[float, Result]]  # and then by SNR


class HeatMap(NamedTuple):
    """The lowest WER that was found at each pair of weights."""

    mode: str
    snr: float
    wer: dict[Pair, float]

    @classmethod
    def of(cls, mode: str, snr: float, trials: Iterable[tuple[Pair, float]]) -> Self:
        return cls(mode, snr, dict(sorted(trials, key=lambda trial: -trial[1])))


def snr_label(snr: float) -> str:
    return "clean" if snr == CLEAN else f"{snr:g} dB"


def of_saved_model(results: Sequence[Result]) -> list[Result]:
    """Of a training run, whose first result is one of them."""
    return [r for r in results if r.training == results[0].training and r.grammar and not r.matched]


def best_by_mode(results: Iterable[Result]) -> ByMode:
    best: ByMode = {}
    for result in results:
        curve = best.setdefault(result.fusion, {})
        curve[result.snr] = min(curve.get(result.snr, result), result, key=lambda rival: rival.wer)
    return best


def gains(curves: ByMode) -> dict[str, dict[float, float | None]]:
    """What each fused mode is worth in dB at each SNR. Empty unless audio alone was measured at two or more."""
    audio = {snr: result.wer for snr, result in curves.get("audio", {}).items()}
    noisy = sorted(audio.keys() - {CLEAN}, reverse=True)
    return {
        mode: {snr: snr_gain(audio, snr, curve[snr].wer) if snr in curve else None for snr in noisy}
        for mode, curve in curves.items()
        if mode not in ("audio", "video") and len(noisy) > 1
    }


def swept_heat_maps(results: Iterable[Result]) -> list[HeatMap]:
    trials: dict[tuple[str, float], list[tuple[Pair, float]]] = {}
    for r in results:
        if r.lambda_a is not None and r.lambda_v is not None:
            trials.setdefault((r.fusion, r.snr), []).append(((r.lambda_a, r.lambda_v), r.wer))
    return [HeatMap.of(*condition, own) for condition, own in trials.items()]
