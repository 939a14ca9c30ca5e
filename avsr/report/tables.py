"""Results as Markdown tables."""

from collections.abc import Iterable, Sequence

from tabulate import tabulate

from avsr.report.results import SYNTHETIC_NOTE, ByMode, Result, best_by_mode, gains, of_saved_model, snr_label
from avsr.scoring import ErrorRates
from avsr.settings import CLEAN

STREAMS = {"audio": "audio", "video": "video", "stack": "audio-visual"}
GRAMMARS = {True: "with grammar", False: "no grammar"}
TRAININGS = {"viterbi": "Viterbi", "gpd": "GPD"}
Curves = dict[tuple[str, str], dict[float, float]]  # word accuracy, by grammar and stream, then by SNR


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
    parts = [conditions_note(results), *_error_tables(best_by_mode(of_saved_model(results)))]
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


def _error_tables(curves: ByMode) -> list[str]:
    """WER by mode and SNR, then what each mode is worth in dB."""
    snrs = list(curves["audio"])
    rows = [[mode, *(f"{curve[snr].wer:.1f}" for snr in snrs)] for mode, curve in curves.items()]
    parts = [table(["fusion", *map(snr_label, snrs)], rows)]
    if "video" in curves and (worth := gains(curves)):
        rows = [[mode, *("–" if dB is None else f"{dB:.1f}" for dB in row.values())] for mode, row in worth.items()]
        parts += ["Gain in dB: how much more SNR audio alone needs for the same WER (– is off its measured curve)."]
        parts += [table(["fusion", *map(snr_label, next(iter(worth.values())))], rows)]
    return parts
