"""Results as pictures."""

from io import BytesIO

from matplotlib.figure import Figure

from avsr.report import SYNTHETIC_NOTE, Curves
from avsr.settings import CLEAN

CLEAN_GAP = 8  # dB between the highest SNR and where clean speech is drawn
STYLES = {"audio": "o-", "video": "--", "audio-visual": "s-"}


def accuracy_plot(curves: Curves, synthetic: bool) -> bytes:
    """Word accuracy against SNR as a PNG file, with a panel for each grammar."""
    grammars, snrs = list(dict.fromkeys(grammar for grammar, _ in curves)), list(next(iter(curves.values())))
    places = [min(snr, max(set(snrs) - {CLEAN}) + CLEAN_GAP) for snr in snrs]
    figure = Figure(figsize=(1 + 4.5 * len(grammars), 4), dpi=130, layout="constrained")
    panels = dict(zip(grammars, figure.subplots(1, len(grammars), sharey=True, squeeze=False)[0], strict=True))
    for (grammar, stream), curve in curves.items():
        panels[grammar].plot(places, list(curve.values()), STYLES[stream], label=stream)
    for grammar, axes in panels.items():
        axes.set(title=grammar.capitalize(), xlabel="SNR in training and testing (dB)")
        axes.set_xticks(places, ["clean" if snr == CLEAN else f"{snr:g}" for snr in snrs])
        axes.grid(alpha=0.3)
    panels[grammars[0]].set(ylabel="Word accuracy (%)", ylim=(None, 101))
    panels[grammars[0]].legend(loc="lower right")
    if synthetic:
        figure.suptitle(SYNTHETIC_NOTE, fontsize="small")
    figure.savefig(picture := BytesIO(), format="png")
    return picture.getvalue()
