"""A trace, drawn on one time axis."""

from collections.abc import Callable, Sequence
from functools import partial
from io import BytesIO

import numpy as np
import torch
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, LogLocator, NullFormatter
from torch import Tensor
from torchaudio.transforms import Spectrogram

from avsr.hmm.tree import SILENCE
from avsr.inspection.trace import Trace
from avsr.media import SAMPLE_RATE
from avsr.report.plots import COLOURS, STYLE
from avsr.scoring import right_words

INCHES_A_SECOND, MIN_INCHES = 3.0, 10.0
MOUTH_INCHES = 0.62
RANGE = 65  # dB
PHONEME_ROWS, NOTABLE = 40, 0.5
WRONG = "#c62828"
Panel = tuple[str, float, Callable[[Axes, Trace], None]]  # its label, its height in inches, and what draws it


def draw(trace: Trace, title: str, said: Sequence[str] | None, kind: str) -> bytes:
    """A file of this `kind`, such as png. Words that were not `said` are marked."""
    panels: list[Panel] = [("Sound\n(kHz)", 1.5, _spectrogram)] * bool(trace.recording.sound)
    if trace.plausibility is not None:
        rows = len(_notable(trace.plausibility))
        panels += [("Mouth", 0.38, _mouths), ("Plausibility\nby the lips", 0.3 + 0.115 * rows, _plausibilities)]
    panels += [("Reliability", 1.1, _weights)]
    panels += [("Conflict", 0.7, _conflict)] * (trace.conflict is not None)
    panels += [("Words", 0.36 * len(trace.words), partial(_words, said=said))]

    start, end = _extent(trace)
    heights = [height for _, height, _ in panels]
    with rc_context(STYLE):  # type: ignore[arg-type]
        size = max(MIN_INCHES, INCHES_A_SECOND * (end - start)) + 1.3, sum(heights) + 1.3
        figure = Figure(size, dpi=120, layout="constrained")
        column = figure.subplots(len(panels), sharex=True, height_ratios=heights)
        for axes, (label, _, paint) in zip(column, panels, strict=True):
            paint(axes, trace)
            axes.set_ylabel(label, rotation=0, ha="right", va="center")
            axes.tick_params(bottom=axes is column[-1])
        column[-1].set(xlim=(start, end), xlabel="Seconds")
        column[0].set_title(title, loc="left")
        figure.align_ylabels()
        figure.savefig(picture := BytesIO(), format=kind)
    return picture.getvalue()


def _extent(trace: Trace) -> tuple[float, float]:
    times = trace.recording.times
    return float(times[0]), float(times[-1]) + 0.01


def _spectrogram(axes: Axes, trace: Trace) -> None:
    samples = trace.recording.samples
    emphasised = torch.cat([samples[:1], samples[1:] - 0.95 * samples[:-1]])
    levels = 10 * (Spectrogram(512, 320, 64, pad_mode="constant")(emphasised) + 1e-12).log10()
    extent, top = (*_extent(trace), 0, SAMPLE_RATE / 2000), float(levels.max())
    axes.imshow(levels, "Greys", vmin=top - RANGE, vmax=top, origin="lower", extent=extent, aspect="auto")


def _mouths(axes: Axes, trace: Trace) -> None:
    """What the model saw at the middle of each tile, after any correction of the video's offset."""
    mouths, (start, end) = trace.recording.mouths, _extent(trace)
    assert mouths
    tiles = round(max(MIN_INCHES, INCHES_A_SECOND * (end - start)) / MOUTH_INCHES)
    offset = trace.words["both"].offset if "both" in trace.words else 0
    times = start + offset + (torch.arange(tiles).double() + 0.5) * (end - start) / tiles
    images = mouths.at(times, mouths.images.float()).where(mouths.confidence_at(times)[:, None, None] > 0, torch.nan)
    axes.imshow(
        np.hstack(list(images.numpy())), "gray", extent=(start, end, 0, 1), aspect="auto", interpolation="bilinear"
    )
    axes.vlines(np.linspace(start, end, tiles + 1), 0, 1, "white", linewidth=2)
    axes.set(yticks=[], frame_on=False)


def _notable(plausibility: Tensor) -> list[int]:
    """The phonemes that are most often plausible, in the order in which they peak, and then silence."""
    often = plausibility.where(plausibility > NOTABLE, 0).sum(0)
    rows = [row for row in often.argsort(descending=True)[:PHONEME_ROWS].tolist() if often[row]]
    share = plausibility / plausibility.sum(1, keepdim=True)
    return sorted(rows, key=lambda row: (row == SILENCE, share[:, row].argmax()))


def _plausibilities(axes: Axes, trace: Trace) -> None:
    assert trace.plausibility is not None
    shown = _notable(trace.plausibility)
    extent = (*_extent(trace), len(shown) - 0.5, -0.5)
    image = axes.imshow(
        trace.plausibility[:, shown].T, "Oranges", vmin=0, vmax=1, extent=extent, aspect="auto", interpolation="nearest"
    )
    axes.set_yticks(range(len(shown)), [trace.phonemes[row] for row in shown], fontsize=7.5)
    axes.tick_params(left=False)
    axes.figure.colorbar(image, cax=axes.inset_axes((1.012, 0.3, 0.012, 0.4)), ticks=[0, 1])


def _weights(axes: Axes, trace: Trace) -> None:
    lines = {"λa": ("audio", "-"), "λv": ("video", "-"), "trust": ("video", ":")}
    for name, values in trace.weights.items():
        stream, style = lines[name]
        axes.plot(trace.recording.times, values.clamp(min=1e-3), style, color=COLOURS[stream], label=name)
    axes.set_yscale("log")
    low, high = axes.get_ylim()
    axes.set_ylim(low / 1.3, high * 1.3)
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 3) if high < 300 * low else (1,)))
    axes.yaxis.set_major_formatter(FormatStrFormatter("%g"))
    axes.yaxis.set_minor_formatter(NullFormatter())
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), handlelength=1.2)


def _conflict(axes: Axes, trace: Trace) -> None:
    assert trace.conflict is not None
    axes.fill_between(trace.recording.times, trace.conflict, color="#8a8f98", linewidth=0)
    axes.set(ylim=(0, 1), yticks=[0, 1])


def _words(axes: Axes, trace: Trace, said: Sequence[str] | None) -> None:
    for row, (stream, transcript) in enumerate(trace.words.items()):
        marks = right_words([transcript.words if said is None else said], [transcript.words])
        colour = COLOURS.get(stream, COLOURS["auto"])
        for word, right in zip(transcript.timed_words, marks, strict=True):
            axes.barh(
                row, word.end - word.start, 0.85, word.start, color=(colour, 0.18), edgecolor="white", linewidth=2
            )
            look = {"color": "black"} if right else {"color": WRONG, "fontweight": "bold", "fontstyle": "italic"}
            axes.text((word.start + word.end) / 2, row, word.text, look, ha="center", va="center")
    axes.set_yticks(range(len(trace.words)), list(trace.words))
    axes.set_ylim(len(trace.words) - 0.5, -0.5)
    axes.tick_params(left=False)
