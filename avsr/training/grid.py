"""The weights that tuning may choose for one mode, and two ways to find good ones."""

from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from avsr.model.decoder import Decoder, Terms
from avsr.model.modes import MODES, Point
from avsr.model.system import Model
from avsr.report import HeatMap
from avsr.scoring import Sentence, word_errors
from avsr.search.best import is_large
from avsr.settings import Mode, TuningSettings
from avsr.training.shelf import Hoard

NEIGHBOUR_SHARE = 0.5  # of a point's cost
MIN_GAIN = 2  # word errors, for a step to be more than chance
AUTO_FACTORS = (0.1, 0.15, 0.25, 0.35, 0.5, 0.7, 1.0, 1.4)  # on both learned weights, against the graph's
STREAM_AXES, GRAPH_AXES = (1, 0), (2, 3)  # λv first, or λa would rise to drown a poor video, and outweigh the graph
Place = tuple[int, ...]  # on the two axes of the streams' weights, and those of `lm_weight` and `word_penalty`


class Errors:
    """The word errors of one mode at any point, each counted once."""

    def __init__(self, decoder: Decoder, terms: Hoard[Terms], references: Sequence[Sentence], mode: Mode) -> None:
        self._decoder, self._terms, self._references, self._mode = decoder, terms, references, mode
        self._counts: dict[Point, int] = {}

    def __call__(self, point: Point) -> int:
        return self.at([point])[0]

    def at(self, points: Sequence[Point]) -> list[int]:
        """They share a word penalty, and are searched together."""
        if new := [point for point in dict.fromkeys(points) if point not in self._counts]:
            batches = [self._decoder.sentences(batch.load(), new) for batch in self._terms]
            for point, *parts in zip(new, *batches, strict=True):
                self._counts[point] = word_errors(self._references, list(chain(*parts)))
        return [self._counts[point] for point in points]

    def heat_map(self, snr: float) -> HeatMap:
        """Of the points so far."""
        words = max(1, sum(map(len, self._references)))
        trials = (((point.lambda_a, point.lambda_v), 100 * count / words) for point, count in self._counts.items())
        return HeatMap.of(self._mode, snr, trials)


class Grid:
    def __init__(
        self, model: Model, mode: Mode, tuning: TuningSettings, audio_shares: Sequence[float] = (1.0,)
    ) -> None:
        audio_weights = sorted(tuning.lambda_a) if MODES[mode].hears else [0.0]
        video_weights = sorted(tuning.lambda_v) if MODES[mode].mass else [0.0]
        self.rows = [[(a, v) for v in video_weights] for a in audio_weights]
        if mode == "auto":
            self.rows = [[(share * factor, factor) for share in audio_shares] for factor in AUTO_FACTORS]
        self.mode, self.lm_weights, self.penalties = mode, sorted(tuning.lm_weight), sorted(tuning.word_penalty)
        self.shape = len(self.rows), len(self.rows[0]), len(self.lm_weights), len(self.penalties)
        self.neutral = int(np.abs(np.log(self.lm_weights)).argmin()), int(np.abs(self.penalties).argmin())
        self.costly = is_large(model.decoder.graph)

    def point(self, place: Place) -> Point:
        (a, v), lm_weight, penalty = self.rows[place[0]][place[1]], self.lm_weights[place[2]], self.penalties[place[3]]
        return Point(mode=self.mode, lambda_a=a, lambda_v=v, lm_weight=lm_weight, word_penalty=penalty)

    def search(self, errors: Errors, near: Place | None = None) -> Place:
        """On a large graph each point costs seconds, so that search only climbs: from `near`, or the middle."""
        if not self.costly:
            return self.climb(errors, self.best_in(self.table(errors)), GRAPH_AXES)
        row, axes = self.shape[0] // 2, STREAM_AXES + GRAPH_AXES
        place = self.climb(errors, near or (row, self.shape[1] // 2, *self.neutral), axes)
        if near is None:  # where a poor video drowns the audio, every step is as bad, and the climb never starts
            least_video = (row, 0, *self.neutral)
            if 2 * errors(self.point(least_video)) < errors(self.point(place)):
                return self.climb(errors, least_video, axes)
        return place

    def table(self, errors: Errors) -> np.ndarray:
        """The errors at every pair of the streams' weights."""
        counts = errors.at([self.point((*place, *self.neutral)) for place in np.ndindex(self.shape[:2])])
        return np.reshape(counts, self.shape[:2])

    def best_in(self, table: np.ndarray) -> Place:
        # Dev is small: prefer the middle of a good region to a lucky point beside bad ones.
        around = sliding_window_view(np.pad(table, 1, "edge"), (3, 3)).mean((2, 3))
        costs = (1 - NEIGHBOUR_SHARE) * table + NEIGHBOUR_SHARE * around
        return (*divmod(int(costs.argmin()), self.shape[1]), *self.neutral)

    def climb(self, errors: Errors, place: Place, axes: Iterable[int]) -> Place:
        """Along each axis in turn, as far as the errors fall, until no step helps."""
        moves, start = [(axis, step) for axis in axes for step in (1, -1)], None
        while place != start:
            start = place
            for axis, step in moves:
                while (other := self._beside(place, axis, step)) and (
                    errors(self.point(other)) <= errors(self.point(place)) - MIN_GAIN
                ):
                    place = other
        return place

    def on_edge(self, errors: Errors, place: Place) -> bool:
        """Whether the errors were still falling when one of the streams' weights ran out."""
        return any(
            not self._beside(place, axis, -step)
            and (inner := self._beside(place, axis, step)) is not None
            and errors(self.point(place)) <= errors(self.point(inner)) - MIN_GAIN
            for axis in STREAM_AXES
            for step in (1, -1)
        )

    def _beside(self, place: Place, axis: int, step: int) -> Place | None:
        moved = place[axis] + step
        return (*place[:axis], moved, *place[axis + 1 :]) if 0 <= moved < self.shape[axis] else None
