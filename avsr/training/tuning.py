"""Choosing each mode's weights on dev, and calibrating its word confidences there."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import median
from typing import Self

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
from avsr.training.calibration import Calibration

NEIGHBOUR_SHARE = 0.5  # of a point's cost
AUTO_FACTORS = (0.1, 0.15, 0.25, 0.35, 0.5, 0.7, 1.0, 1.4)  # on both learned weights, against the graph's
AUDIO_SHARES = (0.1, 0.3, 1.0)
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Grid:
    """One mode's word errors [λa, λv]."""

    points: list[Point]
    errors: np.ndarray

    @classmethod
    def search(
        cls,
        model: Model,
        scores: Sequence[Scores],
        references: Sequence[Sentence],
        mode: Mode,
        tuning: TuningSettings,
        audio_shares: Sequence[float] = (1.0,),
    ) -> Self:
        audio_weights = sorted(tuning.lambda_a) if MODES[mode].hears else [0.0]
        video_weights = sorted(tuning.lambda_v) if MODES[mode].mass else [0.0]
        rows = [[(a, v) for v in video_weights] for a in audio_weights]
        if mode == "auto":
            rows = [[(share * factor, factor) for share in audio_shares] for factor in AUTO_FACTORS]
        points = [Point(mode=mode, lambda_a=a, lambda_v=v) for row in rows for a, v in row]
        hypotheses: list[list[Sentence]] = [[] for _ in points]
        for terms in (model.terms(batch, mode) for batch in scores):
            for found, point in zip(hypotheses, points, strict=True):
                found += model.sentences(terms, point)
        errors = [count_edits(references, found)[:, 1:].sum() for found in hypotheses]
        return cls(points, np.reshape(errors, (len(rows), -1)))

    def __add__(self, other: Self) -> Self:
        return replace(self, errors=self.errors + other.errors)

    @property
    def best(self) -> Point:
        return self.points[self._best]

    @property
    def fewest_errors(self) -> int:
        return self.errors.flat[self._best]

    @property
    def on_edge(self) -> bool:
        """Whether only the grid's edge does so well."""
        inner = self.errors[tuple(slice(1, -1) if size > 2 else slice(None) for size in self.errors.shape)]
        return bool(self.fewest_errors < inner.min())

    @property
    def _best(self) -> int:
        # Dev is small: prefer the middle of a good region to a lucky point beside bad ones.
        around = sliding_window_view(np.pad(self.errors, 1, "edge"), (3, 3)).mean((2, 3))
        return int(((1 - NEIGHBOUR_SHARE) * self.errors + NEIGHBOUR_SHARE * around).argmin())


def tune(
    model: Model,
    dev: Sequence[list[Recording]],
    babble: Babble | None,
    snrs: Sequence[float],
    settings: TuningSettings,
    heard_noise: bool,
) -> Tuning:
    """An audio model that never `heard_noise` is so sure of its errors that `auto` may also turn it down by SNR."""
    shares = (1.0,) if heard_noise else AUDIO_SHARES
    references = [recording.utterance.words for batch in dev for recording in batch]

    def conditions(description: str, step: int = 1) -> Iterator[tuple[float, list[Scores]]]:
        for snr in progress(snrs[::step], description, unit="SNR"):
            yield snr, [model.score([r.with_noise(babble, snr) for r in batch], model.modes) for batch in dev]

    grids: dict[Mode, dict[float, Grid]] = defaultdict(dict)
    contrasts = {}
    for snr, scores in conditions("Tuning on dev"):
        contrasts[snr] = median(recording.contrast for batch in scores for recording in batch.recordings)
        for mode in model.modes:
            same = None if MODES[mode].hears else grids[mode].get(snrs[0])
            grids[mode][snr] = same or Grid.search(model, scores, references, mode, settings, shares)
    # With learned fusion, `auto` needs only one point for all SNRs, and falls back on exactly `audio`.
    blind: list[Mode] = [] if not model.arbiter else ["auto", "audio"] if heard_noise else ["audio"]
    for mode in blind:
        first, *rest = grids[mode].values()
        grids[mode] = dict.fromkeys(snrs, sum(rest, first))

    edges = [
        f"{mode} at {snr_label(s)}" for s in snrs for mode in grids if mode not in blind and grids[mode][s].on_edge
    ]
    if edges:
        log.info("The best weights are on the edge of tuning.lambda_a or tuning.lambda_v for %s.", some_of(edges))
    calibrations = {mode: Calibration() for mode in model.modes}
    for snr, scores in conditions("Calibrating confidences", step=2 if len(snrs) > 4 else 1):
        for mode, calibration in calibrations.items():
            calibration.add(model, scores, references, grids[mode][snr].best)

    def condition(snr: float) -> Condition:
        best = "auto" if model.arbiter else min(grids, key=lambda mode: grids[mode][snr].fewest_errors)
        return Condition(snr=snr, contrast=contrasts[snr], best=best, points={m: grids[m][snr].best for m in grids})

    fitted = {mode: calibration.fit() for mode, calibration in calibrations.items()}
    return Tuning(conditions=tuple(map(condition, snrs)), calibrations=fitted)
