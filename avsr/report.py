"""Results as JSON and as Markdown tables."""

from collections.abc import Iterable, Sequence

from tabulate import tabulate

from avsr.scoring import ErrorRates, Evaluation, snr_gain
from avsr.settings import CLEAN, Record, Snr, Training

SYNTHETIC_NOTE = "The data is synthetic: these figures say nothing about real speech."
STREAMS = {"audio": "audio", "video": "video", "stack": "audio-visual"}
GRAMMARS = {True: "with grammar", False: "no grammar"}
TRAININGS = {"viterbi": "Viterbi", "gpd": "GPD"}
Curves = dict[tuple[str, str], dict[float, float]]  # word accuracy, by grammar and stream, then by SNR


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
    """The saved model's results come first. The other tables are shown if there is anything to compare."""
    own = [result for result in results if result.training == results[0].training and not result.matched]
    parts = [conditions_note(results), *_error_tables([result for result in own if result.grammar])]
    top = max(result.snr for result in results)
    first = [result for result in results if result.snr == top and not result.matched]
    if len({(result.training, result.grammar) for result in first}) > 1:
        parts += [f"Word (string) accuracy in %, {snr_label(top)}.", _accuracy_table(first)]
    if curves := matched_curves(results):
        parts += ["Word accuracy in %, with Viterbi training in matched noise.", _matched_table(curves)]
    return "\n\n".join(parts)


def matched_curves(results: Sequence[Result]) -> Curves:
    """Potamianos's Figure 5. A model of clean speech is matched to clean speech."""
    curves: Curves = {}
    if any(result.matched for result in results):
        for result in sorted(results, key=lambda result: (not result.grammar, -result.snr)):
            if result.fusion in STREAMS and result.training == "viterbi" and (result.matched or result.snr == CLEAN):
                curves.setdefault((GRAMMARS[result.grammar], STREAMS[result.fusion]), {})[result.snr] = 100 - result.wer
    return curves


def _matched_table(curves: Curves) -> str:
    snrs = list(next(iter(curves.values())))
    rows = [[*name, *(f"{curve[snr]:.1f}" for snr in snrs)] for name, curve in curves.items()]
    return table(["decoded", "model", *map(snr_label, snrs)], rows, labels=2)


def _accuracy_table(results: Sequence[Result]) -> str:
    """Potamianos's Table 3."""
    rows: dict[tuple[str, str], dict[str, str]] = {}
    for result in sorted(results, key=lambda result: (not result.grammar, result.training == "gpd")):
        if result.fusion in STREAMS:
            row = rows.setdefault((GRAMMARS[result.grammar], TRAININGS[result.training]), {})
            row[STREAMS[result.fusion]] = f"{100 - result.wer:.1f} ({100 - result.sentence_error_rate:.1f})"
    headings = ["decoded", "training", *next(iter(rows.values()))]
    return table(headings, [[*name, *cells.values()] for name, cells in rows.items()], labels=2)


def _error_tables(results: Sequence[Result]) -> list[str]:
    """WER by mode and SNR, then what each mode is worth in dB."""
    wer: dict[str, dict[float, float]] = {}
    for result in results:
        wer.setdefault(result.fusion, {})[result.snr] = result.wer
    snrs = list(wer["audio"])
    rows = [[mode, *(f"{rates[snr]:.1f}" for snr in snrs)] for mode, rates in wer.items()]
    parts = [table(["fusion", *map(snr_label, snrs)], rows)]

    noisy = [snr for snr in snrs if snr != CLEAN]
    gains = {mode: [snr_gain(wer["audio"], snr, wer[mode][snr]) for snr in noisy] for mode in wer if mode != "audio"}
    if len(noisy) > 1 and "video" in gains:
        del gains["video"]
        rows = [[mode, *("–" if gain is None else f"{gain:.1f}" for gain in row)] for mode, row in gains.items()]
        parts += ["Gain in dB: how much more SNR audio alone needs for the same WER (– is off its measured curve)."]
        parts += [table(["fusion", *map(snr_label, noisy)], rows)]
    return parts
