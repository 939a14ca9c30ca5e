"""Choosing each mode's weights on dev, for each SNR."""

import logging
from collections.abc import Sequence
from itertools import product
from statistics import median

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from avsr.audio.noise import Babble
from avsr.errors import some_of
from avsr.model.modes import MODES, Condition, Point, Tuning
from avsr.model.scores import Scores
from avsr.model.system import Model
from avsr.progress import progress
from avsr.recording import Recording
from avsr.report import snr_label
from avsr.scoring import Sentence, count_edits
from avsr.settings import Mode, TuningSettings

NEIGHBOUR_SHARE = 0.5  # of a point's cost
log = logging.getLogger(__name__)


def tune(
    model: Model, dev: Sequence[list[Recording]], babble: Babble | None, snrs: Sequence[float], grid: TuningSettings
) -> Tuning:
    references = [recording.utterance.words for batch in dev for recording in batch]
    conditions, on_edge = [], []
    found: dict[Mode, tuple[Point, float, bool]] = {}
    with progress(None, "Tuning on dev", total=len(snrs) * len(model.modes), unit="grid") as bar:
        for snr in snrs:
            scores = [model.score([recording.with_noise(babble, snr) for recording in b], model.modes) for b in dev]
            for mode in model.modes:
                if MODES[mode].hears or mode not in found:
                    found[mode] = _search_grid(model, scores, references, mode, grid)
                    on_edge += [f"{mode} at {snr_label(snr)}"] * found[mode][2]
                bar.update()
            conditions.append(
                Condition(
                    snr=snr,
                    contrast=median(recording.contrast for batch in scores for recording in batch.recordings),
                    best=min(found, key=lambda mode: found[mode][1]),
                    points={mode: point for mode, (point, _, _) in found.items()},
                )
            )
    if on_edge:
        log.info("The best weights are on the edge of tuning.lambda_a or tuning.lambda_v for %s.", some_of(on_edge))
    return Tuning(conditions=tuple(conditions))


def _search_grid(
    model: Model, scores: Sequence[Scores], references: Sequence[Sentence], mode: Mode, grid: TuningSettings
) -> tuple[Point, float, bool]:
    """The best point, its errors, and whether only the grid's edge does so well."""
    audio_weights = sorted(grid.lambda_a) if MODES[mode].hears else [0.0]
    video_weights = sorted(grid.lambda_v) if MODES[mode].mass else [0.0]
    points = [Point(mode=mode, lambda_a=a, lambda_v=v) for a, v in product(audio_weights, video_weights)]

    def count_errors(point: Point) -> int:
        hypotheses = [words or () for batch in scores for words in model.search(batch, point)]
        return count_edits(references, hypotheses)[:, 1:].sum()

    errors = np.reshape([count_errors(point) for point in points], (len(audio_weights), len(video_weights)))
    # Dev is small: prefer the middle of a good region to a lucky point beside bad ones.
    around = sliding_window_view(np.pad(errors, 1, "edge"), (3, 3)).mean((2, 3))
    best = int(((1 - NEIGHBOUR_SHARE) * errors + NEIGHBOUR_SHARE * around).argmin())
    inner = errors[tuple(slice(1, -1) if size > 2 else slice(None) for size in errors.shape)]
    return points[best], errors.flat[best], bool(errors.flat[best] < inner.min())
