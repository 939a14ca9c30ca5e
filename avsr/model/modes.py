"""What each fusion mode is made of, and the weights tuned for it."""

from collections.abc import Callable
from typing import NamedTuple, Self

from pydantic import Field
from torch import nn

from avsr.evidence import BayesianMass, ConsonantMass, FullConsonantMass
from avsr.settings import CLEAN, Finite, Fusion, Mode, Positive, Record, Snr, Weight

CLEAN_LEAD = 10  # dB by which clean audio counts as above the highest SNR tuned


class Makeup(NamedTuple):
    hears: bool  # likelihoods count
    stacked: bool  # and are those of the stacked features
    mass: nn.Module | None  # the votes count, through this mass function

    @property
    def sees(self) -> bool:
        return self.stacked or self.mass is not None


PAPER_MODES: dict[Mode, Makeup] = {
    "audio": Makeup(hears=True, stacked=False, mass=None),
    "video": Makeup(hears=False, stacked=False, mass=BayesianMass()),
    "bayesian": Makeup(hears=True, stacked=False, mass=BayesianMass()),
    "consonant": Makeup(hears=True, stacked=False, mass=ConsonantMass()),
    "stack": Makeup(hears=True, stacked=True, mass=None),
    "stack_consonant": Makeup(hears=True, stacked=True, mass=ConsonantMass()),
}
MODES: dict[Mode, Makeup] = PAPER_MODES | {
    "full_consonant": Makeup(hears=True, stacked=False, mass=FullConsonantMass()),
    "auto": Makeup(hears=True, stacked=False, mass=FullConsonantMass()),
}
MIXTURE_MODES: tuple[Mode, ...] = ("audio", "video", "bayesian", "stack")  # where Gaussians read the lips


class Point(Record):
    """A mode with its weights."""

    mode: Mode
    lambda_a: Weight
    lambda_v: Weight
    lm_weight: Positive = 1.0
    word_penalty: Finite = 0.0

    def given(self, fusion: Fusion) -> Self:
        """With the weights that `fusion` names, as far as its mode has them."""
        makeup = MODES[self.mode]
        names = [*["lambda_a"] * makeup.hears, *["lambda_v"] * bool(makeup.mass), "lm_weight", "word_penalty"]
        return self.model_copy(update={name: value for name in names if (value := getattr(fusion, name)) is not None})


class Condition(Record):
    """What tuning found at one SNR."""

    snr: Snr
    contrast: float  # the median of `audio.contrast.contrast` at this SNR
    spread: float | None = None  # and of `Scored.spread`, which tells SNRs apart better if the model has heard noise
    best: Mode
    points: dict[Mode, Point]


class Tuning(Record):
    conditions: tuple[Condition, ...]
    calibrations: dict[Mode, tuple[float, float, float]] = Field(default_factory=dict)  # of word confidences
    no_grammar: Tuning | None = None  # a whole-word model's, for any word after any other

    def chooser(self, fusion: Fusion) -> Callable[[float, float], tuple[Point, float]]:
        """From a file's contrast and spread to the point that fills in `fusion`, and the SNR whose tuning that is."""
        tuned = [condition for condition in self.conditions if fusion.mode in (None, *condition.points)]
        if isinstance(fusion.snr, float):
            top = max((condition.snr for condition in tuned if condition.snr != CLEAN), default=0) + CLEAN_LEAD
            snr = min(fusion.snr, top)
            tuned = [min(tuned, key=lambda condition: abs(min(condition.snr, top) - snr))]
        by_spread, points = all(condition.spread for condition in tuned), dict[Point, Point]()
        marks = [(condition.spread or 0) if by_spread else condition.contrast for condition in tuned]
        filled = [(condition.points[fusion.mode or condition.best].given(fusion), condition.snr) for condition in tuned]
        filled = [(points.setdefault(point, point), snr) for point, snr in filled]  # one object compares fastest

        def choose(contrast: float, spread: float) -> tuple[Point, float]:
            distances = [abs(mark - (spread if by_spread else contrast)) for mark in marks]
            return filled[distances.index(min(distances))]

        return choose

    def updated(self, found: Condition) -> Self:
        """With `found` as the best at its SNR. Other modes' weights there are kept."""
        conditions = {condition.snr: condition for condition in self.conditions}
        old = conditions.get(found.snr, found)
        conditions[found.snr] = found.model_copy(update={"points": old.points | found.points, "spread": old.spread})
        return self.model_copy(
            update={"conditions": tuple(conditions[snr] for snr in sorted(conditions, reverse=True))}
        )
