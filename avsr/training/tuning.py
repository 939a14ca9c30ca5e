"""Choosing each mode's weights on dev, and calibrating its word confidences there."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import cycle, product
from pathlib import Path
from statistics import median

import numpy as np

from avsr.audio.noise import Noise
from avsr.errors import some_of
from avsr.model.modes import MODES, Condition, Point, Tuning
from avsr.model.scores import Scores
from avsr.model.system import Model
from avsr.progress import progress
from avsr.recording import Recording
from avsr.report import HeatMap, snr_label
from avsr.settings import Mode, TuningSettings
from avsr.training.calibration import Calibration
from avsr.training.grid import GRAPH_AXES, Errors, Grid, Place
from avsr.training.shelf import Hoard, hoarded

AUDIO_SHARES = (0.1, 0.3, 1.0)
log = logging.getLogger(__name__)


def tune(
    model: Model,
    dev: Sequence[list[Recording]],
    noise: Noise | None,
    snrs: Sequence[float],
    settings: TuningSettings,
    heard_noise: bool,
    scratch: Path,
) -> tuple[Tuning, list[HeatMap]]:
    """An audio model that never `heard_noise` is so sure of its errors that `auto` may also turn it down by SNR."""
    grids = {mode: Grid(model, mode, settings, (1.0,) if heard_noise else AUDIO_SHARES) for mode in model.modes}
    references = [recording.utterance.words for batch in dev for recording in batch]
    # With learned fusion, `auto` needs only one point for all SNRs, and falls back on exactly `audio`.
    blind: list[Mode] = [] if not model.arbiter else ["auto", "audio"] if heard_noise else ["audio"]

    def heard_at(levels: Iterable[float]) -> Hoard[Scores]:
        turns = cycle(levels)
        batches = (model.score([r.with_noise(noise, next(turns)) for r in batch], model.modes) for batch in dev)
        return hoarded(batches, lambda batch: sum(s.nbytes for s in batch.streams.values()), scratch, model.device)

    def errors_in(scores: Hoard[Scores], mode: Mode) -> Errors:
        batches = (model.terms(batch.load(), mode) for batch in scores)
        terms = hoarded(
            batches, lambda batch: batch.heard.nbytes * (1 + (batch.seen is not None)), scratch, model.device
        )
        return Errors(model.decoder, terms, references, mode)

    points: dict[float, dict[Mode, Point]] = defaultdict(dict)
    fewest: dict[float, dict[Mode, int]] = defaultdict(dict)
    tables: dict[Mode, list[np.ndarray]] = defaultdict(list)
    places: dict[Mode, Place] = {}
    contrasts, spreads, edges, heat_maps = {}, {}, [], []
    for snr, (mode, grid) in progress(list(product(snrs, grids.items())), "Tuning on dev", unit="mode"):
        if snr not in contrasts:
            scores = heard_at([snr])
            scored = [recording for batch in scores for recording in batch.load().recordings]
            contrasts[snr], spreads[snr] = median(r.contrast for r in scored), median(r.spread for r in scored)
        if mode in places and not MODES[mode].hears:
            points[snr][mode], fewest[snr][mode] = points[snrs[0]][mode], fewest[snrs[0]][mode]
            continue
        errors = errors_in(scores, mode)
        if mode in blind:
            tables[mode].append(grid.table(errors))
        else:
            places[mode] = grid.search(errors, near=places.get(mode))
            points[snr][mode] = grid.point(places[mode])
            fewest[snr][mode] = errors(points[snr][mode])
            edges += [f"{mode} at {snr_label(snr)}"] * grid.on_edge(errors, places[mode])
        heat_maps += [errors.heat_map(snr)] * (mode != "auto")  # whose weights are not a grid
    if edges:
        log.info("The best weights are on the edge of tuning.lambda_a or tuning.lambda_v for %s.", some_of(edges))

    scores = heard_at(snrs) if blind else []
    for mode in blind:
        grid, errors = grids[mode], errors_in(scores, mode)
        point = grid.point(grid.climb(errors, grid.best_in(np.sum(tables[mode], axis=0)), GRAPH_AXES))
        for snr in snrs:
            points[snr][mode] = point

    calibrations = {mode: Calibration() for mode in model.modes}
    for snr in progress(snrs[:: 2 if len(snrs) > 4 else 1], "Calibrating confidences", unit="SNR"):
        scores = heard_at([snr])
        for mode, calibration in calibrations.items():
            calibration.add(model, (batch.load() for batch in scores), references, points[snr][mode])

    def condition(snr: float) -> Condition:
        best = "auto" if model.arbiter else min(fewest[snr], key=fewest[snr].__getitem__)
        spread = spreads[snr] if heard_noise else None
        return Condition(snr=snr, contrast=contrasts[snr], spread=spread, best=best, points=points[snr])

    fitted = {mode: calibration.fit() for mode, calibration in calibrations.items()}
    return Tuning(conditions=tuple(map(condition, snrs)), calibrations=fitted), heat_maps
