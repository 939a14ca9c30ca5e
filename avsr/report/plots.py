"""Results as pictures."""

from collections.abc import Collection
from io import BytesIO

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from avsr.report.results import SYNTHETIC_NOTE, ByMode
from avsr.report.tables import Curves
from avsr.settings import CLEAN

CLEAN_GAP = 8  # dB between the highest SNR and where clean speech is drawn
STYLES = {"audio": "o-", "video": "--", "audio-visual": "s-"}
STYLE = {
    "font.size": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#8a8f98",
    "legend.frameon": False,
    "text.parse_math": False,  # a word may have a dollar sign in it
    "svg.hashsalt": "avsr",
}
COLOURS = {"audio": "#0072b2", "video": "#d55e00", "auto": "#1b1f24", "best": "#1b1f24"}
OTHER_COLOURS = ("#009e73", "#cc79a7", "#56b4e9", "#e69f00", "#8a8f98")
WER_TICKS = (0, 1, 2, 5, 10, 20, 40, 60, 80, 100)


def error_plot(curves: ByMode) -> bytes:
    """WER against SNR with its intervals, as an SVG file. The square root spreads out the low rates."""
    others = iter(OTHER_COLOURS)
    with rc_context(STYLE):  # type: ignore[arg-type]
        figure = Figure(figsize=(9.5, 4.4), layout="constrained")
        axes = figure.subplots()
        places = _snr_axis(axes, {snr for curve in curves.values() for snr in curve})
        step = 0.007 * (max(places.values()) - min(places.values()))  # so that the intervals do not hide each other
        for number, (mode, curve) in enumerate(curves.items()):
            results, main = [curve[snr] for snr in sorted(curve)], mode in COLOURS or len(curves) <= 4
            x = [places[result.snr] + step * (number - (len(curves) - 1) / 2) for result in results]
            colour = COLOURS.get(mode) or next(others)
            size = {"linewidth": 2, "markersize": 4.5, "zorder": 3} if main else {"linewidth": 1, "markersize": 2.5}
            axes.plot(x, [result.wer for result in results], "o-", color=colour, label=mode, **size)  # type: ignore[arg-type]
            low, high = np.transpose([result.wer_interval for result in results])
            axes.vlines(x, low, high, colour, alpha=0.45, linewidth=1)
        top = max(1, *(result.wer_interval[1] for curve in curves.values() for result in curve.values()))
        axes.set_yscale("function", functions=(lambda wer: np.sqrt(np.abs(wer)), np.square))
        axes.set(yticks=WER_TICKS, ylim=(0, 1.08 * top), ylabel="Word error rate (%)", xlabel="SNR (dB)")
        axes.invert_xaxis()  # as the tables run
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
        if any(result.synthetic for curve in curves.values() for result in curve.values()):
            axes.set_title(SYNTHETIC_NOTE, fontsize="small")
        figure.savefig(picture := BytesIO(), format="svg", metadata={"Date": None, "Creator": None})
    return picture.getvalue()


def _snr_axis(axes: Axes, snrs: Collection[float]) -> dict[float, float]:
    """Returns where each is drawn."""
    places = {snr: min(snr, max(set(snrs) - {CLEAN}) + CLEAN_GAP) for snr in snrs}
    axes.set_xticks(list(places.values()), ["clean" if snr == CLEAN else f"{snr:g}" for snr in places])
    axes.grid(alpha=0.3)
    return places


def accuracy_plot(curves: Curves, synthetic: bool) -> bytes:
    """Word accuracy against SNR as a PNG file, with a panel for each grammar."""
    grammars, snrs = list(dict.fromkeys(grammar for grammar, _ in curves)), list(next(iter(curves.values())))
    figure = Figure(figsize=(1 + 4.5 * len(grammars), 4), dpi=130, layout="constrained")
    panels = dict(zip(grammars, figure.subplots(1, len(grammars), sharey=True, squeeze=False)[0], strict=True))
    for grammar, axes in panels.items():
        axes.set(title=grammar.capitalize(), xlabel="SNR in training and testing (dB)")
        places = _snr_axis(axes, snrs)
    for (grammar, stream), curve in curves.items():
        panels[grammar].plot([places[snr] for snr in curve], list(curve.values()), STYLES[stream], label=stream)
    panels[grammars[0]].set(ylabel="Word accuracy (%)", ylim=(None, 101))
    panels[grammars[0]].legend(loc="lower right")
    if synthetic:
        figure.suptitle(SYNTHETIC_NOTE, fontsize="small")
    figure.savefig(picture := BytesIO(), format="png")
    return picture.getvalue()
