"""Results as JSON and as Markdown tables."""

from collections.abc import Iterable, Sequence

from tabulate import tabulate

from avsr.scoring import ErrorRates, Evaluation, snr_gain
from avsr.settings import CLEAN, Record, Snr

SYNTHETIC_NOTE = "The data is synthetic: these figures say nothing about real speech."


class Result(Evaluation):
    """One way of decoding, in one condition."""

    fusion: str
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


def snr_label(snr: float) -> str:
    return "clean" if snr == CLEAN else f"{snr:g} dB"


def table(headings: Sequence[str], rows: Iterable[Sequence[object]], labels: int = 1) -> str:
    """The first `labels` columns are text, and the rest are figures."""
    cells = [[str(cell).replace("|", r"\|") for cell in row] for row in rows]
    sides = ["left"] * labels + ["right"] * (len(headings) - labels)
    return tabulate(cells, headings, "pipe", disable_numparse=True, colalign=sides)


def conditions_note(results: Sequence[Result]) -> str:
    """What the figures were measured on."""
    first, noises = results[0], sorted({result.noise for result in results if result.noise})
    lines = [f"Word error rate in %, on {first.sentences} utterances ({first.words} words) of split={first.split}."]
    lines += [f"Noise: {noise}." for noise in noises]
    return "\n".join(lines + [SYNTHETIC_NOTE] * any(result.synthetic for result in results))


def result_summary(result: Result) -> str:
    def row(name: str, rates: ErrorRates) -> list[object]:
        edits = rates.substitutions, rates.deletions, rates.insertions
        interval = "{:.1f}–{:.1f}".format(*rates.wer_interval)
        return [name, f"{rates.wer:.2f}", interval, rates.words, *edits, f"{rates.sentence_errors}/{rates.sentences}"]

    speakers = result.speakers if len(result.speakers) > 1 else {}
    headings = ["speaker", "WER", "95% interval", "words", "sub", "del", "ins", "sentence errors"]
    rows = [row(name, rates) for name, rates in speakers.items()] + [row("all", result)]
    return f"{conditions_note([result])}\n\n{table(headings, rows)}"


def training_summary(results: Sequence[Result]) -> str:
    """WER by mode and SNR, then what each mode is worth in dB."""
    wer: dict[str, dict[float, float]] = {}
    for result in results:
        wer.setdefault(result.fusion, {})[result.snr] = result.wer
    snrs = list(wer["audio"])
    rows = [[mode, *(f"{rates[snr]:.1f}" for snr in snrs)] for mode, rates in wer.items()]
    parts = [conditions_note(results), table(["fusion", *map(snr_label, snrs)], rows)]

    noisy = [snr for snr in snrs if snr != CLEAN]
    gains = {mode: [snr_gain(wer["audio"], snr, wer[mode][snr]) for snr in noisy] for mode in wer if mode != "audio"}
    if len(noisy) > 1 and "video" in gains:
        del gains["video"]
        rows = [[mode, *("–" if gain is None else f"{gain:.1f}" for gain in row)] for mode, row in gains.items()]
        parts += ["Gain in dB: how much more SNR audio alone needs for the same WER (– is off its measured curve)."]
        parts += [table(["fusion", *map(snr_label, noisy)], rows)]
    return "\n\n".join(parts)
